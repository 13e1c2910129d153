"""The shield of a stationary plant."""

from typing import Any

import numpy as np

from gpenv.agents import readings
from gpenv.agents.routes import share_within_a_step
from gpenv.errors import GpenvError, WaitingError
from gpenv.guards.guard import Guard
from gpenv.guards.points.rules import StepEvidence
from gpenv.guards.points.safe_set import SafeSet
from gpenv.numerics import Array, Mask
from gpenv.plants import stretches
from gpenv.plants.history import History
from gpenv.safety import repeats, stalls
from gpenv.safety.guarded_agent import GuardedAgent
from gpenv.safety.shield.governor import Governor, Sample
from gpenv.safety.shield.knowledge import Knowledge, copy_rows

MOST_ROWS = 1500  # beyond which only what bears on safety is kept, so that a step's time stays bounded
_NEW_PLACES = 300  # over which delta is split: a policy spends most of its steps near places that are known
_FLOOR = 0.06  # of the start's margin
_PROBE_GAP = 4  # steps in which the policy is held back
_MOST_ANSWERS = 4  # that are remembered, for a policy that asks the same again
_MOST_MISSING = 4  # readings that are kept of one place
_GAP = 0.4  # of the longest step: a measurement so far from all others teaches
_NEW_GROUND = 1e-4  # of the box
_UNSURE = 0.7  # times the noise: a model's std that a measurement still lowers
_SURPRISE = 3.0  # standard deviations of a forecast


def floor(evidence: StepEvidence) -> Mask:
    """Some margin is always left: a policy that presses on a limit would else find every error of the models."""
    return np.asarray(np.all(evidence.left >= _FLOOR, axis=1))


def _would_teach(evidence: StepEvidence) -> Mask:
    """For each candidate, whether a measurement there would widen the safe set or make a model surer."""
    is_unsure = np.any(evidence.std > _UNSURE * evidence.noise, axis=1)
    is_beyond = evidence.new_ground > _NEW_GROUND
    is_in_gap = evidence.distance > _GAP * evidence.longest_step
    return np.asarray(is_beyond | is_in_gap | is_unsure)


class _Follower(GuardedAgent):
    """Measures as near to what is `wanted` as the guards allow. It has no budget, and waits where others stop."""

    def __init__(self, knowledge: Knowledge) -> None:
        super().__init__(
            knowledge.history.plant,
            budget=_NEW_PLACES,
            delta=knowledge.delta,
            seed=knowledge.seed,
            model=knowledge.model,
            model_options=knowledge.model_options,
            warning=knowledge.warning,
        )
        self._knowledge = knowledge
        copy_rows(knowledge.history, self.history)
        self.wanted = np.array(self.plant.safe_start)
        self.is_probing = self.has_scored = False

    def new_safe_set(self, history: History) -> SafeSet:
        safe_set = self._knowledge.new_safe_set(history, **self._safe_set_terms())
        safe_set.step_guards = (*safe_set.step_guards, Guard(floor, steps_only=True))
        return safe_set

    @property
    def spent(self) -> int:
        return 0

    @property
    def stop_reason(self) -> None:
        return None

    def stop(self, reason: str) -> Array:
        raise WaitingError(reason)

    def points_of_interest(self) -> Array:
        return self.wanted[None]

    def score(self, X: Array) -> Array:
        """Higher the nearer a row is to what is `wanted`. A probe may lie a step farther, if it would teach."""
        self.has_scored = True
        distances = np.linalg.norm(self.plant.embedded(X) - self.plant.embedded(self.wanted[None]), axis=1)
        if self.is_probing and self.plant.limits:
            distances -= self.branches.first.safe_set.terms.full_step * _would_teach(self.evidence_on(X))
        return np.asarray(-distances)


