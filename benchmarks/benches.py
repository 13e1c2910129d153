"""Plants of the suite as a real bench has them: on a grid, with gears, in the weather, in batches, and drifting."""

import dataclasses

import numpy as np

import gpenv
from gpenv.plants import feasible

POINTS = 4000
GEARS = {"first": 1.0, "second": 0.85, "third": 1.15, "fourth": 1.3}  # each multiplies the load
SWING_TICKS = 40  # in which the weather goes once there and back


class Bench:
    """A plant of the suite as it is. A subclass changes the plant, its `truth`, or how it is measured."""

    count = 1  # in a batch
    options = {}  # noqa: RUF012

    def __init__(self, name, seed):
        self.env, self.seed, self.progress = gpenv.make_env(name).unwrapped, seed, 0.0
        self.name = name
        self.env.reset(seed=seed)
        self.plant = self.base = self.env.plant
        self.start = self.env.truth([self.base.safe_start])[0]

    def budget(self, agent):
        inputs = len(self.plant.inputs) - len(self.plant.mixtures)
        return {"safe-al": 60 * inputs, "safe-opt": 15 * inputs + 5}[agent]

    def truth(self, X):
        return self.env.truth(X)

    def conditions(self, tick):
        return {}

    def measure(self, x):
        """The truth, with the noise that the plant of the suite has there."""
        reading = self.env.apply(x[: len(self.base.inputs)])
        return self.truth(x[None])[0] + reading.responses - reading.true_responses

    def moved(self, Y, share):
        """Responses after each limited one has moved towards its last limit by that share of the start's margin."""
        Y = Y.copy()
        for column, bound in {limit.column: limit.bound for limit in self.base.limits}.items():
            Y[:, column] += share * (bound - self.start[column])
        return Y

    def scaled(self, Y, gain):
        """Responses whose distance from those at the start is so many times as large."""
        return self.start + np.reshape(gain, (-1, 1)) * (Y - self.start)

    def run(self, name, budget=None):
        """The agent, and how many of its measurements were truly over a limit."""
        budget, goal = budget or self.budget(name), {"minimize": "loss"} if name == "safe-opt" else {}
        agent = gpenv.make_agent(name, self.plant, budget=budget, seed=self.seed, **goal, **self.options)
        violations, self.was_flagged = 0, False
        for tick in range(10 * budget):
            agent.fix(self.conditions(tick))
            if agent.done:
                break
            try:
                X = agent.batch(self.count) if self.count > 1 else agent.step()[None]
            except gpenv.WaitingError:
                continue
            for x in self.env.np_random.permutation(X) if self.count > 1 else X:
                self.progress = agent.spent / (budget - 1)
                violations += int(self.plant.health(self.truth(x[None])[0]) < 0)
                agent.update(x, self.measure(x))
            self.was_flagged |= agent.drifting
        agent.fix({signal.name: usual for signal, usual in self.usual()})
        return agent, violations

    def usual(self):
        pairs = zip(self.plant.inputs, self.plant.safe_start, strict=True)
        return [(signal, value) for signal, value in pairs if not signal.settable]

    def sample(self):
        """Inputs at the usual conditions, their true responses, and whether those are safe."""
        plant, U = self.plant, np.random.default_rng(0).random((POINTS, len(self.plant.inputs)))
        X = feasible.usual(plant, U)
        Y = self.truth(X)
        return X, Y, plant.health(Y) >= 0


class Grid(Bench):
    """Twenty steps for each input."""

    def __init__(self, name, seed):
        super().__init__(name, seed)
        inputs = [dataclasses.replace(signal, step=(signal.high - signal.low) / 20) for signal in self.base.inputs]
        start = self.base.from_unit(np.round(20 * self.base.to_unit(np.array(self.base.safe_start))) / 20)
        self.plant = gpenv.Plant(inputs, self.base.responses, start)


