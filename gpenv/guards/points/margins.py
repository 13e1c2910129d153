"""A cautious model of the margin to each limit of a stationary plant.

A margin is scaled to be 1 at the start and 0 at the limit, cut off at -1, and then bent: see `_bend`. Everything
here but `scaled` and `unscaled` is in those units, and on the unit box. The stretches of a trace share one
scale, which is the margin of its worst point at the start.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from gpenv.errors import GpenvWarning
from gpenv.guards.learners import Learners, predictions, sample
from gpenv.guards.points.map_terms import Bound
from gpenv.kernels import LogNormal, Matern52
from gpenv.models.model import Model
from gpenv.numerics import Array, Indices, Mask, thinning
from gpenv.numerics.schedule import Schedule
from gpenv.plants import stretches
from gpenv.plants.history import History

_BEND = 0.5
_SCHEDULE = Schedule(growth=1.2)
_SEARCH_ROWS = 160  # the most that such a search uses, so that no proposal takes long
_THINNED_EVERY = 100  # rows of a long history: the models learn all that have come since
_LEAST_NOISE = 0.003
_GUESSED_NOISE = 0.03  # where no repeats show it
_GUESSED_SPACINGS = 2  # the length scale to expect
_LONGEST_GUESS = 0.4  # of a length scale: many inputs are no reason to expect a gentle response to each
_GUESS_SPREAD = 0.75  # of its logarithm
NEARBY = 0.02  # of the box: measurements within this count alike in how stale a place is
_SHARPNESS = 1.5  # steps are shorter along an input that moves a margin so much faster than the average
_DIFFERENCE = 0.01  # the step over which a model's slope is measured
_LARGEST_EXPONENT = 100.0  # in undoing the bend, so that a wild prediction does not overflow
_LOWEST_BENT = -0.99  # of the bend's asymptote, below which it cannot be undone
_SMOOTHER = 3.0  # times the length scale to expect, for a stretch: it lacks the kinks of a whole trace's worst value
_HARDER = 0.25  # the log evidence for each measurement by which a stretch may fall short of its whole trace


class _Fit(NamedTuple):
    model: Model
    evidence: float  # its logarithm, for each measurement that the search used


def _bend(margins: Array) -> Array:
    """Convex up to 1, so that a steady fall in these units is one that speeds up towards the limit.

    Beyond 1 it is logarithmic, so that huge margins do not swamp the small ones that matter.
    """
    inside = np.minimum(margins, 1.0)
    beyond = _BEND * np.exp(_BEND) * np.log1p(margins - inside)
    return np.asarray((np.expm1(_BEND * inside) + beyond) / np.expm1(_BEND))


def _unbend(bent: Array) -> Array:
    inside, rise = np.minimum(bent, 1.0), np.expm1(_BEND)
    beyond = np.expm1(np.minimum((bent - inside) * rise / (_BEND * np.exp(_BEND)), _LARGEST_EXPONENT))
    return np.asarray(np.log1p(np.maximum(inside * rise, _LOWEST_BENT)) / _BEND + beyond)


def _rounding_noise(values: Array) -> float:
    """The std that rounding adds for a sensor which reads in steps, as shows when most of its values come back."""
    levels, counts = np.unique(values, return_counts=True)
    reads_in_steps = np.count_nonzero(counts > 1) > max(len(levels) / 2, 1)
    return float(np.median(np.diff(levels)) / np.sqrt(12)) if reads_in_steps else 0.0


def _thinned_rows(rows: int) -> int:
    """The first rows of so many, of which the models need not learn all."""
    return max(rows - rows % _THINNED_EVERY, thinning.MOST_ROWS)


class MarginModels:
    """One model for each limit. Its prior mean is 0, so that an unknown place is taken to be at the limit.

    The models depend on the history alone: one that is given at once yields the same ones. The margins in the rows
    `reference` set the scale, `repeats` says whether those are all of one place, and `spacing` is the expected
    distance between measurements.
    """

    def __init__(self, history: History, learners: Learners, reference: Indices, repeats: bool, spacing: float) -> None:
        self._history, self._learners, self._spacing = history, learners, spacing
        margins = self._history.plant.margins(self._history.responses[reference])
        self._scales = stretches.whole(history.plant.limits, np.median(margins, axis=0))
        if repeats:
            scatter = _bend(margins / self._scales).std(axis=0, ddof=1)
        else:
            scatter = np.full(margins.shape[1], _GUESSED_NOISE)
        self._first_noise = np.maximum(scatter, _LEAST_NOISE)
        self._models: list[Model] = []
        self.is_stretch: Mask = np.ones(len(self._scales), dtype=bool)
        """For each limit, whether its model is of one stretch of a trace, and not of a whole response."""
        self._first_rows = self._learned_rows = int(reference[-1]) + 1
        self._seen_rows = 0

    def scaled(self, responses: Array | None = None) -> Array:
        """The history's margins, a column for each limit, before they are bent. `responses` stand in for its own.

        A failure counts as -1, and a missing or a doubted value is NaN.
        """
        history = self._history
        responses = history.responses if responses is None else responses
        margins = np.maximum(history.plant.margins(responses) / self._scales, -1.0)
        margins = np.where(self.is_stretch, margins, stretches.whole(history.plant.limits, margins))
        return np.where(history.labels[:, None] < 0, -1.0, margins)

    def scaled_forecasts(self) -> Array:
        """The margins that were forecast for the history's measurements, in the units of `scaled`. NaN if none was."""
        return np.asarray(self._history.forecasts[:, 0] / self._scales)

    def measured(self) -> Array:
        """The history's margins, as the models learn them."""
        return _bend(self.scaled())

    def unscaled(self, margins: Array) -> Array:
        """Margins of the models, as the plant counts them."""
        return np.asarray(_unbend(margins) * self._scales)

    def catch_up(self) -> None:
        """Takes in the measurements that have come since the last call."""
        history = self._history
        if self._seen_rows == len(history):
            return
        models, seen = self._models, self._seen_rows
        self._models, self._seen_rows = [], 0  # so that a failure leaves no half-updated model in use
        U = history.plant.to_unit(history.inputs)
        learned_rows = max(_SCHEDULE.last(len(history), self._first_rows), self._rows_to_last_shortfall())
        search_is_due = learned_rows != self._learned_rows
        self._learned_rows = learned_rows
        if not models or search_is_due or _thinned_rows(seen) != _thinned_rows(len(history)):
            models = self._all_learned(U)
        else:
            by_model = {id(model): (model, values) for model, values in zip(models, self.measured().T, strict=True)}
            for model, values in by_model.values():  # stretches may share one
                new = seen + np.flatnonzero(~np.isnan(values[seen:]))
                if len(new):
                    model.update(U[new], values[new])
        self._models, self._seen_rows = models, len(history)

    def _rows_to_last_shortfall(self) -> int:
        """A margin that falls a std short of its forecast may be steeper than was learned, which calls for a search.

        In a long history one more row changes too little for that.
        """
        history = self._history
        mean, std = history.forecasts[:_SEARCH_ROWS].swapaxes(0, 1)
        fell_short = history.plant.margins(history.responses[:_SEARCH_ROWS]) < mean - std
        return int(np.flatnonzero(fell_short.any(axis=1)).max(initial=-1)) + 1

    def _all_learned(self, U: Array) -> list[Model]:
        """The model of each limit.

        A peak that travels along a trace makes each stretch that it crosses hard to predict, though its own height may
        be easy. One model of the whole trace's margin then stands for all its stretches.
        """
        limits, self.is_stretch = self._history.plant.limits, np.ones_like(self.is_stretch)
        values = np.array([self.measured(), _bend(self.scaled(self._history.as_read))])
        of_whole, models = stretches.whole(limits, values), list[Model]()
        for group in stretches.groups(limits):
            whole = self._learned(U, of_whole[..., group.start], self._first_noise[group].max(), 1.0)
            if len(group) > 1:
                parts = [self._learned(U, values[..., k], self._first_noise[k], _SMOOTHER) for k in group]
                if all(part.evidence >= whole.evidence - _HARDER for part in parts):
                    models += [part.model for part in parts]
                    continue
            self.is_stretch[group] = False
            models += [whole.model] * len(group)
        return models

    def _learned(self, U: Array, margins: Array, first_noise: float, smoothness: float) -> _Fit:
        """`margins` has two rows: as the plant is now, and as they were read."""
        values, as_read = margins
        known = np.flatnonzero(~np.isnan(values))
        searched = known[known < self._learned_rows]
        searched = searched[sample(len(searched), _SEARCH_ROWS)]
        model = self._new_model(first_noise, _rounding_noise(as_read[searched]), smoothness)
        model = model.fit(U[searched], values[searched])
        evidence = model.log_evidence() / len(searched) if self._learners.have_evidence else 0.0
        rest = np.setdiff1d(known, searched)
        old, recent = np.split(rest, [np.searchsorted(rest, _thinned_rows(len(values)))])
        model = thinning.taught(model, len(searched), U[old], values[old])
        return _Fit(model.update(U[recent], values[recent]) if len(recent) else model, evidence)

    def _new_model(self, noise: float, least_noise: float, smoothness: float) -> Model:
        if not self._learners.take_priors:
            return self._learners.new_model()
        d, variance = len(self._history.plant.inputs), max(noise, least_noise) ** 2
        length = smoothness * min(_GUESSED_SPACINGS * self._spacing, _LONGEST_GUESS)
        longest = (6 * d + 2) * self._spacing  # a flat stretch must not promise that the plant stays flat far beyond it
        priors = {
            "lengthscale": LogNormal(length, _GUESS_SPREAD, high=longest),
            "variance": LogNormal(1.0, low=1.0),
            "noise_variance": LogNormal(variance, low=least_noise**2 or None),
        }
        kernel = Matern52(np.full(d, length), 1.0)
        return self._learners.learning_from(kernel=kernel, mean="zero", noise_variance=variance, priors=priors)

    def predict(self, U: Array) -> tuple[Array, Array]:
        """The mean and the latent std of each margin at each point. After a drift, old measurements leave it unsure."""
        mean, std = predictions(self._models, U)
        stale = self._history.margin_stds
        if stale is None:
            return mean, std
        squared_distances = cdist(U, self._history.plant.to_unit(self._history.inputs), "sqeuclidean")
        weights = (squared_distances + NEARBY**2) ** -3.0  # inverse distance weighting, by the sixth power
        drift_std = weights @ (stale / self._scales) / weights.sum(axis=1, keepdims=True)
        return mean, np.copysign(np.hypot(std, drift_std), std)

    def bounds(self, stds: float) -> list[Bound]:
        """For each margin, the formula of the condition that its mean exceeds so many standard deviations."""
        return [Bound.of(model, stds) for model in self._models]

    def after_fall(self, rows: Indices, falls: Array) -> Array:
        """The margins in those rows of the history, or the start's if that is less, after these falls."""
        stale = self._history.margin_stds
        uncertainty = self.noise if stale is None else np.hypot(self.noise, stale[rows] / self._scales)
        return _bend(np.minimum(self.scaled()[rows], 1.0) - falls[:, None]) - uncertainty

    @property
    def noise(self) -> Array:
        """The std of one measurement of each margin: as learned, or else as the readings at the start scatter."""
        if not self._learners.take_priors:
            return np.asarray(self._first_noise)
        return np.sqrt([self._noise_variance(model) for model in self._models])

    def _noise_variance(self, model: Any) -> float:
        if hasattr(model, "noise_variance"):
            return float(model.noise_variance)
        point = self._history.plant.to_unit(self._history.inputs[:1])
        _, (latent,) = model.predict(point, return_std=True, noisy=False)
        _, (noisy,) = model.predict(point, return_std=True, noisy=True)
        return float(max(noisy**2 - latent**2, 0.0))

    @property
    def stretch(self) -> Array:
        """For each input, a factor for distances along it: above 1 if it is sharp, so that steps there are short."""
        rates = np.array([self._rates(model) for model in self._models])
        relative = rates / np.sqrt(np.mean(rates**2, axis=1, keepdims=True))
        return np.asarray(np.max(relative / _SHARPNESS, axis=0, initial=1.0))

    def _rates(self, model: Any) -> Array:
        """How fast the margin changes along each input: by the model's length scales, or else by its slopes."""
        history, d = self._history, len(self._history.plant.inputs)
        lengths: Any = getattr(getattr(model, "kernel", None), "lengthscale", None)
        if np.shape(lengths) == (d,):
            return np.asarray(1 / np.asarray(lengths))
        if self._learners.take_priors:  # without them the agent has warned already
            message = f"{type(model).__name__} shows no `kernel.lengthscale`, so its slopes must tell the sharp inputs."
            warnings.warn(f"{message} That is less sure: keep the learned kernel in `kernel`.", GpenvWarning, 2)
        U = history.plant.to_unit(history.inputs[sample(len(history), _SEARCH_ROWS)])
        steps = _DIFFERENCE * np.eye(d)
        changes = [predictions([model], U + step)[0] - predictions([model], U - step)[0] for step in steps]
        return np.asarray(np.fmax(np.linalg.norm(np.hstack(changes), axis=0), 1e-12))
