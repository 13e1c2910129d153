"""What a campaign says of readings that it does not believe, with the ids by which a user can discard them."""

import warnings
from typing import Any

import numpy as np

from gpenv.agents import readings
from gpenv.errors import GpenvWarning
from gpenv.runs.events import id_of
from gpenv.runs.replay import Replay


def ids_to_discard(replay: Replay) -> list[int]:
    """After a sensor fault, the ids of the measurements since the last good repeat."""
    fault = replay.history.screen.fault
    return [] if fault is None else replay.notes.ids[fault.first :].tolist()


def describe_fault(replay: Replay) -> str:
    """Names the faulty sensors, and the ids to discard."""
    ids = ",".join(map(str, ids_to_discard(replay)))
    message = readings.describe_fault(replay.history, "The measurements since the last good repeat")
    return f"{message} Mend it, and then use amend --discard {ids}."


def status(replay: Replay) -> dict[str, Any]:
    """The ids of the readings that nothing learns from, and the responses whose sensors have failed."""
    is_withheld = replay.history.withheld_since().any(axis=1)
    return {"wild": np.unique(replay.notes.ids[is_withheld]).tolist(), "suspect": replay.history.suspect}


def after_telling(replay: Replay, told_id: int) -> list[str]:
    """The responses whose readings with this id are in doubt. It warns of a wild one, a sensor fault and a drift."""
    history = replay.history
    told_at = max((place for place, told in replay.told.items() if id_of(place, told) == told_id), default=None)
    if history.suspect:
        warnings.warn(describe_fault(replay), GpenvWarning, stacklevel=3)
    elif history.wild_since().any():
        _warn_of_wild(replay, known=Replay(replay.events[:told_at]))
    if history.drift.is_check[-1:].any():
        readings.warn_of_drift(history)
    later_ids = [id_of(place, told) for place, told in replay.told.items() if place >= (told_at or 0)]
    is_doubted = history.withheld_since()[np.isin(replay.notes.ids, later_ids)]
    return [name for column, name in enumerate(replay.plant.response_names) if is_doubted[:, column].any()]


def _warn_of_wild(replay: Replay, known: Replay) -> None:
    """Warns of the wild readings that were not `known`: new ones, or earlier ones that have been exposed."""
    wild, ids = replay.history.wild_since(), replay.notes.ids
    before = known.history.wild_since()[: len(wild)]
    wild[: len(before)] &= ~before
    if wild.any():
        message = readings.describe_wild(replay.history, wild, lambda row: f"the measurement with id {ids[row]}")
        first = ids[wild.any(axis=1).argmax()]
        warnings.warn(f"{message} If it is wrong, use amend --discard {first}.", GpenvWarning, stacklevel=4)