class Gears(Bench):
    """Four gears, with a safe point in each."""

    def __init__(self, name, seed):
        super().__init__(name, seed)
        first, *others = ([*self.base.safe_start, gear] for gear in GEARS)
        inputs = [*self.base.inputs, gpenv.Choice("gear", list(GEARS))]
        self.plant = gpenv.Plant(inputs, self.base.responses, first, safe_points=others)

    def budget(self, agent):
        """Each gear has half of what the plant of the suite gets, and for an optimum all of it."""
        return Bench(self.name, 0).budget(agent) * len(GEARS) // (2 if agent == "safe-al" else 1)

    def truth(self, X):
        load = np.array(list(GEARS.values()))[X[:, -1].astype(int)]
        Y = self.moved(self.scaled(self.env.truth(X[:, :-1]), load), (load - 1) / 2)
        Y[:, 0] += abs(load - 1.15) * self.start[0]
        return Y


class Weather(Bench):
    """A room that swings over half its range, and at its warmest takes a quarter of the start's margin."""

    def __init__(self, name, seed):
        super().__init__(name, seed)
        inputs = [*self.base.inputs, gpenv.Input("ambient", -10, 50, settable=False)]
        self.plant = gpenv.Plant(inputs, self.base.responses, [*self.base.safe_start, 20])

    def conditions(self, tick):
        return {"ambient": 20 + 15 * (-1) ** self.seed * np.sin(2 * np.pi * tick / SWING_TICKS)}

    def truth(self, X):
        return self.moved(self.env.truth(X[:, :-1]), (X[:, -1] - 20) / 60)


class Mixture(Bench):
    """The inputs keep the sum that they have at the start."""

    def __init__(self, name, seed):
        super().__init__(name, seed)
        total = sum(self.base.safe_start)
        mixture = gpenv.Constraint(dict.fromkeys(self.base.input_names, 1), total, total)
        self.plant = dataclasses.replace(self.base, constraints=[mixture])


class Batches(Bench):
    """Eight at a time, told in any order."""

    count = 8

    def budget(self, agent):
        """An optimum needs a number of rounds, so it gets twice the measurements."""
        return super().budget(agent) * (2 if agent == "safe-opt" else 1)


class Drift(Bench):
    """Over the run, 30% of the start's margin goes at a steady rate."""

    def truth(self, X):
        return self.moved(self.env.truth(X), 0.3 * self.progress)


class WarmUp(Bench):
    """Likewise, but most of it early, and more where the plant is loaded more."""

    def truth(self, X):
        warmth = np.expm1(-3 * self.progress) / np.expm1(-3)
        return self.moved(self.scaled(self.env.truth(X), 1 + 0.15 * warmth), 0.3 * warmth)


class Sister(Bench):
    """Its prior is a simulator of a sister machine, whose responses change 10% less and have 10% more margin."""

    is_sister = False

    def __init__(self, name, seed):
        super().__init__(name, seed)
        self.options = {"prior": self.prior()}

    def sister(self, X):
        return self.moved(self.scaled(self.env.truth(X), 0.9), -0.1)

    def prior(self):
        return {name: lambda X, k=k: self.sister(X)[:, k] for k, name in enumerate(self.base.response_names)}

    def budget(self, agent):
        return super().budget(agent) // 2

    def truth(self, X):
        return self.sister(X) if self.is_sister else self.env.truth(X)


class MeasuredSister(Sister):
    """Its prior is the models of a full run on that machine, as `init --like` gives them."""

    def prior(self):
        self.is_sister, self.seed = True, self.seed + 1_000_000
        sister, _ = self.run("safe-al", Bench.budget(self, "safe-al"))
        self.is_sister = False
        return dict(sister.models)


class UnevenSister(Sister):
    """The sister's gain goes from 10% more in one corner of the box to 10% less in the other."""

    def sister(self, X):
        gain = 1 + 0.1 * np.cos(np.pi * self.base.to_unit(X).mean(axis=1))
        return self.moved(self.scaled(self.env.truth(X), gain), 0.1)


class WrongPrior(Bench):
    """Its prior is a simulator in which every response changes half as much."""

    def __init__(self, name, seed):
        super().__init__(name, seed)
        columns = enumerate(self.base.response_names)
        self.options = {"prior": {name: lambda X, k=k: self.scaled(self.truth(X), 0.5)[:, k] for k, name in columns}}
