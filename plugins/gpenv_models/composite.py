"""Hyperparameters for many rows, from the sum of the exact evidences of some groups of them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpenv.numerics import Array, Indices, threads
from gpenv_models import exact, learning
from gpenv_models.hyperparameters import Gradient, Hyperparameters, Space, Wishes
from gpenv_models.partition import Partition, rates

_GROUP, _GROUPS, _STEPS = 300, 12, 50


def evidence(groups: list[Indices], prior: Hyperparameters, X: Array, y: Array) -> tuple[float, Gradient]:
    """As if the groups were independent."""
    each = threads.map_items(lambda rows: exact.evidence(prior, X[rows], y[rows]), groups)
    by_mean = np.zeros(len(X))
    for rows, (_, gradient) in zip(groups, each, strict=True):
        by_mean[rows] += gradient.mean_values
    by_kernel = np.sum([gradient.kernel for _, gradient in each], axis=0)
    by_noise = sum(gradient.noise_variance for _, gradient in each)
    return sum(value for value, _ in each), Gradient(by_kernel, by_noise, by_mean)


def refined(
    groups: list[Indices], space: Space, X: Array, y: Array, starts: list[Hyperparameters], steps: int
) -> Hyperparameters:
    """One climb of those groups' evidence, which never touches the other rows."""
    rows, places = np.unique(np.concatenate(groups), return_inverse=True)
    objective = partial(evidence, np.split(places, np.cumsum([len(group) for group in groups[:-1]])))
    return learning.refined(objective, space, X[rows], y[rows], starts, steps)


def learn(
    fit: Callable[[Space, Array, Array], Hyperparameters], wishes: Wishes, space: Space, X: Array, y: Array, seed: int
) -> Hyperparameters:
    """A random group shows the long scales, and groups of neighbours the short ones and the noise.

    `fit` learns from one group, which gives a start.
    """
    if len(X) <= 2 * _GROUP:
        return fit(space, X, y)
    random = np.random.default_rng(seed)
    spread = random.choice(len(X), 2 * _GROUP, replace=False)
    starts = [fit(space, X[spread], y[spread])]
    scales = rates((starts[0] if starts[0].noise_variance < space.variance / 2 else space.given).kernel, X)
    cells = Partition.of(X, len(X) // _GROUP, scales).cells
    groups = [cells[k] for k in random.permutation(len(cells))[:_GROUPS]]
    near = X[groups[0]], y[groups[0]]
    starts.append(fit(Space(wishes, *near), *near)._replace(mean=starts[0].mean))
    return refined([*groups, spread], space, X, y, starts, _STEPS)
