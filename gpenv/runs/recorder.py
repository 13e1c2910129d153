"""Writing down a run's events as it goes."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpenv.agents.agent import Agent
from gpenv.numerics import Array
from gpenv.runs import events
from gpenv.runs.events import Event


class Recorder:
    """Keeps the events of one run in `log`, from which a replay comes to the agent's state."""

    def __init__(self, agent: Agent, env_id: str | None, seed: int) -> None:
        self._agent = agent
        self.log = [events.started(agent, env_id, seed), *events.given(agent.playback)]
        if agent.targets is not None:
            self.log.append(events.targets(agent.targets))
        self._proposal: int | None = None
        self._reached: set[int] = set()
        self._progress: Event | None = None
        self.applied: Array | None = None
        """The last action that the env has answered."""
        self.unanswered: Array | None = None
        """An action after that, which the plant may or may not have got."""
        self.note_state()

    def propose(self, action: Array) -> None:
        """Notes what the agent expects of an action, before it is applied."""
        forecast = self._agent.forecast(action)
        self._proposal, self.unanswered = None, action
        if forecast is not None:
            self._proposal = len(self.log)
            self.log.append(events.proposal(action, forecast))

    def propose_nothing(self) -> None:
        """Notes that the next action is not the agent's."""
        self._proposal = None

    def measure(self, action: Array, responses: Array, info: Mapping[str, Any]) -> None:
        """Notes the answer to the last proposal."""
        self.applied, self.unanswered = action, None
        self.log.append(events.measurement(action, responses, info, self._agent.playback.recording, self._proposal))

    def note_state(self) -> None:
        """Notes what has changed that the measurements do not show."""
        targets = self._agent.targets
        if targets is not None and np.count_nonzero(targets.reached) > len(self._reached):
            new = sorted(set(np.flatnonzero(targets.reached).tolist()) - self._reached)
            self.log.append(events.reached(new))
            self._reached.update(new)
        progress = events.progress(self._agent.playback)
        if progress != self._progress:
            self._progress = copy.deepcopy(progress)
            self.log.append(self._progress)

    def stop(self, reason: str) -> None:
        """Ends the log."""
        self.note_state()
        self.log.append(events.stopped(reason))
