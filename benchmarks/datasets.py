"""The regression data of the benchmarks."""

import numpy as np

from gpenv.tables import Table


def synthetic(rows, columns, seed=0):
    """Normal inputs, and a smooth target of about unit variance with noise of std 0.1."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    return X, np.sin(X @ np.geomspace(1.0, 0.05, columns)) + 0.5 * X[:, 0] * X[:, 1] + random.normal(0, 0.1, rows)


def public(folder, name):
    """X and y for training, and X and y for testing."""
    tables = [Table(folder / f"{name}_{part}.csv.gz") for part in ("train", "test")]
    return [(rows[:, :-1], rows[:, -1]) for rows in (table.columns(table.names) for table in tables)]


def terrain(rows, seed):
    """Two uniform inputs, and hills of unit variance with a length scale of 1/40, with noise of std 0.1."""
    hills, random = np.random.default_rng(0), np.random.default_rng(seed)
    X, waves = random.random((rows, 2)), hills.normal(0, 40, (2, 200))
    return X, np.cos(X @ waves + hills.uniform(0, 2 * np.pi, 200)).sum(axis=1) / 10 + random.normal(0, 0.1, rows)


SERIES = {"co2": ("co2_mauna_loa_monthly", "co2_ppm"), "airline": ("airline_passengers", "passengers_thousands")}


def series(folder, name):
    """Years and values: of the first four fifths, and of the last."""
    file, target = SERIES[name]
    rows = Table(folder / f"{file}.csv").columns(["decimal_year", target])
    return [part.T for part in np.split(rows, [len(rows) * 4 // 5])]


def rugged_terrain(side, seed):
    """Heights on a square grid, with hills of four scales and noise of std 0.01: for training, and for testing.

    The test rows lie in round holes of many sizes, which cover about a fifth of it.
    """
    random = np.random.default_rng(seed)
    X = np.reshape(np.meshgrid(*[np.linspace(0, 1, side)] * 2), (2, -1)).T
    heights = random.normal(0, 0.01, len(X))
    for frequency in (4, 12, 36, 108):
        waves, phases = random.normal(0, frequency, (2, 100)), random.uniform(0, 2 * np.pi, 100)
        heights += np.cos(X @ waves + phases).sum(axis=1) * 4 / frequency / 50**0.5
    in_hole = np.zeros(len(X), dtype=bool)
    while in_hole.mean() < 0.2:
        in_hole |= np.linalg.norm(X - random.random(2), axis=1) < 0.015 * 5 ** random.random()
    return (X[~in_hole], heights[~in_hole]), (X[in_hole], heights[in_hole])
