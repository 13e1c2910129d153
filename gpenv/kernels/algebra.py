"""What every kernel can do, and their sums and products."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.numerics import Array, Mask, covariance, covariance_gradient, radial, threads

MOST_FACTORS = 200  # standard kernels in one
MOST_TERMS = 4096  # products, once all brackets are multiplied out
_CHUNK = 2**18  # covariances in one thread's task: enough to hide the cost of handing it over


class Kernel(ABC):
    """A covariance function. It never changes, and `repr` gives text that `parse` reads back exactly.

    Gradients are those of Σ weights × covariance, which is what a model needs. They are by `log_parameters`.
    """

    @property
    @abstractmethod
    def factors(self) -> tuple["Leaf", ...]:
        """The standard kernels that it is made of, from left to right."""

    @abstractmethod
    def _terms(self) -> list[tuple[int, ...]]:
        """It is a sum of products. These are the places in `factors` of each product's members."""

    @cached_property
    def _term_count(self) -> int:
        return 1

    @abstractmethod
    def _rebuilt(self, factors: Iterator["Leaf"]) -> Self:
        """The same sums and products of other factors."""

    @abstractmethod
    def scaled_to(self, centre: Array, spread: Array, variance: float, keep: bool = True) -> Self:
        """With its unset hyperparameters fitting data of that size. Unless `keep`, the set ones too."""

    @abstractmethod
    def amplified(self, factor: float) -> Self:
        """With so many times each covariance."""

    def __add__(self, other: "Kernel") -> "Sum":
        return Sum(self, other)

    def __mul__(self, other: "Kernel") -> "Product":
        return Product(self, other)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Kernel) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    @property
    def parameter_names(self) -> list[str]:
        """The name of each of `log_parameters`."""
        return [name for factor in self.factors for name, values in factor.learned().items() for _ in values]

    @property
    def log_parameters(self) -> Array:
        return np.concatenate([np.log(values) for factor in self.factors for values in factor.learned().values()])

    def with_log_parameters(self, logarithms: ArrayLike) -> Self:
        values = iter(np.exp(checks.column("logarithms", np.asarray(logarithms), len(self.parameter_names))))
        return self._rebuilt(factor.with_learned(values) for factor in self.factors)

    @cached_property
    def is_compiled(self) -> bool:
        """Whether `arrays` describes it. Else it is worked out from the values of its factors."""
        return all(factor is self or factor.is_compiled for factor in self.factors)

    def _combined(self, values: list[Array]) -> Array:
        return np.asarray(sum(math.prod(values[f] for f in term) for term in self._terms()))

    def _chained(
        self, values: list[Array], weights: ArrayLike, gradients: Callable[["Leaf", Array], tuple[Array, Array]]
    ) -> tuple[Array, Array]:
        """The product rule, given each factor's `values`, and its `gradients` for any weights."""
        parts = []
        for f, factor in enumerate(self.factors):
            others = sum(math.prod(values[g] for g in term if g != f) for term in self._terms() if f in term)
            parts.append(gradients(factor, checks.floats("weights", weights) * others))
        by_parameters, by_X = zip(*parts, strict=True)
        return np.concatenate(by_parameters), np.sum(by_X, axis=0)

    @cached_property
    def _descriptions(self) -> dict[int, tuple[Array, Mask]]:
        return {}

    def arrays(self, dimensions: int) -> tuple[Array, Mask]:
        """Its `factors` and `terms`, as `gpenv.numerics.covariance` reads them."""
        if dimensions not in self._descriptions:
            terms = np.array([[f in term for f in range(len(self.factors))] for term in self._terms()])
            self._descriptions[dimensions] = np.array([f.row(dimensions) for f in self.factors]), terms
        return self._descriptions[dimensions]

    def __call__(self, X: ArrayLike, Z: ArrayLike | None = None) -> Array:
        """The covariances between the rows of X and of Z. Without Z: among X's, with any white noise."""
        if not self.is_compiled:
            return self._combined([factor(X, Z) for factor in self.factors])
        X, centres = _operands(X, Z)
        arrays, out = self.arrays(X.shape[1]), np.empty((len(X), centres.shape[1]))

        def fill(rows: slice) -> None:
            if radial.is_radial(*arrays):
                radial.block(arrays[0][0], X[rows], centres, np.empty((1, radial.TILE)), out[rows])
            else:
                covariance.block(*arrays, X[rows], centres, rows.start if Z is None else -1, out[rows])

        threads.for_chunks(fill, len(X), _rows_in_chunk(centres))
        return out

    def diagonal(self, X: ArrayLike, white: bool = True) -> Array:
        """k(x, x) for each row, with or without any white noise."""
        if not self.is_compiled:
            return self._combined([factor.diagonal(X, white) for factor in self.factors])
        X = checks.rows(X)
        factors, terms = self.arrays(X.shape[1])
        if radial.is_radial(factors, terms):
            return np.full(len(X), factors[0, radial.VARIANCE])
        return covariance.diagonal(factors, terms, X, white)

    def gradients(self, X: ArrayLike, Z: ArrayLike | None, weights: ArrayLike) -> tuple[Array, Array]:
        """Of Σ weights × self(X, Z): by `log_parameters`, and by X as the first argument."""
        if not self.is_compiled:
            values = [factor(X, Z) for factor in self.factors]
            return self._chained(values, weights, lambda factor, pull: factor.gradients(X, Z, pull))
        X, centres = _operands(X, Z)
        arrays, pull = self.arrays(X.shape[1]), np.require(weights, np.float64, ["C", "W"])
        if pull.shape != (len(X), centres.shape[1]) or not len(X):
            raise GpenvError(f"weights has shape {pull.shape}. Give one weight for each covariance.")

        def pull_back(rows: slice) -> tuple[Array, Array]:
            if not radial.is_radial(*arrays):
                first = rows.start if Z is None else -1
                return covariance_gradient.pull_back(*arrays, X[rows], centres, first, False, pull[rows])
            by_factors, by_X, scratch = np.zeros(arrays[0].shape), np.zeros(X[rows].shape), np.empty((3, radial.TILE))
            radial.pull_back(arrays[0][0], X[rows], centres, pull[rows], scratch, by_factors[0], by_X)
            return by_factors, by_X

        by_factors, by_X = zip(*threads.map_chunks(pull_back, len(X), _rows_in_chunk(centres)), strict=True)
        return self._by_parameters(np.sum(by_factors, axis=0)), np.concatenate(by_X)

    def diagonal_gradients(self, X: ArrayLike, weights: ArrayLike, white: bool = True) -> tuple[Array, Array]:
        """Of Σ weights × self.diagonal(X, white): by `log_parameters`, and by X."""
        if not self.is_compiled:
            values = [factor.diagonal(X, white) for factor in self.factors]
            return self._chained(values, weights, lambda factor, pull: factor.diagonal_gradients(X, pull, white))
        X, centres = _operands(X, None)
        pull = checks.column("weights", checks.floats("weights", weights), len(X))[:, None].copy()
        factors, terms = self.arrays(X.shape[1])
        if radial.is_radial(factors, terms):
            by_factors, by_X = np.zeros(factors.shape), np.zeros(X.shape)
            by_factors[0, radial.VARIANCE] = factors[0, radial.VARIANCE] * pull.sum()
        else:
            by_factors, by_X = covariance_gradient.pull_back(factors, terms, X, centres, white - 1, True, pull)
        return self._by_parameters(by_factors), 2 * by_X

    def _by_parameters(self, by_factors: Array) -> Array:
        return np.concatenate([f.gather(row) for f, row in zip(self.factors, by_factors, strict=True)])


