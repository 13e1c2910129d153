"""The description of a machine: what may be set, what is measured, and what must not happen."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.numerics import Array, Indices

Part = TypeVar("Part")


def _settle(instance: object, **values: Any) -> None:
    for name, value in values.items():
        object.__setattr__(instance, name, value)


def _check_signal(name: Any, unit: Any, low: float | None, high: float | None) -> None:
    if not isinstance(name, str) or not name.strip() or not isinstance(unit, str):
        raise GpenvError(f"A name and a unit must be text, and the name not empty: got {name!r} and {unit!r}.")
    if low is not None and high is not None and low >= high:
        raise GpenvError(f"{name!r} has low = {low:g} and high = {high:g}. Make low less than high.")


@dataclass(frozen=True)
class Input:
    """Something that may be set, from `low` to `high`.

    On a dynamic plant `max_rate` bounds its change in units a second: one number, or (fall, rise).
    """

    name: str
    low: float
    high: float
    _: KW_ONLY
    unit: str = ""
    max_rate: float | tuple[float, float] | None = None

    def __post_init__(self) -> None:
        _settle(self, **{end: checks.number(f"{end} of {self.name!r}", getattr(self, end)) for end in ("low", "high")})
        _check_signal(self.name, self.unit, self.low, self.high)
        what, rate = f"max_rate of {self.name!r} (one number, or fall and rise)", self.max_rate
        if isinstance(rate, list | tuple) and len(rate) == 2:
            _settle(self, max_rate=tuple(checks.positive(what, value) for value in rate))
        elif rate is not None:
            _settle(self, max_rate=checks.positive(what, rate))


@dataclass(frozen=True)
class Response:
    """Something that is measured. `low`, `high` or both are its limits; health counts distance in `scale`."""

    name: str
    low: float | None = None
    high: float | None = None
    _: KW_ONLY
    unit: str = ""
    scale: float = 1.0

    def __post_init__(self) -> None:
        for end in ("low", "high"):
            if getattr(self, end) is not None:
                _settle(self, **{end: checks.number(f"{end} of {self.name!r}", getattr(self, end))})
        _settle(self, scale=checks.positive(f"scale of {self.name!r}", self.scale))
        _check_signal(self.name, self.unit, self.low, self.high)


class Limit(NamedTuple):
    """One bound on one response. Its margin is (responses[column] - bound) / scale."""

    name: str
    column: int
    bound: float
    scale: float  # negative for an upper bound

    def __str__(self) -> str:
        return f"{self.name} {'>=' if self.scale > 0 else '<='} {self.bound:g}"


@dataclass(frozen=True)
class Plant:
    """Inputs, responses and one setting that is known to be safe. `dt`, in seconds, makes it dynamic."""

    inputs: Sequence[Input]
    responses: Sequence[Response]
    safe_start: Sequence[float]
    dt: float | None = None

    def __post_init__(self) -> None:
        for field, kind in (("inputs", Input), ("responses", Response)):
            parts = getattr(self, field)
            if not isinstance(parts, Sequence) or not parts or not all(isinstance(p, kind) for p in parts):
                raise GpenvError(f"{field} must be a list of at least one gpenv.{kind.__name__}.")
            _settle(self, **{field: tuple(parts)})
        names = self.input_names + self.response_names
        if repeated := [name for name in names if names.count(name) > 1]:
            raise GpenvError(f"The name {repeated[0]!r} is used twice. Give each input and response its own.")
        self._check_start()
        if self.dt is not None:
            _settle(self, dt=checks.positive("dt", self.dt))
        elif rated := [signal.name for signal in self.inputs if signal.max_rate is not None]:
            raise GpenvError(f"{rated[0]!r} has a max_rate, but the plant has no dt. Give the sample time.")

    def _check_start(self) -> None:
        start = np.atleast_1d(checks.finite("safe_start", self.safe_start))
        if start.shape != (len(self.inputs),):
            raise GpenvError(f"safe_start has shape {start.shape}. Give one value for each of {self.input_names}.")
        for signal, value in zip(self.inputs, start, strict=True):
            if not signal.low <= value <= signal.high:
                raise GpenvError(
                    f"safe_start has {signal.name} = {value:g}, outside its box from {signal.low:g} to "
                    f"{signal.high:g}. Move the start inside, or widen the box."
                )
        _settle(self, safe_start=tuple(start.tolist()))

    @classmethod
    def from_toml(cls, path: str | Path) -> Self:
        try:
            return cls.from_dict(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        except (OSError, ValueError) as error:
            remedy = " Save it as UTF-8." if isinstance(error, UnicodeError) else ""
            raise GpenvError(f"Cannot read the plant in {path}: {error}{remedy}") from None

    @classmethod
    def from_dict(cls, description: Mapping[str, Any]) -> Self:
        checks.options("a plant", cls, description)
        inputs, responses = _parts(Input, description["inputs"]), _parts(Response, description["responses"])
        return cls(**{**description, "inputs": inputs, "responses": responses})

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def kind(self) -> str:
        return "stationary" if self.dt is None else "dynamic"

    @property
    def input_names(self) -> list[str]:
        return [signal.name for signal in self.inputs]

    @property
    def response_names(self) -> list[str]:
        return [signal.name for signal in self.responses]

    @property
    def low(self) -> Array:
        return np.array([signal.low for signal in self.inputs])

    @property
    def high(self) -> Array:
        return np.array([signal.high for signal in self.inputs])

    @property
    def max_changes(self) -> Array:
        """How far each input may fall and rise in one step, as two rows. Infinite without a `max_rate`."""
        rates = [np.broadcast_to(signal.max_rate or np.inf, 2) for signal in self.inputs]
        return np.asarray(np.transpose(rates) * (self.dt or 1.0))

    @cached_property
    def limits(self) -> tuple[Limit, ...]:
        return tuple(
            Limit(response.name, column, bound, sign * response.scale)
            for column, response in enumerate(self.responses)
            for bound, sign in ((response.low, 1), (response.high, -1))
            if bound is not None
        )

    def margins(self, responses: ArrayLike) -> Array:
        """The distance to each of `limits`, along the last axis. NaN where the response is not finite."""
        values = np.atleast_1d(checks.floats("responses", responses))
        if values.shape[-1] != len(self.responses):
            raise GpenvError(f"The responses have shape {values.shape}. Give one for each of {self.response_names}.")
        columns, bounds, scales = self._limit_arrays
        margins: Array = (values[..., columns] - bounds) / scales
        margins[np.isinf(margins)] = np.nan
        return margins

    @cached_property
    def _limit_arrays(self) -> tuple[Indices, Array, Array]:
        columns, bounds, scales = np.reshape([limit[1:] for limit in self.limits], (-1, 3)).T
        return columns.astype(np.intp), bounds, scales

    def health(self, responses: ArrayLike) -> Any:
        """The smallest margin: a float, or one for each row. Zero or more is safe, and a NaN gives -inf."""
        margins = self.margins(responses)
        return np.where(np.isnan(margins), -np.inf, margins).min(axis=-1, initial=np.inf)

    def to_unit(self, X: Array) -> Array:
        """Inputs as shares of their ranges."""
        return (X - self.low) / (self.high - self.low)

    def from_unit(self, U: Array) -> Array:
        """The inverse of `to_unit`, held within the box."""
        return np.clip(self.low + U * (self.high - self.low), self.low, self.high)


def _parts(kind: type[Part], tables: Any) -> list[Part]:
    word = kind.__name__.lower()
    if not isinstance(tables, list | tuple) or not all(isinstance(table, Mapping) for table in tables):
        raise GpenvError(f"Write each {word} as a table under [[{word}s]].")
    for table in tables:
        checks.options(f"the {word} {table.get('name', '')!r}", kind, table)
    return [kind(**table) for table in tables]
