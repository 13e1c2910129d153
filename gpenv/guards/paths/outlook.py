"""Which paths of a dynamic plant are safe."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.guards.guard import DEFAULT_WARNING, Guard, admits, refusing
from gpenv.guards.learners import Learners
from gpenv.guards.paths import rules as paths
from gpenv.guards.paths.envelope import Envelope, Exposure
from gpenv.guards.paths.lookahead import Lookahead
from gpenv.guards.paths.models import choice
from gpenv.guards.paths.models.loops import Loop
from gpenv.guards.paths.models.response import (
    SMOOTHED_NOISE,
    Readings,
    ResponseModel,
    Timing,
    longest_turning,
    smoothed,
)
from gpenv.guards.paths.monitor import READING_GUARDS, Monitor
from gpenv.guards.paths.moves import Moves
from gpenv.guards.paths.rules import LimitTerms, PathEvidence, Prediction
from gpenv.guards.paths.settings import PathSettings
from gpenv.models.model import Model
from gpenv.numerics import Array, Indices
from gpenv.numerics.schedule import Schedule
from gpenv.plants.history import History

_SCHEDULE = Schedule(growth=1.4)  # of the searches for delays and resonances
_MOST_ROWS = 150  # of a path that are examined, and a third as many of the rest after it
_BENDS, _AFTER_BEND = 4, 4  # of a path that are examined too, and the rows after each
_LEAST_SETTLING = 2  # samples
_EXPECTED_ERROR, _EXPECTED_NOISE = 2, 3  # standard deviations of each that a shortfall may have without counting


class Outlook:
    """What the measurements of a dynamic plant let one expect of any path that begins after the last of them.

    A path is safe if none of the `guards` refuses it. Its risk is a share of `delta`, which is split over `budget`
    paths. `new_model(**options)` makes the models. With `rested`, the plant has come to rest at the safe start since
    the last measurement. `earlier` is the `structure` of an earlier outlook, which saves most searches for one.
    `warning` is the shortest change of the inputs, as a share of the box, over which a margin may be used up.
    `settings` take the place of the class's.
    """

    guards: Sequence[Guard] = paths.PATH_GUARDS
    """The guards that a path must pass before it is played."""
    reading_guards: Sequence[Guard] = READING_GUARDS
    """The guards that each reading must pass while a plan is played."""
    settings = PathSettings()
    """The constants of the guards. A subclass may give others."""

    def __init__(
        self, history: History, new_model: Callable[..., Model], *, delta: float, budget: int, rested: bool = False,
        earlier: Mapping[str, Any] | None = None, warning: float = DEFAULT_WARNING,
        settings: PathSettings | None = None,
    ) -> None:  # fmt: skip
        self.settings = settings or self.settings
        plant = self._plant = history.plant
        self._warning = checks.positive("warning", warning)
        self._home = np.array(plant.safe_start)
        self._accepted_risk = delta / (budget * max(len(plant.limits), 1))
        self._start_margins, self._noise = self._at_rest(history)
        margins = plant.margins(history.responses) / self._start_margins

        earlier = earlier or {"searched_rows": 0, "filters": {}}
        search_is_due = _SCHEDULE.is_due(len(history), earlier["searched_rows"])
        self._searched_rows = len(history) if search_is_due else earlier["searched_rows"]
        self._models: dict[str, ResponseModel] = {}
        self._timings: dict[str, Timing] = {}
        self._found: dict[str, Any] = {}
        self._loops: dict[str, Loop] = {}
        self._limits: list[LimitTerms] = []
        for name in dict.fromkeys(limit.name for limit in plant.limits):
            self._learn(history, Learners(new_model), name, margins, earlier["filters"].get(name), search_is_due)

        self._memories = {name: model.memory for name, model in self._models.items()}
        if rested:
            self._memories = {name: model.filters.at_rest(self._home) for name, model in self._models.items()}
            self._loops = {name: loop.rested() for name, loop in self._loops.items()}
        self.settling = max((timing.settling for timing in self._timings.values()), default=_LEAST_SETTLING)
        """The samples at the safe start in which a path may still do harm."""
        runs = [Exposure.none(plant).run(inputs) for inputs in history.by_recording(history.inputs)]
        self._exposure = runs[-1][1]
        self.envelope = self._envelope(history, np.vstack([exposures for exposures, _ in runs]), margins)

    def _at_rest(self, history: History) -> tuple[Array, Array]:
        """For each limit: the margin at the safe start, and the standard deviation of its measurement."""
        if not history.plant.limits:
            return np.zeros(0), np.zeros(0)
        margins = history.start.checked_margins(history.start.resting_rows())
        if len(margins) < self.settings.rest_samples:
            raise GpenvError(
                f"An outlook needs {self.settings.rest_samples} samples at rest at the safe start, and there are "
                f"{len(margins)}. Begin a recording with a rest there."
            )
        return np.maximum(margins.mean(axis=0), 1e-100), margins.std(axis=0, ddof=1)

    def _learn(
        self, history: History, learners: Learners, name: str, margins: Array, earlier: Any, search_is_due: bool
    ) -> None:
        """Adds the models of one response, and the terms of its limits. `earlier` is what was found for it before."""
        own = [k for k, limit in enumerate(history.plant.limits) if limit.name == name]
        nearest = min(own, key=lambda k: self._start_margins[k])
        noise = self._noise / self._start_margins
        readings = Readings(history, margins[:, nearest] - 1, noise[nearest])
        model, timing, self._found[name] = choice.best_model(readings, learners, self.settings, earlier, search_is_due)
        self._models[name], self._timings[name] = model, timing
        loop = Loop.learn(readings, nearest, timing, model, self.settings)
        if loop is not None:
            self._loops[name] = loop
        for k in own:
            sign = 1 if k == nearest else -1  # the response's other limit lies on the opposite side
            slope = sign * self._start_margins[nearest] / self._start_margins[k]
            overestimate = max(-slope * model.bias, 0.0)
            floor = self._floor(margins[:, k], history.forecasts[:, :, k] / self._start_margins[k], noise[k])
            closest = self._closest(margins[:, k])
            self._limits.append(LimitTerms(name, slope, floor + overestimate, closest + overestimate))

    def _floor(self, margins: Array, forecasts: Array, noise: float) -> float:
        """The least margin to keep: the `floor`, plus the noise, plus the worst recent shortfall of a forecast."""
        recent = slice(-int(self.settings.remembered * len(margins)), None)
        mean, std = forecasts[recent].T
        model_std = np.sqrt(np.maximum(std**2 - noise**2, 0.0))
        shortfalls = mean - margins[recent] - _EXPECTED_ERROR * model_std
        shortfalls = shortfalls[~np.isnan(shortfalls)]
        worst = float(smoothed(shortfalls).max()) if len(shortfalls) else 0.0
        return self.settings.floor + noise + max(worst - _EXPECTED_NOISE * SMOOTHED_NOISE * noise, 0.0)

    def _closest(self, margins: Array) -> float:
        """How close the next plan may come, after the least of these margins."""
        least = float(np.nanmin(smoothed(margins[~np.isnan(margins)])))
        return max(min(least, 1.0) - self.settings.approach, self.settings.approach_kept * least)

    def _envelope(self, history: History, exposures: Array, margins: Array) -> Envelope:
        failed = history.labels < 0
        if not history.plant.limits and not failed.any():
            return Envelope.open(exposures.shape[1])
        lag = max((timing.lag for timing in self._timings.values()), default=0)
        measured = np.asarray(~np.isnan(margins).any(axis=1))
        return Envelope.of(exposures, measured, failed, lag, self._warning, self.settings)

    @property
    def structure(self) -> dict[str, Any]:
        """The delays and resonances that were found, as JSON values, for the next outlook's `earlier`."""
        return {"searched_rows": self._searched_rows, "filters": self._found}

    def after(self, actions: Array, responses: Array | None = None) -> Self:
        """The outlook once these actions have been played. Their `responses` set the state, but refit no model."""
        later, no_rows = copy.copy(self), np.zeros(0, np.intp)
        later._memories = {
            name: model.filters.run(actions, self._memories[name], no_rows)[1] for name, model in self._models.items()
        }
        later._exposure = self._exposure.run(actions)[1]
        if responses is None:
            later._loops = {name: loop.after(actions) for name, loop in self._loops.items()}
        else:
            margins = self._plant.margins(responses) / self._start_margins
            later._loops = {name: loop.after_reading(actions, margins) for name, loop in self._loops.items()}
        return later

    def allows(self, inputs: Array) -> bool:
        """Whether the inputs may be there at all, however briefly."""
        return bool(np.all(self._exposure.momentary(inputs) <= self.envelope.momentary_bounds))

    def new_distance(self, actions: Array) -> float:
        """By what share of its range these actions take an input farther from the safe start than it has been."""
        return float(np.max(self._exposure.momentary(actions) - self.envelope.momentary_played))

    def evidence(self, actions: Array) -> PathEvidence:
        """What the guards need to know of a path that ends at the safe start, and of the rest there that follows."""
        path = np.vstack([actions, np.broadcast_to(self._home, (self.settling, len(self._home)))])

        def predict() -> dict[str, Prediction]:
            predictions = {}
            for name, model in self._models.items():
                rows = _examined(self._plant.to_unit(path), len(actions), self._timings[name].lag)
                predictions[name] = Prediction(model, model.filters.run(path, self._memories[name], rows)[0])
            return predictions

        exposures = self._exposure.run(actions)[0].max(axis=0)
        return PathEvidence(path, exposures, self.envelope, self._limits, self._accepted_risk, predict, self._loops)

    def passes(self, evidence: PathEvidence) -> bool:
        """Whether no guard refuses the path that this evidence is on."""
        return admits(self.guards, evidence)

    def admits(self, actions: Array) -> bool:
        """Whether this path, which ends at the safe start, is safe."""
        return self.passes(self.evidence(actions))

    def why_not(self, actions: Array) -> list[str]:
        """The names of the guards that refuse this path, which ends at the safe start."""
        return refusing(self.guards, self.evidence(actions))

    def forecasts(self, actions: Array) -> Array:
        """The mean and the std of each of `plant.margins` along the path, with shape (rows, 2, limits).

        The std holds the noise, and what the guards allow for.
        """
        predictions = {
            name: model.model.predict(model.filters.run(actions, self._memories[name])[0], return_std=True)
            for name, model in self._models.items()
        }
        least_std = self.settings.floor / self.settings.alarm_shortfall
        forecasts = np.empty((len(actions), 2, len(self._limits)))
        for k, (limit, scale, noise) in enumerate(zip(self._limits, self._start_margins, self._noise, strict=True)):
            mean, std = predictions[limit.response]
            spread = abs(limit.slope) * self._models[limit.response].spread(std)
            forecasts[:, 0, k] = scale * (1 + limit.slope * mean)
            forecasts[:, 1, k] = np.sqrt(scale**2 * (spread**2 + least_std**2) + noise**2)
        return forecasts

    def lookahead(self, history: History) -> Lookahead:
        """A quick judge of short paths, to follow the plant from the end of the history that this outlook has seen."""
        return Lookahead(
            home=self._home,
            guards=[Guard(paths.bound) if guard.rule is paths.path else guard for guard in self.guards],
            accepted_risk=self._accepted_risk,
            limits=self._limits,
            start_margins=self._start_margins,
            noise=self._noise / self._start_margins,
            models=self._models,
            timings=self._timings,
            settling=self.settling,
            envelope=self.envelope,
            moves=Moves.of(history),
            move_cost=self.settings.move_cost / self._warning,
            position=history.inputs[-1].copy(),
            exposure=self._exposure,
            memories=self._memories,
            loops=self._loops,
        )

    def monitor(self, history: History) -> Monitor:
        """A monitor for a plan that begins at the end of this history, from which the outlook was made."""
        return Monitor(
            history=history,
            guards=self.reading_guards,
            settings=self.settings,
            limits=self._limits,
            start_margins=self._start_margins,
            noise=self._noise,
            turning=longest_turning(self._timings.values()),
            loops=self._loops,
        )


def _examined(path: Array, moving: int, lag: int) -> Indices:
    """Rows that are evenly spread while the inputs are `moving`, and ever farther apart after that.

    Those after the sharpest bends are among them, since a quick response may peak there for a single sample.
    """
    bends = abs(np.diff(path[: moving + 2], 2, axis=0)).sum(axis=1)
    after_bends = np.argsort(-bends)[:_BENDS, None] + lag + np.arange(2, 2 + _AFTER_BEND)
    moving = min(moving + lag, len(path))
    head = np.linspace(0, moving - 1, _MOST_ROWS)
    tail = np.geomspace(1, len(path) - moving + 1, _MOST_ROWS // 3) + moving - 2
    return np.unique(np.concatenate([head, tail, np.minimum(after_bends.ravel(), len(path) - 1)]).astype(np.intp))
