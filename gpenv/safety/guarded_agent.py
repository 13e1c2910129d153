"""An agent that keeps the limits of a stationary plant, and leaves its subclass only the choice."""

import inspect
import warnings
from abc import abstractmethod
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.agents.agent import Agent
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.guards.guard import passing
from gpenv.guards.points import StepEvidence
from gpenv.guards.safe_set import SafeSet
from gpenv.guards.settings import DEFAULT_WARNING
from gpenv.models.model import Ability
from gpenv.numerics import Array, Mask, threads
from gpenv.plants.plant import Plant
from gpenv.plants.start import rows_near, trailing
from gpenv.safety import candidates
from gpenv.safety.routes import routes

_PATIENCE = 20  # asks for an input, by when the steps have long grown to the most that is allowed
_STUCK = (
    "The bench has not changed {}, though it was asked to. If it rounds them, its grid is coarser than a step that is "
    "known to be safe. Set them more finely, or give a larger warning if the plant allows it."
)


class GuardedAgent(Agent):
    """Subclass it, and implement `score`. It measures the best-scored of the candidates that pass every guard.

    It first measures the safe start a few times, and then any `safe_points`. It repeats a reading that surprised, keeps
    any `max_step`, and goes back to the start if no candidate passes.

    warning: the shortest change of the inputs, as a share of the box, over which a response may go from looking
        untroubled to its limit.
    """

    model_abilities = (Ability.SAFE_STD,)
    rests_on_priors = True
    safe_set_class: ClassVar[type[SafeSet]] = SafeSet
    """Give a subclass of `SafeSet` here to change the guards or their settings."""

    def __init__(self, plant: Plant, *, warning: float = DEFAULT_WARNING, **options: Any) -> None:
        super().__init__(plant, **options)
        self.__warning = checks.share_of_box("warning", warning)
        self.__being_scored: StepEvidence | None = None

    def safe_set_terms(self) -> dict[str, Any]:
        return super().safe_set_terms() | {"warning": self.__warning}

    def new_safe_set(self) -> SafeSet:
        return self.safe_set_class(self.history, self.new_model, **self.safe_set_terms())

    @abstractmethod
    def score(self, X: Array) -> ArrayLike:
        """A number for each row of inputs. The rows have passed every guard, and the highest is measured."""

    def points_of_interest(self) -> Array:
        """Rows of inputs that it wants to measure, safe or not. They join the candidates, with steps towards them."""
        return np.empty((0, len(self.plant.inputs)))

    def why_not(self, x: ArrayLike) -> list[str]:
        """The names of the guards that refuse to measure at this point next. Empty, if none does."""
        rows = self.plant.input_rows("x", x)
        if len(rows) != 1:
            raise GpenvError(f"why_not takes one point, and x has {len(rows)} rows. Ask for each by itself.")
        return self.current_safe_set().why_not(rows[0])

    def evidence_on(self, X: Array) -> StepEvidence:
        """What the guards know of the rows that `score` is given, such as the `mean` and the `std` of each margin."""
        if self.__being_scored is not None and self.__being_scored.X is X:
            return self.__being_scored
        evidence = self.current_safe_set().step_evidence(self.plant.input_rows("X", X))
        if evidence is None:
            raise GpenvError("There are no margins to judge by. The plant needs a limit, and readings at its start.")
        return evidence

    def steps_to(self, X: Array) -> Array:
        """The measurements that it takes to get to each row, which with a `max_step` may be more than one."""
        return routes(self.history, self.playback.position, X).steps

    def forecast(self, action: Array) -> Array | None:
        return self.current_safe_set().forecast(self.plant.input_rows("action", action)[0])

    def holds_surely_safe(self, X: Array) -> Mask:
        return self.current_safe_set().contains(self.plant.input_rows("X", X), surely=True)

    @threads.single_thread
    def plan(self) -> Array:
        if not self.plant.limits:
            return self.__plan_without_limits()
        safe_set, start = self.current_safe_set(), self.history.start
        start.checked_margins(start.rows(safe_set.settings.start_readings))
        margins = safe_set.margin_models()
        if margins is None or not self.history.healthy.any():
            return self.__plan_start()
        stuck = self.__stuck_inputs()
        if len(stuck) == len(self.plant.inputs):
            return self.stop(f"inputs not followed: {_STUCK.format(stuck)}")
        if stuck:
            warnings.warn(_STUCK.format(stuck), GpenvWarning, stacklevel=2)
        actions = self.__plan_known_point()
        if actions is None:
            random, aims = self.random(), self.__aims()
            X = candidates.around_measurements(safe_set, margins, random)
            if len(aims):
                X = np.vstack([X, candidates.towards(safe_set, margins, aims, random)])
            actions = self.__plan_new_point(X)
        return self.__plan_start() if actions is None else actions

    def __aims(self) -> Array:
        title = f"The points of interest of {self.name}"
        aims = checks.finite(title, self.plant.input_rows(title, self.points_of_interest()))
        return np.asarray(aims.clip(self.plant.low, self.plant.high))

    def __best_of(self, X: Array) -> Array:
        """The row with the highest score. One whose score is NaN is never taken."""
        title = f"The score of {self.name}"
        scores = checks.column(title, checks.floats(title, _score_of(self)(X)), len(X))
        scored = np.flatnonzero(~np.isnan(scores))
        if not len(scored):
            raise GpenvError(f"{title} is NaN for every candidate, so none is measured. Give numbers.")
        return np.asarray(X[scored[np.argmax(scores[scored])]])

    def __step_towards(self, targets: Array) -> Array | None:
        """The first step to the target that takes the fewest, as a plan. None, if there is no way to any."""
        ways = routes(self.history, self.playback.position, targets)
        if not np.isfinite(ways.steps).any():
            return None
        return self.playback.towards(ways.first_stop[np.argmin(ways.steps)])[None]

    def __stuck_inputs(self) -> list[str]:
        """Those that have never moved, though they were often asked to."""
        history = self.history
        asked_elsewhere = abs(history.asked - history.inputs) > 0
        is_stuck = (asked_elsewhere.sum(axis=0) >= _PATIENCE) & (np.ptp(history.inputs, axis=0) == 0)
        return [name for name, stuck in zip(self.plant.input_names, is_stuck, strict=True) if stuck]

    def __plan_without_limits(self) -> Array:
        if not len(self.history):
            return np.array([self.plant.safe_start])
        X = candidates.anywhere(self.plant, self.playback.position, self.__aims(), self.random())
        X = X[self.plant.allows(X)]
        return self.__best_of(X)[None] if len(X) else self.__plan_start()

    def __plan_known_point(self) -> Array | None:
        """The repeat of a reading that surprised, or else one of the plant's `safe_points` that is not measured yet."""
        plant, inputs = self.plant, self.history.inputs
        if self.current_safe_set().self_check.wants_repeat():
            points = inputs[-1:]
        else:
            unmeasured = [point for point in plant.safe_points if not rows_near(plant, inputs, point).any()]
            points = np.reshape(unmeasured, (-1, len(plant.inputs)))
        return self.__step_towards(points[plant.allows(points)])

    def __plan_new_point(self, X: Array) -> Array | None:
        """A step to the best of those candidates that pass every guard, and that a way leads to."""
        evidence = self.evidence_on(X)
        admitted = passing(self.current_safe_set().step_guards, evidence)
        admitted &= self.plant.allows(X) & np.isfinite(self.steps_to(X))
        if not admitted.any():
            return None
        self.__being_scored = evidence.where(admitted)
        self.__being_scored.X.flags.writeable = False  # a score must not change what has been checked
        try:
            return self.__step_towards(self.__best_of(self.__being_scored.X)[None])
        finally:
            self.__being_scored = None

    def __plan_start(self) -> Array:
        """The one point that is known to be safe. Each reading there makes the models a little surer."""
        if self.__start_is_unsafe():
            return self.stop(
                "start not safe: the safe start has failed, or is over a limit. Check the plant. If that reading was "
                "wrong, discard it."
            )
        actions = self.__step_towards(np.array([self.plant.safe_start]))
        if actions is None:
            return self.stop(
                f"no safe way: from {self.playback.position.tolist()} no healthy measurements lead back to the safe "
                "start within max_step. Take the plant there, and tell the agent of a measurement."
            )
        # The plant may never get to the start, so the tries count as they are asked for.
        tries = self.playback.memory.get("start_tries", 0) + int(np.array_equal(actions[0], self.plant.safe_start))
        readings_in_a_row = min(trailing(self.history.start.visits), self.spent)
        most = self.current_safe_set().settings.start_tries
        if tries > most or readings_in_a_row >= most:
            return self.stop(self.__why_stuck())
        self.playback.memory["start_tries"] = tries
        return actions

    def __start_is_unsafe(self) -> bool:
        """The last measurement there failed, or the last two were over a limit."""
        visits = self.history.start.visits
        failed = np.any(self.history.labels[visits][-1:] < 0)
        return bool(failed or trailing(self.history.violated_since()[visits]) >= 2)

    def __why_stuck(self) -> str:
        safe_set = self.current_safe_set()
        tries = safe_set.settings.start_tries
        readings = len(self.history.start.rows(tries))
        if readings < safe_set.settings.start_readings:
            return (
                f"start not measured: {tries} tries gave {readings} complete readings at the safe start. "
                "Check the sensors, and that the plant reaches that setting."
            )
        return (
            f"no safe point: no step is safe with probability {NormalDist().cdf(safe_set.nu):.4g}, even after "
            "measuring the start again. Choose a start farther from the limits, average out some noise, or raise delta."
        )


def _score_of(agent: GuardedAgent) -> Callable[[Array], ArrayLike]:
    """Its method `score`. A subclass of `safe-al` may have used that name for something else, which is passed over."""
    for owner in type(agent).__mro__:
        method = vars(owner).get("score")
        if inspect.isfunction(method) or isinstance(method, staticmethod | classmethod):
            bound: Callable[..., ArrayLike] = method.__get__(agent, type(agent))
            if inspect.signature(bound).parameters:
                return bound
    raise GpenvError(f"{agent.name} needs a method score(self, X).")
