"""The nearest inputs that a bench can set: on their grids, in their mixtures, and at the values that are held."""

import numpy as np

from gpenv.numerics import Array, Mask
from gpenv.plants.plant import Plant

_DIGITS = 13  # of a value on a grid, so that three steps of 0.1 are 0.3
_ROUNDING = 1e-9  # of a step: an end of the box that is this near to the grid lies on it
_TINY = 1e-300  # in place of a zero that would divide
_TIE = 1e-6  # the weight of staying near, among steps that mend a mixture equally well


def box_holding(plant: Plant, held: Array) -> Array:
    """The lowest and the highest inputs as two rows. Both are `held` where that is not NaN."""
    return np.where(np.isnan(held), [plant.low, plant.high], held)


def _ends(plant: Plant, box: Array | None) -> tuple[Array, Array]:
    return (plant.low, plant.high) if box is None else (box[0], box[1])


def nearest(plant: Plant, X: Array, box: Array | None = None, on_grid: bool = True) -> Array:
    """For each row of X, about the nearest inputs within `box` that are on their grids and keep the mixtures.

    Where there are none, the row that it gives leaves the box or fails `plant.allows`.
    """
    low, high = _ends(plant, box)
    is_free = low < high
    X = into_mixtures(plant, np.clip(X, low, high), is_free, box)
    steps = plant.grid * is_free
    steps[list(plant.choices)] = is_free[list(plant.choices)]
    if not on_grid or not steps.any():
        return X
    rounded = _rounded(plant, X, steps, low, high)
    rounded = into_mixtures(plant, rounded, is_free & (steps == 0), box)
    if plant.mixtures:
        for _ in plant.inputs:
            rounded = _mended(plant, rounded, X, steps, low, high)
    return rounded


def on_grid(plant: Plant, column: int, value: float) -> float:
    """The step of that input which is nearest to the value. A value outside the box stays as it is."""
    if not plant.low[column] <= value <= plant.high[column]:
        return value
    X = np.full((1, len(plant.inputs)), value)
    return float(_rounded(plant, X, plant.grid, plant.low, plant.high)[0, column])


def _rounded(plant: Plant, X: Array, steps: Array, low: Array, high: Array) -> Array:
    X = X.copy()
    for column in np.flatnonzero(steps).tolist():
        signal, step = plant.inputs[column], steps[column]
        least = np.ceil((low[column] - signal.low) / step - _ROUNDING)
        most = np.floor((high[column] - signal.low) / step + _ROUNDING)
        counts = np.clip(np.round((X[:, column] - signal.low) / step), least, most)
        decimals = _DIGITS - int(np.ceil(np.log10(max(abs(signal.low), abs(signal.high)))))
        X[:, column] = np.clip(np.round(signal.low + counts * step, decimals), signal.low, signal.high)
    return X


def mixture_gaps(plant: Plant, X: Array) -> Array:
    """What each row lacks of each mixture's sum, as a share of how far that sum can vary."""
    weights, totals = _mixtures(plant)
    return np.asarray(totals - X @ weights.T)


def _mixtures(plant: Plant) -> tuple[Array, Array]:
    """The weights and the total of each mixture, both divided by how far its sum can vary."""
    weights = np.reshape([plant.weights_of(mixture) for mixture in plant.mixtures], (-1, len(plant.inputs)))
    spans = np.maximum(abs(weights) @ (plant.high - plant.low), _TINY)
    return weights / spans[:, None], np.array([mixture.low for mixture in plant.mixtures], dtype=float) / spans


def into_mixtures(plant: Plant, X: Array, may_move: Mask, box: Array | None = None) -> Array:
    """The rows of X after the shortest move on the unit box that gives each mixture its total.

    An input that meets an end of the box stays there, and the others make up for it.
    """
    if not plant.mixtures:
        return X
    weights, _ = _mixtures(plant)
    low, high = _ends(plant, box)
    ranges = np.tile((plant.high - plant.low) * may_move, (len(X), 1))
    for _ in plant.inputs:
        gaps = mixture_gaps(plant, X)
        gaps[abs(gaps) < np.finfo(float).eps * len(plant.inputs)] = 0.0  # so that a row which is in them stays as it is
        if not gaps.any():
            break
        unit_moves = np.linalg.pinv(weights * ranges[:, None]) @ gaps[..., None]
        moved = X + ranges * unit_moves[..., 0]
        X = np.where(ranges > 0, np.clip(moved, low, high), X)
        ranges[moved != X] = 0.0
    return X


def _mended(plant: Plant, X: Array, wanted: Array, steps: Array, low: Array, high: Array) -> Array:
    """Each row of X after the one step along a grid, or none, that leaves the least gap in the mixtures."""
    moves = np.diag(steps)[steps > 0]
    tried = np.array([X, *(_rounded(plant, X + move, steps, low, high) for move in (*moves, *-moves))])
    gaps = np.linalg.norm(mixture_gaps(plant, tried), axis=2)
    distances = np.linalg.norm((tried - wanted) / (plant.high - plant.low), axis=2)
    return np.asarray(tried[np.argmin(gaps + _TIE * distances, axis=0), np.arange(len(X))])


def usual(plant: Plant, U: Array) -> Array:
    """Inputs that a bench can set, from points of the unit box. One that is not settable has its usual value."""
    held = np.where(plant.settable, np.nan, plant.safe_start)
    return nearest(plant, plant.spread(U), box_holding(plant, held))
