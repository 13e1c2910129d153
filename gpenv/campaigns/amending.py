"""The changes that a campaign can take on its way."""

import warnings
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.plants.plant import Plant
from gpenv.runs import events
from gpenv.runs.events import Event, id_of
from gpenv.runs.replay import Replay


def amend(replay: Replay, plant: Plant | None, options: dict[str, Any], discard: int | None) -> list[Event]:
    """The events of those changes, if the campaign can go on with them."""
    new = plant or replay.plant
    _require_same_signals(replay.plant, new)
    changes = [events.amendment(new, options)] if plant or options else []
    spent = replay.state.spent
    if "budget" in options and checks.whole("budget", options["budget"]) < spent:
        warnings.warn(f"The budget is the total, and {spent} are spent, so this ends it.", GpenvWarning, 2)
    if changes:
        Replay([replay.events[0], *changes]).agent()  # refuses what the agent cannot take
    if discard is not None:
        if checks.whole("discard", discard) not in [id_of(*each) for each in replay.told.items()]:
            raise GpenvError(f"No measurement has the id {discard}, or it is discarded. dump lists the ids.")
        changes.append(events.discard(discard))
    if plant is not None:
        _require_usable(Replay([*replay.events, *changes]))
        _warn_of_unmeasured_limits(replay, plant)
    return changes


def _require_same_signals(old: Plant, new: Plant) -> None:
    """Refuses a plant with other signals. Responses may be added, and so may choices at the end of an input's list."""
    kept = [name for name in new.response_names if name in old.response_names]
    if (old.input_names, old.response_names, old.dt) != (new.input_names, kept, new.dt):
        raise GpenvError(
            f"The plant must keep its dt and its signals in order: {old.input_names + old.response_names}. Only "
            "responses may be added. For others, start a new campaign, and tell it the measurements so far as a table."
        )
    for before, after in zip(old.inputs, new.inputs, strict=True):
        texts, now = getattr(before, "choices", ()), getattr(after, "choices", ())
        if now[: len(texts)] != texts or bool(now) != bool(texts):
            raise GpenvError(f"{before.name!r} must keep its choices {list(texts)}. Add new ones at their end.")
    if new.dt is not None and any(limit.name not in old.response_names for limit in new.limits):
        raise GpenvError(
            "A response that is added to a dynamic plant can have no limit. Start a new campaign for that."
        )


def _require_usable(replay: Replay) -> None:
    """Refuses a plant by which a measurement so far has a logarithmic input at 0 or below."""
    plant, inputs, ids = replay.plant, replay.history.inputs, replay.notes.ids
    faulty = (inputs <= 0) & [signal.log for signal in plant.inputs]
    if faulty.any():
        row, column = np.argwhere(faulty)[0]
        raise GpenvError(
            f"{plant.input_names[column]!r} cannot be logarithmic: the measurement with id {ids[row]} has it at "
            f"{inputs[row, column]:g}. First use amend --discard {ids[row]}."
        )


def _warn_of_unmeasured_limits(replay: Replay, new: Plant) -> None:
    added = [str(limit) for limit in new.limits if limit.name not in replay.plant.response_names]
    if added and len(replay.history):
        message = f"No measurement so far shows that {added[0]} is kept, so exploring begins again at the safe start."
        warnings.warn(f"{message} The models of the other responses keep all measurements.", GpenvWarning, 2)