class StationaryGovernor(Governor):
    """It asks the guards of an agent. Of a policy's many measurements it keeps those that teach, or that surprise."""

    def __init__(self, knowledge: Knowledge) -> None:
        self._agent = _Follower(knowledge)
        self._knowledge, self._plant, self._state = knowledge, self._agent.plant, self._agent.playback
        knowledge.history = self._agent.history
        self._time = float(knowledge.history.times.max(initial=-1))
        self._is_healthy, self._must_keep = True, False
        self._held_back = self._refits = 0
        self._last: Sample | None = None
        self._answers: dict[Any, Array] = {}  # since the last measurement that was kept
        self._seed: int | None = None  # of a reset that no step has followed yet
        self._first_answer: tuple[Any, Array | None] = None, None

    @property
    def refits(self) -> int:
        return self._refits

    def knowledge(self) -> Knowledge:
        return self._knowledge

    def resting_margins(self) -> Array:
        history = self._agent.history
        is_comparable = history.start.visits & history.healthy & (not history.drift.is_suspected)
        return self._plant.margins(history.responses[is_comparable])

    def restart(self, first: Sample, seed: int | None) -> None:
        self._state.was_at(first.inputs)
        self._seed = seed
        self._is_healthy = bool(self._plant.health(first.responses) >= 0)

    def nearest_safe(self, wanted: Array) -> Array:
        if not self._is_healthy or self._agent.suspect:
            return self.way_out()
        wanted = np.clip(wanted, self._plant.low, self._plant.high)
        if not self._plant.settable.all():
            self._agent.fix({self._plant.input_names[k]: wanted[k] for k in np.flatnonzero(~self._plant.settable)})
        (target,) = self._state.nearest(wanted[None])
        if self._seed is None:
            return self._answer(target)

        # Gymnasium expects the same first step after the same seed, though the shield has learned since.
        question = self._seed, target.tolist()
        asked, answer = self._first_answer
        if question != asked or answer is None or not self._passes(answer):
            answer = self._answer(target)
        self._first_answer = question, answer
        return answer

    def _passes(self, action: Array) -> bool:
        """Whether the action may be played as it is. A check of the sensors comes first, and before new ground."""
        agent = self._agent
        if not agent.may_play(action[None]):
            return False
        branches = agent.branches
        if len(repeats.checks(self._state, branches)):
            return False
        return not (self._teaches(action) and len(repeats.routine(self._state, branches, agent.budget)))

    def _answer(self, target: Array) -> Array:
        step = self._state.towards(target)
        if self._passes(step):
            return step
        self._held_back += 1
        is_probing = self._held_back % _PROBE_GAP == 0
        position = self._state.position.tobytes() if np.isfinite(self._plant.max_changes).any() else None
        question = target.tobytes(), position, is_probing
        if question not in self._answers:
            if len(self._answers) > _MOST_ANSWERS:
                self._answers.clear()
            self._answers[question] = self._planned(target, is_probing)
        return self._answers[question]

    def _planned(self, target: Array, is_probing: bool) -> Array:
        """The agent's next action towards the target. One that it plans for itself, as at the start, is always kept."""
        agent = self._agent
        agent.wanted, agent.is_probing, agent.has_scored = target, is_probing, False
        self._state.clear()
        try:
            action: Array = agent.plan()[0]
        except WaitingError:
            if not self._plant.settable.all():  # in other conditions not even the start is vouched for
                raise
            return self.way_out()
        self._must_keep = not agent.has_scored
        return action

    def way_out(self) -> Array:
        history = self._agent.history
        reason = stalls.unsafe_start(history)
        if history.suspect and self._state.has_come_home:
            reason = readings.describe_fault(history, "The measurements since the last good repeat")
        if reason is not None:
            raise GpenvError(f"The shield has no safe action: {reason}")
        way = self._agent.way_back()
        return np.asarray(way[0] if len(way) else self._state.position)

    def take(self, sample: Sample) -> None:
        self._state.clear()
        self._time = self._time + 1 if sample.time is None else sample.time
        self._seed = None
        self._is_healthy = bool(self._plant.health(sample.responses) >= 0) and sample.label >= 0
        if self._must_keep or self._bears_on_safety(sample) or self._teaches(sample.inputs):
            self._state.expect(sample.inputs[None].copy())
            self._agent.update(sample.inputs, sample.responses, info={"label": sample.label, "time": self._time})
            self._answers.clear()
            self._refits += 1
        else:
            self._state.was_at(sample.inputs)
        self._must_keep, self._last = False, sample

    def _bears_on_safety(self, sample: Sample) -> bool:
        """Whether the sample went wrong, casts doubt on a sensor, or is needed for the way back within `max_step`."""
        history = self._agent.history
        if sample.label < 0 or np.any(self._plant.margins(sample.responses) < 0):
            return True
        if not self._is_healthy:
            missing_here = np.all(history.inputs[~history.healthy] == sample.inputs, axis=1)
            return bool(missing_here.sum() < _MOST_MISSING)
        if len(history) < MOST_ROWS and self._has_frozen(sample):
            return True
        to_waypoints = history.inputs[history.healthy] - sample.inputs
        within_half_a_step = share_within_a_step(self._plant, 2 * to_waypoints) == 1
        if not within_half_a_step.any():
            return True
        forecast = self._agent.forecast(sample.inputs)
        if forecast is None:
            return bool(self._plant.limits)
        mean, std = forecast
        found, expected = stretches.whole(self._plant.limits, np.array([self._plant.margins(sample.responses), mean]))
        return bool(np.any(abs(found - expected) > _SURPRISE * std))

    def _has_frozen(self, sample: Sample) -> bool:
        """Whether a reading is exactly the last one, and the history does not yet show that value to come back."""
        if self._last is None:
            return False
        readings = self._agent.history.readings, self._last.responses, sample.responses
        earlier, last, now = map(self._plant.layout.gauges, readings)
        is_unusual = np.count_nonzero(earlier == now, axis=0) < 2
        return bool(np.any((now == last) & is_unusual))

    def _teaches(self, inputs: Array) -> bool:
        if not self._is_healthy or len(self._agent.history) >= MOST_ROWS:
            return False
        if not self._plant.limits:
            return False
        evidence = self._agent.branches.evidence_at(inputs)
        return evidence is not None and bool(_would_teach(evidence)[0])
