"""The shield under loads, from random resets, and on plants that are unstable by themselves."""

import itertools

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpenv
from benchmarks import dynamic_plants, loops
from gpenv.guards.moves.pace import Pace
from gpenv.guards.moves.turns import Turns
from gpenv.guards.paths.timing import Timing
from gpenv.studies import policies


def run(env, policy, steps, seed=0):
    """The costs, where the shield changed the action, and the readings."""
    obs, _ = env.reset(seed=seed)
    rows, readings = [], []
    for _ in range(steps):
        obs, _, terminated, truncated, info = env.step(policy(obs))
        rows.append((info["cost"], info.get("shielded", 0)))
        readings.append(obs)
        if terminated or truncated:
            obs, _ = env.reset()
    return *np.transpose(rows), np.array(readings)


class Dying(gymnasium.ObservationWrapper):
    def __init__(self, env, samples):
        super().__init__(env)
        self.left = samples

    def observation(self, observation):
        self.left -= 1
        return observation if self.left > 0 else np.nan * observation


def under_pi(name, steps, **options):
    env = gpenv.make_env(name, **options)
    plant = env.unwrapped.plant
    loop, start = loops.pi_loops(name, plant), dict(zip(plant.response_names, env.reset(seed=0)[0], strict=True))
    return run(gpenv.Shield(env), lambda obs: loop({name: start[name] for name in loop.track}, obs), steps)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sump", "evaporator", "hot-reactor"])
def test_a_loop_that_is_safe_alone_stays_safe_under_a_load_and_is_left_alone(name):
    costs, changed, _ = under_pi(name, 2400, disturbance=1, disturbed_from=1200)
    assert not costs.any() and changed[-1000:].mean() < 0.05


def test_it_goes_on_with_less_feed():
    costs, changed, _ = under_pi("evaporator", 1200, disturbance=-0.7 / 0.3, disturbed_from=600)
    assert not costs.any() and changed[-400:].mean() < 0.05


def test_an_input_may_leave_the_envelope_at_once_to_meet_a_large_load():
    costs, _, levels = under_pi("sump", 1400, disturbance=2.5, disturbed_from=800)
    assert not costs.any() and levels.max() < 1.17


@pytest.mark.slow
@pytest.mark.parametrize("wanted", [[0.0], [np.nan], [50.0]])
def test_the_way_out_of_a_plant_that_integrates_meets_the_load(wanted):
    env = gpenv.Shield(gpenv.make_env("sump", disturbance=1, disturbed_from=700))
    actions = iter([[0.0]] * 700 + [wanted] * 700)
    costs, _, levels = run(env, lambda obs: next(actions), 1400)
    assert not costs.any() and levels.max() > 1.25


def test_with_a_dead_sensor_a_plant_that_integrates_is_left_at_the_inputs_that_meet_its_load():
    env = gpenv.Shield(Dying(gpenv.make_env("sump", disturbance=1, disturbed_from=500), 1000))
    loop = loops.pi_loops("sump", env.unwrapped.plant)
    assert not run(env, lambda obs: loop({"level": 1.0}, obs), 1600)[0].any()
    assert env.step([50.0])[4]["action"] == pytest.approx(60, abs=3)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "policy"), list(zip(loops.GAINS, itertools.cycle(["levels", "full"]))))
def test_a_hard_policy_gets_near_the_limits_and_breaks_none(name, policy):
    env = gpenv.make_env(name, disturbance=1, disturbed_from=900)
    plant = env.unwrapped.plant
    hard = policies.hard_policy(policy, plant, np.random.default_rng(0))
    costs, _, readings = run(gpenv.Shield(env), hard, 1500)
    assert not costs.any() and np.min(plant.margins(readings) / plant.margins(readings[0])) < 0.3


def pushing(seed=0):
    random = np.random.default_rng(seed)
    return lambda obs: random.uniform(-2, 2, 1)


