"""Put your own feed-forward in a table with the baselines and a learned one."""

import numpy as np

import gpenv

SECONDS, SIZE = 300, 200  # of random motion to learn from, and points for each joint

env = gpenv.make_env("arm")
holding = np.array(env.unwrapped.plant.safe_start)


def by_rule_of_thumb(q, qd, qdd):
    """The torques that hold the arm at home, one inertia for each joint, and dry friction."""
    inertia, friction = [2.5, 2.0, 0.4, 0.5, 0.1, 0.05, 0.04], [2.0, 0.8, 0.5, 0.6, 0.2, 0.3, 0.4]
    return holding + inertia * qdd + friction * np.tanh(qd / 0.05)


X, Y = gpenv.control.record(env, SECONDS, seed=0).dataset()
learned = gpenv.MultiOutput("dtc-me", size=SIZE, sample=300).fit(X[::3], Y[::3])

comparison = gpenv.control.compare(env, {"mine": by_rule_of_thumb, "learned": learned}, seed=1)
print(comparison)
comparison.plot("tracking.png")
