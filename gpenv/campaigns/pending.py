"""Which of a campaign's proposals are waiting for their measurements."""

import numpy as np

from gpenv.runs.events import PROPOSED
from gpenv.runs.replay import Replay

_FORGOTTEN = 20  # a proposal lapses once so many later ones are told, beyond those of its own batch


def pending(replay: Replay) -> list[int]:
    """The ids of the proposals that stand, the oldest first.

    Whatever comes after a single one withdraws it. One of a batch stands until it is told, the campaign is amended, or
    so many later ones have been told that it is plainly forgotten.
    """
    if replay.events[-1].kind in PROPOSED:
        return [len(replay.events) - 1]
    for kind, data in reversed(replay.events):
        if kind == "pending":
            told = np.array([event.data["proposal"] or 0 for event in replay.told.values()])
            return [id for id in data["ids"] if id not in told and np.sum(told > id) < _FORGOTTEN + len(data["ids"])]
        if kind != "measurement":
            break
    return []


def largest_batch(replay: Replay) -> int:
    """The most proposals that have stood at once."""
    sizes = [len(data["ids"]) for kind, data in replay.events if kind == "pending"]
    return max([1, *sizes])


def is_waiting_for_tell(replay: Replay) -> bool:
    """Whether nothing has been told since the last proposal was made."""
    return replay.events[-1].kind in (*PROPOSED, "pending")
