"""The places at which it would be worth measuring, though they may be several steps away."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.spatial import KDTree

import gpenv
from gpenv.numerics import Array
from gpenv.safety import GuardedAgent
from gpenv_agents.stationary import gains
from gpenv_agents.stationary.surrogates import Surrogates

_RAYS, _LENGTHS = 400, (0.03, 0.6)  # from the measurements, and their lengths as shares of the box
_STOPS = np.array([0.25, 0.5, 0.75, 1.0])  # along each ray
_LEADERS = 3  # the best measurements, from which half the rays start
_REFINED, _SCATTER = 10, 0.4  # the best stops, around which more rays end within this share of their lengths
_AIMS = 20
_TINY = 1e-300
_BUF, _SD = 1.0, 1.0


class Aims(NamedTuple):
    """Rows of inputs, and what a measurement at each is expected to gain."""

    X: Array
    worth: Array


@dataclass
class Prospects:
    """As the agent's history stands. An aim's worth counts for 1 / e once it is a `horizon` away."""

    agent: GuardedAgent
    goal: gpenv.Goal
    surrogates: Surrogates
    horizon: float
    random: np.random.Generator

    @cached_property
    def known(self) -> Array:
        """The healthy measurements."""
        return np.asarray(self.agent.history.inputs[self.agent.history.healthy])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.agent.plant.to_unit(self.known))

    def chance_of_safety(self, X: Array) -> Array:
        """For each row, the chance that the guards will admit it once the measurements have come near."""
        plant = self.agent.plant
        if not plant.limits:
            return plant.allows(X).astype(float)
        evidence = self.agent.evidence_on(X)
        chance = special.ndtr((evidence.mean - _BUF * evidence.buffer) / np.maximum(_SD * evidence.std, _TINY**0.5)).prod(axis=1)
        is_open = evidence.nearest_is_healthy & ~evidence.towards_violation & ~evidence.behind_missing
        return np.asarray(chance * (is_open & plant.allows(X)))

    def _stops(self, origins: Array, ends: Array, gain: gains.Gain) -> Aims:
        """Along rays on the unit box. A stop is worth no more than the chance of getting there."""
        plant = self.agent.plant
        ends = np.clip(ends, *plant.to_unit(self.goal.box(self.goal.where)))
        U = origins[:, None] + _STOPS[:, None] * (ends - origins)[:, None]
        X = plant.from_unit(U.reshape(-1, U.shape[2]))
        X[len(_STOPS) - 1 :: len(_STOPS)] = np.clip(plant.from_unit(ends), *self.goal.box(self.goal.where))
        arrival = np.minimum.accumulate(self.chance_of_safety(X).reshape(len(U), -1), axis=1).ravel()
        return Aims(X, arrival * gains.chance_to_meet(self.goal, self.surrogates, plant, X) * gain(X))

    def _best(self, aims: Aims, count: int) -> Aims:
        distances, _ = self._tree.query(self.agent.plant.to_unit(aims.X))
        rows = np.argsort(distances / self.horizon - np.log(aims.worth + _TINY))[:count]
        return Aims(aims.X[rows], aims.worth[rows])

    def _gain_and_leaders(self) -> tuple[gains.Gain, Array]:
        """The gain over the measurements that meet the conditions, and the best of those in each objective."""
        goal, surrogates = self.goal, self.surrogates
        costs, _ = gains.costs(goal, surrogates, self.known)
        meets = gains.chance_to_meet(goal, surrogates, self.agent.plant, self.known) > 0.5
        costs[~meets] = costs.max(axis=0)
        leaders = self._tree.data[np.argsort(costs, axis=0)[:_LEADERS].ravel()]
        if len(goal.signs) == 1:
            return gains.improvement(goal, surrogates, costs), leaders
        return gains.hypervolume(goal, surrogates, costs, self.random), leaders

    def aims(self) -> Aims:
        """The best stops of rays that leave the measurements at random, and then of more rays near the best."""
        random, U = self.random, self._tree.data
        gain, leaders = self._gain_and_leaders()
        origins = np.vstack([random.choice(leaders, _RAYS // 2), random.choice(U, _RAYS // 2)])
        directions = random.normal(size=origins.shape)
        lengths = np.exp(random.uniform(*np.log(_LENGTHS), size=(_RAYS, 1)))
        first = self._stops(origins, origins + lengths * directions / np.linalg.norm(directions, axis=1)[:, None], gain)

        centres = self.agent.plant.to_unit(random.choice(self._best(first, _REFINED).X, _RAYS // 2))
        radii = _SCATTER * np.maximum(self._tree.query(centres)[0], _LENGTHS[0]) / np.sqrt(U.shape[1])
        ends = centres + radii[:, None] * random.normal(size=centres.shape)
        second = self._stops(U[self._tree.query(ends)[1]], ends, gain)
        return self._best(Aims(np.vstack([first.X, second.X]), np.append(first.worth, second.worth)), _AIMS)
