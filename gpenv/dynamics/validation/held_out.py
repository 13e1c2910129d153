"""Forecasts over stretches of the data that a model was not fitted to: they are what a model is judged by."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpenv.dynamics.dynamic_model import DynamicModel
from gpenv.dynamics.recordings import Loop, Recording, after_last_gap, all_inputs, all_outputs, spread_out, stretches
from gpenv.dynamics.validation.probes import Probes
from gpenv.dynamics.warm_starts import PAST, errors_ahead, errors_of_one_step, known_rmse, run_errors
from gpenv.numerics import Array, Mask

_AHEAD, _ORIGINS = 50, 6  # the samples of a forecast, and the forecasts in a hidden block
_LEAST_JUDGED = 1000  # samples of a long stretch
_MOST_STEPS = 2000  # of a hidden block, that are predicted one by one
_FITTED = 5000  # samples in all folds together: a short record gets more folds
_BLOCKS, _FOLDS = 15, 5  # the record is cut into blocks, and a fold hides every fifth
_LEAST_PENALTY = 0.01  # the share of the held-out error that a part of a model must remove
_SHORT_PENALTY = 2.0  # the factor on that for a short record
_PARAMETERS = 10  # of a part, about
_BY_HEART = 1.4  # the factor for each part, where held-out stretches are copies of others
_RUNAWAY = 3.0  # the factor on the score of a model that diverges on a probe
_SLOW = 0.15  # the share of its std by which a slow output changes from sample to sample
_SMOOTH = 0.7  # the same for a smooth input
_WHITE = 0.05  # the correlation of neighbouring errors, under which they count as noise
_LEAST_DELAY = 3  # samples
_WORST = 3.0  # stds of an output: a run that is off by more has failed, however far it went


class Stretch(NamedTuple):
    """The three arguments of a free run, and the outputs that judge it, with NaN where none does."""

    u_past: Array
    y_past: Array
    u: Array
    y: Array


class Trial(NamedTuple):
    """One kind of model, fitted to each fold."""

    options: dict[str, Any]  # "kind", and what that class was given
    models: list[DynamicModel]
    errors: Array  # held-out, with NaN where the output is not known; infinite if a run diverged
    rmse: Array  # of each output, over the folds. Both are of free runs, or under feedback of one step.
    score: float  # the lowest is chosen
    finish: Callable[[float], DynamicModel]  # fits it to all the data, by a deadline


class Folds:
    """For each fold, the recordings with some outputs hidden, and the stretches that hide them.

    Recordings that are `at_rest` run from their starts. Else the last outputs before a stretch set the state.
    Of each stretch, at most `longest` samples count, and fewer of several outputs, whose band costs far more.
    """

    def __init__(
        self, data: list[Recording], at_rest: bool = False, several: bool = True, longest: int = 20_000,
        loop: Loop | None = None,
    ) -> None:  # fmt: skip
        longest = max(longest // data[0].y.shape[1] ** 2, min(longest, _LEAST_JUDGED))
        self.data, self.loop, self._longest, self._at_rest = data, loop or Loop(), longest, at_rest
        counts = np.cumsum(np.concatenate([~np.isnan(y).all(axis=1) for _, y in data]))
        samples, lengths = int(counts[-1]), [len(y) for _, y in data]
        blocks = np.split((counts - 1) * _BLOCKS // samples, np.cumsum(lengths)[:-1])
        self._initial = 0 if at_rest else min(PAST, samples // 10, max(lengths) // 4)
        self.spreads = np.nanstd(all_outputs(data), axis=0)
        self.best_score = math.inf  # of all trials so far
        self.samples, self.probes = samples, Probes(data)
        self._lead = min(2 * samples // _BLOCKS, longest)
        self.training: list[list[Recording]] = []
        self.stretches: list[list[Stretch]] = []
        self._hidden: list[list[tuple[Recording, slice]]] = []
        count = int(np.clip(round(_FITTED / samples), 1, _FOLDS if several else 1))
        for fold in _FOLDS - 1 - spread_out(_FOLDS, count):
            self._add_fold([own % _FOLDS == fold for own in blocks])

    def _add_fold(self, masks: list[Mask]) -> None:
        """Adds the fold that hides these samples of each recording."""
        training: list[Recording] = []
        held_out: list[Stretch] = []
        for recording, hidden in zip(self.data, masks, strict=True):
            training.append(Recording(recording.u, np.where(hidden[:, None], np.nan, recording.y)))
            held_out += self._stretches(recording, hidden)
        self.training.append(training)
        self.stretches.append(held_out)
        self._hidden.append(
            [(own, part) for own, mask in zip(self.data, masks, strict=True) for part in stretches(mask)]
        )

    def _stretches(self, recording: Recording, hidden: Mask) -> Iterator[Stretch]:
        """Each run begins well before the hidden samples, so that it has lost its start when it gets there."""
        u, y = recording
        for part in stretches(hidden):
            first, end = max(part.start - self._lead, self._initial), min(part.stop, part.start + self._longest)
            if first < end:
                before = after_last_gap(y[first - self._initial : first])
                judged = np.where(np.arange(first, end)[:, None] < part.start, np.nan, y[first:end])
                yield Stretch(u[:first], before, u[first:end], judged)

    @cached_property
    def may_be_sums(self) -> bool:
        """Whether the outputs change so little from one sample to the next that they may be sums of increments."""
        y = all_outputs(self.data)
        changes = np.sqrt(np.mean(np.nan_to_num(np.diff(y, axis=0)) ** 2, axis=0))
        return bool(np.all(changes < _SLOW * np.nanstd(y, axis=0)))

    @cached_property
    def delays(self) -> list[int]:
        """The delay of each input: the shortest that any output shows, or 0 if states and lags would cover that."""
        from gpenv.dynamics.filters.learned import Filters

        inputs, outputs = map(list, zip(*self.training[0], strict=True))
        found = [Filters.learn(inputs, [y[:, k] for y in outputs]).delays for k in range(outputs[0].shape[1])]
        return [int(delay) if delay >= _LEAST_DELAY else 0 for delay in np.min(found, axis=0)]

    @property
    def is_short(self) -> bool:
        """Whether the record needs several folds."""
        return len(self.training) > 1

    def penalty(self, parts: int) -> float:
        """The factor on the score of a model with so many parts that may go wrong, such as states, curves or lags.

        The fewer the samples, the more of a difference in the held-out errors is chance.
        """
        if self.loop.is_closed:  # errors of one step differ little, and are independent
            return float((1 + _PARAMETERS / self.samples) ** parts)
        if self.probes.is_one_move:
            return float(_BY_HEART**parts)
        share = max(_LEAST_PENALTY, self.samples**-0.5) * (_SHORT_PENALTY if self.is_short else 1.0)
        return float((1 + share) ** parts)

    def trial(
        self, options: dict[str, Any], models: Sequence[DynamicModel], penalty: float,
        finish: Callable[[float], DynamicModel],
    ) -> Trial:  # fmt: skip
        """Judges a model for each fold. The score is the held-out RMSE in stds of the outputs, times the `penalty`.

        Under feedback that is of one step: the later inputs tell of the disturbance, so that a longer forecast would
        reward a model of the controller.
        """
        if self.loop.is_closed:
            errors = [self._one_step(model, own) for model, own in zip(models, self._hidden, strict=True)]
            expected = self._rmse(errors)
        else:
            errors = [self._free_runs(model, own) for model, own in zip(models, self.stretches, strict=True)]
            expected = self._over_all_horizons(models, self._rmse(errors))
            penalty *= _RUNAWAY ** np.mean([self.probes.runs_away(model) for model in models])
        score = float(penalty * geometric_mean(expected / self.spreads))
        self.best_score = min(self.best_score, score)
        return Trial(options, list(models), np.concatenate(errors), self._rmse(errors), score, finish)

    def _rmse(self, errors: list[Array]) -> Array:
        """A geometric mean keeps one fold from deciding alone, when that had to leave out the only data of a region."""
        return geometric_mean(np.minimum([known_rmse(own) for own in errors], _WORST * self.spreads))

    def _over_all_horizons(self, models: Sequence[DynamicModel], of_free_runs: Array) -> Array:
        """The RMS of the errors one step ahead, in short forecasts, and in free runs."""
        if self.probes.inputs_repeat:
            lasting = self.probes.lasting_change(models[0])
            of_free_runs = np.minimum(np.hypot(of_free_runs, lasting), _WORST * self.spreads)
        if self._at_rest:
            return of_free_runs
        pairs = list(zip(models, self._hidden, strict=True))
        squares = of_free_runs**2
        for errors_of in (self._one_step, self._ahead):
            errors = [errors_of(*pair) for pair in pairs]
            is_known = ~np.isnan(self._joined(errors)).all(axis=0)  # gaps may leave a forecast no past
            squares = squares + np.where(is_known, self._rmse(errors), of_free_runs) ** 2
        return np.asarray(np.sqrt(squares / 3))

    def _joined(self, errors: Iterable[Array]) -> Array:
        return np.concatenate([np.zeros((0, len(self.spreads))), *errors])

    def _free_runs(self, model: DynamicModel, stretches: list[Stretch]) -> Array:
        return self._joined(run_errors(model, *stretch) for stretch in stretches)

    def _one_step(self, model: DynamicModel, hidden: list[tuple[Recording, slice]]) -> Array:
        parts = [(own, slice(rows.start, min(rows.stop, rows.start + _MOST_STEPS))) for own, rows in hidden]
        return self._joined(errors_of_one_step(model, *part) for part in parts)

    def _ahead(self, model: DynamicModel, hidden: list[tuple[Recording, slice]]) -> Array:
        return self._joined(errors_ahead(model, *part, _AHEAD, _ORIGINS) for part in hidden)

    def leaves_only_noise(self, trial: Trial) -> bool:
        """Whether the trial's errors are white although the inputs are smooth, as a fault of the model would be too."""
        products = trial.errors[1:] * trial.errors[:-1]
        autocorrelation = (
            np.nansum(products, axis=0) / np.isfinite(products).sum(axis=0) / known_rmse(trial.errors) ** 2
        )
        chance = np.count_nonzero(~np.isnan(trial.errors), axis=0) ** -0.5
        u = all_inputs(self.data)
        is_smooth = u.size > 0 and np.all(np.diff(u, axis=0).std(axis=0) <= _SMOOTH * u.std(axis=0))
        return bool(is_smooth and not self.loop.is_closed and np.all(abs(autocorrelation) < _WHITE + chance))


def geometric_mean(values: Array) -> Array:
    """The geometric mean of each column's known values, or 1 if it has none."""
    logarithms = np.log(np.maximum(values, 1e-100))
    return np.asarray(np.exp(np.nansum(logarithms, axis=0) / np.maximum(np.sum(~np.isnan(values), axis=0), 1)))
