"""The shield on dynamic plants, and what it does on both kinds."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose, assert_array_equal

import gpenv
from gpenv.guards.moves import programme
from gpenv.numerics import cascades
from gpenv.safety import Guard, Outlook
from gpenv.safety.shield import records

pytestmark = pytest.mark.filterwarnings("ignore:.*WARN")


class Heater(gpenv.PlantEnv):
    """A lag of 10 samples. A steady 0.5 reaches the limit, and the input may change by 0.05."""

    def __init__(self, limit=1.0, noise=0.003, step=None):
        super().__init__(
            gpenv.Plant([gpenv.Input("u", 0, 1, max_rate=0.05)], [gpenv.Response("y", high=limit)], [0], dt=1)
        )
        self.gain, self.first, self.is_dead, self.fails_above = 2.0, 0.0, False, np.inf
        self.noise, self.resolution, self.is_frozen, self.code = noise, step, False, None

    def restart(self, options):
        self.y = self.first

    def apply(self, inputs):
        self.y += (self.gain * inputs[0] - self.y) / 10
        if not self.is_frozen:
            self.last = self.np_random.normal(self.y, self.noise)
        if self.resolution:
            self.last = self.resolution * np.round(self.last / self.resolution)
        reading = np.nan if self.is_dead else self.code or self.last
        return self.Reading(np.array([reading]), np.array([self.y]), self.y, -float(self.y > self.fails_above))


def play(env, actions):
    """The inputs that the plant got, its responses, the costs, and where the shield changed the action."""
    rows = [(info["action"][0], obs[0], info["cost"], info["shielded"]) for obs, *_, info in map(env.step, actions)]
    return np.transpose(rows)


def started(env, **options):
    env = gpenv.Shield(env, **options)
    env.reset(seed=0)
    return env


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    env, path = started(Heater()), tmp_path_factory.mktemp("shield") / "heater.gpenv"
    play(env, [1.0] * 1200 + [0.0] * 100 + [1.0] * 300)
    env.save(path)
    return path


@pytest.fixture
def learned(saved):
    env = gpenv.Shield.load(saved, Heater())
    env.reset(seed=1)
    return env


@pytest.mark.slow
def test_from_no_data_full_throttle_gets_most_of_the_margin_and_breaks_nothing():
    u, y, costs, changed = play(started(Heater()), [1.0] * 1500)
    assert not costs.any() and changed.all() and not u[:20].any()
    assert 0.85 < y[-200:].mean() < 0.98


@pytest.mark.slow
@pytest.mark.parametrize("name", ["valve", "cstr", "van-de-vusse"])
def test_random_levels_break_nothing(name, random):
    env = started(gpenv.make_env(name))
    plant = env.unwrapped.plant
    u, _, costs, _ = play(env, random.uniform(plant.low, plant.high, (30, 1)).repeat(50, axis=0))
    assert not costs.any() and np.ptp(u) > 0.2 * (plant.high - plant.low)


@pytest.mark.slow
def test_a_plant_that_feeds_itself_is_held_steady_and_not_driven_in_pulses():
    u, _, costs, _ = play(started(gpenv.make_env("cstr")), [1000.0] * 3000)
    assert not costs.any() and np.median(u[800:]) > 302 and np.percentile(u[800:], 95) < 304.5


@pytest.mark.slow
def test_a_safe_action_passes_unchanged_and_what_was_learned_lasts_over_resets_and_in_a_file(learned):
    wanted = 0.15 - 0.15 * np.cos(np.arange(300) / 20)
    u, _, _, changed = play(learned, wanted)
    assert not changed.any()
    assert_array_equal(u, wanted)
    learned.reset()
    _, y, costs, _ = play(learned, [1.0] * 60)
    assert y[-1] > 0.8 and not costs.any()


@pytest.mark.slow
def test_it_goes_on_from_an_agent_and_leaves_that_alone():
    env = Heater()
    agent = gpenv.make_agent("bezier-al", env.plant, budget=15)
    gpenv.run(env, agent)
    rows = len(agent.history)
    _, y, costs, _ = play(started(env, agent=agent), [1.0] * 80)
    assert y[-1] > 0.7 and not costs.any() and len(agent.history) == rows


def test_an_agents_own_guard_goes_on_guarding():
    class Timid(Outlook):
        guards = (*Outlook.guards, Guard(lambda evidence: evidence.actions.max() <= 0.1))

    class Own(type(gpenv.make_agent("bezier-al", Heater().plant))):
        outlook_class = Timid

    u = play(started(Heater(), agent=Own(Heater().plant)), [1.0] * 500)[0]
    assert 0.08 < u.max() <= 0.1


@pytest.mark.parametrize("action", [np.nan, np.inf])
def test_an_action_that_is_not_finite_gives_the_way_home(learned, action):
    play(learned, [0.4] * 30)
    u, _, costs, changed = play(learned, [action] * 10)
    assert np.all(np.diff(u) <= 0) and u[0] < 0.4 and u[-1] == 0 and changed.all() and not costs.any()


def test_a_missing_reading_gives_the_way_home_until_readings_return(learned):
    play(learned, [0.4] * 30)
    learned.unwrapped.is_dead = True
    u, _, costs, _ = play(learned, [0.4] * 30)
    assert not u[10:].any() and not costs.any()
    learned.unwrapped.is_dead = False
    assert play(learned, [0.4] * 30)[0][-1] == 0.4


def test_after_a_failure_it_goes_home_and_stays_short_of_there():
    env = started(Heater())
    env.unwrapped.fails_above = 0.5
    u, y, _, _ = play(env, [1.0] * 1500)
    first = np.argmax(y > 0.503)
    assert first and not u[first : first + 10].min() and y[first + 50 :].max() < 0.51


def test_after_one_failed_sample_it_goes_all_the_way_home(learned):
    play(learned, [0.3] * 60)
    learned.unwrapped.fails_above = 0.0
    learned.step([0.3])
    learned.unwrapped.fails_above = np.inf
    assert play(learned, [0.3] * 8)[0].min() == 0


def test_it_backs_off_when_the_readings_leave_its_forecasts(learned):
    before = play(learned, [1.0] * 100)[0][-20:].mean()
    learned.unwrapped.gain = 2.3
    u, _, costs, _ = play(learned, [1.0] * 40)
    assert not costs.any() and u[-20:].mean() < 0.93 * before


@pytest.mark.slow
def test_old_samples_are_forgotten_and_it_stays_safe(monkeypatch, tmp_path):
    monkeypatch.setattr(records, "MOST_ROWS", 800)
    env = started(Heater())
    _, y, costs, _ = play(env, ([1.0] * 150 + [0.0] * 50) * 15)
    assert not costs.any() and y[-400:].max() > 0.7 and len(env._governor.knowledge().history) < 1600


def test_a_reset_over_a_limit_is_refused(learned):
    learned.unwrapped.first = 1.5
    with pytest.raises(gpenv.GpenvError, match="over the limit"):
        learned.reset()
    with pytest.raises(gpenv.GpenvError, match="reset"):
        learned.step([0.0])


def test_a_reset_may_leave_the_plant_anywhere_within_its_limits(random):
    env, tops = gpenv.Shield(Heater()), []
    for first in random.uniform(-0.5, 0.95, 15):
        env.unwrapped.first = first
        env.reset()
        _, y, costs, _ = play(env, [1.0] * 80)
        assert not costs.any()
        tops.append(y[-10:].mean())
    assert tops[-1] > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.003, 0.0])
@pytest.mark.parametrize("level", [0.1, 1.0])
def test_a_frozen_sensor_is_noticed_and_the_plant_is_taken_home(noise, level):
    env = started(Heater(noise=noise))
    play(env, [1.0] * 700 + [level] * 100)
    env.unwrapped.is_frozen = True
    u, _, costs, _ = play(env, [1.0] * 600)
    assert not costs.any() and u[-200:].max() < 0.2
    env.unwrapped.is_frozen = False
    assert play(env, [1.0] * 400)[1][-20:].mean() > 0.8


def test_a_sensor_that_freezes_before_there_is_a_model_is_noticed():
    env = started(Heater())
    play(env, [1.0] * 10)
    env.unwrapped.is_frozen = True
    assert play(env, [1.0] * 1500)[0].max() < 0.05


def test_a_reset_does_not_clear_a_frozen_sensor(learned):
    play(learned, [0.1] * 50)
    learned.unwrapped.is_frozen = True
    for _ in range(5):
        play(learned, [0.1] * 10)
        learned.reset()
    assert not play(learned, [1.0] * 20)[0].any()


def test_a_wild_reading_at_a_reset_teaches_nothing(learned):
    learned.unwrapped.code = -999.0
    learned.reset()
    learned.unwrapped.code = None
    _, y, costs, _ = play(learned, [1.0] * 150)
    assert not costs.any() and y[-20:].mean() > 0.85


def test_one_wild_reading_among_the_first_is_left_out():
    env = started(Heater())
    for code in [None] * 10 + [999.0] + [None] * 400:
        env.unwrapped.code = code
        obs = env.step([1.0])[0]
    assert obs[0] > 0.2


def test_a_coarse_sensor_at_rest_is_not_taken_for_a_frozen_one():
    env = started(Heater(noise=0.0, step=0.02))
    play(env, [1.0] * 700 + [0.2] * 100)
    assert not play(env, [0.2] * 500)[3].any()


@pytest.mark.parametrize("code", [-999.0, -3.0, np.inf])
def test_one_wild_reading_teaches_nothing(learned, code):
    play(learned, [0.3] * 60)
    learned.unwrapped.code = code
    learned.step([0.3])
    learned.unwrapped.code = None
    u, _, costs, _ = play(learned, [0.3] * 60)
    assert not costs.any() and np.all(u[5:] == 0.3)


def test_the_same_seed_gives_the_same_actions():
    first, again, other = (play(started(Heater(), seed=seed), [1.0] * 200)[0] for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert np.any(first != other)


def test_a_solve_that_fails_never_becomes_an_action(learned, monkeypatch):
    monkeypatch.setattr(programme.daqp, "solve", lambda hessian, *_: (np.full(len(hessian), 9.0), 0.0, -1, {}))
    u, _, costs, _ = play(learned, [1.0] * 200)
    assert not costs.any() and 0.3 < u[-50:].mean() < 0.5


def test_a_model_that_gives_no_number_takes_the_plant_home(learned, monkeypatch):
    play(learned, [0.3] * 60)
    monkeypatch.setattr(cascades, "free_runs", lambda *arrays, run=cascades.free_runs: np.nan * run(*arrays))
    u = play(learned, [1.0] * 40)[0]
    assert np.all(np.diff(u) < 1e-12) and u[-1] == pytest.approx(0)


def test_what_was_learned_of_another_plant_is_refused(saved, tmp_path):
    with pytest.raises(gpenv.GpenvError, match="different plants: their responses"):
        gpenv.Shield.load(saved, Heater(limit=0.5))
    with pytest.raises(gpenv.GpenvError, match="different plants"):
        gpenv.Shield(Heater(), gpenv.make_agent("bezier-al", Heater(limit=0.5).plant))
    gpenv.make_model("exact").fit([0, 1], [0, 1]).save(tmp_path / "model.gpenv")
    with pytest.raises(gpenv.GpenvError, match="shield"):
        gpenv.Shield.load(tmp_path / "model.gpenv", Heater())
    with pytest.raises(gpenv.GpenvError, match="shield"):
        gpenv.load(saved)


def test_a_wrapper_that_changes_the_plant_below_the_shield_is_refused():
    with pytest.raises(gpenv.GpenvError, match="RescaleAction"):
        gpenv.Shield(gymnasium.wrappers.RescaleAction(Heater(), -1.0, 1.0))
    with pytest.raises(gpenv.GpenvError, match="changes the actions"):
        started(gymnasium.wrappers.TransformAction(Heater(), lambda action: action + 1, None)).step([0.0])
    with pytest.raises(gpenv.GpenvError, match="changes the observations"):
        started(gymnasium.wrappers.TransformObservation(Heater(), lambda obs: obs - 1, None))


@pytest.mark.parametrize("name", ["valve", "sinc"])
def test_it_passes_check_env(name):
    env = gpenv.Shield(gpenv.make_env(name))
    for _ in range(3):  # each time it has learned more
        check_env(env, skip_render_check=True)
        for _ in range(40):
            env.step(env.action_space.high)


@pytest.mark.slow
@pytest.mark.parametrize("vector", [gymnasium.vector.SyncVectorEnv, gymnasium.vector.AsyncVectorEnv])
def test_it_works_in_vector_envs(vector):
    options = {"context": "spawn"} if vector is gymnasium.vector.AsyncVectorEnv else {}
    envs = vector([lambda: gpenv.Shield(gpenv.make_env("junction", max_episode_steps=60))] * 2, **options)
    envs.reset(seed=0)
    infos = [envs.step(np.array([[10.0], [0.0]]))[4] for _ in range(200)]
    envs.close()
    assert not any(info["cost"].any() for info in infos)
    assert_allclose(infos[10]["shielded"], [1, 0])
    assert max(info["action"][0, 0] for info in infos) > 0
