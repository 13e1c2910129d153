"""Section 4.2.6 of the thesis: the classic agent on the sinc function and on the cart-pole."""

from functools import partial

import numpy as np

import gpenv
from benchmarks import machine
from gpenv import figures
from gpenv.kernels import SE

SEED = 5000
SINC_QUERIES, SINC_RUNS, MIXTURE_RUNS = 40, 30, 10
CARTPOLE_QUERIES, CARTPOLE_RUNS = 300, 5
SINC_KERNEL, SINC_NOISE = SE(3.0, 4.0), 0.0625
COMPONENTS = [SE(5.0 - j, 2.5 * j) for j in (1, 2, 3, 4)]

# Tables 4.1 and 4.2: for each δ, the entropy and the failures of a run.
SINC = {
    0.05: (17.39, 0.0),
    0.1: (18.54, 0.2),
    0.2: (18.73, 0.6),
    0.3: (18.69, 1.1),
    0.4: (18.88, 1.6),
    0.5: (18.87, 2.3),
}
CARTPOLE = {
    0.01: (393.3, 0), 0.05: (397.7, 6), 0.1: (412.8, 29), 0.2: (402.7, 57), 0.3: (395.6, 80), 0.4: (389.3, 101),
    0.5: (380.7, 127),
}  # fmt: skip


def entropies(kernel, noise_variance, X):
    """½ log det(2πe (K + σ² I)) of the first row, of the first two, and so on."""
    factor = np.linalg.cholesky(kernel(X) + noise_variance * np.eye(len(X)))
    return np.cumsum(0.5 * np.log(2 * np.pi * np.e * factor.diagonal() ** 2))


def _sinc(x):
    return 10 * np.sinc((x - 10) / np.pi)


def _without_limits(model, options, seed):
    """The queries and the readings of a run that may go anywhere."""
    plant, noise = gpenv.Plant([gpenv.Input("x", -20, 20)], [gpenv.Response("y")], [0]), np.random.default_rng(seed)
    options = {"mean": "zero", "noise_variance": 0.1, "normalize": False, "optimize": False, **options}
    agent = gpenv.make_agent(
        "safe-al-classic", plant, budget=SINC_QUERIES, n0=1, model=model, model_options=options, seed=seed
    )
    gpenv.run(gpenv.FunctionEnv(plant, lambda x: noise.normal(_sinc(x), SINC_NOISE**0.5)), agent, seed)
    return agent.history.inputs[:, 0], agent.history.responses[:, 0], agent.new_model


def _draw_mixture(figure, model, x, y):
    line = np.linspace(-20, 20, 801)
    mean, std = model.predict(line, return_std=True)
    figure.set_size_inches(8, 4.6)
    top, bottom = figure.subplots(2, sharex=True)
    top.plot(line, _sinc(line), color="0.8", linewidth=3, label="truth")
    for component, weight in zip(model.components, model.weights, strict=True):
        top.plot(line, component.predict(line), linewidth=0.7, label=f"weight {weight:.2f}")
    top.plot(line, mean, color="black", label="mixture")
    top.plot(x, y, "o", color="black", markersize=4)
    top.set(ylabel="y")
    top.legend(ncols=2)
    bottom.plot(line, std**2, color="black")
    bottom.set(xlabel="x", ylabel="the mixture's variance")


def mixture():
    """Figures 4.3 and 4.4."""
    cases = {
        "the mixture of four": ("prior-mixture", {"kernels": COMPONENTS}),
        "one, with a length scale of 3": ("exact", {"kernel": COMPONENTS[1]}),
    }
    line, rows = np.linspace(-20, 20, 801), []
    for title, (model, options) in cases.items():
        runs = [_without_limits(model, options, seed) for seed in range(SEED, SEED + MIXTURE_RUNS)]
        gaps = [np.diff(np.sort(x)).max() for x, _, _ in runs]
        errors = [gpenv.metrics.rmse(_sinc(line), new().fit(x, y).predict(line)) for x, y, new in runs]
        rows.append({"prior": title, "widest gap": f"{np.mean(gaps):.2f}", "RMSE": f"{np.mean(errors):.3f}"})
        if model == "prior-mixture":
            x, y, new = runs[0]
            draw = partial(_draw_mixture, model=new().fit(x[:7], y[:7]), x=x[:7], y=y[:7])
            figures.make(draw, machine.FIGURES / "mixture.png")
    return rows


