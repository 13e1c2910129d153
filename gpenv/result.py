"""The record of a run. All of it follows from the run's events."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpenv import metrics, registry
from gpenv.errors import GpenvError
from gpenv.numerics import Array
from gpenv.plant import Plant
from gpenv.protocols.agent import Agent
from gpenv.protocols.history import History
from gpenv.protocols.targets import Targets
from gpenv.storage import encoding, journal
from gpenv.storage.events import Event

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Run:
    """What was measured, as arrays with a row for each step. `costs` is 1 where the true plant broke a limit."""

    def __init__(self, events: Sequence[Event]) -> None:
        if not events or events[0].kind != "started":
            raise GpenvError("This directory holds no run. A study is read by gpenv.load_study.")
        self._events = list(events)
        self._start = events[0].data
        self.plant = Plant.from_dict(self._start["plant"])
        steps = [event.data for event in events if event.kind == "measurement" and not event.data["imported"]]
        self.inputs, self.responses, self.labels, *_ = self._arrays(steps)
        self.costs = np.array([step["cost"] for step in steps], dtype=float)
        self.health: Array = self.plant.health(self.responses)
        stopped = events[-1].kind == "stopped"
        self.stop_reason: str = events[-1].data["reason"] if stopped else "unfinished: it is running, or was killed"

    def _arrays(self, steps: list[dict[str, Any]]) -> tuple[Array, Array, Array, Array, Array]:
        """Inputs, responses, labels, forecasts and recordings."""
        plant = self.plant
        forecasts = np.full((len(steps), 2, len(plant.limits)), np.nan)
        for row, step in enumerate(steps):
            if step["proposal"] is not None:
                forecasts[row] = np.array(self._events[step["proposal"]].data["forecast"], dtype=float)
        return (
            np.array([step["inputs"] for step in steps], dtype=float).reshape(-1, len(plant.inputs)),
            np.array([step["responses"] for step in steps], dtype=float).reshape(-1, len(plant.responses)),
            np.array([step["label"] for step in steps], dtype=float),
            forecasts,
            np.array([step["recording"] for step in steps], dtype=float),
        )

    def _all_measurements(self) -> tuple[Array, Array, Array, Array, Array]:
        return self._arrays([event.data for event in self._events if event.kind == "measurement"])

    def __repr__(self) -> str:
        return f"Run(steps={self.steps}, violations={self.violations}, stop_reason={self.stop_reason!r})"

    @property
    def steps(self) -> int:
        return len(self.inputs)

    @property
    def violations(self) -> int:
        """The number of steps with a cost."""
        return int(np.count_nonzero(self.costs))

    @cached_property
    def targets(self) -> Targets | None:
        """The points of the phase space that a transient agent aimed at, and which of them it reached."""
        designs = [event.data for event in self._events if event.kind == "targets"]
        if not designs:
            return None
        targets = Targets(np.array(designs[0]["inputs"]), np.array(designs[0]["rates"]))
        targets.reached[[k for event in self._events if event.kind == "reached" for k in event.data["targets"]]] = True
        return targets

    @property
    def rates(self) -> Array:
        """How fast the inputs changed at each step, in units a second."""
        if self.plant.dt is None:
            raise GpenvError("Only a dynamic plant has rates, and this one has no dt.")
        return np.diff(self.inputs, axis=0, prepend=[self.plant.safe_start]) / self.plant.dt

    @property
    def coverage(self) -> float:
        """The share of the phase space that was visited: see `metrics.phase_space_coverage`."""
        return metrics.phase_space_coverage(self.plant, self.inputs)

    @property
    def miscalibrated(self) -> bool:
        """Whether a measurement was so much worse than its forecast that `delta` cannot be trusted."""
        history = History(self.plant)
        history.append(*self._all_measurements())
        return history.miscalibrated

    def rebuild_agent(self, **changes: Any) -> Agent:
        """The agent as it was after the last measurement. `changes` replace its options: a larger budget, say."""
        kept = {name: value for name, value in self._start["options"].items() if name not in changes}
        kind = registry.stored_class("agent", self._start["agent"], Agent)
        agent = registry.make_agent(kind, self.plant, **encoding.decode(kept), **changes)
        inputs, responses, labels, forecasts, recordings = self._all_measurements()
        if len(inputs):
            agent.update(inputs, responses, info={"label": labels, "forecast": forecasts, "recording": recordings})
        if agent.targets is not None and self.targets is not None:
            agent.targets.carry_over(self.targets)
        return agent

    def save(self, directory: str | Path) -> None:
        """Writes the journal into a new directory, which `gpenv.load_run` reads."""
        journal.Journal(directory, self._events).close()

    def plot(self, path: str | Path | None = None) -> "Figure":
        """The responses against their limits, and the inputs that were explored. With `path`, it is saved there."""
        from gpenv.report import figures, plots

        return figures.make(lambda figure: plots.draw_run(figure, self), path)


def load_run(directory: str | Path) -> Run:
    """Reads what `gpenv.run(..., out=directory)` or `Run.save` wrote."""
    return Run(journal.read(directory))
