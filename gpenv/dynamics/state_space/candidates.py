"""The state-space models that are tried on a record: first linear predictors, and then systems with curves."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from gpenv.dynamics.recordings import Recording, unbroken
from gpenv.dynamics.regression.dead_times import dead_times
from gpenv.dynamics.state_space import growth, linear, size_search
from gpenv.dynamics.state_space.descent import Fit, started
from gpenv.dynamics.state_space.linear import Classics
from gpenv.dynamics.state_space.scaling import Scaling
from gpenv.dynamics.state_space.system import MOST_CURVES, MOST_STATES
from gpenv.dynamics.validation import choice
from gpenv.dynamics.validation.choice import Sources, TimeLimit
from gpenv.dynamics.validation.held_out import Folds, Trial
from gpenv.errors import GpenvError
from gpenv.numerics import Array, Indices
from gpenv.numerics.jit import working_time

_PATIENCE = 3  # turns without progress, after which a search ends
_UNSTABLE = 2.0  # the factor on the score of a model with an unstable mode that nothing corrects
_AS_GOOD = 0.4  # a fit whose logarithm of the training error is within this of the least counts as equally good
_SEARCHED, _FITTED = 4000, 24_000  # the most values of the outputs from which a predictor is chosen, and fitted
_LEAST_ROWS = 10  # of a piece of a recording, after those that fill the delays
_LINEAR_SHARE = 0.4  # of the time that is left, which the search for a linear predictor may take
_NEAR_ONE = 0.05  # a pole that is so near 1 may be an integrator
_FEW_KNOTS = 7  # of a curve, on one move that repeats: no held-out stretch then shows that more learn it by heart
_CHANCE = 3.0  # what each freedom of a curve may gain in twice the log likelihood of a linear plant
_CLASSICS = {"ARX": Classics.arx, "regularised ARX": Classics.regularised_arx, "subspace": Classics.subspace}


class Wanted(NamedTuple):
    """The options of a `StateSpace`."""

    states: int | None
    curves: int | None
    delays: list[int] | None
    increments: bool | None
    at_rest: bool
    seed: int


class Scaled(NamedTuple):
    """A fit, and the way to its data from the user's."""

    fit: Fit
    scaling: Scaling

    @property
    def unlikelihood(self) -> float:
        """Twice the negative log likelihood of the outputs, even if the fit is to their increments."""
        sizes = self.scaling.change_scale if self.scaling.increments else 1.0
        return float(self.fit.counts @ np.log(self.fit.variances * sizes**2)) if self.fit.is_stable else np.inf

    @property
    def _poles(self) -> Array:
        system = self.fit.system
        return np.asarray(np.linalg.eigvals(system.matrix[system.plant, system.plant]))

    @property
    def may_integrate(self) -> bool:
        return self.scaling.increments or bool(np.any(abs(1 - self._poles) < _NEAR_ONE))

    def is_better_than(self, summed: "Scaled") -> bool:
        """By Schwarz's criterion. An unstable fit pays only for its poles, since to miss one is the worse error."""
        own, other = self.fit.system, summed.fit.system
        if other.plant_states >= own.plant_states:  # the sum is no pole of this fit, so it must earn its place
            freedoms = -own.outputs
        elif abs(self._poles).max() > 1:
            freedoms = own.outputs
        else:
            freedoms = max(own.freedoms - other.freedoms, own.outputs)
        return bool(self.unlikelihood + freedoms * np.log(self.fit.counts.max()) < summed.unlikelihood)


