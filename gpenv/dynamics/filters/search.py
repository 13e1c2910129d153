"""Learning a `FilterBank` from recordings.

The output is taken to be a cubic of an index, and the index a weighted sum of filtered powers of the inputs. A bank of
low-passes covers any time constant. What such a bank follows badly is searched for: delays and resonances.
Only the inputs are filtered, so the error that is minimised is that of a free run, and noise does not bias it.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import optimize

from gpenv.dynamics.filters.bank import FilterBank
from gpenv.dynamics.recordings import Recording, all_outputs, spread_out
from gpenv.errors import GpenvError
from gpenv.numerics import Array, Indices, Mask, threads

_ROWS = 800  # samples, evenly spaced, on which the error is measured
_ROUNDS = 3  # of the search for delays and resonances
_MOST_PAIRED, _MOST_TRIPLED = 4, 3  # up to so many inputs there are products a b, and products a² b
_LINEAR_BANK = (0, *2.0 ** np.arange(12))  # time constants
_PRODUCT_BANK = (0, *2 * 3.0 ** np.arange(7))
_SHOWN = (0, 4, 16, 64, 256)  # the low-passes of each input that are features themselves
_LINEAR_PRIOR, _PRODUCT_PRIORS = 3.0, (0.003, 0.03, 0.3, 10.0)  # stds of the weights, for an output of unit variance
_HORIZONS = (60, 250, 1000, np.inf)  # time constants past which the prior fades
_FOLDS = 5
_PARSIMONY = 1.25  # the factor on the held-out error for each step to a wider prior
_OFFSET_PRIOR = 10.0  # the std of the constant term
_FIRST_RIDGE, _LEAST_RIDGE = 1e-2, 1e-7  # the ridge follows the mean squared error
_CURVE_STEPS, _HALVINGS = 20, 8  # of Gauss and Newton's method, and of each step's length
_TOLERANCE = 0.005  # the share of the loss under which a step is the last
_LONGEST_DELAY = 1000  # samples
_DELAY_WIDTHS = (0.3, 0.08, 0.02)  # of ever finer grids around the best delay, as shares of it
_SLOW_PERIOD, _SLOW_REPEATS = 500, 16  # a resonance with a longer period must fit into the record so many times
_LONGEST_PERIOD = 4000
_SHARPER = np.column_stack([np.full(7, 1.4), np.linspace(-0.15, 0.15, 7)])  # steps in log time and log frequency
_GAIN = 0.15  # the share of the squared error that a delay or a resonance must remove, to be believed
_CHANCE_ROWS = 20  # it must also remove more than the error of so many rows


@threads.single_thread
def best_filters(recordings: Sequence[Recording], like: FilterBank | None) -> FilterBank:
    """The bank that best explains one output. It takes the delays and resonances of `like`, or searches for them."""
    fit = _Fit(recordings, like)
    if like is None:
        fit.find_structure()
    fit.find_curve()
    fit.find_prior()
    return fit.result()


def _first_filters(u: Array) -> FilterBank:
    """Each input and its square and cube, and as many mixed products as the number of inputs allows."""
    unit = np.eye(u.shape[1], dtype=np.intp)
    pairs = [a + b for a, b in itertools.combinations(unit, 2)] if len(unit) <= _MOST_PAIRED else []
    triples = [2 * a + b for a, b in itertools.permutations(unit, 2)] if len(unit) <= _MOST_TRIPLED else []
    powers = np.vstack([unit, 2 * unit, 3 * unit, *pairs, *triples])
    bank = [(p, time) for p in range(len(powers)) for time in (_LINEAR_BANK if p < len(unit) else _PRODUCT_BANK)]
    sources, times = np.array([p for p, _ in bank]), np.array([time for _, time in bank])
    reach = abs(u - u[0]).max(axis=0)
    return FilterBank(
        centre=u[0],
        scale=np.where(reach > 0, reach, 1.0),
        delays=np.zeros(len(unit), np.intp),
        powers=powers,
        sources=sources,
        time_constants=times,
        frequencies=np.zeros(len(bank)),
        readout=np.zeros((0, 2 * len(bank))),
    )


def _used(filters: FilterBank) -> Mask:
    """Which real and imaginary parts of the states can differ from 0. An imaginary part needs a frequency."""
    return np.column_stack([np.ones(len(filters.sources), bool), filters.frequencies > 0]).ravel()


class _Prior(NamedTuple):
    """The prior of the weights, as places in `_HORIZONS` and `_PRODUCT_PRIORS`. By default it is the widest."""

    horizon: int = len(_HORIZONS) - 1
    products: int = len(_PRODUCT_PRIORS) - 1

    def stds(self, filters: FilterBank) -> Array:
        sizes = np.where(filters.sources < len(filters.delays), _LINEAR_PRIOR, _PRODUCT_PRIORS[self.products])
        slowness = np.where(filters.frequencies > 0, 0.0, filters.time_constants / _HORIZONS[self.horizon])
        return np.asarray((sizes / (1 + slowness**4)).repeat(2)[_used(filters)])


class _Fit:
    """y = a + z + b z² + c z³ on a sample of the rows, with z = columns × weights and a ridge on every coefficient.

    A column is a centred state in units of its prior, so that the ridge is the same for all.
    """

    def __init__(self, recordings: Sequence[Recording], like: FilterBank | None) -> None:
        self._inputs, y = [u for u, _ in recordings], all_outputs(recordings)
        known = np.flatnonzero(~np.isnan(y))
        if not len(known):
            raise GpenvError("y has no value. Give at least one.")
        rows, self._starts = known[spread_out(len(known), _ROWS)], np.cumsum([0, *map(len, self._inputs)])
        self._rows, self._y = rows, (y[rows] - y[rows].mean()) / (y[rows].std() or 1.0)
        self._filters = _first_filters(np.concatenate(self._inputs))
        self._plain, self._prior = len(self._filters.sources), _Prior()
        if like is not None:
            self._filters = replace(like, centre=self._filters.centre, scale=self._filters.scale)
        self._columns, self._ridge = self._columns_of(self._filters), _FIRST_RIDGE
        self._weights, self._curve = np.zeros(self._columns.shape[1]), np.zeros(3)
        self._settle()

    @property
    def structure(self) -> tuple[int, ...]:
        return len(self._filters.sources), *self._filters.delays.tolist()

    def _columns_of(self, filters: FilterBank, rows: Indices | None = None) -> Array:
        rows = self._rows if rows is None else rows
        parts = zip(self._inputs, self._starts, np.split(rows, np.searchsorted(rows, self._starts[1:-1])), strict=False)
        states = np.vstack([filters.states(u, filters.at_rest(u[0]), own - start)[0] for u, start, own in parts])
        columns = states[:, _used(filters)] * self._prior.stds(filters)
        return np.asarray(columns - columns.mean(axis=0))

    def _linearised(self) -> tuple[Array, Array, Array]:
        """Near the present index: the curve's slopes as a column, its own terms, and the target of a linear fit."""
        z = self._columns @ self._weights
        bend = z * (2 * self._curve[1] + 3 * self._curve[2] * z)
        return (
            (1 + bend)[:, None],
            np.column_stack([np.full(len(z), _OFFSET_PRIOR), z * z, z * z * z]),
            self._y + bend * z,
        )

    def _solve(self, design: Array, target: Array) -> tuple[Array, float]:
        gram, moments = design.T @ design, target @ design
        gram.flat[:: len(gram) + 1] += self._ridge
        solution = np.asarray(np.linalg.solve(gram, moments), float)
        return solution, float(np.sum((target - design @ solution) ** 2) + self._ridge * solution @ solution)

    def _errors(self, weights: Array, curve: Array) -> Array:
        z = self._columns @ weights
        return np.asarray(self._y - _OFFSET_PRIOR * curve[0] - z * (1 + z * (curve[1] + z * curve[2])))

    def _loss(self, weights: Array, curve: Array) -> float:
        return float(np.sum(self._errors(weights, curve) ** 2) + self._ridge * (weights @ weights + curve @ curve))

    def _adopt(self, filters: FilterBank) -> None:
        """Changes to other filters, and fits their weights under the same curve."""
        (slopes, terms, target), columns = self._linearised(), self._columns_of(filters)
        self._weights, _ = self._solve(slopes * columns, target - terms @ self._curve)
        self._filters, self._columns = filters, columns
        self._settle()

    def _settle(self) -> float:
        """One step of Gauss and Newton. It gives the share of the loss that this removed."""
        (slopes, terms, target), old = self._linearised(), np.concatenate([self._weights, self._curve])
        new, _ = self._solve(np.hstack([slopes * self._columns, terms]), target)
        before = self._loss(self._weights, self._curve)
        for step in 0.5 ** np.arange(_HALVINGS):
            weights, curve = np.split(old + step * (new - old), [-3])
            if (after := self._loss(weights, curve)) < before:
                self._weights, self._curve = weights, curve
                self._ridge = max(float(np.mean(self._errors(weights, curve) ** 2)), _LEAST_RIDGE)
                return 1 - after / before
        return 0.0

    def find_structure(self) -> None:
        """Searches for delays and resonances in turn, until a round finds nothing new."""
        for _ in range(_ROUNDS):
            before = self.structure
            self.find_delays()
            self.find_curve()
            self.find_resonance()
            if self.structure == before:
                break

    def find_curve(self) -> None:
        for _ in range(_CURVE_STEPS):
            if self._settle() < _TOLERANCE:
                break

    def _is_gain(self, loss: float, before: float) -> bool:
        return loss < (1 - max(_GAIN, _CHANCE_ROWS / len(self._y))) * before

    def find_delays(self) -> None:
        for column in range(len(self._filters.delays)):
            self._find_delay(column)

    def _find_delay(self, column: int) -> None:
        filters, (slopes, terms, target) = self._filters, self._linearised()
        own = (filters.powers[filters.sources, column] > 0).repeat(2)[_used(filters)]
        others = np.arange(len(filters.delays)) != column
        prompt = replace(filters, delays=filters.delays * others)
        undelayed = self._columns_of(prompt, np.arange(self._starts[-1]))[:, own]
        firsts = self._starts[np.searchsorted(self._starts, self._rows, side="right") - 1]
        design, losses = np.hstack([slopes * self._columns[:, ~own], terms]), dict[int, float]()

        def best_of(delays: Array) -> int:
            for delay in set(delays.round().astype(int).tolist()) - losses.keys():
                shifted = undelayed[np.maximum(self._rows - delay, firsts)]
                losses[delay] = self._solve(np.hstack([slopes * (shifted - shifted.mean(axis=0)), design]), target)[1]
            return min(losses, key=losses.__getitem__)

        best = best_of(np.append(0, np.geomspace(1, min(_LONGEST_DELAY, self._starts[-1]), 20)))
        if self._is_gain(losses[best], losses[0]):
            for width in _DELAY_WIDTHS:
                best = best_of(best * np.linspace(1 - width, 1 + width, 9))
        else:
            best = 0
        if best != filters.delays[column]:
            self._adopt(replace(filters, delays=np.where(others, filters.delays, best)))

    @property
    def _lowest_frequency(self) -> float:
        """A slow resonance must have had time to repeat often, or it stands in for the rhythm of a few long holds."""
        samples = int(self._starts[-1])
        period = max(min(samples / 2, _SLOW_PERIOD), samples / _SLOW_REPEATS, 10)
        return 2 * np.pi / min(period, _LONGEST_PERIOD)

    def find_resonance(self) -> None:
        """Tunes the latest resonance again, and then looks for one more."""
        count = 2 * len(self._filters.delays)  # each input and its square drive it
        if len(self._filters.sources) > self._plain:
            last = np.log([self._filters.time_constants[-1], self._filters.frequencies[-1]])
            self._add_resonance(_with_bank(self._filters, slice(-count)), last[None], count, optional=False)
        frequencies = np.geomspace(2.0, self._lowest_frequency, 32)
        self._add_resonance(self._filters, np.log([6 / frequencies, frequencies]).T, count, optional=True)

    def _add_resonance(self, base: FilterBank, starts: Array, count: int, optional: bool) -> None:
        """Adds the best resonance to `base`. If it is `optional`, it must be a clear gain.

        Each row of `starts` has the logarithms of a time constant and of a frequency. `count` products drive it.
        """
        slopes, terms, target = self._linearised()
        design = np.hstack([slopes * self._columns[:, : np.count_nonzero(_used(base))], terms])
        solution, before = self._solve(design, target)
        errors = target - design @ solution
        whitening = np.linalg.inv(np.linalg.cholesky(design.T @ design + self._ridge * np.eye(design.shape[1])))
        basis, alone = whitening @ design.T, replace(base, powers=base.powers[:count])

        def resonators(logarithms: Array) -> FilterBank:
            time, frequency = np.exp(np.clip(logarithms, [-1.0, np.log(self._lowest_frequency / 1.5)], [8.0, 1.1]))
            return replace(
                alone,
                sources=np.arange(count),
                time_constants=np.full(count, time),
                frequencies=np.full(count, frequency),
            )

        def loss(logarithms: Array) -> float:
            """The loss with this resonance, and with the other weights solved for again, by a Schur complement."""
            columns = slopes * self._columns_of(resonators(logarithms))
            shared, moments = basis @ columns, errors @ columns
            gram = columns.T @ columns - shared.T @ shared + self._ridge * np.eye(2 * count)
            return float(before - moments @ np.linalg.solve(gram, moments))

        start = min(starts, key=loss)
        start = min([start, *start + _SHARPER], key=loss)
        if optional and not self._is_gain(before - 2 * (before - loss(start)), before):  # tuning may double the gain
            return
        options = {"initial_simplex": start + np.array([[0, 0], [0.7, 0], [0, 0.06]]), "xatol": 0.005, "maxfev": 60}
        found = optimize.minimize(loss, start, method="Nelder-Mead", options={**options, "fatol": _TOLERANCE * before})
        if not optional or self._is_gain(found.fun, before):
            self._adopt(_with_bank(base, slice(None), resonators(found.x)))

    def find_prior(self) -> None:
        """Chooses the prior that best predicts held-out stretches, with a penalty on slower filters and on products.

        Left free, a slow filter stands in for the time of the run, and fits whatever else changes along it.
        """
        slopes, terms, target = self._linearised()
        design, now = np.hstack([slopes * self._columns, terms]), self._prior.stds(self._filters)
        blocks = np.arange(len(target)) * 2 * _FOLDS // len(target)  # each fold holds out two blocks of rows
        folds = blocks % _FOLDS == np.arange(_FOLDS)[:, None]
        grams, moments = np.array([design[~fold].T @ design[~fold] for fold in folds]), (target * ~folds) @ design

        def held_out(prior: _Prior) -> float:
            ridge = np.diag(self._ridge * np.append(now / prior.stds(self._filters), np.ones(3)) ** 2)
            solutions = np.linalg.solve(grams + ridge, moments[:, :, None])[:, :, 0]
            return _PARSIMONY ** sum(prior) * float(np.sum((folds * (target - solutions @ design.T)) ** 2))

        choices = itertools.product(range(len(_HORIZONS)), range(len(_PRODUCT_PRIORS)))
        self._prior = min(itertools.starmap(_Prior, choices), key=held_out)
        factors = self._prior.stds(self._filters) / now
        self._columns, self._weights = self._columns * factors, self._weights / factors
        self.find_curve()

    def result(self) -> FilterBank:
        filters, used = self._filters, _used(self._filters)
        index = np.zeros(len(used))
        index[used] = self._prior.stds(filters) * self._weights
        telling = np.isin(filters.time_constants, _SHOWN) | (filters.frequencies > 0)
        shown = (telling & (filters.sources < len(filters.delays))).repeat(2) & used
        return replace(filters, readout=np.vstack([index, np.eye(len(used))[shown]]))


def _with_bank(filters: FilterBank, kept: slice, *more: FilterBank) -> FilterBank:
    """The `kept` filters, followed by those of `more` banks."""
    names = ("sources", "time_constants", "frequencies")
    bank = {name: np.concatenate([getattr(filters, name)[kept], *(getattr(m, name) for m in more)]) for name in names}
    return replace(filters, **bank)
