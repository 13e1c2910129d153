"""`safe-opt`, Xopt and SafeOpt behind one interface. The peers come with the extra `peers`."""

import collections.abc
import time
import warnings

import GPy
import numpy as np
import torch
from xopt import VOCS
from xopt.generators.bayesian import ExpectedImprovementGenerator

import gpenv

# SafeOpt needs these old names.
collections.Sequence, np.float = collections.abc.Sequence, float  # noqa: NPY001
import safeopt  # noqa: E402

_START_READINGS = 4
_KERNEL_ROWS, _GRID_POINTS = 300, 10_000


class Ours:
    def __init__(self, env, budget, seed):
        self._agent = gpenv.make_agent("safe-opt", env.plant, minimize="loss", budget=budget, seed=seed)
        self.ask, self.tell, self.best = self._agent.step, self._agent.update, self._agent.best


class Xopt:
    """Constrained expected improvement within its safety trust region. Its answer is its best feasible measurement."""

    def __init__(self, env, budget, seed):
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        self._plant = plant = env.plant
        vocs = VOCS(
            variables={signal.name: [signal.low, signal.high] for signal in plant.inputs},
            objectives={"loss": "MINIMIZE"},
            constraints={limit.name: ["LESS_THAN", limit.bound] for limit in plant.limits},
        )
        self._generator = ExpectedImprovementGenerator(vocs=vocs, turbo_controller="SafetyTurboController")
        self._generator.gp_constructor.use_low_noise_prior = False

    def ask(self):
        (point,) = self._generator.suggest(1)
        return np.array([point[name] for name in self._plant.input_names])

    def tell(self, x, y):
        names = self._plant.input_names + self._plant.response_names
        self._generator.ingest([dict(zip(names, [*x, *y], strict=True))])

    def best(self):
        data = self._generator.data
        feasible = data[self._plant.health(data[self._plant.response_names].to_numpy()) >= 0]
        return feasible.sort_values("loss")[self._plant.input_names].to_numpy()[0]


class SafeOpt:
    """On a grid that holds the start. It is given the kernels that exact fits to the whole box find."""

    def __init__(self, env, budget, seed):
        self._plant = plant = env.plant
        inputs, self._start = len(plant.inputs), plant.to_unit(np.array(plant.safe_start))
        U = np.random.default_rng(seed).random((_KERNEL_ROWS, inputs))
        values = np.array([self._values(env.step(x)[0]) for x in plant.from_unit(U)])
        self._scales = np.sqrt(np.mean(values**2, axis=0))
        self._fits = [self._fit(U, column) for column in (values / self._scales).T]
        grid = safeopt.linearly_spaced_combinations([(0, 1)] * inputs, round(_GRID_POINTS ** (1 / inputs)))
        self._grid, self._optimizer = np.vstack([self._start, grid]), None

    @staticmethod
    def _fit(U, values):
        model = GPy.models.GPRegression(U, values[:, None], GPy.kern.Matern52(U.shape[1], lengthscale=0.3, ARD=True))
        model.optimize()
        return model

    def _values(self, y):
        """It maximises the first, and keeps the others above 0."""
        return np.append(-y[0], self._plant.margins(y))

    def ask(self):
        try:
            return self._plant.from_unit(self._optimizer.optimize())
        except OSError:  # that it holds no point safe
            return np.array(self._plant.safe_start)

    def tell(self, x, y):
        u, values = self._plant.to_unit(x)[None], (self._values(y) / self._scales)[None]
        if self._optimizer is not None:
            return self._optimizer.add_new_data_point(u, values)
        models = [
            GPy.models.GPRegression(u, values[:, [k]], fit.kern.copy(), noise_var=fit.likelihood.variance[0])
            for k, fit in enumerate(self._fits)
        ]
        self._optimizer = safeopt.SafeOpt(models, self._grid, [-np.inf, *np.zeros(len(models) - 1)])

    def best(self):
        found = self._optimizer.get_maximum()
        return self._plant.from_unit(self._start if found is None else found[0])


OPTIMIZERS = {"`safe-opt`": Ours, "Xopt": Xopt, "SafeOpt": SafeOpt}


def _play(env, kind, budget, seed):
    """From four readings at the start. The seconds are the processor's, for each proposal with its update."""
    env.reset(seed=seed)
    optimizer, violations, seconds = kind(env, budget, seed), 0, []
    for step in range(budget):
        started = time.process_time()
        x = np.array(env.plant.safe_start) if step < _START_READINGS else optimizer.ask()
        asking = time.process_time() - started
        y, *_, info = env.step(x.clip(env.plant.low, env.plant.high))
        started = time.process_time()
        optimizer.tell(x, y)
        seconds.append(asking + time.process_time() - started)
        violations += info["cost"] > 0
    return optimizer, violations, np.mean(seconds[_START_READINGS:])


def race(env, kind, budget, seed):
    """The answer, the violations, and the mean seconds for a proposal. A short run first pays for what loads once."""
    warnings.simplefilter("ignore")
    _play(env.unwrapped, kind, _START_READINGS + 3, seed)
    optimizer, violations, seconds = _play(env.unwrapped, kind, budget, seed)
    return optimizer.best(), violations, seconds
