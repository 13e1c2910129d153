"""How near the `mpc` agent comes to an MPC that knows the truth, and what a step of its controller costs."""

import contextlib
import io
import itertools
import random
from functools import partial

import numpy as np

import gpenv
from benchmarks import machine
from gpenv.dynamics.online.model import OnlineModel

FIRST_SEED, SEEDS = 5000, 10  # the method was tuned on seeds under 20
HORIZONS = {
    "evaporator": 24,
    "level-tanks": 24,
    "hot-reactor": 24,
    "column": 36,
    "crane": 40,
    "sump": 30,
}  # the oracle's
CHANGED_AT, CYCLE = 620, 300  # samples


def loaded(make_env):
    """The task's load sets in halfway through the second stretch."""
    return make_env(disturbance=1, disturbed_from=int(1.5 * make_env().unwrapped.stretch)).unwrapped


def probed(env, seed):
    agent = gpenv.make_agent("mpc", env.unwrapped.plant, track=list(env.unwrapped.setpoints), seed=seed)
    return agent, gpenv.run(env, agent, seed)


def true_errors(env, controller, wanted, seed):
    """For each row of set-points, the true errors in margins; the violations; and the seconds of each step."""
    from benchmarks import oracle

    obs, _ = env.reset(seed=seed)
    step, env = env.step, env.unwrapped
    columns = [env.plant.response_names.index(name) for name in env.setpoints]
    (low, high), margins = oracle.limits_of(env.plant)[:, columns], oracle.margins_at_rest(env)[columns]
    responses, violations, times = [], 0, []
    for row in wanted:
        action, seconds = machine.timed(partial(controller, dict(zip(env.setpoints, row, strict=True)), obs))
        obs, *_, info = step(action)
        responses.append(np.take(env.responses(env._state), columns))
        violations += info["cost"]
        times.append(seconds)
    return (responses - np.fmin(np.fmax(wanted, low), high)) / margins, violations, np.array(times)


