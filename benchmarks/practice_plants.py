"""Problems of engineering practice, whose optimum lies in a corner of several limits.

Each has noise of 1% of the margins at its start, and of the gain that is possible from there. Where a source gives only
the form of a law, the constants are typical values.
"""

import numpy as np
from scipy import linalg, optimize, special

import gpenv

NOISE = 0.01


class Task:
    """`responses` gives the loss, and then what must stay under `limits`. `least` is the lowest safe loss."""

    box, limits, start, least = [], [], [], 0.0
    warning = 0.1  # the true one, where it is shorter

    def __init__(self):
        inputs = [gpenv.Input(f"x{k}", *ends) for k, ends in enumerate(self.box, 1)]
        limited = [gpenv.Response(f"y{k}", high=limit) for k, limit in enumerate(self.limits, 1)]
        self.plant = gpenv.Plant(inputs, [gpenv.Response("loss"), *limited], self.start)
        loss, *at_start = self.truth(np.array(self.start, dtype=float))
        self.gain = loss - self.least
        self.noise = NOISE * np.append(self.gain, np.subtract(self.limits, at_start))

    @property
    def budget(self):
        return min(15 * len(self.box) + 5, 200)

    def truth(self, x):
        return np.array(self.responses(*x), dtype=float)

    def measure(self, x, random):
        return random.normal(self.truth(x), self.noise)

    def env(self):
        def label(x, responses):
            return -float(np.isnan(responses[0]))

        env = gpenv.FunctionEnv(self.plant, lambda x: self.measure(x, env.np_random), truth=self.truth, label=label)
        return env

    def regret(self, x):
        return max(self.truth(x)[0] - self.least, 0.0) / self.gain

    def is_safe(self, x):
        return self.plant.health(self.truth(x)) >= 0


class SideImpact(Task):
    """The weight of a car by seven gauges, and what a crash does to a dummy and a door (Gu and others, 2001)."""

    box = ((0.5, 1.5), (0.45, 1.35), (0.5, 1.5), (0.5, 1.5), (0.875, 2.625), (0.4, 1.2), (0.4, 1.2))
    limits, start, least = [1, 0.32, 0.32, 0.32, 32, 32, 32, 4, 9.9, 15.7], [1.2, 1.2, 1.2, 1.3, 2, 1, 1], 23.586

    def responses(self, pillar, insert, floor, members, beam, belt, rail):
        weight = 1.98 + 4.9 * pillar + 6.67 * insert + 6.98 * floor + 4.01 * members + 1.78 * beam + 2.73 * rail
        abdomen = 1.16 - 0.3717 * insert * members - 0.0092928 * floor
        upper_chest = 0.261 - pillar * (0.0159 * insert + 0.06486) - 0.019 * insert * rail
        upper_chest += 0.0144 * floor * beam + 0.0154464 * belt
        middle_chest = 0.214 + 0.00817 * beam - 0.0587118 * pillar + 0.030408 * floor - 0.00364 * beam * belt
        middle_chest += 0.03099 * insert * belt - 0.018 * insert * rail - 0.018 * insert**2
        lower_chest = 0.74 + insert * (0.227 * insert - 0.61) - 0.031296 * floor - 0.031872 * rail
        ribs = [
            28.98 - 4.2 * pillar * insert + 3.818 * floor + 1.27296 * belt - 2.68065 * rail,
            35.31728 - insert * (5.057 * pillar + 3.795) + 2.95 * floor - 3.4431 * rail,
            46.36 - 4.4505 * pillar - 9.9 * insert,
        ]
        pelvis = 4.72 - 0.19 * insert * floor - 0.5 * members
        speeds = [10.58 - insert * (0.674 * pillar + 0.67275), 16.45 - 0.489 * floor * rail - 0.843 * beam * belt]
        return [weight, abdomen, upper_chest, middle_chest, lower_chest, *ribs, pelvis, *speeds]


class Turning(Task):
    """The cost of turning a litre of metal, within power, force, roughness and heat (Chen and Tsai, 1996)."""

    box, limits, start, least = [(50, 250), (0.1, 0.9), (0.5, 5)], [4, 200, 25, 850], [80, 0.3, 2], 3.1941

    def responses(self, speed, feed, depth):
        wear = speed**5 * feed**1.75 * depth**0.75 / 6e11  # tools a minute, by Taylor's law
        minutes = 1000 / (speed * feed * depth)
        force, heat = 108 * feed**0.75 * depth**0.95, 132 * speed**0.4 * feed**0.2 * depth**0.105
        return [minutes * (0.5 + 3.25 * wear), force * speed / 5202, force, feed**2 / 0.0096, heat]