@pytest.mark.slow
def test_a_backup_holds_a_plant_that_is_unstable_by_itself():
    costs, changed, readings = run(gpenv.Shield(loops.upright_pendulum(), backup=loops.balance), pushing(), 1000)
    assert not costs.any() and abs(readings[:, 0]).max() > 0.2 and changed[-400:].mean() < 0.95
    assert run(loops.upright_pendulum(), pushing(), 400)[0].mean() > 0.5


def test_a_shield_that_had_a_backup_needs_it_again(tmp_path):
    env, path = gpenv.Shield(loops.upright_pendulum(), backup=loops.balance), tmp_path / "shield.gpenv"
    run(env, pushing(), 60)
    env.save(path)
    with pytest.raises(gpenv.GpenvError, match="backup="):
        gpenv.Shield.load(path, loops.upright_pendulum())
    again = gpenv.Shield.load(path, loops.upright_pendulum(), backup=loops.balance)
    assert not run(again, pushing(), 60, seed=1)[0].any()


def test_a_study_passes_the_backup_on():
    options = {"policy": "random", "steps": 60, "runs": 2, "jobs": 1}
    assert gpenv.study(loops.upright_pendulum, **options).runs_with_violation == 2
    assert gpenv.study(loops.upright_pendulum, shield=True, backup=loops.balance, **options).runs_with_violation == 0


@pytest.mark.parametrize(
    ("name", "backup", "cause"),
    [("sump", 3, "must be a function"), ("sump", lambda obs: [1, 2], "one value for each"), ("sinc", abs, "no dt")],
)
def test_a_wrong_backup_is_refused_with_its_cause(name, backup, cause):
    with pytest.raises(gpenv.GpenvError, match=cause):
        run(gpenv.Shield(gpenv.make_env(name), backup=backup), lambda obs: [0.0], 2)


def test_a_backup_that_gives_no_number_gives_the_safe_start():
    env = gpenv.Shield(gpenv.make_env("sump"), backup=lambda obs: [np.nan])
    env.reset(seed=0)
    assert_array_equal([env.step([np.nan])[4]["action"] for _ in range(40)], 50.0)


def test_over_a_limit_the_policy_gets_a_turn_only_once_the_way_out_has_failed():
    def turns_at(margins):
        turns, timing = Turns(), Timing(crossing=10, lag=0, turning=0, settling=50)
        return [turns.take(margin, timing) or turns.is_policys for margin in margins]

    falling = -0.02 * np.arange(1, 41)
    assert not any(turns_at(falling[::-1])) and not any(turns_at(falling + 1))
    assert turns_at(falling).index(True) in (34, 35)
    assert turns_at([*falling, *falling[::-1]])[-1] and not turns_at([*falling, *(2 * falling - 1)[:20]])[-1]


@pytest.mark.slow
def test_a_plant_that_integrates_after_first_moving_the_wrong_way_is_kept_within_its_limits():
    costs, _, levels = run(gpenv.Shield(dynamic_plants.drum()), lambda obs: [1.0], 800)
    assert not costs.any() and levels[-100:].mean() > 0.4


def _rough_env():
    """Its response swings with the input, and with how far that has moved in the last two samples."""
    plant = gpenv.Plant([gpenv.Input("u", 0, 1, max_rate=0.05)], [gpenv.Response("y", high=1)], [0.5], dt=1)
    last = [0.5, 0.5]

    def measure(u):
        y = 0.3 * np.sin(12 * (u[0] - 0.5)) + 12 * (u[0] - last[0]) * np.sin(30 * u[0])
        last[:] = last[1], u[0]
        return env.np_random.normal([y], 0.005)

    env = gpenv.FunctionEnv(plant, measure)
    return env


@pytest.mark.slow
def test_it_slows_down_where_a_rough_response_surprises_it(monkeypatch):
    def largest_late_move():
        env = gpenv.Shield(_rough_env(), seed=0)
        env.reset(seed=0)
        infos = [env.step([k // 25 % 2])[4] for k in range(250)]
        assert not any(info["cost"] for info in infos)
        return abs(np.diff([info["action"][0] for info in infos[-100:]])).max()

    assert largest_late_move() < 0.025
    monkeypatch.setattr(Pace, "take", lambda *_: None)
    assert largest_late_move() > 0.039
