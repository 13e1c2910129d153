"""The valve's coil, magnetic circuit and armature. A state is (current, flux, travel, speed), in SI."""

import math
from typing import NamedTuple, TypeAlias

from gpenv.numerics.jit import jit, scalar

SAMPLE_TIME = 1e-6
_STEPS = 2  # of RK4 in a sample: the coil's fastest mode takes 1.2 µs
_MU0 = 4e-7 * math.pi

State: TypeAlias = tuple[float, float, float, float]


class Body(NamedTuple):
    resistance: float
    turns: float
    leakage: float
    eddy_conductance: float
    area: float
    gap: float
    iron_length: float
    permeability: float
    saturation: float
    mass: float
    stiffness: float
    damping: float


@scalar
def _force(flux: float, body: Body) -> float:
    return flux * flux / (_MU0 * body.area)


@scalar
def _rates(state: State, voltage: float, body: Body) -> State:
    current, flux, travel, speed = state
    density = flux / body.area
    iron = body.iron_length / (body.permeability * (1 - (density / body.saturation) ** 2))
    induction = (body.turns * current - density / _MU0 * (2 * (body.gap - travel) + iron)) / body.eddy_conductance
    return (
        (voltage - body.resistance * current - body.turns * induction) / body.leakage,
        induction,
        speed,
        (_force(flux, body) - body.stiffness * travel - body.damping * speed) / body.mass,
    )


@scalar
def _moved(state: State, rates: State, time: float) -> State:
    a, b, c, d = rates
    return state[0] + time * a, state[1] + time * b, state[2] + time * c, state[3] + time * d


@jit
def advance(state: State, voltage: float, samples: int, constants: tuple[float, ...]) -> tuple[State, float]:
    """The state and the force after holding a voltage. `constants` are a `Body`'s: a plain tuple is passed faster."""
    body, h = Body(*constants), SAMPLE_TIME / _STEPS
    for _ in range(samples * _STEPS):
        k1 = _rates(state, voltage, body)
        k2 = _rates(_moved(state, k1, h / 2), voltage, body)
        k3 = _rates(_moved(state, k2, h / 2), voltage, body)
        k4 = _rates(_moved(state, k3, h), voltage, body)
        state = _moved(_moved(_moved(_moved(state, k1, h / 6), k2, h / 3), k3, h / 3), k4, h / 6)
    return state, _force(state[1], body)
