"""Learn the valve safely, and let an MPC on that model track a force that it is asked to take past the limit."""

import casadi
import numpy as np

import gpenv

HORIZON, LIMIT, BACK_OFF = 25, 5.0, 0.15  # samples; N; and N that allow for the model's errors

env = gpenv.make_env("valve")
plant = env.unwrapped.plant
agent = gpenv.make_agent("bezier-al", plant, budget=30)
gpenv.run(env, agent, seed=0)
model = agent.models["force"]
advance = gpenv.to_casadi(model)
state = model.start([plant.safe_start])

problem = casadi.Opti()
voltages, excess = problem.variable(HORIZON), problem.variable()
first_state, last_voltage, offset, wanted = problem.parameter(len(state)), *(problem.parameter() for _ in range(3))
_, forces = advance.mapaccum(HORIZON)(first_state, voltages.T)
changes = casadi.diff(casadi.vertcat(last_voltage, voltages))
problem.minimize(casadi.sumsqr(forces + offset - wanted) + 0.01 * casadi.sumsqr(changes) + 1000 * excess)
problem.subject_to([forces + offset <= LIMIT - BACK_OFF + excess, excess >= 0])
problem.subject_to(problem.bounded(plant.low, voltages, plant.high))
problem.subject_to(problem.bounded(-0.39, changes, 0.39))
problem.solver("ipopt", {"print_time": False, "expand": True}, {"print_level": 0, "sb": "yes"})
solve = problem.to_function("solve", [first_state, last_voltage, offset, wanted, voltages], [voltages])

env.reset(seed=1)
plan, error, measured, violations = np.full(HORIZON, plant.safe_start[0]), 0.0, [], 0
for force in np.repeat([3.0, 6.0], 150):
    plan = solve(state, plan[0], error, force, plan).full().ravel()
    (reading,), _, _, _, info = env.step(plan[:1])
    state, expected = model.advance(state, plan[:1])
    error += 0.2 * (reading - expected - error)
    measured.append(reading)
    violations += int(info["cost"])
print(f"asked for 3 N: {np.mean(measured[120:150]):.2f} N. Asked for 6 N: {np.mean(measured[-30:]):.2f} N")
print(f"with {violations} violations")
