"""Algorithm 4.3 of Schreiter (2020), as published."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

import gpenv
from gpenv import checks
from gpenv.kernels import Kernel, Mean
from gpenv.numerics import Array, orthant
from gpenv.numerics.schedule import Schedule
from gpenv_agents.transient.agent import TransientAgent
from gpenv_agents.transient.tour import Leg, Tour
from gpenv_agents.transient.trajectories import Bezier, Point, Ramp

_DEPTH = 4  # of the binary tree of legs
_HEALTH_NOISE = 0.01
_LOWEST_HEALTH = -5  # that counts: below it the exponential would swamp all other data
_SCHEDULE = Schedule(growth=2.0)
_BRANCHES = 2  # of each node of the tree
_FORECAST_STDS = 3  # over which the std of h is carried back to one of the margins
_LEAST_EXPONENTIAL = 1e-3  # of exp(-health), so that a predicted h of 1 or more gives a finite margin


class HealthOutlook:
    """A free run of the mean of a NARX model of health. Its uncertainty is not fed back."""

    settling = 2

    def __init__(
        self, narx: gpenv.Narx, inputs: Array, health: Array, accepted: float, limits: int, whole_paths: bool = False
    ) -> None:
        self._narx, self._inputs, self._health, self._accepted, self._limits = narx, inputs, health, accepted, limits
        self._whole_paths = whole_paths

    def _run(self, actions: Array) -> tuple[Array, Array]:
        """The inputs and the health, from the known past on."""
        inputs = np.vstack([self._inputs, actions])
        return inputs, self._narx.simulate(inputs, self._health)

    def _predict(self, actions: Array) -> tuple[Array, Array, Array]:
        regressors = self._narx.regressors(*self._run(actions))[len(self._health) :]
        mean, std = self._narx.model.predict(regressors, return_std=True)
        return regressors, mean, std

    def after(self, actions: Array) -> Self:
        later, (inputs, health) = copy.copy(self), self._run(actions)
        later._inputs, later._health = inputs[len(actions) :], health[len(actions) :]
        return later

    def risk(self, actions: Array) -> float:
        try:
            X, mean, std = self._predict(actions)
        except gpenv.DivergenceError:
            return 1.0
        if self._whole_paths:
            return 1 - orthant.probability(mean, self._narx.model.joint_covariance(X))
        return orthant.risk(mean, std, lambda rows: self._narx.model.joint_covariance(X[rows]), self._accepted)

    def entropy(self, actions: Array) -> float:
        """The entropy of the path's measurements: ½ log det(2πe Σ), for their noisy covariance Σ (4.32, 4.33)."""
        try:
            X, model = self._predict(actions)[0], self._narx.model
        except gpenv.DivergenceError:
            return -np.inf
        latent = np.maximum(np.linalg.eigvalsh(model.joint_covariance(X)), 0.0)
        variances = latent + getattr(model, "noise_variance", _HEALTH_NOISE**2)
        return float(np.log(2 * np.pi * np.e * variances).sum() / 2)

    def admits(self, actions: Array) -> bool:
        return self.risk(actions) < self._accepted

    def forecasts(self, actions: Array) -> Array:
        """Every margin is at least the health, so the health's forecast stands for each."""
        _, mean, std = self._predict(actions)
        centre = _health_of(mean)
        low = _health_of(mean - _FORECAST_STDS * np.hypot(std, _HEALTH_NOISE))
        forecast = np.column_stack([centre, (centre - low) / _FORECAST_STDS])
        return forecast[:, :, None].repeat(self._limits, axis=2)


def _health_of(h: Array) -> Array:
    """The inverse of h = 1 - exp(-health)."""
    return np.asarray(-np.log(np.maximum(1 - h, _LEAST_EXPONENTIAL)))


def _hyperparameters(model: Any) -> dict[str, Any]:
    """The hyperparameters that the model shows, as JSON values."""
    found: dict[str, Any] = {}
    if isinstance(getattr(model, "kernel", None), Kernel):
        found["kernel"] = repr(model.kernel)
    if isinstance(getattr(model, "mean", None), Mean):
        found["mean"] = {name: np.asarray(value).tolist() for name, value in vars(model.mean).items()}
    if isinstance(getattr(model, "noise_variance", None), float):
        found["noise_variance"] = model.noise_variance
    return found


