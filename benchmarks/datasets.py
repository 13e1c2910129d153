"""The regression data of the benchmarks."""

import numpy as np

from gpenv.storage.tables import Table


def synthetic(rows, columns, seed=0):
    """Normal inputs, and a smooth target of about unit variance with noise of std 0.1."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    return X, np.sin(X @ np.geomspace(1.0, 0.05, columns)) + 0.5 * X[:, 0] * X[:, 1] + random.normal(0, 0.1, rows)


def public(folder, name):
    """X and y for training, and X and y for testing."""
    tables = [Table(folder / f"{name}_{part}.csv.gz") for part in ("train", "test")]
    return [(rows[:, :-1], rows[:, -1]) for rows in (table.columns(table.names) for table in tables)]
