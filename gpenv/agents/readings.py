"""Where readings enter: the checks that runs, campaigns and imports share."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.agents.state import Told
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.numerics import Array, Mask
from gpenv.plants.history import History
from gpenv.plants.plant import Plant

_LARGEST = 1e100  # of a reading: the squares of larger ones soon leave the range of floats
_FARTHEST_INPUT = 100  # times the larger end of its box
_MOST_NAMED = 5  # wild readings in one warning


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
    times = forecasts = None
    if time is not None and time.size in (1, count):
        times = np.resize(time, count)
    if "forecast" in info:
        forecasts = np.broadcast_to(info["forecast"], (count, 2, len(plant.limits)))
    return Told(inputs, responses, np.sign(labels), times, forecasts, info.get("recording"), info.get("asked_inputs"))


def require_usable(plant: Plant, inputs: Array, responses: Array, source: Callable[[int], str]) -> None:
    """Refuses rows that no model could learn from. `source` says where the row with that number comes from."""
    farthest = _FARTHEST_INPUT * np.maximum(abs(plant.low), abs(plant.high))
    logarithmic = np.array([signal.log for signal in plant.inputs])
    faults = (
        (abs(inputs) > farthest, inputs, plant.input_names, "is far outside its box. Check its unit"),
        (logarithmic & (inputs <= 0), inputs, plant.input_names, "is not above 0, as a logarithmic input must be"),
        (abs(responses) > _LARGEST, responses, plant.layout.names, "is no reading. Give nan, or tell a failure"),
    )
    for faulty, values, names, reason in faults:
        if faulty.any():
            row, column = np.argwhere(faulty)[0]
            raise GpenvError(f"{source(row)}: {names[column]} = {values[row, column]:g} {reason}.")


def describe_wild(history: History, wild: Mask, source: Callable[[int], str]) -> str:
    """Names the readings that are marked, and says what becomes of them."""
    names, marked = history.plant.response_names, np.argwhere(wild)
    values = history.plant.layout.worst(history.readings)
    named = [f"{names[k]} = {values[row, k]:g} in {source(row)}" for row, k in marked[:_MOST_NAMED]]
    if len(marked) > _MOST_NAMED:
        named.append(f"{len(marked) - _MOST_NAMED} more")
    return (
        f"Wild, and far from what was expected: {', '.join(named)}. It is kept, and counts as a violation if it is "
        "over a limit, but no model learns from it until another measurement there confirms it."
    )


def describe_fault(history: History, since: str) -> str:
    """Names the faulty sensors, and the measurements `since` the last good repeat."""
    return (
        f"Sensor fault: {' and '.join(history.suspect)} no longer reads as it did where measurements were repeated. "
        f"The sensor has failed, or the plant has changed. {since} count for no answer."
    )


def warn_of_fault(history: History) -> None:
    """Warns if a sensor has failed its checks."""
    fault = history.screen.fault
    if fault is not None:
        message = describe_fault(history, f"The rows {fault.first} to {len(history) - 1} of the history")
        warnings.warn(f"{message} Mend it, and give a new agent the rows before those.", GpenvWarning, 3)


def warn_of_wild(history: History, first: int) -> None:
    """Warns if a reading from that row on is wild."""
    if history.wild_since(first).any():
        wild = history.wild_since() & (np.arange(len(history)) >= first)[:, None]
        warnings.warn(describe_wild(history, wild, lambda row: f"row {row} of the history"), GpenvWarning, 3)


def warn_of_drift(history: History) -> None:
    """Warns if repeats show a drift."""
    if history.drift.shown:
        message = f"The plant is drifting: repeated measurements have moved, {history.drift} since the first."
        warnings.warn(f"{message} The limits and the models now follow the plant as it is.", GpenvWarning, 3)


def time_in(info: Mapping[str, Any]) -> Array | None:
    """The "time" of an env's info, if it is in finite numbers. An env may use that key for other things."""
    if "time" not in info:
        return None
    time = np.asarray(info["time"])
    return time.astype(float) if time.dtype.kind in "iuf" and np.isfinite(time).all() else None
