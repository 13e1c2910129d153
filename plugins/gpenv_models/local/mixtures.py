"""Experts of which one answers, or a weighted mixture."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize, special

from gpenv import checks
from gpenv.kernels import Expansion
from gpenv.numerics import Array, Indices, linalg, threads
from gpenv_models import exact, learning
from gpenv_models.approximation import Layout
from gpenv_models.exact import ExactPosterior
from gpenv_models.hyperparameters import Hyperparameters, Space
from gpenv_models.local.experts import Experts, moments
from gpenv_models.partition import groups

_OWN_STEPS, _LEAST_ROWS = 15, 10  # of an expert's own search, and the rows that it needs for each hyperparameter
_GATE_ROWS = 2000  # that the gate is learned from
_ROUNDS = {"cells": 0, "learned": 4}  # of expectation maximisation, for each assignment
_CLEAR_GAIN = 0.5  # in the log density, for which a row moves


class NLE(Experts):
    """Naive local experts: a point's own cell answers. Predictions jump at the borders."""

    def _answer(self, cell: int, X: Array) -> Array:
        return moments(self.posterior.solved[cell], X)

    def _mean_answer(self, cell: int, X: Array) -> Array:
        expert = self.posterior.solved[cell]
        return Expansion(expert.centres, expert.weights, self.kernel, self.mean)(X)

    def _by_own_cells(self, answer: Callable[[int, Array], Array], X: Array) -> Array:
        """The answers, with an entry for each row along their last axis."""
        partition = self._partition(self.posterior.layout)
        asked = [(k, rows) for k, rows in enumerate(groups(partition.find(X), len(partition.planes) + 1)) if len(rows)]
        found = np.hstack(threads.map_items(lambda pair: answer(pair[0], X[pair[1]]), asked))
        return found[..., np.argsort(np.concatenate([rows for _, rows in asked]))]

    def _means(self, X: Array) -> Array:
        return self._by_own_cells(self._mean_answer, X)

    def _moments(self, X: Array, noisy: bool) -> tuple[Array, Array]:
        mean, variance = self._by_own_cells(self._answer, X)
        return mean, variance + noisy * self.noise_variance


def _gate_features(experts: list[ExactPosterior], X: Array, variances: Array) -> Array:
    """What the gate weighs: how much of its prior variance each expert has explained, and how near its rows are."""
    spread = np.vstack([expert.centres for expert in experts]).std(axis=0)
    features = np.empty((*variances.shape, 2))
    for k, expert in enumerate(experts):
        widths = np.where(spread > 0, expert.centres.std(axis=0) + 1e-3 * spread, 1.0)
        features[k, :, 0] = np.log(expert.prior.kernel.diagonal(X) / variances[k] + 1e-12)
        features[k, :, 1] = -np.log1p(linalg.squared_norms((X - expert.centres.mean(axis=0)) / widths))
    return features


def _left_out(
    experts: list[ExactPosterior], cells: list[Indices], X: Array, y: Array, some: Indices
) -> tuple[Array, Array]:
    """For each expert and each of `some` rows: the log density of the row's target, and the gate's features.

    `some` is sorted. A row is left out of its own expert.
    """

    def opinion(k: int) -> Array:
        expert, found = experts[k], moments(experts[k], X[some])
        _, here, there = np.intersect1d(some, cells[k], return_indices=True)
        precisions = linalg.squared_norms(linalg.whiten(expert.factor, np.eye(len(cells[k]))[there]))
        latent = np.maximum(1 / precisions - expert.prior.noise_variance, found[1, here])
        found[:, here] = y[some[here]] - expert.weights[there] / precisions, latent
        return found

    means, variances = np.stack(threads.map_items(opinion, range(len(experts))), axis=1)
    noisy = variances + [[expert.prior.noise_variance] for expert in experts]
    return -0.5 * ((y[some] - means) ** 2 / noisy + np.log(noisy)), _gate_features(experts, X[some], variances)


