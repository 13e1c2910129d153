"""Motions for a robot to follow."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.numerics import Array
from gpenv.plants.plant import Plant

Tool: TypeAlias = Callable[[Array], ArrayLike]

MOST_SAMPLES = 10_000_000
_SINES, _HERTZ, _FADE = 5, (0.05, 0.6), 3.0  # of a random motion, which fades in over so many seconds
_RAMP = 1.0  # s
_DAMPING, _PULL, _MISS = 0.01, 0.1, 0.01  # of the inverse kinematics; it may miss by this share of the radius


@dataclass(frozen=True, eq=False)
class Reference:
    """Joint positions, speeds and accelerations, a row for each sample. The first `ramp` seconds are not scored."""

    q: Array
    qd: Array
    qdd: Array
    dt: float
    ramp: float = 0.0

    def __post_init__(self) -> None:
        vars(self).update({name: checks.rows(getattr(self, name), name=name) for name in ("q", "qd", "qdd")})
        vars(self).update(dt=checks.positive("dt", self.dt), ramp=checks.number("ramp", self.ramp))
        if not self.q.shape == self.qd.shape == self.qdd.shape:
            raise GpenvError(
                f"q, qd and qdd have the shapes {self.q.shape}, {self.qd.shape} and {self.qdd.shape}. Give one."
            )
        if not 0 <= round(self.ramp / self.dt) < len(self):
            raise GpenvError(f"A reference of {len(self)} samples leaves nothing after a ramp of {self.ramp:g} s.")

    @classmethod
    def from_positions(cls, q: ArrayLike, dt: float, ramp: float = 0.0) -> Self:
        """With speeds and accelerations by central differences."""
        positions, dt = checks.rows(q, name="q"), checks.positive("dt", dt)
        if len(positions) < 3:
            raise GpenvError(f"q has {len(positions)} samples, and differences need at least 3.")
        speeds = np.gradient(positions, dt, axis=0)
        return cls(positions, speeds, np.gradient(speeds, dt, axis=0), dt, ramp)

    def __len__(self) -> int:
        return len(self.q)

    def check_reach(self, plant: Plant) -> None:
        """Refuses a motion that breaks a limit of a plant whose responses start with the positions and speeds."""
        motion = np.hstack([self.q, self.qd])
        for limit in [limit for limit in plant.limits if limit.column < motion.shape[1]]:
            if (broken := (motion[:, limit.column] - limit.bound) / limit.scale < 0).any():
                raise GpenvError(
                    f"The reference is out of reach: at {broken.argmax() * self.dt:g} s it breaks the limit {limit}. "
                    "Make it smaller or slower."
                )


def _times(seconds: float, dt: float) -> Array:
    samples = checks.positive("seconds", seconds) / checks.positive("dt", dt)
    if samples > MOST_SAMPLES:
        raise GpenvError(f"{seconds:g} s are {samples:,.0f} samples, and a reference may have {MOST_SAMPLES:,}.")
    return np.arange(round(samples), dtype=np.float64) * float(dt)


def _minimum_jerk(share: Array) -> Array:
    share = np.clip(share, 0.0, 1.0)
    return share**3 * (10 - 15 * share + 6 * share**2)


def random_reference(low: ArrayLike, high: ArrayLike, seconds: float, dt: float, seed: int = 0) -> Reference:
    """Five sines of 0.05 to 0.6 Hz for each joint, from rest in the middle of its range, which they never leave."""
    lows, highs = (np.atleast_1d(checks.finite(name, end)) for name, end in (("low", low), ("high", high)))
    if lows.ndim > 1 or lows.shape != highs.shape or np.any(lows > highs):
        raise GpenvError(f"low is {low!r} and high is {high!r}. Give both for each joint, and low not above high.")
    times, random = _times(seconds, dt)[:, None], np.random.default_rng(checks.whole("seed", seed, least=0))
    bands, waves = np.linspace(*_HERTZ, _SINES + 1), np.zeros((len(times), len(lows)))
    for slowest, fastest in itertools.pairwise(bands):
        waves += np.sin(2 * np.pi * (times * random.uniform(slowest, fastest, len(lows)) + random.random(len(lows))))
    return Reference.from_positions(
        (lows + highs + (highs - lows) * _minimum_jerk(times / _FADE) * waves / _SINES) / 2, dt
    )


def _star(laps: Array) -> Array:
    edges, shares = np.divmod(5 * laps, 1.0)
    start, end = (1j * np.exp(0.8j * np.pi * corner) for corner in (edges, edges + 1))
    return np.asarray(start + (end - start) * _minimum_jerk(shares))


SHAPES: dict[str, Callable[[Array], Any]] = {  # points of the complex plane
    "circle": lambda laps: np.exp(2j * np.pi * laps),
    "eight": lambda laps: np.sin(2 * np.pi * laps) + 0.5j * np.sin(4 * np.pi * laps),
    "star": _star,
}


def shape_reference(
    shape: str, tool: Tool, home: ArrayLike, radius: float, lap: float, dt: float, *, seconds: float | None = None,
    centre: ArrayLike | None = None, swing: ArrayLike = 0.0,
) -> Reference:  # fmt: skip
    """A "circle", "eight" or "star" in the tool's last two coordinates, by default around its place at `home`.

    After a ramp of 1 s it goes on for `seconds`, by default one `lap`. Joints that the shape leaves free stay near
    `home`, plus a sine of the amplitudes `swing`.
    """
    outline, rest = SHAPES[checks.choice("shape", shape, SHAPES)], checks.finite("home", home)
    times = _times(_RAMP + checks.positive("seconds", lap if seconds is None else seconds), dt)
    laps = (np.cumsum(_minimum_jerk(times / _RAMP)) * dt - _RAMP / 2) / checks.positive("lap", lap)
    at_home = checks.finite("The tool's position", tool(rest))
    middle = at_home if centre is None else checks.finite("centre", centre)
    if middle.shape != at_home.shape or middle.size < 2:
        raise GpenvError(
            f"The centre is {middle}, and the tool is at {at_home}. Both need the same 2 or 3 coordinates."
        )
    path, points = np.tile(middle, (len(times), 1)), checks.positive("radius", radius) * outline(laps)
    path[:, -2:] += np.column_stack([points.real, points.imag])
    q, positions = rest, list[Array]()
    for point, preferred in zip(
        path, rest + np.outer(np.sin(2 * np.pi * laps), checks.finite("swing", swing)), strict=True
    ):
        for _ in range(2 if positions else 300):
            q = q + _towards(tool, q, point, preferred)
        if not (miss := np.linalg.norm(point - tool(q))) <= _MISS * radius:
            raise GpenvError(
                f"The {shape} is out of reach: the tool stays {miss:.3g} m from {point.round(3)}. "
                "Give a smaller radius, or a nearer centre."
            )
        positions.append(q)
    return Reference.from_positions(positions, dt, _RAMP)


def _towards(tool: Tool, q: Array, point: Array, preferred: Array) -> Array:
    """A step of damped least squares, with a pull to `preferred` that leaves the tool where it is."""
    here, pull = np.asarray(tool(q), float), _PULL * (preferred - q)
    jacobian = np.column_stack([(tool(q + step) - here) / 1e-6 for step in 1e-6 * np.eye(len(q))])
    gram = jacobian @ jacobian.T + _DAMPING**2 * np.eye(len(here))
    step = pull + jacobian.T @ np.linalg.solve(gram, point - here - jacobian @ pull)
    return np.asarray(step / max(1.0, 2 * abs(step).max()))