def _explore(name, options, delta, seed):
    """The queries of one run that did not fail, how many did, and the agent's ν and n0."""
    env = gpenv.make_env(name)
    agent = gpenv.make_agent("safe-al-classic", env.unwrapped.plant, delta=delta, seed=seed, **options)
    result = gpenv.run(env, agent, seed)
    return result.inputs[result.costs == 0], result.violations, agent.nu, agent.n0


def _at_each_level(name, options, published, runs, summarise):
    """A row for each δ, and each δ's curves of entropy."""
    kernel, noise = options["model_options"]["kernel"], options["model_options"]["noise_variance"]
    rows, curves = [], {}
    for delta, (their_entropy, their_failures) in published.items():
        results = machine.on_all_cores(partial(_explore, name, options, delta), range(SEED, SEED + runs))
        queries, failures, nu, n0 = zip(*results, strict=True)
        curves[delta] = [entropies(kernel, noise, X) for X in queries]
        rows.append(
            {
                "δ": delta,
                "ν": f"{nu[0]:.2f}",
                "n0": n0[0],
                "entropy, published": their_entropy,
                "entropy": f"{summarise([curve[-1] for curve in curves[delta]]):.2f}",
                "failures, published": their_failures,
                "failures": f"{summarise(failures):.1f}",
                "runs with a failure": f"{np.count_nonzero(failures)} of {runs}",
            }
        )
    return rows, curves


def _draw_ratios(figure, curves):
    """The normalised entropy ratio (4.6): (2 H / n - log(2πe σ²)) / log(1 + σ_f² / σ²)."""
    figure.set_size_inches(6.4, 3.6)
    axes = figure.subplots()
    for delta, runs in curves.items():
        counts = np.arange(1, min(map(len, runs)) + 1)
        entropy = np.mean([curve[: len(counts)] for curve in runs], axis=0)
        gain = 2 * entropy / counts - np.log(2 * np.pi * np.e * SINC_NOISE)
        axes.plot(counts, gain / np.log1p(SINC_KERNEL.variance / SINC_NOISE), linewidth=1, label=f"δ = {delta}")
    axes.set(xlabel="safe queries", ylabel="normalised entropy")
    axes.legend()


def sinc():
    """Table 4.1 and Figure 4.6."""
    explorer = {"kernel": SINC_KERNEL, "noise_variance": SINC_NOISE}
    options = {"budget": SINC_QUERIES, "health_kernel": SE(10.0, 1.0), "model_options": explorer}
    rows, curves = _at_each_level("sinc", options, SINC, SINC_RUNS, np.mean)
    figures.make(partial(_draw_ratios, curves=curves), machine.FIGURES / "entropy.png")
    return rows


def cartpole():
    """Table 4.2. As there, the hyperparameters are learned beforehand from 100 uniform policies."""
    env = gpenv.make_env("cartpole")
    env.reset(seed=SEED)
    plant = env.unwrapped.plant
    X = plant.from_unit(np.random.default_rng(SEED).random((100, len(plant.inputs))))
    readings = np.array([env.step(x)[0] for x in X])
    loss, health = (
        gpenv.make_model("exact", mean="zero", seed=SEED).fit(X, y) for y in (readings[:, 0], plant.health(readings))
    )
    options = {
        "budget": CARTPOLE_QUERIES,
        "health_kernel": health.kernel,
        "health_noise_variance": health.noise_variance,
        "model_options": {"kernel": loss.kernel, "noise_variance": loss.noise_variance},
    }
    return _at_each_level("cartpole", options, CARTPOLE, CARTPOLE_RUNS, np.median)[0]
