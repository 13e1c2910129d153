"""A `System` and an `Estimate` as a model file holds them."""

import dataclasses
from typing import Any

import numpy as np
from scipy import linalg

from gpenv.dynamics.state_space.curves import Curve
from gpenv.dynamics.state_space.estimate import Estimate
from gpenv.dynamics.state_space.observer import Observer
from gpenv.dynamics.state_space.scaling import Scaling
from gpenv.dynamics.state_space.system import System


def of_system(system: System) -> dict[str, Any]:
    return {**dataclasses.asdict(system), "curves": [curve._asdict() for curve in system.curves]}


def to_system(record: dict[str, Any]) -> System:
    parts: dict[str, Any] = {"gain": np.zeros((record["states"], 0)), **record}  # a file of version 1 has none
    parts["curves"] = tuple(Curve(**curve) for curve in record["curves"])
    system = System(**parts)
    system.require_consistent()
    return system


def of_estimate(estimate: Estimate) -> dict[str, Any]:
    return {
        "system": of_system(estimate.system),
        "delays": estimate.delays,
        "scaling": dataclasses.asdict(estimate.scaling),
        "observer": dataclasses.asdict(estimate.observer),
        "noise": estimate.noise,
        "root": estimate.root,
    }


def to_estimate(record: dict[str, Any]) -> Estimate:
    if "drifts" in record:
        record = _from_version_1(record)
    system, observer = to_system(record["system"]), Observer(**record["observer"])
    n, inputs, both = system.states, system.linear - system.states - 1, (len(system.matrix),) * 2
    shapes = [
        (observer.first, (n,)), (observer.balance, (n, inputs)), (observer.mean, (n,)), (observer.spread, (n, n)),
        (observer.noise, both), (record["noise"], both), (record["delays"], (inputs,)),
    ]  # fmt: skip
    # Compiled code checks no index.
    if any(part.shape != shape for part, shape in shapes) or len(record["root"]) != len(system.parameters):
        raise ValueError("the arrays of its state-space model do not fit each other")
    return Estimate(system, record["delays"], Scaling(**record["scaling"]), observer, record["noise"], record["root"])


def _from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """Its system had no gain. Its errors had a constant variance, and `drifts` that each sample added to any sums."""
    system, observer, drifts = to_system(record["system"]), dict(record["observer"]), record["drifts"]
    gain, of_states = np.zeros((system.states, system.outputs)), np.zeros(system.states)
    if record["scaling"]["increments"]:
        of_states[-len(drifts) :] = drifts
    observer["noise"] = linalg.block_diag(observer.pop("disturbance") * observer["spread"], np.diag(observer["noise"]))
    return record | {
        "system": record["system"] | {"gain": gain},
        "observer": observer | {"balance": np.zeros((system.states, len(record["delays"])))},
        "noise": np.diag(np.append(of_states, record["error_variances"] + drifts)),
        "root": np.pad(record["root"], [(0, gain.size), (0, 0)]),
    }
