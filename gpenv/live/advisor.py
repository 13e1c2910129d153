"""What the page says that takes models: the best so far, the safe region, and whether a setting is safe."""

import threading
from typing import Any, NamedTuple

import numpy as np

from gpenv.agents.agent import Agent
from gpenv.errors import GpenvError
from gpenv.live import charts
from gpenv.live.snapshot import Snapshot
from gpenv.numerics import Array
from gpenv.runs import answers

_PATIENCE = 1.0  # seconds
_REASONS = {
    "forbidden": "It is outside the box, or a constraint forbids it.",
    "grid": "It lies between two steps of an input.",
    "fixed": "The conditions are not those of the last measurement.",
    "sensor": "A sensor has failed.",
    "branch": "Nothing has been measured with that choice.",
    "start": "The safe start has not been measured often enough.",
    "frontier": "It lies too far beyond all that has been measured.",
    "step": "No measurement is near enough to it.",
    "neighbour": "It is too near to a measurement that failed or was over a limit.",
    "slope": "A max_slope does not prove it safe.",
    "bound": "The model cannot rule out that it breaks a limit.",
}


class Best(NamedTuple):
    """The answer to the campaign's goal at that `basis`, if there is one, and a sentence on it."""

    basis: int
    text: str
    found: dict[str, Any] | None = None


class Verdict(NamedTuple):
    is_safe: bool
    reasons: list[str]
    forecast: dict[str, tuple[float, float]]  # the mean and the std


class Advisor:
    """Keeps one agent for as long as no measurement comes, and lets one thread ask it at a time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: tuple[int, Agent] | None = None
        self._drawn: tuple[object, charts.Region] | None = None

    def _agent(self, snapshot: Snapshot) -> Agent:
        if self._kept is None or self._kept[0] != snapshot.basis:
            self._kept = snapshot.basis, snapshot.replay.agent()
        return self._kept[1]

    def best(self, snapshot: Snapshot) -> Best:
        with self._lock:
            agent = self._agent(snapshot)
            goal = answers.own_goal(agent)
            if goal is None:
                return Best(snapshot.basis, "This campaign has no goal: it maps all that is safe.")
            text = f"The goal is {goal}."
            if goal.kind != "best":
                return Best(snapshot.basis, f"{text} Its answer is a table, which gpenv {goal.kind} gives.")
            if not len(agent.history):
                return Best(snapshot.basis, f"{text} Nothing has been measured yet.")
            try:
                return Best(snapshot.basis, text, answers.best(agent))
            except GpenvError as error:
                return Best(snapshot.basis, f"{text} {error}")

    def region(self, snapshot: Snapshot, best: Best | None, across: int, up: int) -> charts.Region | None:
        """None while the agent is busy. A browser has few connections, and "go home" must find one free."""
        if not self._lock.acquire(timeout=_PATIENCE):
            return None
        try:
            question = snapshot.version, best, across, up
            if self._drawn is None or self._drawn[0] != question:
                self._drawn = question, self._region(snapshot, best, across, up)
            return self._drawn[1]
        finally:
            self._lock.release()

    def _region(self, snapshot: Snapshot, best: Best | None, across: int, up: int) -> charts.Region:
        """The slice through the best setting, or else through the safe start."""
        marks = {"start": np.array(snapshot.plant.safe_start)}
        if best is not None and best.found is not None:
            marks["best"] = snapshot.point(best.found["inputs"])
        if snapshot.proposal is not None:
            marks["next"] = snapshot.point(snapshot.proposal["inputs"])
        return charts.region(self._agent(snapshot), marks.get("best", marks["start"]), across, up, marks)

    def verdict(self, snapshot: Snapshot, x: Array) -> Verdict:
        with self._lock:
            agent = self._agent(snapshot)
            is_safe = not agent.suspect and bool(agent.is_safe(x[None])[0])
            guards = [] if is_safe or not hasattr(agent, "why_not") else agent.why_not(x)
            reasons = [_REASONS.get(name, f"The guard {name} refuses it.") for name in guards]
            if np.any(abs(x - agent.playback.position) > agent.plant.max_changes[0]):
                reasons.append("From where the plant is, max_step does not allow it in one step.")
            names = answers.measured(agent) if agent.plant.allows(x) else []
            predicted = {name: answers.predicted(agent, name, x[None]) for name in names}
            return Verdict(is_safe, reasons, {name: (mean[0], std[0]) for name, (mean, std) in predicted.items()})