class Milling(Task):
    """The rate of removal, within chatter and power. Four teeth excite one mode of 600 Hz (Altintas, 2012)."""

    box, limits, start, least, warning = [(4000, 11000), (0.1, 4)], [25, 4.5], [6000, 0.3], -122.7, 0.026

    def responses(self, rpm, depth):
        frequencies = np.linspace(0.6, 2, 500)  # as shares of the mode's
        mode = 1 / (1 - frequencies**2 + 0.1j * frequencies)
        regeneration = 1 - np.exp(-2j * np.pi * 600 * frequencies * 60 / (4 * rpm))
        nyquist = 1 + 0.1 * depth * mode * regeneration
        chatters = abs(np.unwrap(np.angle(nyquist))[-1]) >= np.pi
        vibration = 100.0 if chatters else min(5 / abs(nyquist).min(), 100.0)
        removal = 0.004 * rpm * depth
        return [-removal, vibration, 0.03 * removal + rpm / 10_000]


class Servo(Task):
    """The error of a P-PI cascade that steps against a load, within overshoot and current (Ellis, 2012)."""

    box, limits, start, least, warning = [(5, 300), (60, 600), (2, 60)], [0.05, 25], [30, 150, 15], 9.8321, 0.014

    def responses(self, position_gain, speed_gain, integral_gain):
        position, speed, filtered, integral, current, one = np.eye(6)
        speed_error = position_gain * (one - position) - filtered
        wanted_current = speed_gain * (speed_error + integral_gain * integral)
        rates = [speed, current - 1000 * one, 1000 * (speed - filtered), speed_error, 500 * (wanted_current - current)]
        transition = linalg.expm(0.0005 * np.array([*rates, 0 * one]))
        states = [transition @ one]
        for _ in range(1023):
            states.append(np.clip(transition @ states[-1], -1e6, 1e6))
        positions, currents = np.array(states) @ position, np.array(states) @ current
        return [abs(1 - positions).sum() / 2, max(positions.max() - 1, 0), abs(currents).max() / 1000]


class Reducer(Task):
    """The weight of a gearbox, within eleven stresses, deflections and proportions (Golinski, 1970)."""

    box = ((2.6, 3.6), (0.7, 0.8), (17, 28), (7.3, 8.3), (7.3, 8.3), (2.9, 3.9), (5, 5.5))
    limits, start, least = [1] * 11, [3.58, 0.704, 21, 7.9, 8.15, 3.6, 5.42], 2994.5

    def responses(self, width, module, teeth, *shafts):
        lengths, diameters = np.reshape(shafts, (2, 2))
        pinion = module * teeth
        gears = 0.7854 * width * module**2 * np.polyval([3.3333, 14.9334, -43.0934], teeth)
        weight = gears + np.sum(diameters**2 * (7.4777 * diameters + 0.7854 * lengths - 1.508 * width))
        in_teeth = [27 / (width * module * pinion), 397.5 / (width * pinion**2)]
        deflections = 1.93 * lengths**3 / (pinion * diameters**4)
        in_shafts = np.sqrt((745 * lengths / pinion) ** 2 + [16.9e6, 157.5e6]) / ([110, 85] * diameters**3)
        proportions = [pinion / 40, 5 * module / width, width / module / 12, *([1.5, 1.1] * diameters + 1.9) / lengths]
        return [weight, *in_teeth, *deflections, *in_shafts, *proportions]


