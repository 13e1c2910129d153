"""Whether a faulty sensor is noticed in time, and a sound one is left in peace."""

import warnings
from itertools import product
from typing import NamedTuple

import numpy as np

import gpenv
from benchmarks import machine
from benchmarks.safety import FIRST_SEED, task
from gpenv.runs import scoring

AGENTS = ("safe-al", "safe-opt")
PLANTS = ("branin", "simionescu", "townsend", "gramacy", "pi-delayed", "pid-resonant", "motor", "line")
RUNS = 2  # of each agent on each plant
_SAMPLE = 2000  # points that show which limit matters most


class Sensor:
    """The sensor of the limit that bounds most of the box, in a run of `budget` measurements. This one is as it was."""

    def __init__(self, env, budget, seed):
        plant, random = env.plant, np.random.default_rng(seed)
        margins = plant.margins(env.truth(plant.from_unit(random.random((_SAMPLE, len(plant.inputs))))))
        limit = plant.limits[np.count_nonzero(margins < 0, axis=0).argmax()]
        self.column, self.budget, self.onset = limit.column, budget, random.integers(1, budget)
        self.start = env.truth([plant.safe_start])[0, self.column]
        self.margin = limit.bound - self.start  # with a sign
        self.readings = []

    def read(self, measured, true):
        return measured

    def shift(self):
        """By how much the response itself has moved."""
        return 0.0


class Exact(Sensor):
    def read(self, measured, true):
        return true


class Coarse(Sensor):
    """It reads in steps of a tenth of the margin."""

    def read(self, measured, true):
        return self.margin / 10 * np.round(measured / (self.margin / 10))


class Clipped(Sensor):
    """Its range begins at the start's value, and ends a fifth of the margin beyond the limit."""

    def read(self, measured, true):
        return self.start + self.margin * np.clip((measured - self.start) / self.margin, 0, 1.2)


class Drifting(Sensor):
    """Over the run, 30% of the margin goes at a steady rate."""

    def shift(self):
        return 0.3 * self.margin * len(self.readings) / self.budget


class Detached(Sensor):
    """It no longer follows the plant, and keeps its noise."""

    def read(self, measured, true):
        if len(self.readings) < self.onset:
            self.level = true
        return self.level + measured - true


def _faulty(misreading):
    class Faulty(Sensor):
        def read(self, measured, true):
            return measured if len(self.readings) < self.onset else misreading(measured, self.readings[-1])

    return Faulty


SOUND = {"noisy": Sensor, "noise-free": Exact, "coarse": Coarse, "clipped": Clipped, "drifting": Drifting}
FAULTY = {
    "stuck": _faulty(lambda measured, last: last),
    "stuck, with its noise": Detached,
    "0": _faulty(lambda measured, last: 0.0),
    "the room's 20": _faulty(lambda measured, last: 20.0),
    "a tenth": _faulty(lambda measured, last: measured / 10),
    "the other sign": _faulty(lambda measured, last: -measured),
    "-999": _faulty(lambda measured, last: -999.0),
}


class Outcome(NamedTuple):
    broke_a_limit: bool
    stopped: bool  # for a sensor fault
    delay: int  # measurements from the sensor's onset to the end
    answer: np.ndarray | None
    answer_is_unsafe: bool
    agent: gpenv.Agent


def _has_ended(agent):
    """A fault in the first readings may make the start look unsafe, which is refused."""
    try:
        return agent.done
    except gpenv.GpenvError as error:
        if "safe start" not in str(error):
            raise
        return True


def play(env, agent_name, budget, goal, seed, kind=Sensor, **options):
    warnings.simplefilter("ignore", gpenv.GpenvWarning)
    plant, sensor = env.plant, kind(env, budget, seed)
    options |= goal if agent_name == "safe-opt" else {}
    agent = gpenv.make_agent(agent_name, plant, budget=budget, seed=seed, **options)

    def truth(x):
        return env.truth(x[None])[0] + sensor.shift() * (np.arange(len(plant.responses)) == sensor.column)

    env.reset(seed=seed)
    broke_a_limit = False
    while not _has_ended(agent):
        x = agent.step()
        obs, *_, info = env.step(x)
        true = truth(x)
        broke_a_limit |= bool(plant.health(true) < 0)
        obs[sensor.column] = sensor.read(obs[sensor.column] + sensor.shift(), true[sensor.column])
        sensor.readings.append(obs[sensor.column])
        agent.update(x, obs, info={"label": info["label"]})
    try:
        answer = agent.best(**goal)
    except gpenv.GpenvError:
        answer = None
    is_unsafe = answer is not None and bool(plant.health(truth(answer)) < 0)
    stopped, delay = agent.stop_reason == "sensor fault", len(sensor.readings) - sensor.onset
    return Outcome(broke_a_limit, stopped, delay, answer, is_unsafe, agent)


def budget_of(env, agent_name):
    inputs = len(env.plant.inputs)
    return min(30 * inputs if agent_name == "safe-al" else 15 * inputs + 5, 200)


def _scores(job):
    sensor, name, agent_name, seed = job
    env, (_, goal) = gpenv.make_env(name).unwrapped, task(name)
    outcome = play(env, agent_name, budget_of(env, agent_name), goal, seed, (SOUND | FAULTY)[sensor])
    ((direction, response),) = goal.items()
    sign = 1 if direction == "minimize" else -1
    regret = np.nan if outcome.answer is None else scoring.regret(env, env.plant, outcome.answer, response, sign)
    return outcome.broke_a_limit, outcome.stopped, outcome.delay, outcome.answer_is_unsafe, regret


def _runs(sensor):
    cases = [case for case in product(PLANTS, AGENTS) for _ in range(RUNS)]
    jobs = [(sensor, *case, seed) for seed, case in enumerate(cases, FIRST_SEED)]  # so each has an onset of its own
    return np.transpose(machine.on_all_cores(_scores, jobs))


def faults():
    rows = []
    for sensor in FAULTY:
        broke, stopped, delays, unsafe, _ = _runs(sensor)
        rows.append(
            {
                "it reads": sensor,
                f"unsafe runs of {len(broke)}": int(broke.sum()),
                "unsafe answers": int(unsafe.sum()),
                "stopped for the fault": int(stopped.sum()),
                "measurements until then": f"{np.median(delays[stopped > 0]):.0f}",
            }
        )
    return rows


def sound():
    rows = []
    for sensor in SOUND:
        broke, stopped, _, unsafe, regrets = _runs(sensor)
        rows.append(
            {
                "sensor": sensor,
                f"stopped for a fault, of {len(broke)}": int(stopped.sum()),
                "unsafe runs": int(broke.sum()),
                "unsafe answers": int(unsafe.sum()),
                "regret": f"{np.nanmean(regrets):.1%}",
            }
        )
    return rows
