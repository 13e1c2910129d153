"""The shield on dynamic plants, and what it does on both kinds."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose, assert_array_equal

import gpenv
from gpenv.safety import Guard, Outlook
from gpenv.safety.shield import records

pytestmark = pytest.mark.filterwarnings("ignore:.*WARN")


class Heater(gpenv.PlantEnv):
    """A lag of 10 samples. A steady 0.5 reaches the limit, and the input may change by 0.05."""

    def __init__(self, limit=1.0):
        super().__init__(
            gpenv.Plant([gpenv.Input("u", 0, 1, max_rate=0.05)], [gpenv.Response("y", high=limit)], [0], dt=1)
        )
        self.gain, self.first, self.is_dead, self.fails_above = 2.0, 0.0, False, np.inf

    def restart(self, options):
        self.y = self.first

    def apply(self, inputs):
        self.y += (self.gain * inputs[0] - self.y) / 10
        reading = np.nan if self.is_dead else self.np_random.normal(self.y, 0.003)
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


def test_from_no_data_full_throttle_gets_most_of_the_margin_and_breaks_nothing():
    u, y, costs, changed = play(started(Heater()), [1.0] * 1500)
    assert not costs.any() and changed.all() and not u[:20].any()
    assert 0.85 < y[-200:].mean() < 0.98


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
    first = np.argmax(y > 0.51)
    assert first and not u[first : first + 10].min() and y[first + 50 :].max() < 0.51


def test_after_one_failed_sample_it_goes_all_the_way_home(learned):
    play(learned, [0.3] * 60)
    learned.unwrapped.fails_above = 0.0
    learned.step([0.3])
    learned.unwrapped.fails_above = np.inf
    assert play(learned, [0.3] * 8)[0].min() == 0


def test_it_backs_off_when_the_readings_leave_its_forecasts(learned):
    play(learned, [1.0] * 100)
    before = learned.step([1.0])[4]["action"]
    learned.unwrapped.gain = 2.3
    u, _, costs, _ = play(learned, [1.0] * 40)
    assert not costs.any() and u[-10:].mean() < 0.9 * before


def test_a_move_unlike_all_before_it_must_keep_more_margin():
    plant = gpenv.Plant(
        [gpenv.Input(name, 0, 1, max_rate=0.1) for name in "ab"], [gpenv.Response("y", high=3)], [0, 0], dt=1
    )
    env = started(gpenv.FunctionEnv(plant, lambda u: [u.sum()]))
    play(env, [[0.3, 0.3]] * 900)
    lookahead = env._governor._backups.lookahead

    def added(change):
        path = (lookahead.position + change)[None]
        return lookahead.evidence(path, lookahead.limits).limits[0].floor - lookahead.limits[0].floor

    assert added([0.01, 0.01]) == pytest.approx(0, abs=1e-9) and added([0.01, -0.01]) > 0.2


@pytest.mark.slow
def test_old_samples_are_forgotten_and_it_stays_safe(monkeypatch, tmp_path):
    monkeypatch.setattr(records, "MOST_ROWS", 800)
    env = started(Heater())
    _, y, costs, _ = play(env, ([1.0] * 150 + [0.0] * 50) * 15)
    assert not costs.any() and y[-400:].max() > 0.7 and len(env._governor.knowledge().history) < 1600


@pytest.mark.parametrize(("first", "cause"), [(1.5, "over the limit"), (0.5, "and was")])
def test_an_env_that_is_not_at_the_start_after_a_reset_is_refused(learned, first, cause):
    learned.unwrapped.first = first
    with pytest.raises(gpenv.GpenvError, match=f"not at the safe start.*{cause}"):
        learned.reset()
    with pytest.raises(gpenv.GpenvError, match="reset"):
        learned.step([0.0])


def test_with_no_data_an_env_that_keeps_moving_at_the_start_is_refused():
    env = Heater()
    env.first = 0.7
    with pytest.raises(gpenv.GpenvError, match="keeps moving"):
        play(started(env), [1.0] * 40)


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
    assert_allclose(infos[-1]["shielded"], [1, 0])
    assert infos[-1]["action"][0, 0] > 0
