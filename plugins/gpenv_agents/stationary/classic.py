"""Algorithm 4.1 of Schreiter (2020), as published."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize, special

import gpenv
from gpenv import checks, kernels
from gpenv.numerics import Array, Mask, normal, threads
from gpenv_agents.stationary import confidence

_CANDIDATES = 400
_NEAREST = 0.01  # of the widest scatter around a measurement, which is a third of the box
_SEARCHES = 3  # local ones, from the best candidates
_SLACK = 1e-7  # the optimiser aims this far inside the constraint, which it meets only to rounding
_LABEL_BEYOND = 4  # prior standard deviations, past which a health counts only as a label

# The defaults of the model whose variance is maximised. The length scale is a share of the box, times √d.
_LENGTH, _VARIANCE, _NOISE_VARIANCE = 0.075, 4.0, 0.0625


class ClassicSafeActiveLearner(gpenv.Agent):
    """The thesis's algorithm: the largest variance among points that a classifier of health holds safe.

    It keeps `delta` only if health is a draw from the classifier's prior, which real plants are not. It learns no
    hyperparameters. Length scales are in the inputs' units, and by default are shares of the box.

    health_kernel, health_noise_variance: the classifier's. It takes a measurement's label, or else its health.
    kernel, noise_variance: options of the model whose variance is maximised. With `model="prior-mixture"` the next
        point is argmax Var[f(x)] under a mixture of priors (4.12).
    target: the response that this model learns. The default is the first without a limit.
    probability: the p that each query must meet, in place of the one that follows from `delta`.
    n0: measurements at the start, in place of the number that follows from p.
    """

    model_abilities = (gpenv.Ability.SAFE_STD,)

    def __init__(
        self,
        plant: gpenv.Plant,
        *,
        health_kernel: kernels.Kernel | str | None = None,
        health_noise_variance: float = 0.01,
        target: str | None = None,
        probability: float | None = None,
        n0: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(plant, **options)
        has_steps_or_logs = any(signal.max_step or signal.log for signal in plant.inputs)
        has_slopes = any(response.max_slope is not None for response in plant.responses)
        if has_steps_or_logs or has_slopes or plant.safe_points:
            raise gpenv.GpenvError(
                f"The agent {self.name} knows no max_step, log, max_slope or safe_points. Use safe-al."
            )
        if plant.grid.any() or plant.mixtures or not plant.settable.all():
            raise gpenv.GpenvError(f"The agent {self.name} needs inputs that it can set freely. Use safe-al.")
        width, d = plant.high - plant.low, len(plant.inputs)
        # `scaled_to` fills in what is unset, with length scales of √d times these spreads.
        self._health_kernel = kernels.parse(health_kernel or kernels.SE()).scaled_to(
            plant.low + width / 2, width / 4, 1.0
        )
        self._health_noise = checks.positive("health_noise_variance", health_noise_variance)
        free = [r.name for r in plant.responses if r.low is None and r.high is None]
        target = checks.choice("target", target or [*free, *plant.response_names][0], plant.response_names)
        self._target = plant.response_names.index(target)

        defaults: dict[str, Any] = {"optimize": False}
        if "kernels" not in self.model_options:
            defaults["kernel"] = kernels.SE(_LENGTH * width * np.sqrt(d), _VARIANCE)
        defaults["noise_variance"] = _NOISE_VARIANCE
        takes = set(checks.keywords(self.model_class)) - set(self.model_options)
        self._explorer_options = {name: value for name, value in defaults.items() if name in takes}
        self.new_model(**self._explorer_options)  # refuses a model that cannot take them

        magnitude = float(np.sqrt(self._health_kernel.diagonal([plant.safe_start])[0]))
        self._reach = _LABEL_BEYOND * magnitude
        self.nu, self.n0 = confidence.confidence_and_start_points(self.delta, self.budget, magnitude)
        if probability is not None:
            self.nu = float(special.ndtri(checks.probability("probability", probability)))
            self.n0 = confidence.fewest_start_points(self.nu, magnitude)
        if n0 is not None:
            self.n0 = checks.whole("n0", n0)
            if probability is None:
                self.nu = normal.confidence(self.delta, self.budget - self.n0)
        self._fitted: dict[str, tuple[int, Any]] = {}

    def _cached(self, name: str, fit: Callable[[], Any]) -> Any:
        """The model of that name, which is fitted anew once there are more measurements."""
        if name not in self._fitted or self._fitted[name][0] != len(self.history):
            self._fitted[name] = len(self.history), fit()
        return self._fitted[name][1]

    def _fit_classifier(self) -> Any:
        """A health beyond the prior's reach counts as a label. So does an unmeasured limit, which is never safe."""
        health, labels = self.plant.health(self.history.responses), self.history.labels
        labels = np.where((abs(health) > self._reach) & (labels == 0), np.sign(health), labels)
        classifier: Any = gpenv.make_model(
            "laplace", kernel=self._health_kernel, noise_variance=self._health_noise, normalize=False, optimize=False
        )
        return classifier.fit(self.history.inputs, labels, np.where(labels == 0, health, np.nan))

    def _fit_explorer(self) -> gpenv.Model:
        values = self.plant.layout.worst(self.history.responses)[:, self._target]
        mean = np.nanmean(values) if np.isfinite(values).any() else 0.0
        filled = np.where(np.isnan(values), mean, values)
        return self.new_model(**self._explorer_options).fit(self.history.inputs, filled)

    def _bound(self, X: Array) -> Array:
        """The classifier's bound μ(x) - ν σ(x) (4.25). A point is safe where that is 0 or more."""
        mean, std = self._cached("classifier", self._fit_classifier).predict(X, return_std=True)
        return np.asarray(mean - self.nu * std)

    def _variance(self, X: Array) -> Array:
        return np.asarray(self._cached("explorer", self._fit_explorer).predict(X, return_std=True)[1] ** 2)

    @threads.single_thread
    def holds_safe(self, X: Array) -> Mask:
        """By the thesis's rule, and not by gpenv's guards: that is what this agent is here to be compared with."""
        return self._bound(X) >= 0 if self.plant.limits else np.ones(len(X), dtype=bool)

    @threads.single_thread
    def forecast(self, action: Array) -> Array | None:
        """Every margin is at least the health, so the health's forecast stands for each."""
        if not len(self.history):
            return None
        mean, std = self._cached("classifier", self._fit_classifier).predict(action[None], return_std=True, noisy=True)
        return np.repeat([mean, std], len(self.plant.limits), axis=1)

    @threads.single_thread
    def plan(self) -> Array:
        start = self.history.start
        start.checked_margins(start.rows(self.n0))
        if len(self.history) < self.n0:
            return np.array([self.plant.safe_start])
        candidates = self._candidates()
        candidates = candidates[self.is_safe(candidates)]
        if not len(candidates):
            return self._start_again()
        starts = candidates[np.argsort(-self._variance(candidates))[:_SEARCHES]]
        found = np.array([*starts, *map(self._search, starts)])
        found = found[self.is_safe(found)]  # an optimiser may end anywhere
        return found[[np.argmax(self._variance(found))]] if len(found) else self._start_again()

    def _candidates(self) -> Array:
        """The measured points, points around them at all distances, and points anywhere."""
        random, known = self.random(), self.plant.to_unit(self.history.inputs)
        shape = (_CANDIDATES, known.shape[1])
        origins, directions = random.choice(known, _CANDIDATES), random.normal(size=shape)
        around = origins + directions * _NEAREST ** random.random((_CANDIDATES, 1)) / 3
        return self.plant.from_unit(np.vstack([known, around, random.random(shape)]))

    def _search(self, start: Array) -> Array:
        """A local solution of max Var[f(x)] subject to μ(x) - ν σ(x) ≥ 0 (4.26), found on the unit box."""
        plant, explorer = self.plant, self._cached("explorer", self._fit_explorer)
        width, scale = plant.high - plant.low, max(self._variance(start[None])[0], 1e-300)

        def point(u: Array) -> Array:
            return plant.from_unit(u[None])

        def bound_gradient(u: Array) -> Array:
            classifier = self._cached("classifier", self._fit_classifier)
            by_mean, by_variance = classifier.input_gradients(point(u))
            std = max(classifier.predict(point(u), return_std=True)[1][0], 1e-12)
            return np.asarray((by_mean - self.nu * by_variance / (2 * std))[0] * width)

        constraint = {"type": "ineq", "fun": lambda u: self._bound(point(u))[0] - _SLACK, "jac": bound_gradient}
        has_gradients = gpenv.Ability.GRADIENTS in explorer.abilities
        result = optimize.minimize(
            lambda u: -self._variance(point(u))[0] / scale,
            plant.to_unit(start),
            jac=(lambda u: -explorer.input_gradients(point(u))[1][0] * width / scale) if has_gradients else None,
            method="SLSQP",
            bounds=optimize.Bounds(0, 1),
            constraints=[constraint] if plant.limits else [],
            options={"maxiter": 15, "ftol": 1e-7},
        )
        return plant.from_unit(result.x)

    def _start_again(self) -> Array:
        """Each plainly safe label at the start makes the classifier surer. Without labels it gets one more try."""
        at_start = self.history.start.rows(len(self.history))
        was_just_measured = len(at_start) > self.n0 and at_start[-1] == len(self.history) - 1
        if not was_just_measured or self.history.labels[-1] > 0:
            return np.array([self.plant.safe_start])
        return self.stop(
            f"no safe point: not even the start is safe with probability {special.ndtr(self.nu):.4g}. "
            "Choose a start farther from the limits, a smaller scale for their responses, or a larger delta."
        )
