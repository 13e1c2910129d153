"""Predict a power steering's demand from four signals that any car measures. The plant is simulated."""

import matplotlib.pyplot as plt
import numpy as np

import gpenv

TRAINING, TEST, SIZE = 4000, 1400, 500  # seconds, seconds, and points


def record(kind, seconds, road, seed):
    """The wheel's angle and rate, the torque and the speed; and the power."""
    env = gpenv.make_env("eps", road=road)
    env.reset(seed=seed)
    rows = np.array([env.step(action)[0] for action in env.unwrapped.drive(kind, seconds, seed)])
    return rows[:, :4], rows[:, 4]


signals, training_power = record("test-track", TRAINING, "dry", seed=0)
model = gpenv.Narx("dtc-me", output_lags=0, input_lags=1, size=SIZE, kernel="NeuralNetwork", mean="linear")
model.fit(signals, training_power)

for seed, road in enumerate(["dry", "wet"], 1):
    signals, power = record("everyday", TEST, road, seed)
    predicted = model.simulate(signals)
    error, excess = gpenv.metrics.nrmse(power, predicted, training_power), predicted.sum() / power.sum() - 1
    print(f"{road}: NRMSE {error:.2%}, energy off by {excess:+.1%}")
    for values, label, style in ((power, "measured", "-"), (predicted, "predicted", "--")):
        plt.plot(np.arange(len(power)) / 6000, np.cumsum(values) * 0.01 / 3600, style, label=f"{road}, {label}")
plt.gca().set(xlabel="time (min)", ylabel="energy (Wh)", title="A simulated power steering on everyday drives")
plt.legend()
plt.savefig("energy.png")
