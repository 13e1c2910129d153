"""Which points of a stationary plant are safe."""

from collections.abc import Callable, Sequence

import numpy as np

from gpenv import checks
from gpenv.guards.guard import DEFAULT_WARNING, Guard, passing, refusing
from gpenv.guards.learners import Learners, predictions
from gpenv.guards.points import rules as points
from gpenv.guards.points.clearance import Clearance
from gpenv.guards.points.forced import forced_lengths
from gpenv.guards.points.map_models import MapModels
from gpenv.guards.points.map_terms import Bound, MapTerms, NoFormulaError
from gpenv.guards.points.margins import MarginModels
from gpenv.guards.points.neighbours import neighbours, towards_violation
from gpenv.guards.points.rules import MapEvidence, StepEvidence
from gpenv.guards.points.self_check import SelfCheck
from gpenv.guards.points.settings import Settings
from gpenv.guards.points.slopes import SlopeBounds
from gpenv.guards.points.steps import Steps
from gpenv.models.model import Model
from gpenv.numerics import Array, Indices, Mask, threads
from gpenv.numerics.normal import confidence
from gpenv.plants.history import History

_LEAST_CONFIDENCE = 1.0  # standard deviations, however large delta is
_ROUNDING = 1e-12
_SPACED_POINTS = 60  # for each input
_WIDEST_SPACING = 0.42  # that a step follows: with many inputs the spacing is nearly the whole box


