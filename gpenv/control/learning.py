"""From a robot to a table of controllers, one of which is learned."""

import sys
from pathlib import Path
from typing import Any

import gymnasium

from gpenv import checks, disk
from gpenv.control.comparison import Comparison, compare, linear_feedforward, record
from gpenv.models.making import model_class
from gpenv.models.multi_output import MultiOutput

_EVERY = 3  # rows: the dataset is low-passed, so neighbours say the same
_SIZE = 500  # centres for each joint, where the model itself might take more than a controller has time for


def learn_and_compare(
    env: gymnasium.Env[Any, Any], model: str, seconds: float, out: Path | None, progress: bool, options: dict[str, Any]
) -> Comparison:
    """`options` are the model's, with its seed. `out` is a new directory for the model and a plot."""
    if model == "dtc-me" and "error" not in options:
        options = {"size": _SIZE} | options
    learned = MultiOutput(model, **checks.taken_by(model_class(model), progress=progress) | options)
    if out is not None:
        disk.require_new(out)
    X, Y = (part[::_EVERY] for part in record(env, seconds, options["seed"]).dataset())
    if progress:
        print(f"Learning {Y.shape[1]} torques from {len(Y):,} rows.", file=sys.stderr)
    learned.fit(X, Y).input_names = [f"{kind}{k + 1}" for kind in ("q", "qd", "qdd") for k in range(Y.shape[1])]
    learned.target_names = [f"tau{k + 1}" for k in range(Y.shape[1])]
    if out is not None:
        learned.save(out / "feedforward.gpenv")
    comparison = compare(env, {"linear": linear_feedforward(X, Y), "learned": learned}, options["seed"] + 1)
    if out is not None:
        comparison.plot(out / "tracking.png")
    return comparison
