"""The way to the safe start after an error in the middle of a run."""

import numpy as np

from gpenv.agents.agent import Agent
from gpenv.errors import GpenvError
from gpenv.numerics import Array


def _way(agent: Agent) -> Array:
    """The agent's own way, unless the agent is what has failed. Where it finds no safe way, a plant that can stays."""
    state = agent.playback
    try:
        way = agent.way_back()
        if state.has_settings or agent.may_play(way):
            return way
    except Exception as error:
        if isinstance(error, GpenvError) and state.has_settings:
            raise
    return state.way_back(lambda X: np.ones(len(X), dtype=bool))


def way_home(agent: Agent, applied: Array | None, unanswered: Array | None) -> Array:
    """The actions from the one that was last `applied`. The plant may since have got one that is `unanswered`."""
    state = agent.playback
    if applied is not None:
        state.position = applied
    elif unanswered is None:  # nothing has moved
        return state.pending[:0]
    way = _way(agent)
    is_bounded = np.isfinite(agent.plant.max_changes).any()
    if unanswered is not None and (is_bounded or not len(way)):  # it is within one step of both
        way = np.vstack([state.position, way])
    state.clear()
    return way
