"""SysIdentPy and jax-sysid, set up as their own documentation does.

jax-sysid needs an older SciPy than gpenv does, so this is a script for a Python of their own. It reads a file with a
training record and some tests, and prints each test's free-run RMSE and the seconds of the fit.
"""

import contextlib
import io
import itertools
import sys
import time
import warnings

import numpy as np

MOST_ROWS = 10_000  # of the training record: both take minutes on more


def rmse(y, run, first):
    return float(np.nan_to_num(np.sqrt(np.mean((y - run)[first:] ** 2)), nan=np.inf))


def sysidentpy(u, y, first, _states):
    """Polynomial NARX by forward regression. Lags and degree are those whose free run is best on the last fifth."""
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    def fitted(lags, degree, end):
        options = {"n_info_values": 30, "estimator": LeastSquares(), "basis_function": Polynomial(degree)}
        model = FROLS(ylag=lags, xlag=lags, **options)
        model.fit(X=u[:end, None], y=y[:end, None])

        def simulate(u_new, y_first):
            start = len(y_first) - lags
            run = model.predict(X=u_new[start:, None], y=y_first[start:, None])
            return np.append(y_first[:start], run)

        return simulate

    def held_out(choice):
        return rmse(y[split:], fitted(*choice, split)(u[split:], y[split : split + first]), first)

    u, y = u[:MOST_ROWS], y[:MOST_ROWS]
    split = len(y) * 4 // 5
    choices = [*itertools.product((2, 3, 5), (1, 2, 3)), (10, 1), (10, 2)]
    with np.errstate(all="ignore"):
        return fitted(*min(choices, key=held_out), len(y))


def jax_sysid(u, y, _first, states):
    """A linear model, then the same with a neural network beside each equation, by L-BFGS-B. It is told the states."""
    import jax
    from jax_sysid.models import LinearModel, Model

    jax.config.update("jax_enable_x64", True)
    u, y, hidden, random = u[:MOST_ROWS], y[:MOST_ROWS], 16, np.random.default_rng(0)

    def scaled(signal, like):
        return ((signal - like.mean()) / like.std())[:, None]

    def equation(x, u, parameters):
        by_x, by_u, inner_x, inner_u, bias, outer, offset = parameters
        return by_x @ x + by_u @ u + outer @ jax.nn.swish(inner_x @ x + inner_u @ u + bias) + offset

    def next_state(x, u, params):
        return equation(x, u, params[:7])

    def output(x, u, params):
        return equation(x, u, params[7:])

    def with_network(by_x, by_u):
        inner = [random.normal(0, 0.3, shape) for shape in ((hidden, states), (hidden, 1), hidden)]
        return [by_x, by_u, *inner, np.zeros((len(by_x), hidden)), np.zeros(len(by_x))]

    def trained(model, epochs):
        model.loss(rho_x0=1e-6, rho_th=1e-8)
        model.optimization(adam_epochs=0, lbfgs_epochs=epochs, iprint=-1)
        model.fit(scaled(y, y), scaled(u, u))
        return model

    with contextlib.redirect_stdout(io.StringIO()):
        A, B, C, D = trained(LinearModel(states, 1, 1, feedthrough=True), 500).ssdata()
        model = Model(states, 1, 1, state_fcn=next_state, output_fcn=output)
        model.init(params=with_network(A, B) + with_network(C, D))
        trained(model, 2000)

    def simulate(u_new, y_first):
        with contextlib.redirect_stdout(io.StringIO()):
            start = model.learn_x0(scaled(u_new[: len(y_first)], u), scaled(y_first, y))
        return y.mean() + y.std() * np.ravel(model.predict(start, scaled(u_new, u))[0])

    return simulate


def main(peer, path, first, states):
    warnings.simplefilter("ignore")
    train, *tests = np.load(path).values()
    started = time.perf_counter()
    simulate = {"SysIdentPy": sysidentpy, "jax-sysid": jax_sysid}[peer](*train, first, states)
    seconds = time.perf_counter() - started
    sys.stdout.write("\n" + " ".join(map(str, [*(rmse(y, simulate(u, y[:first]), first) for u, y in tests), seconds])))


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:]))
