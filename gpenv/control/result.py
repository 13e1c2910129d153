"""What happened while a reference was tracked."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gpenv import checks
from gpenv.control import signals
from gpenv.control.references import Reference, Tool
from gpenv.numerics import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Tracking:
    """Arrays with a row for each sample, and measures of all after the reference's ramp. What cannot be had is None."""

    reference: Reference
    q: Array  # as measured before each sample
    torques: Array  # as sent, within the env's bounds
    feedforward: Array
    feedback: Array
    latencies: Array | None  # the seconds that each call of the feed-forward took
    violations: int | None  # the number of steps with a cost
    tool: Tool | None

    def __repr__(self) -> str:
        return f"Tracking(samples={len(self.q)}, tool_rmse={self.tool_rmse}, violations={self.violations})"

    @property
    def completed(self) -> bool:
        """False if the env ended its episode first."""
        return len(self.q) == len(self.reference)

    @property
    def _scored(self) -> slice:
        return slice(min(round(self.reference.ramp / self.reference.dt), len(self.q) - 1), len(self.q))

    @cached_property
    def tool_paths(self) -> Array | None:
        """The wanted and the measured one, with shape (2, samples, coordinates)."""
        if (tool := self.tool) is None:
            return None
        paths = [[np.ravel(tool(row.copy())) for row in q[self._scored]] for q in (self.reference.q, self.q)]
        return checks.finite("The tool's position", paths)

    @property
    def tool_rmse(self) -> float | None:
        """Of the distance between the two."""
        paths = self.tool_paths
        return None if paths is None else float(np.sqrt(np.mean(np.sum((paths[0] - paths[1]) ** 2, axis=1))))

    @property
    def joint_rmse(self) -> Array:
        return np.asarray(np.sqrt(np.mean((self.reference.q[self._scored] - self.q[self._scored]) ** 2, axis=0)))

    @property
    def feedforward_share(self) -> Array:
        """For each joint, Σ|feed-forward| / (Σ|feed-forward| + Σ|feedback|)."""
        forward, back = (abs(part[self._scored]).sum(axis=0) for part in (self.feedforward, self.feedback))
        return np.asarray(forward / np.maximum(forward + back, 1e-300))

    @property
    def latency(self) -> float | None:
        """The median of `latencies`."""
        return None if self.latencies is None else float(np.median(self.latencies))

    def dataset(self, cutoff: float = signals.CUTOFF) -> tuple[Array, Array]:
        """Rows of (q, qd, qdd) and of torques, from the measured positions, low-passed at `cutoff` Hz."""
        return signals.dataset(self.q, self.torques, self.reference.dt, cutoff)

    def plot(self, path: str | Path | None = None) -> "Figure":
        """The tool's path over the reference, and the feed-forward's share of each torque."""
        from gpenv import figures
        from gpenv.control import plots

        return figures.make(lambda figure: plots.draw(figure, {"measured": {"path": self}}), path)
