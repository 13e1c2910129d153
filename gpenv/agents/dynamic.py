"""An agent's state and its models on a dynamic plant."""

import contextlib
import copy
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.agents.response_models import ResponseModels
from gpenv.agents.state import State, Told
from gpenv.dynamics.dynamic_model import DynamicModel
from gpenv.dynamics.identification import from_rest
from gpenv.dynamics.narx.model import Narx
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.models.making import model_class
from gpenv.models.model import Ability
from gpenv.numerics import Array, Indices, Mask

# Neighbouring samples say nearly the same, and the filters leave the model little to learn.
_OPTIONS = {"size": 200, "sample": 300, "starts": 1, "rounds": 0, "mean": "linear"}
_SPARSE_ROWS, _DENSE_ROWS = 20_000, 1000
_LEAST_COMPARED = 1500  # samples, before held-out stretches can tell kinds of dynamic model apart


class DynamicState(State):
    """The budget counts the targets reached, or else plans. A plan is played to its end, which brings the plant home.

    Single samples, and rows that follow the plan, go on with the present recording. Any other rows are a recording
    of their own, after which the plant counts as back at the safe start.
    """

    has_settings, bound_on_changes = False, "max_rate"

    @property
    def spent(self) -> int:
        return self.plans_played if self.targets is None else int(np.count_nonzero(self.targets.reached))

    @property
    def must_go_on(self) -> bool:
        return len(self.pending) > 0

    def affordable(self, actions: Array, budget_left: int) -> Array:
        return actions

    def way_back(self, permits: Callable[[Array], Mask]) -> Array:
        """The fastest ramp."""
        walker, way = copy.copy(self), []
        while not np.array_equal(walker.position, self._start):
            walker.position = walker.towards(self._start)
            way.append(walker.position)
        return np.reshape(way, (-1, len(self._start)))

    def was_at(self, inputs: Array) -> None:
        """Samples are gone, so the recording is broken, and the plant counts as back at the safe start."""
        self.end_recording()

    def plant_has_changed(self) -> None:
        """The next plan begins at rest at the safe start, which may have moved."""
        self.end_recording()

    def _advance(self, told: Told, followed: int) -> Array:
        count, plan = len(told.inputs), self.pending
        is_recording = count > 1 or told.recordings is not None
        self._play(followed)
        if followed < count:
            self.give_up()
        if len(plan) and not len(self.pending):
            self.plans_played += 1

        if is_recording and not followed:
            self.end_recording()
        numbers = self._recording_numbers(told)
        self.position = told.inputs[-1]
        if is_recording and not len(self.pending):
            played_whole_plan = followed > 0 and followed == len(plan)
            if not played_whole_plan:
                self.end_recording()
            elif self._is_near(plan[-1]):
                self.position = plan[-1]  # the next plan begins where this one ends, however exactly that was read back
        return numbers


class DynamicModels(ResponseModels):
    """Each is a `Narx` or a `StateSpace`, whose free runs start at rest."""

    def fit(self, name: str, values: Array, like: Any = None, optimize: bool = False) -> DynamicModel:
        """A `Narx` on filters. If there is time, and the user has not chosen its model, other kinds may do better."""
        agent, options = self._agent, self._narx_options()
        u, y = agent.history.by_recording(agent.history.inputs), agent.history.by_recording(values)
        is_users_choice = agent.model_options or agent.model_class is not model_class("dtc-me")
        if like is None and not is_users_choice and np.count_nonzero(~np.isnan(values)) >= _LEAST_COMPARED:
            with warnings.catch_warnings(action="ignore", category=GpenvWarning), contextlib.suppress(GpenvError):
                return from_rest(u, y, options, agent.seed, agent.history.plant.dt)
        on_filters = Narx(agent.model_class, output_lags=0, input_lags=[], filters=True, **options)
        return on_filters.fit(u, y, skip_missing=True, check=False, dt=agent.history.plant.dt)

    def _narx_options(self) -> dict[str, Any]:
        from gpenv.kernels import Matern32

        agent = self._agent
        defaults = {**_OPTIONS, "seed": agent.seed}
        if Ability.SAFE_STD in agent.model_class.abilities and Ability.PRIORS in agent.model_class.abilities:
            defaults["kernel"] = Matern32()  # a smoother one takes its own errors for noise, and its band is too narrow
        options = checks.taken_by(agent.model_class, **defaults) | agent.model_options
        return options | {"most_rows": _SPARSE_ROWS if "size" in options else _DENSE_ROWS}

    def means_at(self, model: Any, is_wanted: Mask) -> Array:
        history = self._agent.history
        return np.asarray(np.hstack([model.simulate(u) for u in history.by_recording(history.inputs)])[is_wanted])

    def folds(self, known: Mask, count: int) -> Indices:
        """Whole stretches, since neighbouring samples say nearly the same."""
        return np.asarray((np.cumsum(known) - 1) * count // known.sum())
