"""The generator, which keeps track of the points that are still being evaluated."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from gpenv import checks
from gpenv.agents.agent import Agent
from gpenv.agents.making import default_agent, make_agent
from gpenv.errors import GpenvError
from gpenv.gest.results import trial_of
from gpenv.numerics import Array

try:
    from gest_api import generator
    from gest_api.vocs import VOCS

    from gpenv.gest import problem
except ImportError:
    raise ImportError("gpenv.gest needs gest-api. Run: pip install gest-api") from None


class Generator(generator.Generator):  # type: ignore[misc]
    """A gest-api generator that runs `safe-opt` on the objectives of `vocs`, or `safe-al` if it has none.

    The constraints of `vocs` are the limits. `safe_start` has a value for each variable, at which they are known to
    hold, and so has each of any further `safe_points`. Other options go to the agent, which `agent` holds.
    """

    def __init__(
        self, vocs: VOCS, safe_start: Mapping[str, float], agent: str | type[Agent] | None = None, *,
        safe_points: Sequence[Mapping[str, float]] = (), **options: Any,
    ) -> None:  # fmt: skip
        super().__init__(vocs)
        self.vocs, plant = vocs, problem.plant_of(vocs, safe_start, safe_points)
        options |= problem.goal_of(vocs)
        self.agent = make_agent(agent or default_agent(plant, options), plant, **options)
        self._pending = np.empty((0, len(plant.inputs)))

    def _validate_vocs(self, vocs: VOCS) -> None:
        problem.require_supported(vocs)

    def suggest(self, num_points: int | None = None) -> list[dict[str, Any]]:
        """New points, which form a batch with those that have no result yet. It raises if it cannot give so many."""
        count = 1 if num_points is None else checks.whole("num_points", num_points, least=0)
        if not count:
            return []
        agent, pending = self.agent, self._pending
        X = agent.batch(len(pending) + count, pending=pending)[:count]
        if agent.stop_reason is not None:
            raise GpenvError(f"The run has ended ({agent.stop_reason}). Check generator.agent.done first.")
        if len(X) < count:
            raise GpenvError(
                f"The budget and the guards allow {len(X)} points, and not {count}, beside {len(pending)} without "
                f"a result. Ingest those, ask for fewer, or give a budget above {agent.budget}."
            )
        self._pending = np.vstack([pending, X])
        return [self._point(x) for x in X]

    def _point(self, x: Array) -> dict[str, Any]:
        pairs = zip(self.agent.plant.inputs, x.tolist(), strict=True)
        variables = {signal.name: value if signal.step is None else round(value) for signal, value in pairs}
        return variables | {name: constant.value for name, constant in self.vocs.constants.items()}

    def ingest(self, results: list[dict[str, Any]]) -> None:
        """Takes in results by name, in any order. A trial that failed marks its place as unsafe."""
        if not results:
            return
        needed = problem.needed_names(self.vocs)
        inputs, responses, labels = zip(*(trial_of(row, self.agent.plant, needed) for row in results), strict=True)
        self.agent.update(list(inputs), list(responses), info={"label": list(labels)})
        self._answer(np.array(inputs, float))

    def _answer(self, X: Array) -> None:
        """Each result answers the nearest point that is pending, however far a bench has missed that."""
        ranges = self.agent.plant.high - self.agent.plant.low
        answered, _ = linear_sum_assignment(cdist(self._pending / ranges, X / ranges))
        self._pending = np.delete(self._pending, answered, axis=0)
