"""The agent that seeks an optimum."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

import gpenv
from gpenv.numerics import Array
from gpenv.safety import SafeSet, Settings
from gpenv_agents.stationary.prospects import Aims, Prospects
from gpenv_agents.stationary.safe_al import SafeActiveLearner
from gpenv_agents.stationary.surrogates import Surrogates

_HORIZON, _HORIZON_A_STEP = 0.4, 0.04
_SPENT, _CLOSING = 0.002, 4
_SLOWEST, _GROUND = 0.25, 6.0
_MISS_WEIGHT, _UNSURE = 10, 1000
_TINY = 1e-300
_MODE=1
_GREEDY=2
_FADE=1
_OPEN=0
_DIRECT=.4


class _SafeSet(SafeSet):
    settings = Settings(quick_growth=2.5,first_step=.003,buffer=.4,widening=1.2,warning_used=.85,error_used=.6,step_near_limit=.5,kept=.2,least_spacing=.1,flat_step=.035)


class SafeOptimizer(SafeActiveLearner):
    takes_goal = True
    safe_set_class = _SafeSet

    def __init__(self, plant, *, minimize=None, maximize=None, where=None, over=None, **options):
        super().__init__(plant, **options)
        self.goal = gpenv.Goal(plant, minimize, maximize, where=where, over=over)
        self._surrogates = Surrogates(self)

    @property
    def _left(self):
        return self.budget - self.spent

    @property
    def _horizon(self):
        return min(_HORIZON, _HORIZON_A_STEP * self._left)

    def points_of_interest(self):
        self._score = super().score
        if self.spent < 4 + _OPEN * len(self.plant.inputs) or not all(map(self._surrogates.spread, self.goal.signs)):
            return super().points_of_interest()
        if self._left <= _GREEDY:
            self._score = self._as_answer
            return self.new_search().best(self.goal)[None]
        self._pr = Prospects(self, self.goal, self._surrogates, self._horizon, self.random())
        self._aims = self._pr.aims()
        if self._aims.worth.max() >= _SPENT or self._left <= _CLOSING:
            self._score = self._progress
        return self._aims.X

    def score(self, X):
        return self._score(X)

    def _as_answer(self, X):
        search = self.new_search()
        ((name, sign),) = self.goal.signs.items()
        cost = search.cost(name, sign)(X) / search.spread(name)
        return -cost - _MISS_WEIGHT * search.misses(self.goal.where, X) - _UNSURE * ~search.is_safe(X)

    def _progress(self, X):
        T = self.plant.to_unit(self._aims.X)
        e = self.evidence_on(X)
        at_aims = np.clip(self.evidence_on(self._aims.X).mean.min(axis=1), _SLOWEST, 1)
        def far(e):
            speed = (np.clip(e.mean.min(axis=1), _SLOWEST, 1)[:, None] + at_aims) / 2
            return cdist(self.plant.to_unit(e.X), T) / speed
        ground = (_GROUND * min(1, self._left / _FADE) * e.new_ground * np.clip(e.mean.min(axis=1), 0, 1))[:, None]
        if _MODE == 0:
            return np.max(np.log(self._aims.worth + _TINY) - (far(e) - ground) / self._horizon, axis=1)
        before = far(self.evidence_on(self._pr.known)).min(axis=0)
        h = self._horizon
        gained = np.exp(-(far(e) - ground) / h) - np.exp(-before / h)
        if _MODE == 2:
            share = np.clip((before - far(e) + ground) / np.minimum(before + 1e-9, 0.1), 0.01, 1)
            return np.max(self._aims.worth * np.exp(-(far(e) - ground) / h) * share, axis=1)
        return np.max(self._aims.worth * gained, axis=1) + _DIRECT * self._pr._gain_and_leaders()[0](X)

    def best(self, **k):
        X = self.history.inputs[self.history.healthy]
        return X[np.argmax(self._as_answer(X))]
