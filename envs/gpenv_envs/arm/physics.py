"""The dynamics of a serial arm, in spatial vectors about the base's origin: three angular entries, then three linear.

`body` has a row for each joint, with the columns named below. Its last row is the tool: a point mass that is fixed to
the last body, and that the counterbalance does not carry.
"""

import math
from typing import TypeAlias

import numpy as np

from gpenv.numerics import Array
from gpenv.numerics.jit import jit, scalar

ORIGIN, CENTRE, INERTIA, AXIS, MASS, ROTOR, COULOMB, VISCOUS, BALANCED = 0, 3, 6, 15, 16, 17, 18, 19, 20
SAMPLE_TIME, GRAVITY = 0.01, 9.81
_STICTION_SPEED = 0.05  # rad/s

Vector: TypeAlias = tuple[float, float, float]


@scalar
def _at(row: Array, first: int) -> Vector:
    return row[first], row[first + 1], row[first + 2]


@scalar
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@scalar
def _turned(rotation: Array, k: int, a: Vector) -> float:
    return float(rotation[k, 0] * a[0] + rotation[k, 1] * a[1] + rotation[k, 2] * a[2])


@jit
def _add_point_mass(inertia: Array, mass: float, point: Array) -> None:
    squared = point[0] ** 2 + point[1] ** 2 + point[2] ** 2
    for k in range(3):
        inertia[k, k] += mass * squared
        inertia[3 + k, 3 + k] += mass
        for j in range(3):
            inertia[k, j] -= mass * point[k] * point[j]
        before, after = (k + 2) % 3, (k + 1) % 3
        for row, column, sign in ((before, after, 1.0), (after, before, -1.0)):
            inertia[row, 3 + column] += sign * mass * point[k]
            inertia[3 + column, row] += sign * mass * point[k]


@jit
def place(q: Array, body: Array) -> tuple[Array, Array, Array, Array]:
    """At these angles: each joint's origin, then the tool; each joint's axis; each body's centre and its inertia."""
    n = len(q)
    origins, axes, centres, inertias = np.zeros((n + 1, 3)), np.empty((n, 6)), np.empty((n, 3)), np.zeros((n, 6, 6))
    rotation = np.eye(3)
    for i in range(n + 1):
        for k in range(3):
            origins[i, k] = origins[i - 1, k] + _turned(rotation, k, _at(body[i], ORIGIN))
        if i == n:
            break
        axis, cosine, sine = int(body[i, AXIS]), math.cos(q[i]), math.sin(q[i])
        for k in range(3):
            a, b = rotation[k, (axis + 1) % 3], rotation[k, (axis + 2) % 3]
            rotation[k, (axis + 1) % 3], rotation[k, (axis + 2) % 3] = cosine * a + sine * b, cosine * b - sine * a
            axes[i, k] = rotation[k, axis]
        axes[i, 3], axes[i, 4], axes[i, 5] = _cross(_at(origins[i], 0), _at(axes[i], 0))
        for k in range(3):
            centres[i, k] = origins[i, k] + _turned(rotation, k, _at(body[i], CENTRE))
            for column in range(3):
                part = _turned(rotation, k, _at(body[i], INERTIA + 3 * column))
                for j in range(3):
                    inertias[i, k, j] += part * rotation[j, column]
        _add_point_mass(inertias[i], body[i, MASS], centres[i])
    _add_point_mass(inertias[n - 1], body[n, MASS], origins[n])
    return origins, axes, centres, inertias


@scalar
def _dot(a: Array, b: Array) -> float:
    return float(a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3] + a[4] * b[4] + a[5] * b[5])


