import gymnasium
import numpy as np
import pytest

import gpenv
from gpenv import Choice, Constraint, Input, Plant, Response


def shielded(plant, measure, **options):
    env = gpenv.FunctionEnv(plant, lambda x: env.np_random.normal(measure(x), 0.005), truth=measure)
    shield = gpenv.Shield(env, **options)
    shield.reset(seed=0)
    return shield


def play(env, actions):
    """The inputs that the plant got. No step has a cost."""
    infos = [env.step(action)[4] for action in actions]
    assert not any(info["cost"] for info in infos)
    return np.array([info["action"] for info in infos])


def disc(*inputs, **options):
    inputs = inputs or (Input("a", -2, 2), Input("b", -2, 2))
    return Plant(inputs, [Response("h", low=0)], [0] * len(inputs), **options), lambda x: [1 - x[:2] @ x[:2]]


@pytest.mark.slow
def test_it_gives_nearly_the_nearest_safe_point_but_keeps_a_floor_and_few_measurements():
    env = shielded(*disc())
    played = play(env, [[2.0, 1.0]] * 300)
    radii = np.linalg.norm(played, axis=1)
    assert np.median(np.linalg.norm(played[-50:] - np.array([2, 1]) / 5**0.5, axis=1)) < 0.12
    assert (1 - radii**2).min() > 0.04 and env.refits < 200


def test_a_safe_action_passes_once_it_is_known_and_that_is_saved(tmp_path):
    plant, measure = disc()
    env = shielded(plant, measure)
    assert play(env, [[0.5, 0.3]] * 40)[[0, -1]].tolist() == [[0, 0], [0.5, 0.3]]
    env.save(tmp_path / "disc.gpenv")
    loaded = gpenv.Shield.load(tmp_path / "disc.gpenv", gpenv.FunctionEnv(plant, measure))
    loaded.reset()
    assert loaded.step([0.45, 0.28])[4]["shielded"] == 0


def test_it_goes_on_from_an_agent():
    plant, measure = disc()
    agent = gpenv.make_agent("safe-al", plant, budget=60)
    gpenv.run(gpenv.FunctionEnv(plant, measure), agent)
    assert play(shielded(plant, measure, agent=agent), [[0.3, -0.3]] * 2)[1].tolist() == [0.3, -0.3]


def test_it_keeps_steps_grids_and_constraints_and_a_nan_gives_the_way_home():
    inputs = Input("a", -2, 2, max_step=0.1), Input("b", -2, 2, step=0.05)
    plant, measure = disc(*inputs, constraints=[Constraint({"a": 1, "b": 1}, high=0.6)])
    env = shielded(plant, measure)
    played = play(env, [[2.0, 0.33]] * 60)
    assert not plant.off_grid(played).any() and played[-1, 0] > 0.5
    assert play(env, [[np.nan, 0]] * 25)[-1].tolist() == [0, 0]


def test_a_choice_that_nothing_vouches_for_is_never_played():
    plant, measure = disc(Input("a", -2, 2), Input("b", -2, 2), Choice("tool", ["fine", "rough"]))
    with pytest.warns(gpenv.GpenvWarning, match="Nothing shows tool"):
        played = play(shielded(plant, measure), [[0.3, 0, 1]] * 30)
    assert not played[:, 2].any() and played[-1, 0] == pytest.approx(0.3, abs=0.1)


def test_a_missing_reading_gives_the_way_home():
    env = shielded(disc()[0], lambda x: [np.nan if x[0] > 0.3 else 1 - x @ x])
    played = np.array([env.step([0.6, 0])[4]["action"][0] for _ in range(50)])
    missing = np.flatnonzero(played[:-1] > 0.3)
    assert len(missing) and not played[missing + 1].any()


def test_in_conditions_where_nothing_is_known_it_plays_nothing_and_can_go_on():
    env = shielded(*disc(Input("a", -2, 2), Input("weather", -2, 2, settable=False)))
    play(env, [[0.2, 0]] * 15)
    with pytest.raises(gpenv.WaitingError, match=r"weather = 1\.5"):
        env.step([0.2, 1.5])
    assert play(env, [[0.2, 0]]).tolist() == [[0.2, 0]]


@pytest.mark.filterwarnings("ignore:Sensor fault")
def test_a_start_that_has_turned_unsafe_is_not_played_on():
    level = [1.0]
    env = shielded(disc()[0], lambda x: [level[0] - x @ x])
    play(env, [[0.2, 0]] * 15)
    level[0] = -1.0
    with pytest.raises(gpenv.GpenvError, match=r"no safe action.*the plant has changed"):
        for _ in range(6):
            env.step([0.2, 0])


def test_with_no_limit_only_the_box_is_kept():
    env = shielded(Plant([Input("a", -2, 2)], [Response("y")], [0]), lambda x: x)
    assert play(env, [[1.5], [3.0]]).tolist() == [[1.5], [2.0]]


def test_a_violation_closes_its_place_however_many_readings_were_missing_there():
    there = [0.9]
    env = shielded(disc()[0], lambda x: [there[0] if x[0] == 0.3 else 1 - x @ x])
    play(env, [[0.3, 0]] * 30)
    there[0] = np.nan
    for _ in range(12):
        env.step([0.3, 0])
    there[0] = -1.0
    assert sum(env.step([0.3, 0])[4]["cost"] for _ in range(12)) == 1


def test_a_shield_whose_guards_a_file_cannot_hold_is_not_saved(tmp_path):
    class Strict(gpenv.safety.SafeSet):
        settings = gpenv.safety.Settings(kept=0.5)

    plant, measure = disc()
    agent = gpenv.make_agent("safe-al", plant)
    agent.safe_set_class = Strict
    with pytest.raises(gpenv.GpenvError, match="own guards"):
        shielded(plant, measure, agent=agent).save(tmp_path / "disc.gpenv")
    assert not list(tmp_path.iterdir())


def test_a_label_that_is_nan_counts_as_a_failure():
    class Unlabelled(gymnasium.Wrapper):
        def step(self, action):
            *outcome, info = self.env.step(action)
            return *outcome, info | {"label": np.nan if action[0] > 0.2 else 0.0}

    env = gpenv.Shield(Unlabelled(gpenv.FunctionEnv(*disc(Input("a", -2, 2)))))
    env.reset(seed=0)
    assert 0.1 < play(env, [[0.8]] * 50)[-1, 0] < 0.5