def require_standard_formula(kernel: Kernel) -> None:
    """Refuses a subclass that computes its covariances in another way than its arrays describe."""
    if kernel.is_compiled:
        checks.not_overridden(kernel, Kernel, ["__call__", "diagonal"], "Give its formula to gpenv.kernels.Custom.")


def _require_at_most(count: int, most: int, what: str) -> None:
    if count > most:
        raise GpenvError(f"This kernel passes the limit of {most:,} {what}. Give a simpler one.")


def _operands(X: ArrayLike, Z: ArrayLike | None) -> tuple[Array, Array]:
    X = checks.rows(X)
    return X, np.ascontiguousarray((X if Z is None else checks.rows(Z, X.shape[1], "Z")).T)


def _rows_in_chunk(centres: Array) -> int:
    return 1 + _CHUNK // max(centres.shape[1], 1)


class Leaf(Kernel):
    """A kernel that is neither a sum nor a product."""

    @property
    def factors(self) -> tuple["Leaf", ...]:
        return (self,)

    def _terms(self) -> list[tuple[int, ...]]:
        return [(0,)]

    def _rebuilt(self, factors: Iterator[Any]) -> Self:
        rebuilt: Self = next(factors)
        return rebuilt

    def amplified(self, factor: float) -> Self:
        is_variance = np.array(self.parameter_names) == "variance"
        return self.with_log_parameters(self.log_parameters + math.log(factor) * is_variance)

    @abstractmethod
    def learned(self) -> dict[str, Array]:
        """The hyperparameters that a model learns: all but the centre."""

    @abstractmethod
    def with_learned(self, values: Iterator[float]) -> Self:
        """A copy that takes those hyperparameters from `values`, in order."""

    @abstractmethod
    def row(self, dimensions: int) -> Array:
        """Its row of `factors` in `gpenv.numerics.covariance`."""

    @abstractmethod
    def gather(self, by_row: Array) -> Array:
        """A gradient by its `log_parameters`, from one that is laid out as its row."""