def _reassigned(labels: Indices, scores: Array) -> Indices:
    """Each row moves to the expert with the highest score for it, the clearest first.

    An expert keeps between half and twice the mean number of rows, so that none dies out or grows too slow.
    """
    labels, rows, counts = labels.copy(), np.arange(len(labels)), np.bincount(labels)
    best, usual = scores.argmax(axis=0), counts.mean()
    gains = scores[best, rows] - scores[labels, rows]
    for row in np.argsort(-gains)[: np.count_nonzero(gains > _CLEAR_GAIN)]:
        if counts[labels[row]] - 1 >= usual / 2 and counts[best[row]] + 1 <= 2 * usual:
            counts[labels[row]] -= 1
            counts[best[row]] += 1
            labels[row] = best[row]
    return labels


class MoE(Experts):
    """A mixture of experts, each with its own hyperparameters and noise, under a learned softmax gate.

    assignment: with "cells" each expert has the rows of its cell. With "learned" the rows then move to the expert
        that explains them best, in rounds of expectation maximisation.
    """

    def __init__(self, *, assignment: str = "cells", **options: Any) -> None:
        super().__init__(**options)
        self._rounds = _ROUNDS[checks.choice("assignment", assignment, _ROUNDS)]

    def _layout(self, prior: Hyperparameters, X: Array, y: Array) -> Layout:
        layout = self._with_experts(prior, X, y, super()._layout(prior, X, y))
        for _ in range(self._rounds):
            cells, scores = self._partition(layout).cells, []
            for rows in threads.chunks(len(X), _GATE_ROWS):
                fits, features = _left_out(layout["solved"], cells, X, y, np.arange(len(X))[rows])
                scores.append(fits + special.log_softmax(features @ layout["gate"], axis=0))
            labels = _reassigned(layout["labels"], np.hstack(scores))
            if np.array_equal(labels, layout["labels"]):
                break
            layout = self._with_experts(prior, X, y, layout | {"labels": labels})
        return layout

    def _with_experts(self, prior: Hyperparameters, X: Array, y: Array, layout: Layout) -> Layout:
        """The layout with the hyperparameters of each cell's expert, and with the gate."""
        cells, space = self._partition(layout).cells, Space(self._wishes, X, y)

        def own(rows: Any) -> Array:
            values = prior
            if self._optimize and len(cells) > 1 and len(rows) >= _LEAST_ROWS * len(space.names):
                values = learning.refined(exact.evidence, space, X[rows], y[rows], [prior], _OWN_STEPS)
            return np.append(values.kernel.log_parameters, values.noise_variance)

        layout = layout | {"hyperparameters": np.array(threads.map_items(own, cells))}
        experts = self._solve(prior, X, y, layout)
        return layout | {"gate": self._gate(experts, cells, X, y), "solved": experts}

    def _solve(self, prior: Hyperparameters, X: Array, y: Array, layout: Layout) -> Any:
        def expert(pair: Any) -> ExactPosterior:
            rows, (*logarithms, noise) = pair
            own = Hyperparameters(prior.kernel.with_log_parameters(logarithms), prior.mean, noise)
            return ExactPosterior.of(own, X[rows], y[rows])

        return threads.map_items(expert, [*zip(self._partition(layout).cells, layout["hyperparameters"], strict=True)])

    def _gate(self, experts: list[ExactPosterior], cells: Any, X: Array, y: Array) -> Array:
        """The gate's weights under which some rows are most likely, each left out of its own expert."""
        some = np.sort(np.random.default_rng(self.seed).permutation(len(X))[:_GATE_ROWS])
        fits, features = _left_out(experts, cells, X, y, some)

        def loss(weights: Array) -> float:
            return -float(special.logsumexp(special.log_softmax(features @ weights, axis=0) + fits, axis=0).mean())

        return np.asarray(optimize.minimize(loss, np.ones(2), bounds=[(0, 50)] * 2).x)

    def _moments(self, X: Array, noisy: bool) -> tuple[Array, Array]:
        experts, (means, variances) = self.posterior.solved, self._opinions(X)
        shares = special.softmax(_gate_features(experts, X, variances) @ self.posterior.layout["gate"], axis=0)
        mean, noise = np.sum(shares * means, axis=0), [[noisy * expert.prior.noise_variance] for expert in experts]
        return mean, np.sum(shares * (variances + noise + (means - mean) ** 2), axis=0)
