"""The default agent for stationary plants. docs/agents.md gives the reason for each of its guards."""

from typing import Any

import numpy as np
from scipy import special
from scipy.spatial import KDTree

import gpenv
from gpenv.numerics import Array, Mask, threads
from gpenv_agents.priors import warn_without_priors
from gpenv_agents.start import rows_near, start_margins, start_rows
from gpenv_agents.stationary import routes, self_check
from gpenv_agents.stationary.confidence import confidence
from gpenv_agents.stationary.margins import MarginModels
from gpenv_agents.stationary.neighbours import neighbours
from gpenv_agents.stationary.slopes import SlopeBounds
from gpenv_agents.stationary.survey import Survey

_START_READINGS = 4  # they give each margin's scale and noise
_START_TRIES = 12
_CANDIDATES = 500

_WIDENING = 1.5  # of the std, since the hyperparameters are learned from few points
_BUFFER = 0.2  # the least margin to aim for, as a share of the start's
_BUFFER_IN_NOISE = 1.3  # and in standard deviations of the noise
_KEPT = 0.3  # the share of its nearest neighbour's margin that a step must keep
_STEP = 0.6  # the longest step, in spacings
_LONGEST_STEP = 0.3  # of the unit box
_NEAR_A_LIMIT = 1 / 3  # it shrinks with the margin, down to this share
_REACH = 2  # nothing farther from a measurement is held safe, in spacings; with one input, 1
# The standard deviations to keep in the cautious model and in the survey, in multiples of Φ⁻¹(1 - δ):
_FOR_MAP, _FOR_BEST = (0.5, 0.6), (2.2, 2.0)


