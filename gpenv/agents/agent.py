"""The contract of an agent: it chooses the next measurement, and learns from it."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks, registry
from gpenv.agents import bench, gate, readings
from gpenv.agents.priors import checked_priors
from gpenv.agents.response_models import ResponseModels
from gpenv.agents.state import State
from gpenv.agents.targets import Targets
from gpenv.errors import GpenvError, GpenvWarning, WaitingError
from gpenv.models.making import make_model, model_class
from gpenv.models.model import Ability, Model
from gpenv.models.residual import Prior
from gpenv.numerics import Array, Mask
from gpenv.optima.goal import Goal, Names
from gpenv.plants.history import History
from gpenv.plants.plant import Plant
from gpenv.registry.options import Remembered, is_new_in, yielding

if TYPE_CHECKING:
    import pandas

    from gpenv.guards.branches import Branches
    from gpenv.guards.safe_set import SafeSet
    from gpenv.optima.search import Search

MOST_BUDGET = {"stationary": 10_000_000, "dynamic": 100_000}  # a dynamic plant's targets are all made at once
_FLAGGED = "This run is miscalibrated: a measurement was far worse than forecast. Approach this point with care."
_SAME_PLACE = 1e-3  # of the box
_UNFIT = " Its std may be small where it has no data, so an unknown place could look safe."


class Agent(Remembered, ABC):
    """Subclass it, declare what it serves and needs, and implement `plan`.

    `delta` is the accepted chance that a whole run has any violation. `budget` counts measurements on a
    stationary plant, and plans on a dynamic one. `model` names the model plugin, made with `model_options`.
    With `stop_on_violation`, a measurement that fails or is over a limit ends the run: on a dynamic plant,
    once the plan has brought it home. `prior` has, for any response, what a simulator or a sister machine says of it:
    a model, a model file, or a function of rows of inputs. The agent's `models` then learn the difference.
    """

    plant_kinds: ClassVar[Collection[str]] = ("stationary",)  # and, or instead, "dynamic"
    model_abilities: ClassVar[Collection[str]] = ()
    default_model: ClassVar[str] = "exact"
    rests_on_priors: ClassVar[bool] = False  # its caution does, so it warns of a model that takes none
    takes_goal: ClassVar[bool] = False  # it has the options minimize and maximize, and keeps them as its `goal`

    targets: Targets | None = None  # if it aims at points of the phase space

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, around in (("plan", gate.around_plan), ("step", gate.around_step)):
            if is_new_in(cls, Agent, name):
                setattr(cls, name, around(getattr(cls, name)))

    def __init__(
        self,
        plant: Plant,
        *,
        budget: int = 100,
        delta: float = 0.1,
        seed: int = 0,
        model: str | type[Model] | None = None,
        model_options: Mapping[str, Any] | None = None,
        stop_on_violation: bool = False,
        prior: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(plant, Plant):
            raise GpenvError(f"An agent needs a gpenv.Plant, such as env.unwrapped.plant, not {plant!r}.")
        if plant.kind not in self.plant_kinds:
            raise GpenvError(
                f"The agent {self.name} serves {' and '.join(self.plant_kinds)} plants, and this one is "
                f"{plant.kind} (dt = {plant.dt}). Choose another agent."
            )
        if not isinstance(model_options or {}, Mapping):
            raise GpenvError(f"model_options must map names to values, not {model_options!r}.")
        self.plant = plant
        self.playback = State.of(plant)
        """Where the run stands. It has the `position` of the inputs, and `towards(target)` for a step from there."""
        self.history = self.playback.history
        """The measurements so far: their `inputs`, `responses` and `labels`, and whether each is `healthy`."""
        self.budget, self.delta = (
            checks.whole("budget", budget, most=MOST_BUDGET[plant.kind]),
            checks.probability("delta", delta),
        )
        self.seed = checks.whole("seed", seed, least=0)
        self.model_class = model_class(model or self.default_model)
        self.model_options = dict(model_options or {})
        self._check_model()
        priors = checked_priors(plant, prior)
        if priors and "prior" in self.given_options:
            self.given_options["prior"] = priors  # a journal keeps a file's model, and not its name
        self.playback.priors = {name: Prior(source, plant.input_names) for name, source in priors.items()}
        self.models: Mapping[str, Any] = ResponseModels(self)
        """A model of each response by its name, in the user's units."""
        self._stops = checks.flag("stop_on_violation", stop_on_violation)
        self._stop_reason: str | None = None
        self.__branches: Branches | None = None
        self.__basis: tuple[dict[str, Any], int] | None = None

    def _check_model(self) -> None:
        name = registry.name_of("model", self.model_class)
        if self.model_class.classifier:
            raise GpenvError(f"The model {name} is a classifier, and cannot predict a response. Choose 'exact'.")
        most = self.model_class.most_inputs
        if len(self.plant.inputs) > most:
            raise GpenvError(f"The model {name} suits up to {most} inputs, and the plant has more. Choose 'exact'.")
        lacking = [str(need) for need in self.model_abilities if need not in self.model_class.abilities]
        if lacking:
            danger = _UNFIT if Ability.SAFE_STD in lacking else ""
            raise GpenvError(
                f"The agent {self.name} needs a model with the abilities {lacking}, and {name} does not list them "
                f"in `abilities`.{danger} Choose a model that does, such as 'exact'."
            )
        self.new_model()  # refuses wrong options now
        if self.rests_on_priors and Ability.PRIORS not in self.model_class.abilities:
            message = f"{self.model_class.__name__} cannot take priors, so the agent may not keep delta."
            warnings.warn(f"{message} Prefer {self.default_model!r}.", GpenvWarning, stacklevel=5)

    @abstractmethod
    def plan(self) -> Array:
        """The next actions as rows: one on a stationary plant, a whole trajectory on a dynamic one.

        To end the run, return `self.stop(reason)`. A caller gets the plan once it has passed the gate: the same one
        until the next `update`, and no rows if the agent is done.
        """

    def forecast(self, action: Array) -> Array | None:
        """What the safety of `action` rests on: the mean and the std of each of `plant.margins`, as two rows."""
        return None if self.playback.forecasts is None else self.playback.forecasts[0]

    @property
    def name(self) -> str:
        """The name that its class is registered under, or else the class's path."""
        return registry.name_of("agent", type(self))

    def new_model(self, **options: Any) -> Model:
        """A model of the user's choice. These options override the user's."""
        return make_model(self.model_class, **{"seed": self.seed, **self.model_options, **options})

    def random(self) -> np.random.Generator:
        """A generator that depends only on the seed and the number of measurements, so that a plan repeats."""
        in_batch = [len(self.playback.others)] if len(self.playback.others) else []
        return np.random.default_rng([self.seed, len(self.history), *in_batch])

    def stop(self, reason: str) -> Array:
        """Ends the run, and gives the empty plan."""
        self._stop_reason = reason
        self.playback.clear()
        return np.empty((0, len(self.plant.inputs)))

    @property
    def spent(self) -> int:
        """How much of the budget is used."""
        return self.playback.spent

    @property
    def stop_reason(self) -> str | None:
        """Why it is done, as "name: explanation". None while it is not."""
        if self._stop_reason is not None or self.playback.must_go_on:
            return self._stop_reason
        if self._stops and self.playback.violation is not None:
            return self.playback.violation
        if self.spent >= self.budget:
            return f"budget spent: {self.spent} of {self.budget}"
        return None

    @property
    def done(self) -> bool:
        """Whether there is no next action. It plans one to find out, and `step` then gives that.

        An agent that waits for other conditions is not done.
        """
        state = self.playback
        if not len(state.pending) and state.waiting is None and self.stop_reason is None:
            try:
                gate.admit(self, self.plan())
            except WaitingError as error:
                state.waiting = str(error)
        return self.stop_reason is not None

    def step(self, obs: ArrayLike | None = None) -> Array:
        """The next action. It only watches `obs`: data come through `update`.

        While nothing is safe in the present conditions, it raises a `WaitingError`.
        """
        if self.done:
            raise gate.refusal(self)
        if self.playback.waiting is not None:
            raise WaitingError(self.playback.waiting)
        return gate.next_action(self)

    def fix(self, values: Mapping[str, float | str]) -> None:
        """Holds these inputs at these values from now on, in proposals and answers. It frees all others."""
        bench.fix(self.playback, values)

    def batch(self, count: int, pending: ArrayLike | None = None) -> Array:
        """Rows to measure in any order, each safe without the results of the others. It has none once it is done.

        `pending` has earlier rows that are still being measured, which count towards `count`. There are fewer rows if
        the budget or a `max_step` allows no more.
        """
        out = self.playback.others[:0]
        if pending is not None and len(pending):  # type: ignore[arg-type]
            out = checks.finite("pending", self.plant.input_rows("pending", pending))
        return np.reshape([offer.inputs for offer in bench.batch(self, count, out)], (-1, len(self.plant.inputs)))

    def way_back(self) -> Array:
        """The settings from the present one to the safe start, by healthy measurements and within `max_step`."""
        from gpenv.agents.routes import way_back

        return way_back(self.playback)

    def may_play(self, actions: Array) -> bool:
        """Whether the gate lets these rows pass from the present position."""
        return not gate.faults(self.playback, actions)

    def replace_plan(self, actions: Array, forecasts: Array | None = None) -> None:
        """Puts a plan through the gate, in place of what is pending. `forecasts` has a `forecast` for each row."""
        actions = gate.checked(self.playback, f"The plan of {self.name}", actions)
        arrivals = None if self.targets is None else self.targets.arrivals(actions)
        self.playback.expect(actions, forecasts, arrivals)

    def update(
        self,
        action: ArrayLike,
        obs: ArrayLike,
        reward: Any = None,
        terminated: Any = False,
        truncated: Any = False,
        info: Mapping[str, Any] | None = None,
    ) -> None:
        """Takes in what was applied and what was measured: one measurement, or a row for each of many.

        Values may come in the plant's order, or by name in a dict, a Series or a DataFrame. Of `info` it reads "label"
        and "time"; and what else the history holds when a journal is replayed. Termination ends the run.
        """
        told = readings.told(self.plant, action, obs, info or {})
        if told.forecasts is None and self.playback.forecasts is None and len(told.inputs) == 1:
            forecast = self.forecast(told.inputs[0])
            if forecast is not None:
                told = told._replace(forecasts=np.broadcast_to(forecast, (1, 2, len(self.plant.limits))))
        was_drifting = told.recordings is None and bool(self.history.drift.shown)
        self.playback.record(told)
        if terminated is not False and np.any(terminated):
            self.stop("terminated: the env ended the episode")
        if told.recordings is None:  # a replay has been warned of before
            readings.warn_of_wild(self.history, len(self.history) - len(told.inputs))
            if not was_drifting:
                readings.warn_of_drift(self.history)

    @yielding
    def drifting(self) -> bool:
        """Whether repeated measurements have moved. Its limits and its `models` then follow the plant as it is now."""
        return bool(self.history.drift.shown)

    @property
    def miscalibrated(self) -> bool:
        """Whether a measurement that was held safe broke a limit or nearly did, so that `delta` is in doubt."""
        return self.history.miscalibrated

    @property
    def __has_own_rule(self) -> bool:
        return type(self).holds_safe is not Agent.holds_safe or type(self).is_safe is not Agent.is_safe

    @property
    def maps_safety(self) -> bool:
        """Whether `is_safe` can answer: on a stationary plant, by its own rule or with a model fit for the guards."""
        return self.plant.dt is None and (self.__has_own_rule or Ability.SAFE_STD in self.model_class.abilities)

    def safe_set_terms(self) -> dict[str, Any]:
        """The options of its safe set, which is made anew when they change."""
        return {"delta": self.delta, "budget": self.budget}

    def new_safe_set(self, history: History) -> "SafeSet":
        """The safe set of its history, or of one branch's part of that."""
        from gpenv.guards.safe_set import SafeSet

        return SafeSet(history, self.new_model, **self.safe_set_terms())

    def current_branches(self) -> "Branches":
        """The safe sets for its present `safe_set_terms`: one, or one for each choice."""
        from gpenv.guards.branches import Branches

        basis = self.safe_set_terms(), self.history.revisions
        if self.__branches is None or self.__basis != basis:
            self.__branches, self.__basis = Branches(self.history, self.new_safe_set), basis
        self.__branches.catch_up(self.playback.held)
        return self.__branches

    def current_safe_set(self) -> "SafeSet":
        """That of the branch which the safe start lies in."""
        return self.current_branches().first.safe_set

    def is_safe(self, X: ArrayLike) -> Mask:
        """For each row of inputs, whether the agent holds it safe. Nothing forbidden or outside the box is."""
        if not self.maps_safety:
            raise GpenvError(
                "Only a stationary plant has a safe set, and it needs a model with a std that is fit for safety."
            )
        X = self.plant.input_rows("X", X)
        safe = self.plant.allows(X)
        if self.plant.limits and not self.history.healthy.any():
            return np.zeros_like(safe)
        if safe.any():
            safe[safe] = self.holds_safe(X[safe])
        return safe

    def holds_safe(self, X: Array) -> Mask:
        """`is_safe` for finite rows within the box. Override it with the agent's own rule."""
        return self.current_branches().contains(self.plant.input_rows("X", X))

    def holds_surely_safe(self, X: Array) -> Mask:
        """A further test for `best`, of rows that are held safe: a search for an optimum seeks out a map's errors.

        An agent whose own rule never asks the safe set is not held to it.
        """
        X = self.plant.input_rows("X", X)
        if self.__has_own_rule and self.__branches is None:
            return np.ones(len(X), dtype=bool)
        return self.current_branches().contains(X, surely=True)

    def new_search(self) -> "Search":
        """The search for optima among the points that it holds surely safe."""
        from gpenv.optima.search import Search

        def surely_safe(X: Array) -> Mask:
            safe = np.array(self.is_safe(X), dtype=bool)
            if safe.any():
                safe[safe] = self.holds_surely_safe(X[safe])
            return safe

        def room(X: Array) -> Array:
            return X[:, :0] if self.__branches is None else self.current_branches().room(X)

        return Search(self.history, self.models, surely_safe, room, self.random(), self.playback.held)

    def __search(self) -> "Search":
        """For an answer that the user gets."""
        if self.miscalibrated:
            warnings.warn(_FLAGGED, GpenvWarning, stacklevel=3)
        return self.new_search()

    def best(
        self, minimize: str | None = None, maximize: str | None = None, at: Mapping[str, Any] | None = None,
        where: Mapping[str, Any] | None = None,
    ) -> Array:  # fmt: skip
        """The inputs that it holds safe with the best predicted response.

        `at` fixes inputs, by name. `where` holds responses to a value, or to (low, high) with None for an open end.
        Inputs that neither names keep any value that they are fixed at, and one that is not settable its last.
        """
        return self.__search().best(Goal(self.plant, minimize, maximize, at=at, where=where).require("best"))

    def front(
        self, minimize: Names = None, maximize: Names = None, at: Mapping[str, Any] | None = None,
        where: Mapping[str, Any] | None = None,
    ) -> Array:  # fmt: skip
        """Rows of safe inputs at which none of two or three objectives can gain unless another loses."""
        from gpenv.optima.fronts import front

        return front(self.__search(), Goal(self.plant, minimize, maximize, at=at, where=where).require("front"))

    def map(
        self, minimize: str | None = None, maximize: str | None = None, at: Mapping[str, Any] | None = None,
        where: Mapping[str, Any] | None = None, over: Mapping[str, Iterable[float]] | None = None,
    ) -> "pandas.DataFrame":  # fmt: skip
        """The `best` for each combination of the values in `over`, which names inputs or responses.

        It has a row for each such cell: the `over` columns, the other inputs and the predicted responses, with NaN
        where nothing is held safe. Neighbouring cells get like settings where that costs little.
        """
        from gpenv.optima.maps import best_map

        goal = Goal(self.plant, minimize, maximize, at=at, where=where, over=over)
        return best_map(self.__search(), goal.require("map"))

    def was_measured(self, x: ArrayLike) -> bool:
        """Whether it has a healthy measurement at this point, and none there that failed or was over a limit."""
        (point,) = self.plant.to_unit(self.plant.input_rows("x", x))
        here = np.all(abs(self.plant.to_unit(self.history.inputs) - point) <= _SAME_PLACE, axis=1)
        return bool(self.history.healthy[here].any() and not self.history.violated_since()[here].any())
