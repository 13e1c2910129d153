"""The contract of an agent: it chooses the next measurement, and learns from it."""

import warnings
from abc import abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks, registry
from gpenv.agents import bench, gate, model_check, readings
from gpenv.agents.answers import Answers
from gpenv.agents.kinds import KINDS
from gpenv.agents.priors import checked_priors
from gpenv.agents.targets import Targets
from gpenv.errors import GpenvError, GpenvWarning, WaitingError
from gpenv.models.making import make_model, model_class
from gpenv.models.model import Ability, Model
from gpenv.models.residual import Prior
from gpenv.numerics import Array, Mask
from gpenv.plants.plant import Plant
from gpenv.registry.options import Remembered, is_new_in


class Agent(Remembered, Answers):
    """The base class of all agents. Subclass it, declare what it serves and needs, and implement `plan`.

    `delta` is the accepted chance that a whole run has any violation. `budget` counts measurements on a
    stationary plant, and plans on a dynamic one. `model` names the model plugin, made with `model_options`.
    With `stop_on_violation`, a measurement that fails or is over a limit ends the run: on a dynamic plant,
    once the plan has brought it home. `prior` has, for any response, what a simulator or a sister machine says of it:
    a model, a model file, or a function of rows of inputs. The agent's `models` then learn the difference.
    """

    plant_kinds: ClassVar[Collection[str]] = ("stationary",)
    """The kinds of plant that the agent serves: "stationary", "dynamic" or both."""
    model_abilities: ClassVar[Collection[str]] = ()
    """Each `Ability` that the agent needs of its model. A model that lacks one is refused."""
    default_model: ClassVar[str] = "exact"
    """The name of the model to use if the user gives none."""
    takes_goal: ClassVar[bool] = False
    """Whether the agent has the options `minimize` and `maximize`, and keeps them as its `goal`."""
    rests_on_priors: ClassVar[bool] = False  # its caution needs priors on hyperparameters, so it warns without them

    targets: Targets | None = None
    """The points of the phase space that the agent aims at, or None if it has none."""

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
        self.plant, kind = plant, KINDS[plant.kind]
        self.playback = kind.state(plant)
        """Where the run stands. It has the `position` of the inputs, and `towards(target)` for a step from there."""
        self.history = self.playback.history
        """The measurements so far: their `inputs`, `responses` and `labels`, and whether each is `healthy`."""
        self.budget = checks.whole("budget", budget, most=kind.most_budget)
        self.delta = checks.probability("delta", delta)
        self.seed = checks.whole("seed", seed, least=0)
        self.model_class = model_class(model or self.default_model)
        self.model_options = dict(model_options or {})
        self._check_model()
        priors = checked_priors(self.playback, prior)
        if priors and "prior" in self.given_options:
            self.given_options["prior"] = priors  # a journal keeps a file's model, and not its name
        self.playback.priors = {name: Prior(source, plant.input_names) for name, source in priors.items()}
        self.models = kind.models(self)
        """A model of each response by its name, in the user's units."""
        self._stops = checks.flag("stop_on_violation", stop_on_violation)
        self._stop_reason: str | None = None

    def _check_model(self) -> None:
        model_check.require_suitable(self.model_class, self.plant, self.name, self.model_abilities)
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
        """The expected mean and std of each of `plant.margins` at `action`, as two rows. None without a forecast."""
        return None if self.playback.forecasts is None else self.playback.forecasts[0]

    @property
    def name(self) -> str:
        """The name that its class is registered under, or else the class's path."""
        return registry.name_of("agent", type(self))

    def new_model(self, **options: Any) -> Model:
        """A new, unfitted model of the kind that the user chose. These options override `model_options`."""
        return make_model(self.model_class, **{"seed": self.seed, **self.model_options, **options})

    def random(self) -> np.random.Generator:
        """A generator that depends only on the seed and the number of measurements, so that a plan repeats."""
        entropy = [self.seed, len(self.history)]
        if len(self.playback.others):  # each row of a batch gets draws of its own
            entropy.append(len(self.playback.others))
        return np.random.default_rng(entropy)

    def stop(self, reason: str) -> Array:
        """Ends the run with this `stop_reason`, and returns an empty plan for `plan` to return."""
        self._stop_reason = reason
        self.playback.clear()
        return np.empty((0, len(self.plant.inputs)))

    @property
    def spent(self) -> int:
        """How much of the budget is used."""
        return self.playback.spent

    @property
    def stop_reason(self) -> str | None:
        """Why the run has ended, as "name: explanation". None while it goes on."""
        if self._stop_reason is not None or self.playback.must_go_on:
            return self._stop_reason
        must_stop = self.spent >= self.budget or (self._stops and self.playback.violation is not None)
        if self.suspect and (must_stop or self.playback.has_come_home):
            return gate.SENSOR_FAULT
        if self._stops and self.playback.violation is not None:
            return self.playback.violation
        if self.spent >= self.budget:
            return f"budget spent: {self.spent} of {self.budget}"
        return None

    @property
    def done(self) -> bool:
        """Whether the run has ended. To find out, the agent plans its next action, which `step` then returns.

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
        """The next action. `obs` is only monitored, and is not learned from: pass measurements to `update`.

        While nothing is safe in the present conditions, it raises a `WaitingError`.
        """
        if self.done:
            raise gate.refusal(self)
        if self.playback.waiting is not None:
            raise WaitingError(self.playback.waiting)
        return gate.next_action(self)

    def fix(self, values: Mapping[str, float | str]) -> None:
        """Holds the named inputs at these values from now on, in proposals and answers, and frees all others."""
        bench.fix(self.playback, values)

    def batch(self, count: int, pending: ArrayLike | None = None) -> Array:
        """Up to `count` rows to measure in any order, each safe without the others' results. Empty once it is done.

        `pending` has earlier rows that are still being measured, which count towards `count`. There are fewer rows if
        the budget or a `max_step` allows no more.
        """
        inputs = len(self.plant.inputs)
        pending_rows = np.empty((0, inputs))
        if pending is not None and len(pending):  # type: ignore[arg-type]
            pending_rows = checks.finite("pending", self.plant.input_rows("pending", pending))
        offers = bench.batch(self, count, pending_rows)
        return np.reshape([offer.inputs for offer in offers], (-1, inputs))

    def way_back(self) -> Array:
        """The actions that lead to the safe start: on a stationary plant via healthy measurements within `max_step`."""
        return self.playback.way_back(self.permits)

    def permits(self, X: Array) -> Mask:
        """For each row, whether it passes the user's own guards, which hold for every setting that is given out."""
        return np.ones(len(X), dtype=bool)

    def may_play(self, actions: Array) -> bool:
        """Whether these rows could be proposed now: the gate and any guards pass them, and no sensor has failed."""
        return not self.suspect and not gate.faults(self, actions)

    def replace_plan(self, actions: Array, forecasts: Array | None = None) -> None:
        """Puts a plan through the gate, in place of what is pending. `forecasts` has a `forecast` for each row."""
        actions = gate.checked(self, f"The plan of {self.name}", actions)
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

        Values may come in the plant's order, or by name in a dict, a Series or a DataFrame. The keys "label" and
        "time" of `info` are read. The run ends if `terminated` is true.
        """
        told = readings.told(self.plant, action, obs, info or {})
        if told.forecasts is None and self.playback.forecasts is None and len(told.inputs) == 1:
            forecast = self.forecast(told.inputs[0])
            if forecast is not None:
                told = told._replace(forecasts=np.broadcast_to(forecast, (1, 2, len(self.plant.limits))))
        is_replay = told.recordings is not None  # its warnings were given when it was measured
        was_drifting = not is_replay and bool(self.history.drift.shown)
        was_suspect = not is_replay and bool(self.suspect)
        self.playback.record(told)
        if self.suspect:
            self.playback.clear()
        if terminated is not False and np.any(terminated):
            self.stop("terminated: the env ended the episode")
        if not is_replay:
            if not self.suspect:
                readings.warn_of_wild(self.history, len(self.history) - len(told.inputs))
            if not was_drifting:
                readings.warn_of_drift(self.history)
            if not was_suspect:
                readings.warn_of_fault(self.history)

    @property
    def suspect(self) -> list[str]:
        """The responses whose sensors have failed their checks. With any, the agent goes the way back and stops."""
        return self.history.suspect

    @property
    def drifting(self) -> bool:
        """Whether repeated measurements show a drift. The guards and `models` then follow the plant as it is now."""
        return bool(self.history.drift.shown)

    @property
    def miscalibrated(self) -> bool:
        """Whether a measurement that was held safe broke a limit or nearly did, so that `delta` is in doubt."""
        return self.history.miscalibrated
