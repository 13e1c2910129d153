"""A cart with a uniform rod on it, under a linear policy. SI units; the angle is from upright.

A state is (position, speed, angle, angular speed). `body` is (cart mass, pole mass, length, friction, gravity).
"""

import math

import numpy as np

from gpenv.numerics import Array
from gpenv.numerics.elementary import exp, sinpi
from gpenv.numerics.jit import jit, scalar

Body = tuple[float, float, float, float, float]
State = tuple[float, float, float, float]

CONTROL_STEPS, CONTROL_TIME, SUBSTEPS = 100, 0.1, 2
STARTS = np.vstack([0.015 * np.eye(4), -0.015 * np.eye(4), np.full(4, 0.0075), np.full(4, -0.0075)])
UPRIGHT = math.pi / 2  # past this angle the pole has fallen
_CM, _DEGREES = 100.0, 180 / math.pi


@scalar
def _rates(state: State, push: float, body: Body) -> State:
    _, speed, angle, spin = state
    cart, pole, length, friction, gravity = body
    sin, cos = sinpi(angle * (1 / math.pi)), sinpi(angle * (1 / math.pi) + 0.5)
    force, swing = push - friction * speed, pole * length * spin * spin * sin
    per_inertia = 1.0 / (4.0 * (cart + pole) - 3.0 * pole * cos * cos)
    acceleration = (2.0 * swing - 3.0 * pole * gravity * sin * cos + 4.0 * force) * per_inertia
    torque = -3.0 * swing * cos + 6.0 * (cart + pole) * gravity * sin - 6.0 * force * cos
    return speed, acceleration, spin, torque * per_inertia * (1.0 / length)


@scalar
def _moved(state: State, rates: State, time: float) -> State:
    return (
        state[0] + time * rates[0],
        state[1] + time * rates[1],
        state[2] + time * rates[2],
        state[3] + time * rates[3],
    )


@scalar
def advance(state: State, push: float, body: Body, time: float) -> State:
    """One step of the classical Runge-Kutta method."""
    first = _rates(state, push, body)
    second = _rates(_moved(state, first, 0.5 * time), push, body)
    third = _rates(_moved(state, second, 0.5 * time), push, body)
    fourth = _rates(_moved(state, third, time), push, body)
    return _moved(state, _moved(_moved(first, second, 2.0), _moved(fourth, third, 2.0), 1.0), time * (1 / 6))


@jit
def roll_out(policies: Array, body: Body, max_force: float) -> Array:
    """The state after each control step, with shape (steps, 4, policies × starts). A fallen state is frozen.

    The roll-outs run side by side, so that the innermost loop is over them and vectorises.
    """
    lanes = len(policies) * len(STARTS)
    path, push = np.empty((CONTROL_STEPS, 4, lanes)), np.empty(lanes)
    z, speed, angle, spin = np.empty(lanes), np.empty(lanes), np.empty(lanes), np.empty(lanes)
    for j in range(lanes):
        start = STARTS[j % len(STARTS)]
        z[j], speed[j], angle[j], spin[j] = start[0], start[1], start[2], start[3]
    for step in range(CONTROL_STEPS):
        for j in range(lanes):
            k = policies[j // len(STARTS)]
            wanted = k[0] * z[j] + k[1] * speed[j] + k[2] * angle[j] + k[3] * spin[j] + k[4]
            push[j] = min(max(wanted, -max_force), max_force)
        for _ in range(SUBSTEPS):
            for j in range(lanes):
                time = CONTROL_TIME / SUBSTEPS if abs(angle[j]) <= UPRIGHT else 0.0
                z[j], speed[j], angle[j], spin[j] = advance((z[j], speed[j], angle[j], spin[j]), push[j], body, time)
        for j in range(lanes):
            path[step, 0, j], path[step, 1, j], path[step, 2, j], path[step, 3, j] = (z[j], speed[j], angle[j], spin[j])
    return path


@jit
def summarise(path: Array) -> Array:
    """For each policy: loss, RMS position, RMS motion, and 1 if a pole fell. In cm, cm/s, degrees and degrees/s."""
    lanes = path.shape[2]
    loss, position, motion = np.zeros(lanes), np.zeros(lanes), np.zeros(lanes)
    for state in path:
        for j in range(lanes):
            away = (_CM * state[0, j]) ** 2
            moving = (_CM * state[1, j]) ** 2 + (_DEGREES * state[2, j]) ** 2 + (_DEGREES * state[3, j]) ** 2
            loss[j] += 1.0 - exp(-away - moving)
            position[j] += away
            motion[j] += moving
    summary, share = np.zeros((lanes // len(STARTS), 4)), 1 / (len(path) * len(STARTS))
    for j in range(lanes):
        row = summary[j // len(STARTS)]
        row[0] += share * loss[j]
        row[1] += share * position[j]
        row[2] += share * motion[j]
        row[3] = row[3] if abs(path[-1, 2, j]) <= UPRIGHT else 1.0
    for row in summary:
        row[1], row[2] = math.sqrt(row[1]), math.sqrt(row[2])
    return summary