class SafeActiveLearner(gpenv.Agent):
    """Explores outwards from the safe start, and needs no hyperparameters.

    It models the margin to each limit, and measures where the models are least sure among the points that pass
    all its guards. Options of its model, such as `kernel`, shape `models`; the margins have their own.
    """

    model_abilities = (gpenv.Ability.SAFE_STD,)

    def __init__(self, plant: gpenv.Plant, **options: Any) -> None:
        super().__init__(plant, **options)
        warn_without_priors(self)
        d = len(plant.inputs)
        self.nu = max(confidence(self.delta, self.budget * len(plant.limits)), 1.0)
        self._spacing: float = max(self.budget, 40 * d) ** (-1 / d)  # a small budget must not buy long steps
        self._care = max(confidence(self.delta, 1) / confidence(0.1, 1), 1.0) ** 0.5  # the guards were set at 0.1
        # With one input, steps of that share of the spacing would not get across the box.
        self._step = np.clip(_STEP * self._spacing, 1.15 / max(self.budget, 60), _LONGEST_STEP) / self._care**0.5
        self._survey = Survey(self)
        self._margins: MarginModels | None = None
        self._start_asked_at: set[int] = set()  # counts the tries even if the plant never gets there

    def _current_margins(self) -> MarginModels | None:
        """None until the start has shown room to every limit."""
        if self._margins is None:
            rows = start_rows(self, _START_READINGS)
            margins = self.plant.margins(self.history.responses[rows])
            if len(rows) < _START_READINGS or not self.plant.limits or not np.all(np.median(margins, axis=0) > 0):
                return None
            self._margins = MarginModels(self, margins, int(rows[-1]) + 1, self._spacing)
        self._margins.catch_up()
        return self._margins

    @threads.single_thread
    def plan(self) -> Array:
        if not self.plant.limits:
            return self._farthest_point()
        start_margins(self, start_rows(self, _START_READINGS))
        if (margins := self._current_margins()) is None or not self.history.healthy.any():
            return self._start_again()
        return step if len(step := self._errand()) or len(step := self._exploration(margins)) else self._start_again()

    def _errand(self) -> Array:
        """A step to a known safe point that is not measured yet, or the repeat of a reading that surprised."""
        points = np.reshape(self.plant.safe_points, (-1, len(self.plant.inputs)))
        points = points[[not rows_near(self, point).any() for point in points]]
        if self_check.wants_repeat(self.plant, self.history):
            points = self.history.inputs[-1:]
        return self._towards(points[self.plant.allows(points)])

    def _exploration(self, margins: MarginModels) -> Array:
        measured, slopes = margins.measured(), self._slopes(margins)
        steps = self._step * np.clip(measured.min(axis=1), _NEAR_A_LIMIT, 1.0)
        X = self._candidates(steps, stretch := margins.stretch, slopes)
        distance, nearest, clear = neighbours(self, U := self.plant.to_unit(X), stretch)
        if not (near := clear & (distance <= steps[nearest]) & self.plant.allows(X) & slopes.proves(X)).any():
            return X[:0]

        X, neighbour, (mean, std) = X[near], measured[nearest[near]], margins.predict(U[near])
        fall = np.maximum(neighbour - 2 * margins.noise - mean, 0.0)  # it may be twice what is predicted
        bound = mean - self.nu * self._widened(std, margins.noise) - fall
        buffer = np.maximum(self._care * _BUFFER, _BUFFER_IN_NOISE * margins.noise)
        floor = np.maximum(buffer, _KEPT * np.minimum(neighbour, 1.0))
        admitted = np.all((bound >= floor) & (std >= 0), axis=1)
        doubt = np.max(std[admitted] / (np.minimum(mean[admitted], 1.0) + 0.3), axis=1)  # unsure, and near a limit
        return self._towards(X[admitted], doubt * np.maximum(distance[near][admitted], self._step / 2))

    def _towards(self, targets: Array, interest: Array | float = 1.0) -> Array:
        """The first step to the target with the most interest for its steps, as a plan. Empty, if there is no way."""
        stones = np.vstack([self.plant.safe_start, self.history.inputs[self.history.healthy]])
        steps, first = routes.routes(self.plant, self.playback.position, stones[self.plant.allows(stones)], targets)
        if not (possible := np.isfinite(steps)).any():
            return targets[:0]
        return self.playback.towards(first[np.argmax(np.where(possible, interest / np.sqrt(steps), -np.inf))])[None]

    def _slopes(self, margins: MarginModels) -> SlopeBounds:
        healthy = self.history.healthy
        least = margins.unscaled(margins.measured()[healthy] - self.nu * margins.noise)
        return SlopeBounds(self.plant, self.history.inputs[healthy], least)

    def _candidates(self, steps: Array, stretch: Array, slopes: SlopeBounds) -> Array:
        """Points around the healthy measurements: most nearly a whole step away, and some much nearer."""
        random, plant, healthy = self.random(), self.plant, self.history.healthy
        rows = random.integers(np.count_nonzero(healthy), size=_CANDIDATES)
        anchors, directions = self.history.inputs[healthy][rows], random.normal(size=(_CANDIDATES, len(plant.inputs)))
        directions *= (steps[healthy][rows] / np.linalg.norm(directions, axis=1))[:, None]
        changes = plant.from_unit(plant.to_unit(anchors) + directions / stretch) - anchors
        shares = np.minimum(routes.share_within_a_step(plant, changes), slopes.share_proved(rows, changes))
        return np.asarray(anchors + (shares * 0.03 ** (random.random(_CANDIDATES) ** 3))[:, None] * changes)

    def _widened(self, std: Array, noise: Array) -> Array:
        """Only the part above the noise is widened: that part rests on the hyperparameters."""
        widening = _WIDENING * self_check.widening(self.plant, self.history)
        return np.asarray(std + (widening - 1) * np.maximum(std - noise, 0.0))

    def _start_again(self) -> Array:
        """The one point that is known to be safe. Each reading there makes the models a little surer."""
        here = rows_near(self, self.plant.safe_start)
        if np.any(self.history.labels[here][-1:] < 0) or self.history.violated_since()[here][-2:].sum() == 2:
            return self.stop(
                "start not safe: the safe start has failed, or is over a limit. Check the plant. If that reading was "
                "wrong, discard it."
            )
        if not len(step := self._towards(np.array([self.plant.safe_start]))):
            return self.stop(
                f"no safe way: from {self.playback.position.tolist()} no healthy measurements lead back to the safe "
                "start within max_step. Take the plant there, and tell the agent of a measurement."
            )
        if np.array_equal(step[0], self.plant.safe_start):
            self._start_asked_at.add(len(self.history))
        readings = len(start_rows(self, _START_TRIES))
        stayed = np.cumprod(here[self.unspent_rows :][::-1]).sum()  # a rebuilt agent knows its tries from this alone
        if len(self._start_asked_at) <= _START_TRIES and stayed < _START_TRIES:
            return step
        if readings < _START_READINGS:
            return self.stop(
                f"start not measured: {_START_TRIES} tries gave {readings} complete readings at the safe start. "
                "Check the sensors, and that the plant reaches that setting."
            )
        return self.stop(
            f"no safe point: no step is safe with probability {special.ndtr(self.nu):.4g}, even after measuring the "
            "start again. Choose a start farther from the limits, average out some noise, or raise delta."
        )

    def _farthest_point(self) -> Array:
        """With no limit to keep, it fills the box."""
        if not len(self.history):
            return np.array([self.plant.safe_start])
        X = self.plant.from_unit(self.random().random((_CANDIDATES, len(self.plant.inputs))))
        changes = X - self.playback.position
        X = self.playback.position + routes.share_within_a_step(self.plant, changes)[:, None] * changes
        X = np.vstack([self.playback.position, X.clip(self.plant.low, self.plant.high)])
        distance, _ = KDTree(self.plant.to_unit(self.history.inputs)).query(self.plant.to_unit(X))
        return X[[np.argmax(np.where(self.plant.allows(X), distance, -1.0))]]

    @threads.single_thread
    def forecast(self, action: Array) -> Array | None:
        """Its std holds all that the guards allow for: the widened std, the noise and the buffer."""
        if (margins := self._current_margins()) is None:
            return None
        (mean,), (std,) = margins.predict(self.plant.to_unit(action[None]))
        spread = np.sqrt(self._widened(std, margins.noise) ** 2 + margins.noise**2 + (_BUFFER / self.nu) ** 2)
        centre = margins.unscaled(mean)
        low = margins.unscaled(mean - self_check.SURPRISE * spread)
        return np.array([centre, (centre - low) / self_check.SURPRISE])

    def holds_safe(self, X: Array) -> Mask:
        return self._mapped(X, *_FOR_MAP)

    def holds_surely_safe(self, X: Array) -> Mask:
        return self._mapped(X, *_FOR_BEST)

    @threads.single_thread
    def _mapped(self, X: Array, wary: float, exact: float) -> Mask:
        if (margins := self._current_margins()) is None:
            return np.full(len(X), not self.plant.limits)
        U, z = self.plant.to_unit(X), max(confidence(self.delta, 1), 1.0)
        (mean, std), (distance, _, clear) = margins.predict(U), neighbours(self, U)
        safe = clear & (distance <= min(U.shape[1], _REACH) * self._spacing) & self._slopes(margins).proves(X)
        if not self._survey.able:
            return np.asarray(safe & np.all(mean >= self.nu * std, axis=1))
        exact_mean, exact_std = self._survey.predict(margins, U)
        return np.asarray(safe & np.all((mean >= wary * z * std) & (exact_mean >= exact * z * exact_std), axis=1))
