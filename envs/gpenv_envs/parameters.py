"""What the envs' parameter classes share."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import gpenv
from gpenv import checks


@dataclasses.dataclass(frozen=True)
class Parameters:
    """Finite numbers: 0 or more, and above 0 if they are named in `positive`."""

    positive: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for name, value in dataclasses.asdict(self).items():
            if (checks.positive if name in self.positive else checks.number)(name, value) < 0:
                raise gpenv.GpenvError(f"{name} must be 0 or more, not {value!r}.")

    @classmethod
    def given(cls, parameters: Self | Mapping[str, Any] | None) -> Self:
        """From an instance, a dict of the values to change, or None for the defaults."""
        if isinstance(parameters, cls):
            return parameters
        if not isinstance(parameters, Mapping | None):
            raise gpenv.GpenvError(f"parameters must be {cls.__name__} or a dict, not {parameters!r}.")
        checks.options(cls.__name__, cls, parameters or {})
        return cls(**(parameters or {}))