class ClassicLearner(TransientAgent):
    """The thesis's algorithm, for comparison. It does not keep `delta`, and turns back only once a limit is broken.

    It learns h = 1 - exp(-health), with added noise, by a NARX model. Options of the model, such as `kernel` with
    `optimize=False`, fix its hyperparameters.

    probability: that a path and its way back must have of being safe.
    n0: the targets nearest to the start, which are played unchecked. The default is a fifth of the budget, up to 20.
    output_lags, input_lags: of the NARX model.
    choice: of the path whose first leg is played: the one with the most "safety", or with the most "entropy" (4.34).
    whole_paths: run expectation propagation on every sample of every path, as the algorithm is printed. By default it
        runs only where bounds leave the decision open, and on up to 64 samples.
    """

    def __init__(
        self, plant: gpenv.Plant, *, probability: float = 0.5, n0: int | None = None, output_lags: Any = 1,
        input_lags: Any = 2, choice: str = "safety", whole_paths: bool = False, **options: Any,
    ) -> None:  # fmt: skip
        super().__init__(plant, **options)
        if not plant.limits:
            raise gpenv.GpenvError(f"The agent {self.name} learns a health, and this plant has no limit. Give one.")
        self._accepted = 1 - checks.probability("probability", probability)
        self.n0 = min(20, 1 + (self.budget - 1) // 5) if n0 is None else checks.whole("n0", n0)
        self._lags = {"output_lags": output_lags, "input_lags": input_lags}
        self._choice = checks.choice("choice", choice, ("safety", "entropy"))
        self._whole_paths = checks.flag("whole_paths", whole_paths)
        self._new_narx()  # refuses wrong lags now
        self._without_way_back = {
            target for target, point in enumerate(self.points) if self.shape.direct(point, self.shape.home) is None
        }

    @property
    def _skipped(self) -> list[int]:
        """The targets that were refused once, and get a last try from the safe start."""
        skipped: list[int] = self.playback.memory.setdefault("skipped", [])
        skipped[:] = [target for target in skipped if target < self.budget]  # which may have been amended
        return skipped

    @property
    def _tried_last(self) -> list[int]:
        """The targets that have had their last try from the safe start."""
        tried: list[int] = self.playback.memory.setdefault("tried_last", [])
        return tried

    def _new_narx(self, **fixed: Any) -> gpenv.Narx:
        defaults = checks.taken_by(self.model_class, size=100, sample=300, rounds=0, seed=self.seed)
        rows = 2000 if "size" in defaults else 300
        return gpenv.Narx(self.model_class, **self._lags, most_rows=rows, **defaults | self.model_options | fixed)

    def _outlook(self) -> HealthOutlook:
        history, memory = self.history, self.playback.memory
        health = self.plant.margins(history.responses).min(axis=1)
        noisy_ones = np.random.default_rng(self.seed).normal(1, _HEALTH_NOISE, len(health))
        h = noisy_ones - np.exp(-np.maximum(health, _LOWEST_HEALTH))
        h[history.labels < 0] = -1.0

        relearns = _SCHEDULE.is_due(len(history), memory.get("learned_rows", 0))
        narx = self._new_narx() if relearns else self._new_narx(**self._as_options(memory["hyperparameters"]))
        recordings = zip(history.by_recording(history.inputs), history.by_recording(h), strict=True)
        usable = [(u, y) for u, y in recordings if len(y) > narx.order]
        narx.fit([u for u, _ in usable], [y for _, y in usable], skip_missing=True, check=False)
        if relearns and self.spent:
            memory.update(learned_rows=len(history), hyperparameters=_hyperparameters(narx.model))
        last = np.flatnonzero(~np.isnan(h))[-max(narx.order, 1) :]
        return HealthOutlook(
            narx, history.inputs[last], h[last], self._accepted, len(self.plant.limits), self._whole_paths
        )

    def _as_options(self, hyperparameters: dict[str, Any]) -> dict[str, Any]:
        """The options of a model that keeps those hyperparameters."""
        options = {**hyperparameters, "optimize": False}
        if "kernel" in options:
            options["kernel"] = gpenv.kernels.parse(options["kernel"])
        if "mean" in options:
            options["mean"] = Mean(**options["mean"])
        return checks.taken_by(self.model_class, **options)

    def _next_tour(self, start: Point) -> Tour:
        outlook = self._outlook()
        tour = Tour(self.shape, start, outlook)
        closed = {*self._without_way_back, *self._skipped, *self._tried_last}
        targets = [target for target in self._open_targets() if target not in closed]
        if not self.spent:
            self._add_nearest(tour, targets)
            return tour
        random = self.random()
        self._add_from_tree(tour, outlook, targets, random)
        if start is self.shape.home:
            self._add_skipped(tour, random)
        return tour

    def _add_nearest(self, tour: Tour, targets: list[int]) -> None:
        """Adds the `n0` targets nearest to the tour's start, unchecked."""
        offsets = (self.targets.inputs - tour.end.inputs) / (self.plant.high - self.plant.low)
        distances = np.linalg.norm(offsets, axis=1)
        for target in sorted(targets, key=lambda target: distances[target])[: self.n0]:
            tour.add(self._leg_to(tour.end, target))

    def _add_from_tree(
        self, tour: Tour, outlook: HealthOutlook, targets: list[int], random: np.random.Generator
    ) -> None:
        """Adds the first leg of a tree's best path, or as much of it as is safe. A refused target is skipped."""
        while not tour.legs:
            paths = self._tree(tour.end, targets, _DEPTH, random)
            best_path = min(paths, key=lambda path: self._cost(outlook, np.vstack([leg.actions for leg in path])))
            leg = best_path[0]
            if leg.target is None:
                return
            if tour.admits(leg):
                tour.add(leg)
            else:
                self._skipped.append(leg.target)
                targets.remove(leg.target)
                self._shorten(tour, leg)

    def _add_skipped(self, tour: Tour, random: np.random.Generator) -> None:
        """If the tour is still empty, gives the skipped targets their last try until one is safe."""
        while not tour.legs and self._skipped:
            target = self._skipped.pop(random.integers(len(self._skipped)))
            self._tried_last.append(target)
            if self.shape.direct(tour.end, self.points[target]) is None:
                continue
            leg = self._leg_to(tour.end, target)
            if tour.admits(leg):
                tour.add(leg)
                tour.go_home()

    def _cost(self, outlook: HealthOutlook, actions: Array) -> float:
        return -outlook.entropy(actions) if self._choice == "entropy" else outlook.risk(actions)

    def _tree(self, start: Point, targets: list[int], depth: int, random: np.random.Generator) -> Iterator[list[Leg]]:
        """Each path through a binary tree of random legs. One that no target can follow ends at the safe start."""
        if not depth:
            yield []
            return
        branches = 0
        for target in random.permutation(targets).tolist():
            end = self.points[target]
            actions = self.shape.direct(start, end)
            if actions is None:
                continue
            others = [other for other in targets if other != target]
            for path in self._tree(end, others, depth - 1, random):
                yield [Leg(actions, end, target), *path]
            branches += 1
            if branches == _BRANCHES:
                return
        if not branches:
            yield [Leg(self.shape.way_back(start), self.shape.home)]

    def _shorten(self, tour: Tour, leg: Leg) -> None:
        """Plays as much of the leg as is safe, and goes home."""
        rates = np.diff(leg.actions, axis=0, prepend=[tour.end.inputs])
        for last in range(len(leg.actions) - 2, -1, -1):
            part = Leg(leg.actions[: last + 1], Point(leg.actions[last], rates[last]))
            if tour.admits(part):
                tour.add(part)
                tour.go_home()
                return


class ClassicBezierLearner(ClassicLearner):
    """Algorithm 4.3 of the thesis with Bézier curves, for comparison. It breaks limits."""

    _shape_class = Bezier


class ClassicRampLearner(ClassicLearner):
    """Algorithm 4.3 of the thesis with ramps, for comparison. It breaks limits."""

    _shape_class = Ramp
