"""The record of a run. All of it follows from the run's events."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpenv import metrics
from gpenv.agents.agent import Agent
from gpenv.agents.targets import Targets
from gpenv.errors import GpenvError
from gpenv.numerics import Array
from gpenv.runs import answers, journal
from gpenv.runs.events import Event
from gpenv.runs.replay import Replay

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Run:
    """The record of a run: `inputs`, `responses`, `labels`, `costs` and `health` have a row for each step.

    A cost is 1 where the true plant broke a limit. If the env does not say that, the measurement decides.
    """

    def __init__(self, events: Sequence[Event], with_imported: bool = False) -> None:
        self._replay = Replay(list(events))
        self.plant, history, notes = self._replay.plant, self._replay.history, self._replay.notes
        rows = with_imported | ~notes.imported
        self.inputs, self.responses = history.inputs[rows], history.readings[rows]
        self.labels, self.costs = history.told_labels[rows], notes.costs[rows]
        self.health: Array = self.plant.health(self.responses)
        stopped = events[-1].kind == "stopped"
        self.stop_reason: str = events[-1].data["reason"] if stopped else "unfinished: it may go on, or was killed"

    def __repr__(self) -> str:
        return f"Run(steps={self.steps}, violations={self.violations}, stop_reason={self.stop_reason!r})"

    @property
    def steps(self) -> int:
        """The number of measurements."""
        return len(self.inputs)

    @property
    def violations(self) -> int:
        """The number of steps with a cost."""
        return int(np.count_nonzero(self.costs))

    @property
    def targets(self) -> Targets | None:
        """The points of the phase space that a transient agent aimed at, and which of them it reached."""
        return self._replay.state.targets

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
        """Whether a measurement that was held safe broke a limit or nearly did, so that `delta` is in doubt."""
        return self._replay.history.miscalibrated

    def plot_goal(self, path: str | Path | None = None) -> "Figure":
        """Plots the agent's goal: the best value after each step, its front or its map. `path` is a file to save to."""
        from gpenv import figures
        from gpenv.optima import plots

        agent = self.rebuild_agent()
        goal = answers.own_goal(agent)
        if goal is None:
            raise GpenvError(f"The agent {agent.name} has no goal to plot. Run safe-opt, with minimize= or maximize=.")
        if goal.kind == "best":
            return figures.make(lambda figure: plots.draw_progress(figure, agent.history, goal), path)
        rows = answers.table(agent, goal)
        return figures.make(lambda figure: plots.draw_table(figure, agent.history, goal, rows), path)

    def rebuild_agent(self, **changes: Any) -> Agent:
        """The agent as it was after the last measurement. `changes` replace its options: a larger budget, say."""
        return self._replay.agent(**changes)

    def save(self, directory: str | Path) -> None:
        """Writes the journal into a new directory, which `gpenv.load_run` reads."""
        journal.Journal(directory, self._replay.events).close()

    def plot(self, path: str | Path | None = None) -> "Figure":
        """The responses against their limits, and the inputs that were explored. With `path`, it is saved there."""
        from gpenv import figures
        from gpenv.runs import plots

        return figures.make(lambda figure: plots.draw_run(figure, self), path)


def load_run(directory: str | Path) -> Run:
    """Reads what `gpenv.run(..., out=directory)` or `Run.save` wrote."""
    return Run(journal.read(directory))
