"""From the arguments of `Agent.update` to measurements."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.agents.state import Told
from gpenv.errors import GpenvError
from gpenv.numerics import Array
from gpenv.plants.plant import Plant


def told(plant: Plant, action: Any, obs: Any, info: Mapping[str, Any]) -> Told:
    """One measurement or several, checked. Values that come with names are taken by those."""
    inputs = checks.finite("action", plant.input_rows("action", action))
    responses = plant.response_rows("obs", obs)
    count = len(inputs)
    if count != len(responses):
        raise GpenvError(f"action has {count} rows and obs has {len(responses)}. Give one of each for a measurement.")
    if np.isinf(responses).any():
        raise GpenvError("obs holds infinity. Give NaN for a missing value, and the label -1 for a failure.")
    labels = checks.finite("label", info.get("label", 0.0))
    labels = checks.column("label", labels, count) if labels.ndim else np.full(count, labels)
    time = time_in(info)
    times = np.resize(time, count) if time is not None and time.size in (1, count) else None
    forecasts = np.broadcast_to(info["forecast"], (count, 2, len(plant.limits))) if "forecast" in info else None
    return Told(inputs, responses, np.sign(labels), times, forecasts, info.get("recording"))


def time_in(info: Mapping[str, Any]) -> Array | None:
    """The "time" of an env's info, if it is in finite numbers. An env may use that key for other things."""
    if "time" not in info:
        return None
    time = np.asarray(info["time"])
    return time.astype(float) if time.dtype.kind in "iuf" and np.isfinite(time).all() else None
