"""The aims for an optimum or a front. They lie on rays from the measurements, since a way must lead to them."""

import numpy as np

from gpenv.numerics import Array
from gpenv.numerics.sampling import log_uniform
from gpenv_agents.stationary import gains
from gpenv_agents.stationary.prospects import Aims, Prospects

_RAYS, _LENGTHS = 400, (0.03, 0.6)  # their lengths are shares of the box
_STOPS = np.array([0.25, 0.5, 0.75, 1.0])  # along each ray
_LEADERS = 3  # the best measurements, from which half the rays start
_REFINED, _SCATTER = 10, 0.4  # the best stops, around which more rays end within this share of their lengths
_AIMS = 20
_DIRECT = 0.15  # the weight of what a step gains by itself, beside its progress


class Rays:
    """Finds the aims for an optimum or a front, and rates candidates by their progress towards them."""

    def __init__(self, prospects: Prospects) -> None:
        self._prospects = prospects
        goal, surrogates = prospects.goal, prospects.surrogates
        known = prospects.agent.playback.nearest(prospects.known)  # only the present conditions can be improved on
        costs, _ = gains.costs(goal, surrogates, known)
        meets = gains.chance_to_meet(goal, surrogates, known) > 0.5
        if prospects.agent.playback.holds_an_input:
            meets &= prospects.is_in_reach(known)
        costs[~meets] = costs.max(axis=0)
        self._leaders = prospects.tree.data[np.argsort(costs, axis=0)[:_LEADERS].ravel()]
        self._gain: gains.Gain
        if not meets.any():
            self._gain = lambda X: np.ones(len(X))  # to meet the conditions is all that counts
        elif goal.kind == "best":
            self._gain = gains.improvement(goal, surrogates, costs - prospects.ambition)
        else:
            self._gain = gains.hypervolume(goal, surrogates, costs, prospects.random)

    def worth(self, aims: Aims, X: Array) -> Array:
        """The worth of a measurement at each row: its best progress towards one aim, and what it may gain by itself."""
        return np.asarray(self._prospects.progress(aims, X).max(axis=1) + _DIRECT * self._gain_at(X))

    def _gain_at(self, X: Array) -> Array:
        """The expected gain of a measurement at each row, over the measurements that meet the conditions."""
        return gains.chance_to_meet(self._prospects.goal, self._prospects.surrogates, X) * self._gain(X)

    def _stops(self, origins: Array, ends: Array) -> Aims:
        """The stops along rays on the unit box, as aims. The worth of each is scaled by the chance of getting there."""
        plant, goal = self._prospects.agent.plant, self._prospects.goal
        ends[:, list(plant.choices)] = origins[:, list(plant.choices)]
        last = np.clip(plant.from_unit(ends.clip(0.0, 1.0)), *goal.box(goal.where))
        U = origins[:, None] + _STOPS[:, None] * (plant.to_unit(last) - origins)[:, None]
        X = plant.from_unit(U.reshape(-1, U.shape[2]))
        X[len(_STOPS) - 1 :: len(_STOPS)] = last  # without rounding, so that it keeps a fixed input
        X = self._prospects.agent.playback.nearest(X)
        arrival = np.minimum.accumulate(self._prospects.chance_of_safety(X).reshape(len(U), -1), axis=1)
        return Aims(X, arrival.ravel() * self._gain_at(X))

    def aims(self) -> Aims:
        """The best stops of rays that leave the measurements at random, and then of more rays near the best."""
        prospects = self._prospects
        random, tree = prospects.random, prospects.tree
        origins = np.vstack([random.choice(self._leaders, _RAYS // 2), random.choice(tree.data, _RAYS // 2)])
        directions = random.normal(size=origins.shape)
        lengths = log_uniform(random, *_LENGTHS, _RAYS)
        first = self._stops(origins, origins + lengths * directions / np.linalg.norm(directions, axis=1)[:, None])

        centres = prospects.agent.plant.to_unit(random.choice(prospects.best(first, _REFINED).X, _RAYS // 2))
        radii = _SCATTER * np.maximum(tree.query(centres)[0], _LENGTHS[0]) / np.sqrt(tree.m)
        ends = centres + radii[:, None] * random.normal(size=centres.shape)
        second = self._stops(tree.data[tree.query(ends)[1]], ends)
        return prospects.best(Aims(np.vstack([first.X, second.X]), np.append(first.worth, second.worth)), _AIMS)
