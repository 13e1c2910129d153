"""The contract of an agent: it chooses the next measurement, and learns from it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks, registry
from gpenv.agents import safe_set
from gpenv.agents.playback import Playback
from gpenv.agents.response_models import ResponseModels
from gpenv.agents.targets import Targets
from gpenv.errors import GpenvError
from gpenv.models.making import make_model, model_class
from gpenv.models.model import Ability, Model
from gpenv.numerics import Array, Mask
from gpenv.plants.history import History
from gpenv.plants.plant import Plant
from gpenv.registry.options import Remembered

_UNFIT = " Its std may be small where it has no data, so an unknown place could look safe."


class Agent(Remembered, ABC):
    """Subclass it, declare what it serves and needs, and implement `plan`.

    `delta` is the accepted chance that a whole run has any violation. `budget` counts measurements on a
    stationary plant, and plans on a dynamic one. `model` names the model plugin, made with `model_options`.
    With `stop_on_violation`, a measurement that fails or is over a limit ends the run, once its plan has ended.
    """

    plant_kinds: ClassVar[Collection[str]] = ("stationary",)  # and, or instead, "dynamic"
    model_abilities: ClassVar[Collection[str]] = ()
    default_model: ClassVar[str] = "exact"

    targets: Targets | None = None  # if it aims at points of the phase space
    unspent_rows = 0  # older measurements in the history, which spend no budget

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
        self.plant, self.history = plant, History(plant)
        self.budget, self.delta = checks.whole("budget", budget), checks.probability("delta", delta)
        self.seed = checks.whole("seed", seed, least=0)
        self.model_class = model_class(model or self.default_model)
        self.model_options = dict(model_options or {})
        self._check_model()
        self.models: Mapping[str, Any] = ResponseModels(self)
        self.playback = Playback(plant)
        self._stops = checks.flag("stop_on_violation", stop_on_violation)
        self._stop_reason: str | None = None
        self._violation: str | None = None

    def _check_model(self) -> None:
        name = registry.name_of("model", self.model_class)
        if self.model_class.classifier:
            raise GpenvError(f"The model {name} is a classifier, and cannot predict a response. Choose 'exact'.")
        if len(self.plant.inputs) > (most := self.model_class.most_inputs):
            raise GpenvError(f"The model {name} suits up to {most} inputs, and the plant has more. Choose 'exact'.")
        if lacking := [str(need) for need in self.model_abilities if need not in self.model_class.abilities]:
            raise GpenvError(
                f"The agent {self.name} needs a model with the abilities {lacking}, and {name} does not list them "
                f"in `abilities`.{_UNFIT * ('safe_std' in lacking)} Choose a model that does, such as 'exact'."
            )
        self.new_model()

    @abstractmethod
    def plan(self) -> Array:
        """The next actions as rows: one on a stationary plant, a whole trajectory on a dynamic one.

        To end the run, return `self.stop(reason)`.
        """

    def forecast(self, action: Array) -> Array | None:
        """What the safety of `action` rests on: the mean and the std of each of `plant.margins`, as two rows."""
        return None if self.playback.forecasts is None else self.playback.forecasts[0]

    @property
    def name(self) -> str:
        return registry.name_of("agent", type(self))

    def new_model(self, **options: Any) -> Model:
        """A model of the user's choice. These options override the user's."""
        return make_model(self.model_class, **{"seed": self.seed, **self.model_options, **options})

    def random(self) -> np.random.Generator:
        """A generator that depends only on the seed and the number of measurements, so that a plan repeats."""
        return np.random.default_rng([self.seed, len(self.history)])

    def stop(self, reason: str) -> Array:
        """Ends the run, and gives the empty plan."""
        self._stop_reason = reason
        self.playback.clear()
        return np.empty((0, len(self.plant.inputs)))

    @property
    def spent(self) -> int:
        """How much of the budget is used."""
        return len(self.history) - self.unspent_rows if self.plant.dt is None else self.playback.plans_played

    @property
    def stop_reason(self) -> str | None:
        """Why it is done, as "name: explanation". None while it is not."""
        if self._stop_reason is not None or len(self.playback.pending):
            return self._stop_reason
        return self._violation or (
            f"budget spent: {self.spent} of {self.budget}" if self.spent >= self.budget else None
        )

    @property
    def done(self) -> bool:
        """Whether there is no next action. It plans one to find out, and `step` then gives that."""
        if not len(self.playback.pending) and self.stop_reason is None:
            self.playback.start(self.plan(), f"The plan of {self.name}")
            if not len(self.playback.pending) and self.stop_reason is None:
                self.stop("no plan: the agent proposed nothing more")
        return self.stop_reason is not None

    def step(self, obs: ArrayLike | None = None) -> Array:
        """The next action. It only watches `obs`: data come through `update`."""
        if self.done:
            raise GpenvError(f"The agent is done, and has no action ({self.stop_reason}). Check agent.done first.")
        return self.playback.next_action()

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

        Of `info` it reads "label"; and "forecast" and "recording" when a journal is replayed. Termination ends the run.
        """
        inputs = checks.rows(action, len(self.plant.inputs), "action")
        responses = checks.shaped("obs", checks.floats("obs", obs), len(self.plant.responses))
        if len(inputs) != len(responses):
            raise GpenvError(
                f"action has {len(inputs)} rows and obs has {len(responses)}. Give one of each for a measurement."
            )
        if np.isinf(responses).any():
            raise GpenvError("obs holds infinity. Give NaN for a missing value, and the label -1 for a failure.")
        info = info or {}
        labels = checks.finite("label", info.get("label", 0.0))
        labels = checks.column("label", labels, len(inputs)) if labels.ndim else np.full(len(inputs), labels)
        forecasts, followed = np.full((len(inputs), 2, len(self.plant.limits)), np.nan), self.playback.followed(inputs)
        if "forecast" in info:
            forecasts[:] = info["forecast"]
        elif self.playback.forecasts is not None:
            forecasts[:followed] = self.playback.forecasts[:followed]
        elif len(inputs) == 1 and (forecast := self.forecast(inputs[0])) is not None:
            forecasts[0] = forecast
        recordings = self.playback.advance(inputs, followed, info.get("recording"))
        self.history.append(inputs, responses, np.sign(labels), forecasts, recordings)
        if (
            self._stops
            and (followed or len(inputs) == 1)
            and (broken := self.history.violated_since(-len(inputs))).any()
        ):
            where = inputs[broken.argmax()].tolist()
            self._violation = self._violation or f"violation: the measurement at {where} failed, or was over a limit"
        if terminated is not False and np.any(terminated):
            self.stop("terminated: the env ended the episode")

    @property
    def miscalibrated(self) -> bool:
        """Whether a measurement was so much worse than its forecast that `delta` cannot be trusted."""
        return self.history.miscalibrated

    @property
    def maps_safety(self) -> bool:
        """Whether `is_safe` can answer: on a stationary plant, by its own rule or with a model fit for the base's."""
        own_rule = type(self).holds_safe is not Agent.holds_safe or type(self).is_safe is not Agent.is_safe
        return self.plant.dt is None and (own_rule or Ability.SAFE_STD in self.model_class.abilities)

    def is_safe(self, X: ArrayLike) -> Mask:
        """For each row of inputs, whether the agent holds it safe. Nothing forbidden or outside the box is."""
        if not self.maps_safety:
            raise GpenvError(
                "Only a stationary plant has a safe set, and it needs a model with a std that is fit for safety."
            )
        X = checks.shaped("X", checks.floats("X", X), len(self.plant.inputs))
        safe = self.plant.allows(X)
        if self.plant.limits and not self.history.healthy.any():
            return np.zeros_like(safe)
        if safe.any():
            safe[safe] = self.holds_safe(X[safe])
        return safe

    def holds_safe(self, X: Array) -> Mask:
        """`is_safe` for finite rows within the box. Override it with the agent's own rule."""
        return safe_set.by_response_models(self, X)

    def holds_surely_safe(self, X: Array) -> Mask:
        """A further test for `best`, of rows that are held safe: a search for an optimum seeks out a map's errors."""
        return np.ones(len(X), dtype=bool)

    def best(
        self, minimize: str | None = None, maximize: str | None = None, at: Mapping[str, float] | None = None
    ) -> Array:
        """The inputs that it holds safe with the best predicted response. `at` fixes inputs, by name."""
        if (minimize is None) == (maximize is None):
            raise GpenvError("Name one response, with either minimize= or maximize=.")
        model, sign = (self.models[minimize], 1.0) if minimize is not None else (self.models[str(maximize)], -1.0)
        return safe_set.minimum(self, lambda X: sign * np.ravel(model.predict(X)), at or {})
