"""The default agent for stationary plants."""

import warnings
from typing import Any

import numpy as np
from scipy import special
from scipy.spatial import distance

import gpenv
from gpenv.numerics import Array, Mask, threads
from gpenv_agents.stationary.margins import MarginModels, P, warp, unwarp
from gpenv_agents.stationary.start import start_margins, start_rows

_START_READINGS = 4
P.update(lmed=2.0, lcap=6.0, w0=1.8, w1=1.2, buffer=0.25, nbuf=1.5, step=1.0, g0=0.5, g1=0.0, cands=1000, mapw=1.2, mapb=0.0, reach=2.0, acq=0.3, grow=0.1, free=1.0, smin=0.3)


class SafeActiveLearner(gpenv.Agent):
    model_abilities = (gpenv.Ability.SAFE_STD,)

    def __init__(self, plant: gpenv.Plant, **options: Any) -> None:
        super().__init__(plant, **options)
        d = len(plant.inputs)
        self.nu = -float(special.ndtri(self.delta / (self.budget * max(len(plant.limits), 1))))
        self._spacing = max(self.budget, 40 * d) ** (-1 / d)
        self._margins = None

    def _models(self):
        rows = start_rows(self, _START_READINGS)
        margins = start_margins(self, rows)
        if len(rows) < _START_READINGS:
            return None
        if self._margins is None:
            self._margins = MarginModels(self, margins, self._spacing)
        self._margins.refresh(rows[-1] + 1)
        return self._margins

    def _caution(self):
        s = self.history.surprises
        return 1 + P["grow"] * np.minimum(s[s > P["surprise"]] - P["surprise"] + 1, 5).sum()

    def _bound(self, models, mean, std, w):
        return mean - self.nu * (std + (w - 1) * np.maximum(std - P["free"] * models.noise, 0))

    @threads.single_thread
    def plan(self) -> Array:
        models = self._models()
        if models is None:
            return np.array([self.plant.safe_start])
        t = len(self.history) / self.budget
        w = (P["w0"] + (P["w1"] - P["w0"]) * t) * self._caution()
        gamma = P["g0"] + (P["g1"] - P["g0"]) * t
        known, measured = self.plant.to_unit(self.history.inputs), models.measured()
        worst = measured.min(axis=1)
        steps = P["step"] * self._spacing * np.clip(worst, P["smin"], 1)
        random, n = self.random(), P["cands"]
        anchors = random.choice(np.flatnonzero(worst > 0), n)
        directions = random.normal(size=(n, known.shape[1]))
        lengths = steps[anchors] * 0.03 ** (random.random(n) ** 3) / np.linalg.norm(directions, axis=1)
        U = np.clip(known[anchors] + lengths[:, None] * directions, 0, 1)
        gaps = distance.cdist(U, known)
        nearest = gaps.argmin(axis=1)
        keep = gaps.min(axis=1) <= steps[nearest]
        U, gaps, nearest = U[keep], gaps[keep], nearest[keep]
        mean, std = models.predict(U)
        bound = self._bound(models, mean, std, w)
        floor = np.maximum(np.maximum(P["buffer"], P["nbuf"] * models.noise), gamma * warp(np.minimum(measured[nearest], 1), models.bends))
        ok = (gaps.min(axis=1) <= steps[nearest]) & np.all(bound >= floor, axis=1) & (worst[nearest] > 0)
        if not ok.any():
            return np.array([self.plant.safe_start])
        score = (std / (np.maximum(mean, 0) + P["acq"])).max(axis=1)
        return self.plant.from_unit(U[[np.argmax(np.where(ok, score, -1))]])

    @threads.single_thread
    def forecast(self, action):
        if (models := self._models()) is None:
            return None
        mean, std = models.predict(self.plant.to_unit(action[None]))
        w = (P["w0"] + (P["w1"] - P["w0"]) * len(self.history) / self.budget) * self._caution()
        std = np.hypot((mean - self._bound(models, mean, std, w)) / self.nu, P["buffer"] / self.nu)
        centre, low = unwarp(mean[0], models.bends), unwarp(mean[0] - 2.5 * np.hypot(std[0], models.noise), models.bends)
        return np.array([centre, (centre - low) / 2.5]) * models.scales

    def holds_safe(self, X):
        models = self._models()
        U = self.plant.to_unit(X)
        gaps = distance.cdist(U, self.plant.to_unit(self.history.inputs))
        mean, std = models.predict(U)
        return self.history.healthy[gaps.argmin(axis=1)] & (gaps.min(axis=1) <= P["reach"] * self._spacing) & np.all(self._bound(models, mean, std, P["mapw"]) >= P["mapb"], axis=1)