class _Pair(Kernel):
    def __init__(self, left: Kernel, right: Kernel) -> None:
        if not isinstance(left, Kernel) or not isinstance(right, Kernel):
            raise GpenvError("Only kernels add and multiply. For a number, use gpenv.kernels.Constant(variance).")
        require_standard_formula(left)
        require_standard_formula(right)
        self.left, self.right = left, right
        _require_at_most(len(self.factors), MOST_FACTORS, "standard kernels")
        _require_at_most(self._term_count, MOST_TERMS, "terms when it is multiplied out")

    @property
    def factors(self) -> tuple["Leaf", ...]:
        return self.left.factors + self.right.factors

    def _rebuilt(self, factors: Iterator["Leaf"]) -> Self:
        return type(self)(self.left._rebuilt(factors), self.right._rebuilt(factors))

    def _right_terms(self) -> list[tuple[int, ...]]:
        return [tuple(len(self.left.factors) + f for f in term) for term in self.right._terms()]


class Sum(_Pair):
    """`left + right`."""

    @cached_property
    def _term_count(self) -> int:
        return self.left._term_count + self.right._term_count

    def _terms(self) -> list[tuple[int, ...]]:
        return self.left._terms() + self._right_terms()

    def scaled_to(self, centre: Array, spread: Array, variance: float, keep: bool = True) -> Self:
        return type(self)(*(part.scaled_to(centre, spread, variance / 2, keep) for part in (self.left, self.right)))

    def amplified(self, factor: float) -> Self:
        return type(self)(self.left.amplified(factor), self.right.amplified(factor))

    def __repr__(self) -> str:
        return f"{self.left!r} + {_bracketed(self.right, Sum)}"


class Product(_Pair):
    """`left * right`. The left one carries the data's variance."""

    @cached_property
    def _term_count(self) -> int:
        return self.left._term_count * self.right._term_count

    def _terms(self) -> list[tuple[int, ...]]:
        return [a + b for a, b in itertools.product(self.left._terms(), self._right_terms())]

    def scaled_to(self, centre: Array, spread: Array, variance: float, keep: bool = True) -> Self:
        left = self.left.scaled_to(centre, spread, variance, keep)
        return type(self)(left, self.right.scaled_to(centre, spread, 1.0, keep))

    def amplified(self, factor: float) -> Self:
        return type(self)(self.left.amplified(factor), self.right)

    def __repr__(self) -> str:
        return f"{_bracketed(self.left, Sum)} * {_bracketed(self.right, _Pair)}"


def _bracketed(kernel: Kernel, kind: type) -> str:
    return f"({kernel!r})" if isinstance(kernel, kind) else repr(kernel)
