"""`gpenv fit` with no options on real tables, beside scikit-learn's Gaussian process and its gradient boosting."""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas

from benchmarks import machine
from gpenv.fitting.tabular import fit_table

SEED, TESTED_ROWS, PEER_ROWS = 5000, 600, 1500
# Only `fair` changed the method. Each has its target, and the columns that would give that away or only number rows.
TABLES = {
    "diabetes": ("target", []),
    "wine": ("alcohol", []),
    "breast_cancer": ("mean smoothness", []),
    "anes96": ("selfLR", ["logpopul"]),
    "fair": ("affairs", []),
    "star98": ("NABOVE", []),
    "grunfeld": ("invest", ["firm"]),
    "macrodata": ("unemp", ["quarter"]),
    "engel": ("foodexp", []),
    "cancer": ("cancer", []),
}


def table(name):
    import statsmodels.api
    from sklearn import datasets

    load = getattr(datasets, f"load_{name}", None)
    frame = load(as_frame=True).frame if load else getattr(statsmodels.api.datasets, name).load_pandas().data
    target, dropped = TABLES[name]
    return frame.drop(columns=[target, *dropped]).assign(target_value=frame[target]).astype(float)


def _peers(X, y, X_new):
    """The Gaussian process gets standardised inputs, with one length scale and with one for each input."""
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    found = {"boosting": HistGradientBoostingRegressor(random_state=0).fit(X, y).predict(X_new)}
    U, U_new = ((part - X.mean(axis=0)) / (X.std(axis=0) + 1e-12) for part in (X[:PEER_ROWS], X_new))
    for name, lengths in {"GP": X.shape[1] ** 0.5, "GP, ARD": np.full(X.shape[1], X.shape[1] ** 0.5)}.items():
        kernel = kernels.ConstantKernel() * kernels.RBF(lengths) + kernels.WhiteKernel(0.1)
        with warnings.catch_warnings(action="ignore"):
            found[name] = GaussianProcessRegressor(kernel, normalize_y=True).fit(U, y[:PEER_ROWS]).predict(U_new)
    return found


def measured(frame, seed=SEED):
    """Folds of a fifth, until `TESTED_ROWS` have been predicted or all."""
    frame = frame.sample(frac=1, random_state=seed)
    parts, kernels, seconds = [], [], []
    for fold in range(min(5, -(-5 * TESTED_ROWS // len(frame)))):
        is_held = np.arange(len(frame)) % 5 == fold
        train, test = frame[~is_held].to_numpy(), frame[is_held].to_numpy()
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            frame[~is_held].to_csv(path := Path(folder, "train.csv"), index=False)
            started = time.process_time()
            model, report = fit_table(path, frame.columns[-1])
            seconds.append(time.process_time() - started)
        kernels.append(report["kernel"])
        mean, std = model.predict(test[:, :-1], return_std=True, noisy=True)
        columns = {"y": test[:, -1], "std": std, "gpenv": mean, **_peers(train[:, :-1], train[:, -1], test[:, :-1])}
        parts.append(pandas.DataFrame(columns))
    found = pandas.concat(parts)
    errors = np.sqrt((found.drop(columns=["y", "std"]).sub(found.y, axis=0) ** 2).mean())
    return {
        "rows × inputs": f"{len(frame):,} × {frame.shape[1] - 1}",
        **{name: f"{error:.4g}" for name, error in errors.items()},
        "to the best peer": f"{errors.gpenv / errors.drop('gpenv').min():.3f}",
        "in the 95% band": f"{np.mean(abs(found.y - found.gpenv) <= 1.96 * found['std']):.1%}",
        "chosen most": max(kernels, key=kernels.count),
        "seconds": f"{np.median(seconds):.0f}",
    }


def _row(name):
    return {"table": name, **measured(table(name))}


def defaults():
    return machine.on_all_cores(_row, TABLES)