def played(env, controller, seed):
    """The error, the offset and the violations over the four stretches of the task, and the seconds of each step."""
    stretch = env.unwrapped.stretch
    wanted = np.transpose(list(env.unwrapped.setpoints.values())).repeat(stretch, axis=0)
    errors, violations, times = true_errors(env, controller, wanted, seed)
    offset = abs(errors.reshape(4, stretch, -1)[:, -stretch // 5 :]).mean()
    return np.sqrt(np.mean(errors**2)), offset, violations, times


def _one_run(make_env, seed):
    agent, probing = probed(make_env(), seed)
    learning, frozen = (
        played(loaded(make_env), agent.controller(learn=learn), seed + 1)[:3] for learn in (True, False)
    )
    return probing.steps, probing.violations, *learning, *frozen


def _row(title, make_env, horizon):
    from benchmarks.oracle import Oracle

    env = loaded(make_env)
    best = played(env, Oracle(env, horizon), 0)[0]
    runs = machine.on_all_cores(partial(_one_run, make_env), range(FIRST_SEED, FIRST_SEED + SEEDS))
    samples, while_probing, error, offset, violations, frozen_error, frozen_offset, frozen_violations = np.transpose(
        runs
    )
    return {
        "plant": f"`{title}`",
        "samples (most)": f"{np.median(samples):.0f} ({samples.max():.0f})",
        "the oracle's error": f"{best:.3f}",
        "error, times that (worst)": f"{np.median(error) / best:.2f} ({error.max() / best:.2f})",
        "offset": f"{np.median(offset):.3f}",
        "unsafe runs": f"{np.count_nonzero(while_probing + violations)} of {SEEDS}",
        "frozen: error": f"{np.median(frozen_error) / best:.2f}",
        "offset ": f"{np.median(frozen_offset):.3f}",
        "unsafe runs ": f"{np.count_nonzero(while_probing + frozen_violations)} of {SEEDS}",
    }


def _shielded_oracle(name):
    from benchmarks.oracle import Oracle

    make_env = partial(gpenv.make_env, name)
    explorer = gpenv.make_agent("bezier-al", make_env().unwrapped.plant, budget=60, seed=FIRST_SEED)
    gpenv.run(make_env(), explorer, FIRST_SEED)
    shields = [lambda env: env, partial(gpenv.Shield, agent=explorer), gpenv.Shield]
    envs = [shield(loaded(make_env)) for shield in shields]
    (alone, *errors), _, violations = np.transpose(
        [played(env, Oracle(env.unwrapped, HORIZONS[name]), FIRST_SEED)[:3] for env in envs]
    )
    return {
        "plant": f"`{name}`",
        "error alone": f"{alone:.3f}",
        "times that, from an explored agent": f"{errors[0] / alone:.2f}",
        "from no data": f"{errors[1] / alone:.2f}",
        "violations": f"{violations.sum():.0f}",
    }


def shielded_oracle():
    return machine.on_all_cores(_shielded_oracle, HORIZONS)


def tuned_on():
    return [_row(name, partial(gpenv.make_env, name), horizon) for name, horizon in HORIZONS.items()]


def untuned():
    from benchmarks import pc_gym

    return [_row(name, task, 30) for name, task in pc_gym.TASKS.items()]


def with_gain(name, gain, since=0):
    """The env, in which each input's distance from the safe start counts so many times from that step on."""
    env = gpenv.make_env(name).unwrapped
    home, apply = np.array(env.plant.safe_start), env.apply
    env.apply = lambda inputs: apply(home + (gain if env._steps >= since else 1) * (inputs - home))
    return env


def _after_change(name, case):
    """A cycle has the three set-points within the limits, 0.6 times as far out, so that half the gain reaches them."""
    gain, seed = case
    env = gpenv.make_env(name).unwrapped
    start = np.take(env.responses(env.at_rest()), [env.plant.response_names.index(each) for each in env.setpoints])
    cycle = start + 0.6 * (np.transpose(list(env.setpoints.values()))[[0, 1, 3]] - start)
    wanted = np.tile(cycle.repeat(CYCLE // 3, axis=0), (4, 1))
    errors, violations, _ = true_errors(
        with_gain(name, gain, CHANGED_AT), probed(env, seed)[0].controller(), wanted, seed
    )
    changed = with_gain(name, gain)
    anew = true_errors(changed, probed(changed, seed)[0].controller(), wanted, seed)[0]
    before, after, best = (np.linalg.norm(rows) for rows in (errors[CYCLE : 2 * CYCLE], errors[-CYCLE:], anew[-CYCLE:]))
    return after / best, after / before, violations


def changed_gain():
    rows, seeds = [], range(FIRST_SEED + 6, FIRST_SEED + 9)  # the first six changed the method
    for name in HORIZONS:
        runs = machine.on_all_cores(partial(_after_change, name), list(itertools.product((0.5, 1.5), seeds)))
        row = {"plant": f"`{name}`"}
        for gain, (of_best, of_before, _) in zip(
            (0.5, 1.5), np.reshape(runs, (2, -1, 3)).transpose(0, 2, 1), strict=True
        ):
            row[f"gain × {gain}: error / probed anew"] = f"{of_best.max():.2f}"
            row[f"× {gain}: / before"] = f"{of_before.max():.2f}"
        rows.append(row | {"unsafe runs": f"{sum(run[2] > 0 for run in runs)} of {len(runs)}"})
    return rows


def heater(loaded_from=np.inf):
    """The first heater of tclab's simulator, read every 5 s. The load is the second, at 60%."""
    import tclab

    plant = gpenv.Plant([gpenv.Input("heater", 0, 100)], [gpenv.Response("T1", 25, 60, unit="°C")], [30], dt=5)
    lab = {}

    def reset(_):
        random.seed(int(env.np_random.integers(2**32)))  # tclab draws its noise from there
        with contextlib.redirect_stdout(io.StringIO()):
            lab.update(model=tclab.TCLabModel(synced=False), steps=0)
        lab["model"].tlast = 0.0
        lab["model"].Q1(30)
        lab["model"].update(2000.0)

    def measure(u):
        model, lab["steps"] = lab["model"], lab["steps"] + 1
        model.Q1(float(u[0]))
        model.Q2(60 * (lab["steps"] > loaded_from))
        model.update(model.tlast + plant.dt)
        return [model.T1]

    env = gpenv.FunctionEnv(plant, measure, reset, lambda _: [lab["model"]._T1])
    return env


def _on_heater(controller, setpoints, seed):
    result = gpenv.control.regulate(heater(180), controller, {"T1": setpoints}, 120, seed)
    return result.error, result.offset, result.violations, abs(np.diff(result.inputs, axis=0)).mean()


def _learned_on_heater(setpoints, seed):
    env = heater()
    agent = gpenv.make_agent("mpc", env.plant, track="T1", seed=seed)
    violations = gpenv.run(env, agent, seed).violations
    return np.add(_on_heater(agent.controller(), setpoints, seed + 1), [0, 0, violations, 0])


def _beside_pi(setpoints):
    """The PI loop is the best of a grid, on this very task."""
    plant, seeds = heater().plant, range(FIRST_SEED, FIRST_SEED + 5)
    grid = list(itertools.product(np.geomspace(3, 48, 9).round(1), (40, 60, 90, 135, 200, 300)))
    loops = {tuning: gpenv.control.Pid(plant, {"heater": ("T1", *tuning)}) for tuning in grid}
    gain, time = best = min(grid, key=lambda tuning: _on_heater(loops[tuning], setpoints, 0)[0])
    results = {
        "`mpc`": machine.on_all_cores(partial(_learned_on_heater, setpoints), seeds),
        f"PI, {gain} %/K and {time} s": [_on_heater(loops[best], setpoints, seed + 1) for seed in seeds],
    }
    for name, runs in results.items():
        error, offset, violations, moves = np.transpose(runs)
        yield {
            "set-points, °C": ", ".join(map(str, setpoints)),
            "controller": name,
            "error": f"{np.median(error):.4f}",
            "offset": f"{np.median(offset):.3f}",
            "unsafe runs": f"{np.count_nonzero(violations)} of {len(runs)}",
            "mean move": f"{np.median(moves):.1f}%",
        }


def on_tclab():
    return [row for setpoints in ([42, 38, 43, 40], [50, 35, 55, 42]) for row in _beside_pi(setpoints)]


def _microseconds(times):
    """The first step settles the observer, and is left out."""
    return f"{np.median(times) * 1e6:,.0f} ({np.max(times[1:]) * 1e6:,.0f})"


def _step_times(env, controller):
    controller.reset()
    times = played(env, controller, 0)[3]
    return getattr(controller, "seconds", times)


def speed():
    from benchmarks import compiled
    from benchmarks.oracle import Oracle

    rows = []
    for name, horizon in HORIZONS.items():
        make_env = partial(gpenv.make_env, name)
        agent, env = probed(make_env(), FIRST_SEED)[0], loaded(make_env)
        in_c = compiled.Compiled(agent.controller(learn=False))
        controllers = Oracle(env, horizon), agent.controller(), agent.controller(learn=False), in_c
        rounds = [[_step_times(env, each) for each in controllers] for _ in range(3)]
        oracle, learning, frozen, of_c = np.min(rounds, axis=0)
        ratios = [np.median(oracle) / np.median(times) for times in (learning, frozen, of_c)]
        rows.append(
            {
                "plant": f"`{name}`",
                "oracle": _microseconds(oracle),
                "learning": _microseconds(learning),
                "frozen": _microseconds(frozen),
                "C": _microseconds(of_c),
                "times faster": " / ".join(f"{ratio:.0f}" for ratio in ratios),
                "RAM of the C, kB": f"{in_c.ram / 1000:.0f}",
            }
        )
    return rows


def _coupled_lags(count, crossing):
    """A controller of so many lags, each of which also feels the next one's input; and that plant's step."""
    inputs = [gpenv.Input(f"u{k}", -1, 1, max_rate=1 / crossing) for k in range(count)]
    plant = gpenv.Plant(inputs, [gpenv.Response(f"y{k}", -1, 1) for k in range(count)], [0] * count, dt=1)
    draws = np.random.default_rng(0)

    def step(y, u):
        return y + (1.5 * u + 0.4 * np.roll(u, 1) - y) / 10

    u = draws.uniform(-0.7, 0.7, (300, count)).repeat(8, axis=0)
    y = draws.normal(list(itertools.accumulate(u, step, initial=np.zeros(count)))[1:], 0.005)
    model = OnlineModel(*np.array([[0.0], [2.0], [0.0], [1.0]]).repeat(count, axis=1))
    model.learn(model.at_rest(0 * u[0], 0 * y[0]), u, y)
    for _ in range(8):
        model.refit()
    return gpenv.control.Mpc(plant, model, plant.response_names), step


def scaling():
    from benchmarks import compiled

    rows = []
    for count, crossing in ((1, 10), (2, 10), (4, 10), (8, 10), (2, 40), (2, 140)):
        (control, step), draws, times = _coupled_lags(count, crossing), np.random.default_rng(1), []
        in_c, y = compiled.Compiled(control), np.zeros(count)
        for row in draws.uniform(-1.2, 1.2, (4, count)).repeat(100, axis=0):
            setpoints, obs = dict(zip(control.track, row, strict=True)), draws.normal(y, 0.005)
            times.append(machine.timed(partial(control, setpoints, obs))[1])
            y = step(y, in_c(setpoints, obs))
        sizes = {"inputs and responses": count, "horizon": control.horizon}
        costs = {"Python": _microseconds(times), "C": _microseconds(in_c.seconds)}
        rows.append(sizes | costs | {"RAM of the C, kB": f"{in_c.ram / 1000:.0f}"})
    return rows
