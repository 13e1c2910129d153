"""One call from data to a kernel and its model."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.models.making import make_model
from gpenv.numerics import Array

if TYPE_CHECKING:
    from gpenv.discovery.components import Component
    from gpenv.kernels import Kernel

_LEAST_ROWS, _SEARCH_ROWS = 10, 1000
_EXACT_ROWS = 4000  # more than in `fit`, since the final model is factorised only once


@dataclass(frozen=True)
class Discovery:
    """What `gpenv.discover` found. Print it for a sentence on each component."""

    kernel: "Kernel"  # of the measurements: the model's, and the noise as `White`
    outline: str  # the same without hyperparameters, with the inputs counted from 1
    bic: float  # lower is better
    model: Any
    components: list["Component"]  # the largest first, and the noise last
    finished: bool  # false if the time ran out
    _data: tuple[Array, Array] = field(repr=False)

    def __str__(self) -> str:
        return "\n".join(component.description for component in self.components)

    def summary(self) -> dict[str, Any]:
        found = {"kernel": repr(self.kernel), "outline": self.outline, "bic": self.bic, "finished": self.finished}
        return {**found, "components": [component.summary() for component in self.components]}

    def plot(self, path: str | Path | None = None) -> Any:
        """The data, each component and what is left, as a Matplotlib figure."""
        from gpenv import figures
        from gpenv.discovery import plots

        found = self.model, self.outline, self.components
        return figures.make(lambda figure: plots.draw_components(figure, *found, *self._data), path)


def discover(
    X: ArrayLike, y: ArrayLike, *, seconds: float = 40.0, seed: int = 0, progress: bool = False, nested: bool = False
) -> Discovery:
    """Searches for the kernel with the lowest BIC, for at most about `seconds`, on at most 1,000 random rows.

    The sentences name the columns of a DataFrame and of a Series. With `nested` it keeps products of sums, which may
    predict better, but multiply out to more components.
    """
    from tqdm import tqdm

    from gpenv import kernels
    from gpenv.discovery import components, search, structures
    from gpenv.discovery.nested import NestedMoves

    names, target = checks.names_of(X), str(getattr(y, "name", None) or "y")
    X, y = checks.data(checks.in_order("X", X, names), y)
    distinct = checks.distinct(X, y)
    if not np.ptp(y):
        raise GpenvError(f"{target} is {y[0]:g} in every row. A search needs a target that varies.")
    if len(distinct) < _LEAST_ROWS:
        raise GpenvError(f"A search needs {_LEAST_ROWS} distinct rows or more, and these are {len(distinct)}.")
    seconds, random = checks.positive("seconds", seconds), np.random.default_rng(checks.whole("seed", seed, least=0))
    rows = np.sort(random.permutation(distinct)[:_SEARCH_ROWS])
    with tqdm(desc="searching", unit="round", disable=not progress, leave=False) as bar:

        def report(fit: search.Fit) -> None:
            bar.set_postfix_str(structures.outline(fit.structure), refresh=False)
            bar.update()

        kind_of_moves = NestedMoves if checks.flag("nested", nested) else structures.Moves
        moves = kind_of_moves(X, y, rows)
        best, finished = search.search(moves, X[rows], y[rows], seconds, random, report)
    kernel = structures.kernel_of(best.structure) if best.structure else best.model.kernel
    fixed = {"kernel": kernel, "mean": best.model.mean, "noise_variance": best.noise, "optimize": False, "seed": seed}
    model = make_model("exact" if len(X) <= _EXACT_ROWS else "dtc-me", **fixed).fit(X, y)
    model.input_names, model.target_name = names, target
    inputs, noise = names or [f"x{k + 1}" for k in range(X.shape[1])], kernels.White(best.noise)
    terms = (*best.structure, (noise,))
    parts = [
        components.describe(term, model.expansion(), X[rows], inputs, target) for term in structures.expanded(terms)
    ]
    parts.sort(key=lambda part: (part.kind == "noise", -part.std))
    outline = structures.outline(best.structure)
    return Discovery(structures.kernel_of(terms), outline, best.bic, model, parts, finished, (X[rows], y[rows]))
