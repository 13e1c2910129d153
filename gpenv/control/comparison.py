"""Controllers side by side, on an env that has `gains` and makes its own `reference(shape, seconds=, seed=)`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.control.references import SHAPES, Reference
from gpenv.control.result import Tracking
from gpenv.control.tracking import track
from gpenv.errors import GpenvError
from gpenv.numerics import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HIGH = 4  # times the env's gains


def _robot(env: gymnasium.Env[Any, Any]) -> Any:
    if lacking := [name for name in ("gains", "reference") if not hasattr(env.unwrapped, name)]:
        raise GpenvError(f"This env has no {' and no '.join(lacking)}, as 'arm' does. Add them, or call control.track.")
    return env.unwrapped


def record(env: gymnasium.Env[Any, Any], seconds: float = 600.0, seed: int = 0) -> Tracking:
    """A random motion under the env's own gains, to learn from."""
    robot = _robot(env)
    kp, kd = robot.gains
    return track(env, robot.reference("random", seconds=seconds, seed=seed), kp, kd, seed=seed)


def linear_feedforward(X: ArrayLike, Y: ArrayLike) -> Callable[[Array, Array, Array], Array]:
    """Linear regression on a dataset, as a baseline."""
    rows = checks.rows(X)
    weights = np.linalg.lstsq(np.column_stack([rows, np.ones(len(rows))]), checks.rows(Y, name="Y"))[0]
    return lambda q, qd, qdd: np.asarray(np.concatenate([q, qd, qdd, [1.0]]) @ weights)


def _cells(row: dict[str, Tracking]) -> dict[str, str]:
    """One controller's line of the table."""
    errors = {k: "-" if r.tool_rmse is None or not r.completed else f"{1000 * r.tool_rmse:.2f}" for k, r in row.items()}
    share, counts = min(r.feedforward_share.min() for r in row.values()), [r.violations for r in row.values()]
    violations = "-" if None in counts else str(sum(filter(None, counts)))
    return {**errors, "least share": f"{share:.0%}", "violations": violations}


@dataclass(frozen=True)
class Comparison:
    """`results[controller][shape]`. As text it is a table of the tool's RMSE."""

    results: dict[str, dict[str, Tracking]]

    def measure(self, name: str) -> dict[str, dict[str, Any]]:
        """One of `Tracking`'s, such as "tool_rmse", by controller and shape, in plain numbers and lists."""
        return {
            controller: {shape: np.asarray(getattr(result, name)).tolist() for shape, result in row.items()}
            for controller, row in self.results.items()
        }

    def __str__(self) -> str:
        import pandas

        table = pandas.DataFrame([_cells(row) for row in self.results.values()], index=list(self.results))
        return str(table.rename_axis(columns="tool RMSE, mm").to_string())

    def plot(self, path: str | Path | None = None) -> "Figure":
        """Each shape with every controller's path, and the feed-forwards' shares of the torques."""
        from gpenv import figures
        from gpenv.control import plots

        return figures.make(lambda figure: plots.draw(figure, self.results), path)


def compare(
    env: gymnasium.Env[Any, Any], feedforwards: Mapping[str, Any], seed: int = 0, *,
    references: Mapping[str, Reference] | None = None,
) -> Comparison:  # fmt: skip
    """The named feed-forwards under the env's gains, on the three shapes or on your own `references`.

    Beside them stand "pd-low", "pd-high" with four times the gains, and "perfect" if the env has `inverse_dynamics`.
    """
    robot = _robot(env)
    references, (kp, kd) = references or {shape: robot.reference(shape) for shape in SHAPES}, np.asarray(robot.gains)
    if taken := feedforwards.keys() & {"pd-low", "pd-high", "perfect"}:
        raise GpenvError(f"The name {min(taken)!r} is that of a baseline. Give your controller another.")
    controllers = {"pd-low": (1, None), "pd-high": (_HIGH, None)} | {name: (1, f) for name, f in feedforwards.items()}
    if hasattr(robot, "inverse_dynamics"):
        controllers["perfect"] = 1, robot.inverse_dynamics
    return Comparison(
        {
            name: {
                shape: track(env, each, gain * kp, gain * kd, feedforward, seed) for shape, each in references.items()
            }
            for name, (gain, feedforward) in controllers.items()
        }
    )
