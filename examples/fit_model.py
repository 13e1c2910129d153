"""Learn a pendulum's torque from 20,000 noisy measurements, save the model, and use it one sample at a time."""

import numpy as np

import gpenv

random = np.random.default_rng(0)
X = random.uniform(-3, 3, (22_000, 3))  # angle, speed and acceleration
torque = 4.9 * np.sin(X[:, 0]) + 0.8 * np.tanh(3 * X[:, 1]) + 0.25 * X[:, 2]
y = torque + random.normal(0, 0.05, len(X))

model = gpenv.make_model("dtc-me", size=200, sample=500, seed=0).fit(X[:20_000], y[:20_000])
print(f"test NMSE {gpenv.metrics.nmse(y[20_000:], model.predict(X[20_000:])):.5f}")
print(f"learned noise std {np.sqrt(model.noise_variance):.3f}")

model.save("torque.gpenv")
print(f"torque at 1 rad, at rest: {gpenv.load('torque.gpenv').step([1.0, 0.0, 0.0]):.2f} N m")
