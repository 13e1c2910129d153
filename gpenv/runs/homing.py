"""The way to the safe start after an error in the middle of a run."""

import numpy as np

from gpenv.agents.agent import Agent
from gpenv.errors import GpenvError
from gpenv.numerics import Array


def _own_way(agent: Agent) -> Array | None:
    """The agent's way, or None if it gives none that may be played. A stationary plant may well stay where it is."""
    try:
        way = agent.way_home()
    except Exception as error:
        if isinstance(error, GpenvError) and agent.plant.dt is None:
            raise
        return None
    return way if agent.plant.dt is None or agent.may_play(way) else None


def way_home(agent: Agent, applied: Array | None, unanswered: Array | None) -> Array:
    """The actions from the one that was last `applied`. The plant may since have got one that is `unanswered`.

    The way is the agent's own, unless the agent is what has failed.
    """
    from gpenv.agents.routes import plain_way_back

    state = agent.playback
    if applied is not None:
        state.position = applied
    elif unanswered is None:  # nothing has moved
        return state.pending[:0]
    way = _own_way(agent)
    if way is None:
        way = plain_way_back(state)
    is_bounded = np.isfinite(agent.plant.max_changes).any()
    if unanswered is not None and (is_bounded or not len(way)):  # it is within one step of both
        way = np.vstack([state.position, way])
    state.clear()
    return way
