"""Linear dynamics with Gaussian-process curves in feedback, fitted to the error of the free run."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.dynamics.band import Correction
from gpenv.dynamics.dynamic_model import DynamicModel, Extent
from gpenv.dynamics.lags import MOST_LAGS
from gpenv.dynamics.recordings import Recording
from gpenv.dynamics.validation import choice, screening
from gpenv.dynamics.validation.held_out import Folds, Trial
from gpenv.errors import GpenvError
from gpenv.models import columns
from gpenv.models.predictor import Formula
from gpenv.numerics import Array

if TYPE_CHECKING:
    from gpenv.dynamics.state_space.estimate import Estimate
    from gpenv.dynamics.state_space.output_error import Fit
    from gpenv.dynamics.state_space.scaling import Scaling

MOST_STATES, MOST_CURVES = 20, 10
_ORDER = 20  # samples that set the state, beside those of the longest delay
_PATIENCE = 3  # turns without progress, after which a search ends
_UNSTABLE = 2.0  # the factor on the score of a model with an unstable mode
_AS_GOOD = 0.4  # a fit whose logarithm of the training error is within this of the least counts as equally good


class StateSpace(DynamicModel, file_tag="state-space"):
    """A state-space model with linear dynamics and learned nonlinear curves, fitted to the error of its free runs.

    With states x, inputs u and outputs y, [next x, y] = M [x, u, 1, w]. Each w is a Gaussian-process curve of one
    linear mixture of x and u.

    An option that is None is chosen by free runs on held-out stretches. After a fit, its attribute has the choice.

    states, curves: the numbers of states and of curves.
    delays: of all inputs or of each, in samples. The fit moves one that is not 0 to where it is best.
    increments: learn y_t - y_(t-1) and sum it, with a further state for each output.
    at_rest: every recording starts at rest, so that a free run needs no first outputs.
    """

    def __init__(
        self, states: int | None = None, curves: int | None = None, *, delays: int | Sequence[int] | None = None,
        increments: bool | None = None, at_rest: bool = False, seed: int = 0,
    ) -> None:  # fmt: skip
        self.states = None if states is None else checks.whole("states", states, least=0, most=MOST_STATES)
        self.curves = None if curves is None else checks.whole("curves", curves, least=0, most=MOST_CURVES)
        self.delays = None if delays is None else [_checked_delay(each) for each in np.ravel(delays).tolist()]
        self.increments = None if increments is None else checks.flag("increments", increments)
        self._starts_at_rest, self.seed = checks.flag("at_rest", at_rest), checks.whole("seed", seed, least=0)
        self._options: dict[str, Any] = {**self._structure, "at_rest": self._starts_at_rest, "seed": self.seed}
        self._data: list[Recording] = []
        self._fit: Fit  # these two come with the data
        self._estimate: Estimate

    @property
    def _structure(self) -> dict[str, Any]:
        return {"states": self.states, "curves": self.curves, "delays": self.delays, "increments": self.increments}

    @property
    def order(self) -> int:
        """The number of past samples that is enough to set the state."""
        return 0 if self._starts_at_rest else _ORDER + max(self.delays or [0])

    @columns.remembering
    def fit(self, u: Any, y: Any, *, skip_missing: bool = False) -> Self:
        """Learns from a recording, or from two lists of them. With `skip_missing`, a NaN is a gap, and not an error."""
        data = screening.informative(u, y, skip_missing)
        if not data[0].u.shape[1]:
            raise GpenvError("A StateSpace needs an input. For a series with none, use gpenv.Narx or gpenv.identify.")
        folds = Folds(data, self._starts_at_rest)
        vars(self).update(vars(choice.chosen(folds, self.searches(folds))))
        self.name_outputs(checks.names_of(y))
        return self

    def searches(self, folds: Folds, deadline: float = math.inf, patience: int = _PATIENCE) -> list[Iterator[Trial]]:
        """Sources of models with these options. Each grows from its own delays, with or without increments."""
        inputs, delays, increments = folds.data[0].u.shape[1], self._options["delays"], self._options["increments"]
        if delays is not None and len(delays) not in (1, inputs):
            raise GpenvError(f"delays has {len(delays)} values, and u has {inputs} inputs. Give one, or one for each.")
        search = partial(self._search, folds, deadline, patience)
        given_delays = np.resize(delays or 0, inputs)

        def with_found_delays() -> Iterator[Trial]:
            """A generator, so that the delays are sought only when its turn comes."""
            if any(folds.delays):
                yield from search(folds.delays, bool(increments))

        searches = [search(given_delays, bool(increments))]
        if increments is None and folds.may_be_sums:
            searches.append(search(given_delays, True))
        if delays is None:
            searches.append(with_found_delays())
        return searches

    def _search(self, folds: Folds, deadline: float, patience: int, delays: Any, increments: bool) -> Iterator[Trial]:
        from gpenv.dynamics.state_space import growth, size_search
        from gpenv.dynamics.state_space.scaling import Scaling

        scaling = Scaling.of(folds.data, increments, self._starts_at_rest)
        roots = [growth.static(scaling.applied(data), np.array(delays, np.intp), deadline) for data in folds.training]
        wanted = size_search.Wanted(self._options["states"], self._options["curves"], MOST_STATES, MOST_CURVES)
        random = np.random.default_rng(self.seed)
        return size_search.trials(folds, roots, wanted, partial(self._trial, folds, scaling), patience, random)

    def _trial(self, folds: Folds, scaling: "Scaling", fits: list["Fit"]) -> Trial:
        models = [self._copy_with(fit, scaling, data) for fit, data in zip(fits, folds.training, strict=True)]
        finish = partial(self._finished, folds, scaling, models)
        penalty = folds.penalty(fits[0].system.states + len(fits[0].system.curves))
        penalty *= _UNSTABLE ** np.mean([not fit.is_stable for fit in fits])
        return folds.trial({"kind": "StateSpace", **models[0]._structure}, models, penalty, finish)

    def _finished(self, folds: Folds, scaling: "Scaling", models: list[Self], deadline: float) -> DynamicModel:
        """Fits the folds' models to all the data, and picks one.

        If all of them run away on the probes after that, the best of the folds' own is kept.
        """
        from gpenv.dynamics.state_space import growth

        data, probes = scaling.applied(folds.data), folds.probes
        checked = [replace(model._fit, data=data, deadline=deadline) for model in models]
        checked = sorted((fit for fit in checked if fit.is_bounded), key=lambda fit: fit.misfit)
        if not checked:
            raise GpenvError("Every state-space model ran away on these data. Give fewer states or curves.")
        refined = [] if probes.inputs_repeat else [growth.refined(fit) for fit in checked]
        least = min((fit.misfit for fit in refined), default=0.0)
        good = [fit for fit in refined if fit.is_stable and fit.misfit < least + _AS_GOOD]
        finished = [self._copy_with(fit, scaling, folds.data) for fit in good]
        sound = [model for model in finished if not probes.runs_away(model)]
        if sound:
            return probes.most_usual(sound, folds.spreads)
        kept = self._copy_with(checked[0], scaling, folds.data)
        return finished[0] if finished and probes.runs_away(kept) else kept

    def _copy_with(self, fit: "Fit", scaling: "Scaling", data: list[Recording]) -> Self:
        from gpenv.dynamics.state_space.estimate import Estimate

        model = copy.copy(self)
        model.band_correction = Correction()
        return model._adopt(fit, Estimate.of(fit, scaling, data), data)

    def _adopt(self, fit: "Fit", estimate: "Estimate", data: list[Recording]) -> Self:
        self._fit, self._estimate, self._data = replace(fit, deadline=math.inf), estimate, data
        self.states, self.curves, self.delays = fit.system.states, len(fit.system.curves), fit.delays.tolist()
        self.increments = self._increments = estimate.scaling.increments
        self._extent, self._running = Extent.of(data), None
        return self

    @columns.by_name
    def update(self, u: Any, y: Any, *, skip_missing: bool = False) -> Self:
        """Takes in further recordings. It keeps its states and curves, and fits them to all that it has seen."""
        from gpenv.dynamics.state_space import growth
        from gpenv.dynamics.state_space.estimate import Estimate

        if self._extent is None:
            return self.fit(u, y, skip_missing=skip_missing)
        more, scaling, old = self._further(u, y, skip_missing), self._estimate.scaling, self._fit
        rests = [self._at_rest(u[0])[: old.system.states] for u, _ in more if len(u)]
        data = self._data + [recording for recording in more if len(recording.u)]
        fit = replace(old, data=scaling.applied(data), starts=np.vstack([old.starts, *rests]))
        if not fit.is_bounded:
            raise GpenvError("The model is unchanged, because it runs away on these inputs. Fit to all data anew.")
        with np.errstate(all="ignore"):
            fit = growth.refined(fit)
            return self._adopt(fit, Estimate.of(fit, scaling, data), data)

    @columns.by_name
    def predict(self, u: ArrayLike, y: ArrayLike, return_std: bool = False) -> Any:
        """Predicts each output one step ahead, from the inputs and the measured outputs before it.

        The first `order` are y's own, with a std of 0.
        """
        inputs, outputs = self._recording(u, y)
        belief, scaling = self._belief(inputs, outputs)[0], self._estimate.scaling
        mean, std = scaling.y_centre + scaling.y_scale * belief.means, scaling.y_scale * np.sqrt(belief.variances)
        mean[: self.order], std[: self.order] = outputs[: self.order], 0.0
        return (self._as_given(mean), self._as_given(std)) if return_std else self._as_given(mean)

    def _belief(self, u_past: Array, y_past: Array) -> Any:
        if not len(u_past):
            raise GpenvError(f"The past has 0 inputs and {len(y_past)} outputs. Give at least one input.")
        return self._estimate.belief(u_past, y_past)

    def _state_size(self) -> int:
        return self._estimate.size if self.inputs else 0

    def _at_rest(self, u: Array) -> Array:
        return self._estimate.at_rest(u)

    def _observed(self, u_past: Array, y_past: Array) -> Array:
        return np.asarray(self._belief(u_past, y_past)[1])

    def _run(self, state: Array, u: Array) -> tuple[Array, Array]:
        with np.errstate(over="ignore", invalid="ignore"):
            return self._estimate.run(state, u)

    def _variances(self, u_past: Array, y_past: Array, u: Array) -> Array:
        covariance, lead = np.zeros((self._estimate.system.states,) * 2), u[:0]
        if len(y_past):
            belief, state = self._belief(u_past, y_past)
            covariance = belief.covariance
        elif self._estimate.observer.settling:
            # The state at rest depends on the parameters, so their uncertainty is carried through the settling too.
            first = np.vstack([u_past, u])[0]
            state = self._at_rest(first)
            lead = np.vstack([np.tile(first, (self._estimate.observer.settling, 1)), u_past])
        else:
            state = self._state_after(u_past, y_past, u)
        with np.errstate(over="ignore", invalid="ignore"):
            return self._estimate.variances(state, covariance, np.vstack([lead, u]))[len(lead) :]

    def _slopes(self, state: Array, u: Array) -> Array:
        return self._estimate.slopes(state, u)

    def state(self) -> dict[str, Any]:
        """What `from_state` needs. The recordings are part of it, for `update`."""
        from gpenv.dynamics.state_space.estimate import system_as_dict

        self._fitted_extent  # noqa: B018  (one that has no data is refused)
        return {
            "options": self._options,
            "data": [recording._asdict() for recording in self._data],
            "system": system_as_dict(self._fit.system),
            "starts": self._fit.starts,
            "estimate": self._estimate.as_dict(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        from gpenv.dynamics.state_space.estimate import Estimate, system_from_dict
        from gpenv.dynamics.state_space.output_error import Fit

        estimate, data = Estimate.from_dict(state["estimate"]), [Recording(**each) for each in state["data"]]
        fit = Fit(system_from_dict(state["system"]), estimate.delays, estimate.scaling.applied(data), state["starts"])
        return cls(**state["options"])._adopt(fit, estimate, data)

    def mean_formula(self) -> Formula:
        outputs: list[list[Any]] = [[] for _ in range(self._outputs)]
        return Formula(outputs, self.output_names(), self.inputs, "states", (self._estimate, self.order))


def _checked_delay(delay: Any) -> int:
    return checks.whole("A delay", delay, least=0, most=MOST_LAGS)