class SafeSet:
    """What the measurements of a stationary plant show to be safe. It follows the history as that grows.

    A point is safe if no guard refuses it. The `step_guards` judge the next measurement, whose risk adds up over
    the `budget`. The `map_guards` judge a point by itself, for `is_safe`. `new_model(**options)` makes the models.
    `warning` is the shortest change of the inputs, as a share of the box, over which a margin may be used up.
    With `hurried`, steps reach their full length sooner. `settings` take the place of the class's own.
    """

    step_guards: Sequence[Guard] = points.STEP_GUARDS
    """The guards that a point must pass to be measured next."""
    map_guards: Sequence[Guard] = points.MAP_GUARDS
    """The guards that a point must pass to be called safe."""
    settings = Settings()
    """The constants of the guards. A subclass may give others."""

    def __init__(
        self, history: History, new_model: Callable[..., Model], *, delta: float, budget: int,
        warning: float = DEFAULT_WARNING, hurried: bool = False, settings: Settings | None = None,
    ) -> None:  # fmt: skip
        self.history, self.plant, self.delta, self.budget = history, history.plant, delta, budget
        self.settings = settings or self.settings
        if hurried:
            self.settings = self.settings.hurried()
        settings, d = self.settings, len(self.plant.inputs)
        self.self_check = SelfCheck(history, settings)
        self.nu = max(confidence(delta, budget * len(self.plant.limits)), _LEAST_CONFIDENCE)
        answer_delta = settings.answer_risk * delta
        self._answer_nu = max(confidence(answer_delta, budget * len(self.plant.limits)), _LEAST_CONFIDENCE)
        self.warning = checks.positive("warning", warning)
        self._spacing: float = max((_SPACED_POINTS * d) ** (-1 / d), settings.least_spacing)
        self._reach = settings.reach * self._spacing * min(self.warning / DEFAULT_WARNING, 1.0)
        self.full_step = settings.step * min(self._spacing, _WIDEST_SPACING)
        self.widened: Callable[[Array], Array] = np.asarray
        """Gives the rows that a guard sees, which have all inputs even where this set knows of only some."""
        self._steps: Steps | None = None
        self._clearance: Clearance | None = None
        self._learners = Learners(new_model)
        self._map_models = MapModels(history, self._learners)
        self._from_start: MarginModels | None = None
        self._without_start: tuple[int, MarginModels] | None = None  # with the rows that they were made from

    def margin_models(self) -> MarginModels | None:
        """The models that steps rest on. None until the readings at the start have shown room to every limit."""
        if self._from_start is None:
            rows = self.history.start.rows(self.settings.start_readings)
            margins = self.plant.margins(self.history.responses[rows])
            if len(rows) < self.settings.start_readings or not self.plant.limits:
                return None
            if not np.all(np.median(margins, axis=0) > 0):
                return None
            self._from_start = MarginModels(self.self_check, self._learners, rows, repeats=True, spacing=self._spacing)
        self._from_start.catch_up()
        return self._from_start

    def _margin_models_for_map(self) -> MarginModels | None:
        """The models that the map rests on, or None while there is no healthy measurement to draw it from.

        A design that leaves out the start, such as a table of older measurements, has a map too.
        """
        if not self.history.healthy.any():
            return None
        if len(self.history.start.rows(self.settings.start_readings)) == self.settings.start_readings:
            return self.margin_models()
        if self._without_start is None or self._without_start[0] != len(self.history):
            rows = np.flatnonzero(self.history.healthy & (self.plant.health(self.history.responses) > 0))
            if not len(rows):
                return None
            models = MarginModels(self.self_check, self._learners, rows, repeats=False, spacing=self._spacing)
            models.catch_up()
            self._without_start = len(self.history), models
        return self._without_start[1]

    def steps(self, margins: MarginModels) -> Steps:
        """How far beyond the healthy measurements the next may lie, and the map may go."""
        if self._steps is None or len(self._steps.lengths) != len(self.history):
            self._steps = Steps(self.history, margins, self.settings, self.warning, self.delta, self._steps)
        return self._steps

    def longest_steps(self, margins: MarginModels) -> Array:
        """The longest step from each measurement, on the unit box. It is shorter near a limit or a large error."""
        settings, healthy = self.settings, self.history.healthy
        steps = self.full_step * np.clip(margins.measured().min(axis=1), settings.step_near_limit, 1.0)
        steps[healthy] = np.minimum(steps[healthy], settings.inner_step * self.steps(margins).outwards)
        return np.asarray(steps)

    def _buffer(self, margins: MarginModels, U: Array, mean: Array, nearest: Indices) -> Array:
        """The margin to keep for noise, for errors near the nearest measurement, and for a bench that misses points."""
        shortfalls = np.zeros((len(self.history), mean.shape[1]))
        shortfalls[self.history.healthy] = self.steps(margins).earned.shortfalls
        buffer = self.settings.care(self.delta) * self.settings.buffer * margins.noise + shortfalls[nearest]
        for miss in np.diag(self.steps(margins).resolution):
            if miss.any():
                buffer = buffer + abs(margins.predict(U + miss)[0] - mean)
        return np.asarray(buffer)

    def slope_bounds(self, margins: MarginModels) -> SlopeBounds:
        """What the healthy measurements prove by each `max_slope`, allowing for their noise."""
        healthy = self.history.healthy
        least = margins.unscaled(margins.measured()[healthy] - self.nu * margins.noise)
        return SlopeBounds(self.plant, self.history.inputs[healthy], least)

    def _widened(self, std: Array, noise: Array) -> Array:
        """The std with its part above the noise widened, since that part rests on the hyperparameters."""
        widening = self.settings.widening * self.self_check.widening()
        return np.asarray(std + (widening - 1) * np.maximum(std - noise, 0.0))

    def step_evidence(self, X: Array) -> StepEvidence | None:
        """What the step guards need to know of these rows. None while the start has not shown that there is room."""
        margins = self.margin_models()
        if margins is None or not self.history.healthy.any():
            return None
        return self._step_evidence(margins, X, self.nu)

    @threads.single_thread
    def _step_evidence(self, margins: MarginModels, X: Array, nu: float) -> StepEvidence:
        settings = self.settings
        U, noise = self.plant.to_unit(X), margins.noise
        nearest = neighbours(self.history, U, margins.stretch)
        nearest_margin = margins.measured()[nearest.row]
        mean, std = margins.predict(U)
        bound = np.where(std >= 0, mean - nu * self._widened(std, noise), -np.inf)
        fall = np.maximum(nearest_margin - settings.fall_in_noise * noise - mean, 0.0)
        frontier = self.steps(margins).frontier
        evidence = StepEvidence(
            X=X,
            within_frontier=self.steps(margins).may_go(U),
            new_ground=frontier.new_ground(U),
            distance=nearest.distance,
            longest_step=self.longest_steps(margins)[nearest.row],
            nearest_is_healthy=nearest.healthy,
            towards_violation=towards_violation(self.history, U, self.warning),
            behind_missing=nearest.behind_missing,
            proved=self.slope_bounds(margins).proves(X),
            mean=mean,
            std=std,
            bound=bound,
            left=bound - fall,
            buffer=self._buffer(margins, U, mean, nearest.row),
            kept=settings.kept * np.minimum(nearest_margin, 1.0),
            noise=np.tile(noise, (len(X), 1)),
        )
        if self.plant.grid.any() or not self.plant.settable.all():
            evidence = self._with_forced_steps(evidence, margins, nearest.row, fall)
        return evidence._replace(X=self.widened(X))

    def _with_forced_steps(
        self, evidence: StepEvidence, margins: MarginModels, rows: Indices, fall: Array
    ) -> StepEvidence:
        """A forced step is not refused for its length, and may rest on the warning where a model is unsure."""
        most = self.settings.forced_step * self.warning
        lengths = forced_lengths(self.plant, self.history.inputs[rows], evidence.X, most)
        is_forced = ~np.isnan(lengths) & self.history.healthy[rows]
        by_warning = margins.after_fall(rows, np.nan_to_num(lengths) / self.warning)
        by_warning = np.where(is_forced[:, None], np.minimum(by_warning, evidence.mean - fall), -np.inf)
        return evidence._replace(
            within_frontier=evidence.within_frontier | is_forced,
            longest_step=np.maximum(evidence.longest_step, is_forced * evidence.distance),
            bound=np.maximum(evidence.bound, by_warning),
            left=np.maximum(evidence.left, by_warning),
        )

    @property
    def standing_guards(self) -> list[Guard]:
        """The step guards that hold for every setting. Only a user's own do."""
        return [guard for guard in self.step_guards if not guard.steps_only]

    def _standing_evidence(self, X: Array) -> StepEvidence:
        evidence = self.step_evidence(X) if self.plant.limits else None
        return StepEvidence.vouched(self.widened(X), len(self.plant.limits)) if evidence is None else evidence

    def permits(self, X: Array) -> Mask:
        """For each row, whether the plant allows it and it passes the `standing_guards`."""
        permitted = self.plant.allows(X)
        if self.standing_guards and permitted.any():
            permitted[permitted] = passing(self.standing_guards, self._standing_evidence(X[permitted]))
        return permitted

    def admits(self, X: Array) -> Mask:
        """For each row of inputs, whether it passes the `step_guards`, so that it may be measured next."""
        if not self.plant.limits:
            return self.permits(X)
        admitted = self.plant.allows(X)
        if admitted.any():
            evidence = self.step_evidence(X[admitted])
            admitted[admitted] = evidence is not None and passing(self.step_guards, evidence)
        return admitted

    def why_not(self, x: Array) -> list[str]:
        """The names of the guards that refuse to measure at this point next."""
        if not self.plant.allows(x):
            return ["forbidden"]
        if not self.plant.limits or self.is_known_safe(x, tuple(x) in self.plant.safe_points):
            return refusing(self.standing_guards, self._standing_evidence(x[None]))
        return points.step_refusals(self.step_guards, self.step_evidence(x[None]))

    def is_known_safe(self, x: Array, is_vouched_for: bool) -> bool:
        """Whether the plant vouches for `x` or it was measured as healthy, and no measurement there says otherwise."""
        history = self.history
        measured_here = np.all(history.inputs == x, axis=1)
        if history.violated_since()[measured_here].any():
            return False
        was_healthy = history.margin_stds is None and bool(history.healthy[measured_here].any())
        return is_vouched_for or tuple(x) == self.plant.safe_start or was_healthy

    def contains(self, X: Array, surely: bool = False) -> Mask:
        """For each row, whether it passes the `map_guards`.

        With `surely` it must also be fit for an answer, which people run for good: it passes the `step_guards` too, at
        a smaller risk than a step, and keeps clear of trouble that came without warning.
        """
        safe = self.permits(X)
        margins = self._margin_models_for_map() if self.plant.limits else None
        if self.plant.limits and safe.any():
            safe[safe] = margins is not None and passing(self.map_guards, self._map_evidence(margins, X[safe], surely))
        if surely and safe.any():
            safe[safe] = np.all(self._room_to_failures(X[safe]) >= -_ROUNDING, axis=1)
        to_judge = safe & np.any(self.plant.safe_start != X, axis=1)
        if surely and margins is not None and to_judge.any():
            safe[to_judge] = passing(self.step_guards, self._answer_evidence(margins, X[to_judge]))
        return safe

    def _answer_evidence(self, margins: MarginModels, X: Array) -> StepEvidence:
        """Amid the measurements the models may judge an answer alone, unless their forecasts have proved wrong."""
        evidence = self._step_evidence(margins, X, self._answer_nu)
        if self.history.miscalibrated:
            return evidence._replace(longest_step=self.settings.step_near_limit * evidence.longest_step)
        longest_step = np.maximum(evidence.longest_step, self.full_step)
        return evidence._replace(longest_step=longest_step, towards_violation=np.zeros(len(X), dtype=bool))

    def _room_to_failures(self, X: Array) -> Array:
        if self._clearance is None or self._clearance.rows != len(self.history):
            self._clearance = Clearance(self.history, self.warning)
        return self._clearance.room(self.plant.to_unit(X))

    def _map_confidence(self, margins: MarginModels, surely: bool) -> tuple[float, Array | None]:
        """The standard deviations to keep in the margin models, and in each map model if their kind can be one."""
        z = max(confidence(self.delta, 1), _LEAST_CONFIDENCE)
        in_margin_model, in_map_model = self.settings.map_confidence
        if surely:
            in_map_model = self.settings.best_confidence
        if not (self._learners.take_priors and self._learners.have_evidence):
            return in_margin_model * z, None
        kinked = np.where(self.steps(margins).earned.may_have_kink, self.settings.kink_confidence, 0.0)
        return in_margin_model * z, np.maximum(in_map_model, kinked) * z

    def _map_bounds(self, margins: MarginModels, U: Array, surely: bool) -> tuple[Array, Array]:
        """The lower confidence bounds of the margin models and of the map models."""
        stds, map_stds = self._map_confidence(margins, surely)
        mean, std = margins.predict(U)
        if map_stds is None:  # the margin model then keeps the confidence of a step
            map_bound = mean - self.nu * std
        else:
            map_mean, map_std = predictions(self._map_models.current(margins), U)
            map_bound = map_mean - map_stds * map_std
        return np.where(std >= 0, mean - stds * std, -np.inf), map_bound

    @threads.single_thread
    def map_terms(self) -> MapTerms | None:
        """What `contains` rests on, for the export. None, if it holds nothing safe."""
        if type(self).contains is not SafeSet.contains or tuple(self.map_guards) != points.MAP_GUARDS:
            raise NoFormulaError
        if self.history.margin_stds is not None:  # a region that is fixed in code cannot follow a drift
            raise NoFormulaError
        margins, history = self._margin_models_for_map(), self.history
        if margins is None:
            return None
        stds, map_stds = self._map_confidence(margins, surely=False)
        bounds = margins.bounds(max(stds, self.nu) if map_stds is None else stds)
        if map_stds is not None:
            bounds += map(Bound.of, self._map_models.current(margins), map_stds)
        U = self.plant.to_unit(history.inputs)
        violated = history.violated_since()
        frontier = self.steps(margins).map_frontier
        return MapTerms(
            plant=self.plant,
            directions=frontier.directions.T,
            heights=frontier.room(np.zeros(U.shape[1])),
            reach=self._reach,
            healthy=U[history.healthy],
            violations=U[violated],
            missing=U[~history.healthy & ~violated],
            slopes=self.slope_bounds(margins),
            bounds=bounds,
        )

    def room(self, X: Array) -> Array:
        """Most of being surely safe, for an optimiser to follow: columns that must be at least 0."""
        margins = self._margin_models_for_map() if self.plant.limits else None
        if margins is None:
            return X[:, :0]
        U, evidence = self.plant.to_unit(X), self._answer_evidence(margins, X)
        _, map_bound = self._map_bounds(margins, U, surely=True)
        left = evidence.left - np.maximum(evidence.buffer, evidence.kept)
        columns = [map_bound, left, evidence.longest_step - evidence.distance, self._room_to_failures(X)]
        if self.plant.settable.all() and not self.plant.grid.any():  # else a forced step may leave the frontier
            columns.append(self.steps(margins).frontier.room(U))
        return np.column_stack(columns)

    @threads.single_thread
    def _map_evidence(self, margins: MarginModels, X: Array, surely: bool) -> MapEvidence:
        U = self.plant.to_unit(X)
        bound, map_bound = self._map_bounds(margins, U, surely)
        nearest = neighbours(self.history, U)
        return MapEvidence(
            X=self.widened(X),
            distance=nearest.distance,
            within_frontier=self.steps(margins).map_frontier.contains(U),
            reach=self._reach,
            nearest_is_healthy=nearest.healthy,
            behind_missing=nearest.behind_missing,
            proved=self.slope_bounds(margins).proves(X),
            bound=bound,
            map_bound=map_bound,
        )

    @threads.single_thread
    def forecast(self, x: Array) -> Array | None:
        """The mean and the std of each of `plant.margins` at a point, as two rows.

        The std holds all that the guards allow for: the widened std, the noise, and a least error.
        """
        margins, surprise = self.margin_models(), self.settings.surprise
        if margins is None:
            return None
        (mean,), (std,) = margins.predict(self.plant.to_unit(x[None]))
        parts = self._widened(std, margins.noise), margins.noise, self.settings.least_forecast_std
        spread = np.sqrt(sum(part**2 for part in parts))
        centre, low = margins.unscaled(mean), margins.unscaled(mean - surprise * spread)
        return np.array([centre, (centre - low) / surprise])