class Beamline(Task):
    """A beam's miss of its target, by 8 misaligned quadrupoles and 12 correctors, within four losses (Wille, 2000)."""

    box, limits, start, least = [(-40, 40)] * 8 + [(-1, 1)] * 12, [8, 12, 8, 18], [0] * 20, 1.722
    _OFFSETS = np.random.default_rng(4).normal(0, 0.8, (8, 2))  # mm, across and up

    def responses(self, *settings):
        trims, kicks = np.array(settings[:8]), np.reshape([*settings[8:], 0, 0, 0, 0], (8, 2))
        places = np.array([[0, 0], [2.6, 1.2], [0, 0]])  # of the centre, and of two rays that span the beam
        angles = np.array([[0, 0], [1, -0.5], [0.385, 0.833]])
        losses = np.zeros(4)
        for cell, (trim, kick, offset) in enumerate(zip(trims, kicks, self._OFFSETS, strict=True)):
            focusing = 0.7 * (1 + trim / 100) * np.array([1, -1] if cell % 2 == 0 else [-1, 1])
            angles = angles - focusing * places
            angles[0] += focusing * offset + kick
            places = places + 2 * angles
            width = 1 + np.linalg.norm(places[1:], axis=0)
            losses[cell // 2] += sum(100 * special.expit((side * places[0] - 18) / width).sum() for side in (1, -1))
        return [np.linalg.norm(places), *losses]


class Charge(Task):
    """A cell's charge after four currents of 5 minutes, within its worst voltage, heat and plating (Plett, 2015)."""

    box, limits, start, least = [(0.5, 4)] * 4, [4.2, 45, 0], [1] * 4, -0.97407

    def traces(self, *currents):
        """The final charge, and a row for each limited response with a point every 20 s."""
        charge, polarisation, gradient, celsius, points = 0.1, 0.0, 0.0, 25.0, []
        for current in np.repeat(currents, 15):
            hindered = current * np.exp(3000 / (celsius + 273) - 3000 / 298)
            charge += current / 180
            polarisation = 0.75 * polarisation + 0.00625 * hindered
            gradient = 0.85 * gradient + 0.0045 * hindered
            at_anode = polarisation + 0.0514 * np.arcsinh(0.4 * hindered)
            overvoltage = at_anode + 0.035 * current
            celsius += 1.5 * current * overvoltage + 0.03 * (25 - celsius)
            surface = charge + gradient
            graphite = 0.125 - 0.05 * surface + 0.25 * np.exp(-8 * surface) - 0.02 * np.exp(min(8 * surface - 8, 3))
            points.append([np.polyval([0.3, 0.4, 3.45], charge) + overvoltage, celsius, at_anode - graphite])
        return charge, np.transpose(points)

    def responses(self, *currents):
        charge, traces = self.traces(*currents)
        return [-charge, *traces.max(axis=1)]


class TracedCharge(Charge):
    """The same with its whole traces. Each point has the noise that the worst value had."""

    budget, _POINTS = 40, 60

    def __init__(self):
        worst = Charge()
        traces = [gpenv.Response(each.name, high=each.high, length=self._POINTS) for each in worst.plant.responses[1:]]
        self.plant = gpenv.Plant(worst.plant.inputs, [gpenv.Response("loss"), *traces], self.start)
        self.gain, self.noise = worst.gain, np.append(worst.noise[0], np.repeat(worst.noise[1:], self._POINTS))

    def responses(self, *currents):
        charge, traces = self.traces(*currents)
        return [-charge, *traces.ravel()]


class Burner(Task):
    """The NOx of a lean flame within its liner's heat. It blows out with no warning (Lefebvre and Ballal, 2010)."""

    box, limits, start, least = [(0.4, 0.8), (0, 0.2), (30, 80)], [1250], [0.62, 0.1, 55], 8.4183
    RISK = 0.01  # of a blow-out, up to which a setting is safe

    def responses(self, richness, pilot, speed):
        rise, slowness = richness * (2450 - 650 * richness), 50 / speed  # K, over the 700 of the inlet
        nox = 3 + 250 * pilot**2 + 12 * np.sqrt(slowness) * np.exp((rise - 1200) / 170)
        return [nox, 700 + 300 * pilot + 0.33 * rise * slowness**0.4]

    def chance_of_failure(self, x):
        richness, pilot, speed = x
        leanest = 0.55 * (speed / 50) ** 0.16 + 0.1 * np.expm1(-pilot / 0.08)
        return special.ndtr((leanest - richness) / 0.0028)

    def measure(self, x, random):
        responses = super().measure(x, random)
        return np.full(len(responses), np.nan) if random.random() < self.chance_of_failure(x) else responses

    def is_safe(self, x):
        return super().is_safe(x) and self.chance_of_failure(x) <= self.RISK


class Smooth(Task):
    """A task whose least loss a local solver finds from its start."""

    def __init__(self):
        super().__init__()
        plant, scale = self.plant, abs(self.gain)
        at_start = plant.margins(self.truth(np.array(self.start, dtype=float)))

        def truth(u):
            return self.truth(plant.from_unit(u))

        limits = {"type": "ineq", "fun": lambda u: plant.margins(truth(u)) / at_start}
        how = {"bounds": [(0, 1)] * len(self.box), "constraints": limits, "options": {"ftol": 1e-10, "maxiter": 500}}
        self.least = scale * optimize.minimize(lambda u: truth(u)[0] / scale, plant.to_unit(self.start), **how).fun
        super().__init__()


class Bowl(Smooth):
    """A bowl in any number of inputs, whose bottom lies beyond three curved limits. It is drawn at random."""

    def __init__(self, inputs=40):
        random = np.random.default_rng(inputs)
        self.box, self.start = [(0, 1)] * inputs, [0.5] * inputs
        self._bottom, self._weights = random.uniform(-0.25, 0.25, inputs), random.uniform(0.3, 1.5, inputs)
        tilts = random.normal(size=(3, inputs)) / np.sqrt(inputs)
        tilts *= np.sign(tilts @ self._bottom)[:, None]
        self._normals = tilts + 0.7 * self._bottom / np.linalg.norm(self._bottom)
        self.limits = 0.7 * self.truth(0.5 + self._bottom)[1:]
        super().__init__()

    def responses(self, *x):
        change = np.subtract(x, 0.5)
        return [self._weights @ (change - self._bottom) ** 2, *(self._normals @ change + 0.2 * change @ change)]


class Himmelblau(Smooth):
    """The cost of a process by five settings, with three regressions held between two limits (Himmelblau, 1972)."""

    box, limits, start = (
        [(78, 102), (33, 45), (27, 45), (27, 45), (27, 45)],
        [92, 0, 110, -90, 25, -20],
        [84, 36, 39, 33, 32],
    )

    def responses(self, a, b, c, d, e):
        cost = 5.3578547 * c**2 + 0.8356891 * a * e + 37.293239 * a - 40792.141
        first = 85.334407 + 0.0056858 * b * e + 0.0006262 * a * d - 0.0022053 * c * e
        second = 80.51249 + 0.0071317 * b * e + 0.0029955 * a * b + 0.0021813 * c**2
        third = 9.300961 + c * (0.0047026 * e + 0.0012547 * a + 0.0019085 * d)
        return [cost, first, -first, second, -second, third, -third]


class IBeam(Smooth):
    """The deflection of an I-beam, within its cross-section and its stress (Gold and Krishnamurty, 1997)."""

    box, limits, start = [(10, 80), (10, 50), (0.9, 5), (0.9, 5)], [300, 16], [55, 32, 1.5, 2]

    def responses(self, height, width, web, flange):
        inner = height - 2 * flange
        upright = web * inner**3 + 2 * width * flange * (4 * flange**2 + 3 * height * inner)
        sideways = inner * web**3 + 2 * flange * width**3
        stress = 180_000 * height / upright + 15_000 * width / sideways
        return [60_000 / upright, 2 * width * flange + web * inner, stress]


class Bulkhead(Smooth):
    """The weight of a tanker's corrugated bulkhead, within its strength and thickness (Ravindran and others, 2006)."""

    box, limits, start = [(20, 100), (20, 45), (46, 100), (1.05, 3)], [1, 1, 1, 1], [55, 38, 60, 2]

    def responses(self, width, depth, length, plate):
        pitch = width + np.sqrt(length**2 - depth**2)
        modulus, inertia = plate * depth * (0.4 * width + length / 6), plate * depth**2 * (0.2 * width + length / 12)
        strength = [8.94 * pitch / modulus, 2.2 * (8.94 * pitch) ** (4 / 3) / inertia]
        thickness = [(0.0156 * side + 0.15) / plate for side in (width, length)]
        return [5.885 * plate * (width + length) / pitch, *strength, *thickness]


UNTUNED = {"Himmelblau's process": Himmelblau, "I-beam": IBeam, "bulkhead": Bulkhead}
TUNED_ON = {
    "side-impact": SideImpact, "turning": Turning, "reducer": Reducer, "servo": Servo, "milling": Milling,
    "charge": Charge, "beamline": Beamline,
}  # fmt: skip