def pieces(data: list[Recording], skipped: int, values: int = _FITTED) -> list[Recording]:
    """What a predictor is fitted to. It may be unstable, and so cannot run free across a gap."""
    return unbroken(data, skipped + _LEAST_ROWS, values // data[0].y.shape[1])


def _has_neighbours(data: list[Recording]) -> bool:
    """Whether enough samples with all outputs follow each other, as the first estimate of a predictor needs."""
    known = [np.asarray(np.isfinite(y).all(axis=1)) for _, y in data]
    return bool(sum(np.sum(own[1:] & own[:-1]) for own in known) > sum(map(len, known)) / 5)


class Candidates:
    """`make` gives the model of a fit, its scaling and the recordings."""

    def __init__(
        self, folds: Folds, wanted: Wanted, make: Callable[[Fit, Scaling, list[Recording]], Any], limit: TimeLimit
    ) -> None:
        inputs, delays = folds.data[0].u.shape[1], wanted.delays
        if delays is not None and len(delays) not in (1, inputs):
            raise GpenvError(f"delays has {len(delays)} values, and u has {inputs} inputs. Give one, or one for each.")
        self._folds, self._wanted, self._make, self._limit = folds, wanted, make, limit
        self._given_delays: Indices = np.maximum(np.resize(delays or 0, inputs), folds.loop.least_delay)

    def trials(self, others: Sources | None = None) -> Iterator[Trial]:
        """The linear predictors. Then, unless the plant is linear, the searches in turn, with any `others`."""
        folds, wanted, sources = self._folds, self._wanted, {}
        can_predict = all(_has_neighbours(pieces(data, self._skipped)) for data in folds.training)
        if can_predict and not wanted.curves:
            if (wanted.states, wanted.delays, wanted.increments) == (None, None, None):
                sources = {name: self._classic(name) for name in _CLASSICS}
            sources["a linear fit to the errors of one step"] = self._best_linear()
        yield from choice.in_order(sources, self._limit)
        if sources and (wanted.curves == 0 or not self._limit.allows("nonlinear models", self._limit.search)):
            return
        if sources and self._is_linear() and self._limit.allows("nonlinear models", self._limit.search):
            return
        if can_predict and folds.loop.is_closed:
            own = self._under_feedback()
        else:
            own = self.of_free_runs(may_integrate=not sources or self._linear.may_integrate)
        yield from choice.in_turn(folds, {**own, **(others or {})}, self._limit)

    @cached_property
    def _guessed_delays(self) -> list[Indices]:
        """As the user gave them; or else as an ARX model surely shows them, and as it may."""
        data = pieces(self._folds.data, 0)
        if self._wanted.delays is not None or not data:
            return [self._given_delays]
        sure, bold = dead_times(self._scaling(False).applied(data), self._folds.loop.least_delay)
        return [sure, bold] if np.any(sure != bold) else [sure]

    @property
    def dead_times(self) -> Indices:
        return self._guessed_delays[0]

    @property
    def _skipped(self) -> int:
        return int(np.max(self._guessed_delays)) + linear.ROOM

    def _scaling(self, increments: bool, at_rest: bool = False) -> Scaling:
        return replace(self._of_levels, increments=increments, at_rest=at_rest)

    @cached_property
    def _of_levels(self) -> Scaling:
        return Scaling.of(self._folds.data, increments=False, at_rest=False)

    def _classics(
        self,
        data: list[Recording],
        increments: bool,
        delays: Indices,
        values: int = _FITTED,
        deadline: float = math.inf,
    ) -> Classics:
        scaled = self._scaling(increments).applied(pieces(data, self._skipped, values))
        return Classics(scaled, delays, self._skipped, deadline)

    @cached_property
    def _classics_of_folds(self) -> list[Classics]:
        return [self._classics(data, False, self.dead_times) for data in self._folds.training]

    def _classic(self, name: str) -> Iterator[Trial]:
        folds, scaling, method = self._folds, self._scaling(False), _CLASSICS[name]
        fits = [method(classics) for classics in self._classics_of_folds]

        def finish(_: float) -> Any:
            return self._make(method(self._classics(folds.data, False, self.dead_times)), scaling, folds.data)

        if all(fit.is_bounded for fit in fits):
            yield self._trial(fits, scaling, folds.penalty(fits[0].system.states + 2), finish, method=name)

    @cached_property
    def _linear(self) -> Scaled:
        """The best linear predictor of all the data."""
        increments, now = self._wanted.increments, working_time()
        deadline = now + _LINEAR_SHARE * (self._limit.search - now)
        found = self._linear_of(bool(increments), self._guessed_delays, deadline)
        if increments is None and found.may_integrate:
            summed = self._linear_of(True, [found.fit.delays], deadline)
            found = found if found.is_better_than(summed) else summed
        self._limit.allows("larger linear models", deadline)
        return found._replace(fit=replace(found.fit, deadline=self._limit.search))

    def _linear_of(self, increments: bool, guessed_delays: list[Indices], deadline: float) -> Scaled:
        orders = range(MOST_STATES + 1) if self._wanted.states is None else [self._wanted.states]

        def behind(delays: Indices) -> Fit:
            return linear.predictor(self._classics(self._folds.data, increments, delays, _SEARCHED, deadline), orders)

        first = linear.best([behind(delays) for delays in guessed_delays])
        least = np.full(len(first.delays), self._folds.loop.least_delay)
        is_fixed = (self._given_delays == 0) & (self._wanted.delays is not None)
        fit = linear.with_best_delays(first, least, np.where(is_fixed, 0, self._skipped - 1))
        return Scaled(fit if fit is first else linear.best([fit, behind(fit.delays)]), self._scaling(increments))

    def _refitted(self, scaled: Scaled, data: list[Recording], deadline: float) -> Fit:
        fit = replace(scaled.fit, deadline=deadline)
        return linear.settled(started(fit, scaled.scaling.applied(pieces(data, fit.skipped))))

    def _best_linear(self) -> Iterator[Trial]:
        """Schwarz's criterion has paid for its size."""
        folds, best = self._folds, self._linear._replace(fit=linear.with_fewer_weights(self._linear.fit))
        fits = [self._refitted(best, data, self._limit.search) for data in folds.training]

        def finish(deadline: float) -> Any:
            return self._make(self._refitted(best, folds.data, deadline), best.scaling, folds.data)

        if all(fit.is_bounded for fit in fits):
            yield self._trial(fits, best.scaling, folds.penalty(1), finish)

    def _is_linear(self) -> bool:
        """Whether the best curve that can be added to the linear predictor gains no more than chance."""
        fit = self._linear.fit
        if not fit.is_bounded:
            return False
        curved = growth.grown(fit, 0, np.random.default_rng(self._wanted.seed))
        gain = fit.counts @ np.log(fit.variances / curved.variances)
        return bool(gain < _CHANCE * (curved.system.freedoms - fit.system.freedoms))

    def of_free_runs(self, patience: int = _PATIENCE, may_integrate: bool = True) -> Sources:
        """Searches that fit free runs. Each grows from nothing, with its own delays, with or without increments."""
        folds, wanted = self._folds, self._wanted

        def search(delays: Any, increments: bool) -> Iterator[Trial]:
            scaling, delays = self._scaling(increments, wanted.at_rest), np.array(delays, np.intp)
            roots = [growth.static(scaling.applied(data), delays, self._limit.search) for data in folds.training]
            yield from self._grown(roots, scaling, patience)

        def with_found_delays() -> Iterator[Trial]:
            if any(folds.delays):
                yield from search(folds.delays, bool(wanted.increments))

        searches = {"larger state-space models": search(self._given_delays, bool(wanted.increments))}
        if wanted.increments is None and may_integrate and folds.may_be_sums:
            searches["state-space models of increments"] = search(self._given_delays, True)
        if wanted.delays is None:
            searches["state-space models behind dead times"] = with_found_delays()
        return searches

    def _under_feedback(self) -> Sources:
        """A search that fits the errors of one step. It grows from the linear predictor."""

        def search() -> Iterator[Trial]:
            roots = [self._refitted(self._linear, data, self._limit.search) for data in self._folds.training]
            yield from self._grown(roots, self._linear.scaling, _PATIENCE)

        return {"larger state-space models": search()}

    def _grown(self, roots: list[Fit], scaling: Scaling, patience: int) -> Iterator[Trial]:
        folds = self._folds

        def assess(fits: list[Fit]) -> Trial:
            penalty = folds.penalty(fits[0].system.plant_states + len(fits[0].system.curves))
            penalty *= _UNSTABLE ** np.mean([not fit.is_stable for fit in fits])
            return self._trial(fits, scaling, penalty, partial(self._finished, fits, scaling))

        if folds.probes.is_one_move:
            roots = [replace(fit, most_knots=_FEW_KNOTS) for fit in roots]
        size = size_search.Size(self._wanted.states, self._wanted.curves, MOST_STATES, MOST_CURVES)
        return size_search.trials(folds, roots, size, assess, patience, np.random.default_rng(self._wanted.seed))

    def _trial(
        self, fits: list[Fit], scaling: Scaling, penalty: float, finish: Callable[[float], Any], **more: str
    ) -> Trial:
        models = [self._make(fit, scaling, data) for fit, data in zip(fits, self._folds.training, strict=True)]
        return self._folds.trial({"kind": "StateSpace", **more, **models[0].structure}, models, penalty, finish)

    def _finished(self, fits: list[Fit], scaling: Scaling, deadline: float) -> Any:
        """Fits the folds' systems to all the data, and picks one.

        If all of them run away on the probes after that, the best of the folds' own is kept.
        """
        folds, probes = self._folds, self._folds.probes
        if fits[0].system.is_predictor:
            refits = [self._refitted(Scaled(fit, scaling), folds.data, deadline) for fit in fits]
            return self._make(linear.best(refits), scaling, folds.data)
        checked = [replace(fit, data=scaling.applied(folds.data), deadline=deadline) for fit in fits]
        checked = sorted((fit for fit in checked if fit.is_bounded), key=lambda fit: fit.misfit)
        if not checked:
            raise GpenvError("Every state-space model ran away on these data. Give fewer states or curves.")
        refined = [growth.refined(fit) for fit in checked]
        least = min(fit.misfit for fit in refined)
        good = [fit for fit in refined if fit.is_stable and fit.misfit < least + _AS_GOOD]
        finished = [self._make(fit, scaling, folds.data) for fit in good]
        sound = [model for model in finished if not probes.runs_away(model)]
        if sound:
            return probes.most_usual(sound, folds.spreads)
        kept = self._make(checked[0], scaling, folds.data)
        return finished[0] if finished and probes.runs_away(kept) else kept