@jit
def newton_euler(axes: Array, inertias: Array, qd: Array, qdd: Array) -> Array:
    """The rigid bodies' torques: motions outwards from the base, which accelerates upwards, and forces back."""
    n = len(qd)
    torques, forces, work = np.empty(n), np.zeros((n + 1, 6)), np.zeros((3, 6))
    speed, acceleration, momentum = work[0], work[1], work[2]
    acceleration[5] = GRAVITY
    for i in range(n):
        spin, drift, turn, slide = _at(speed, 0), _at(speed, 3), _at(axes[i], 0), _at(axes[i], 3)
        angular, linear, other = _cross(spin, turn), _cross(spin, slide), _cross(drift, turn)
        for k in range(3):
            acceleration[k] += angular[k] * qd[i]
            acceleration[3 + k] += (linear[k] + other[k]) * qd[i]
        for k in range(6):
            speed[k] += axes[i, k] * qd[i]
            acceleration[k] += axes[i, k] * qdd[i]
        for k in range(6):
            momentum[k], forces[i, k] = _dot(inertias[i, k], speed), _dot(inertias[i, k], acceleration)
        spin, drift, push = _at(speed, 0), _at(speed, 3), _at(momentum, 3)
        angular, other, linear = _cross(spin, _at(momentum, 0)), _cross(drift, push), _cross(spin, push)
        for k in range(3):
            forces[i, k] += angular[k] + other[k]
            forces[i, 3 + k] += linear[k]
    for i in range(n - 1, -1, -1):
        for k in range(6):
            forces[i, k] += forces[i + 1, k]
        torques[i] = _dot(axes[i], forces[i])
    return torques


@jit
def _add_drives(torques: Array, axes: Array, centres: Array, qd: Array, qdd: Array, body: Array) -> None:
    """The rotors' inertia and friction, less the counterbalance."""
    mass = x = y = 0.0
    for i in range(len(qd) - 1, -1, -1):
        mass, x, y = mass + body[i, MASS], x + body[i, MASS] * centres[i, 0], y + body[i, MASS] * centres[i, 1]
        weight = GRAVITY * (axes[i, 0] * y - axes[i, 1] * x + axes[i, 5] * mass)
        friction = body[i, COULOMB] * math.tanh(qd[i] / _STICTION_SPEED) + body[i, VISCOUS] * qd[i]
        torques[i] += body[i, ROTOR] * qdd[i] + friction - body[i, BALANCED] * weight


@jit
def motor_torques(q: Array, qd: Array, qdd: Array, body: Array) -> Array:
    _, axes, centres, inertias = place(q, body)
    torques = newton_euler(axes, inertias, qd, qdd)
    _add_drives(torques, axes, centres, qd, qdd, body)
    return torques


@jit
def _rates(state: Array, torques: Array, body: Array) -> Array:
    """Of the angles and speeds. The mass matrix is that of the composite bodies, and is solved by elimination."""
    n = len(torques)
    qd, rates, matrix, force = state[n:], np.zeros(2 * n), np.empty((n, n)), np.empty(6)
    _, axes, centres, inertias = place(state[:n], body)
    bias, qdd = newton_euler(axes, inertias, qd, rates[n:]), rates[n:]
    _add_drives(bias, axes, centres, qd, qdd, body)
    for i in range(n - 1, -1, -1):
        for k in range(6):
            for j in range(6 if i < n - 1 else 0):
                inertias[i, k, j] += inertias[i + 1, k, j]
            force[k] = _dot(inertias[i, k], axes[i])
        for j in range(i + 1):
            matrix[i, j] = matrix[j, i] = _dot(axes[j], force)
        matrix[i, i] += body[i, ROTOR]
        rates[i], qdd[i] = qd[i], torques[i] - bias[i]
    for i in range(n):
        for j in range(n):
            if j != i:
                multiple = matrix[j, i] / matrix[i, i]
                qdd[j] -= multiple * qdd[i]
                for k in range(i + 1, n):
                    matrix[j, k] -= multiple * matrix[i, k]
    for i in range(n):
        qdd[i] /= matrix[i, i]
    return rates


@jit
def advance(state: Array, torques: Array, body: Array, steps: int) -> Array:
    """The angles and speeds after one sample, by so many steps of RK4."""
    h = SAMPLE_TIME / steps
    for _ in range(steps):
        k1 = _rates(state, torques, body)
        k2 = _rates(state + h / 2 * k1, torques, body)
        k3 = _rates(state + h / 2 * k2, torques, body)
        k4 = _rates(state + h * k3, torques, body)
        state = state + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return state
