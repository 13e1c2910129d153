"""Whatever gives a setting out passes the same gate and the same guards, a user's own among them."""

import gymnasium
import numpy as np
import pytest

import gpenv
from gpenv.safety import Guard, GuardedAgent, SafeSet

FAST = [[2600, 20], [3000, 25]]  # safe, but for the redline


def below_redline(evidence):
    return evidence.X[:, 0] < 2500


class Strict(SafeSet):
    step_guards = (*SafeSet.step_guards, Guard(below_redline))


class Fastest(GuardedAgent):
    safe_set_class = Strict

    def score(self, X):
        return X[:, 0]


class ByMethod(Fastest):
    safe_set_class = SafeSet

    def new_safe_set(self, history):
        return Strict(history, self.new_model, **self._safe_set_terms())


class StrictOptimizer(gpenv.agent_class("safe-opt")):
    safe_set_class = Strict


@pytest.fixture(scope="module", params=[Fastest, ByMethod, StrictOptimizer])
def strict(request, Engine):
    """It has older measurements beyond the redline, and has then run."""
    engine = Engine()
    goal = {"maximize": "power"} if request.param is StrictOptimizer else {}
    agent = request.param(engine.plant, budget=35, **goal)
    X = [[2000, 20]] * 4 + [[speed, 22] for speed in range(2100, 3200, 100)]
    agent.update(X, [engine.measure(x) for x in X])
    return agent, gpenv.run(engine.env(), agent)


@pytest.mark.slow
def test_a_guard_holds_for_steps_and_for_every_answer(strict):
    agent, result = strict
    assert result.inputs[:, 0].max() < 2500 and not agent.is_safe(FAST).any()
    assert 2450 < agent.best(maximize="power", at={"load": 22})[0] < 2500
    assert agent.front(maximize="power", minimize="exhaust")[:, 0].max() < 2500
    rows = agent.map(maximize="power", over={"speed": [2200, 2800]})
    assert rows["load"].isna().tolist() == [False, True]
    assert agent.why_not([2600, 22]) == ["below_redline"]  # though it was measured, and was healthy


def test_a_shield_keeps_the_guard_and_a_file_or_an_export_refuses(strict, Engine, tmp_path):
    agent, _ = strict
    env = gpenv.Shield(Engine().env(), agent)
    env.reset(seed=0)
    assert 2400 < max(env.step([3000, 22])[-1]["action"][0] for _ in range(5)) < 2500
    with pytest.raises(gpenv.GpenvError, match="guard"):
        env.save(tmp_path / "shield")
    with pytest.warns(gpenv.GpenvWarning, match="safe region .* is left out"):
        gpenv.export_c(agent, tmp_path / "c")
    assert "is_safe" not in (tmp_path / "c" / "model.h").read_text()


def test_the_way_back_goes_round_what_a_guard_refuses():
    def off_resonance(evidence):
        return np.linalg.norm(evidence.X - [0.2, 0], axis=1) > 0.05

    class Around(Fastest):
        class safe_set_class(SafeSet):
            step_guards = (*SafeSet.step_guards, Guard(off_resonance))

    inputs = [gpenv.Input(name, 0, 1, max_step=0.1) for name in "ab"]
    agent = Around(gpenv.Plant(inputs, [gpenv.Response("y", high=1)], [0, 0]))
    X = [[0, 0]] * 4 + [[0.1, 0], [0.2, 0], [0.2, 0.1], [0.3, 0]]
    agent.update(X, np.random.default_rng(0).normal(0, 0.01, len(X)))
    agent.update([0.3, 0], [0.004])
    assert [0.2, 0.1] in agent.way_back().tolist() and [0.2, 0] not in agent.way_back().tolist()


def test_the_gate_refuses_a_plan_of_a_subclass_that_its_guard_refuses(Engine):
    class Rash(Fastest):
        def plan(self):
            return np.array([FAST[0]])

    with pytest.raises(gpenv.GpenvError, match="refused by a guard of its own"):
        Rash(Engine().plant).step()


def test_a_shield_has_its_agent_s_delta_and_a_remake_of_a_loaded_one_knows_all(tmp_path):
    env = gpenv.make_env("parabola")
    agent = gpenv.make_agent("safe-al", env.unwrapped.plant, budget=25, delta=0.01, warning=0.05)
    gpenv.run(env, agent)
    gpenv.Shield(env, agent).save(tmp_path / "shield")
    loaded = gpenv.Shield.load(tmp_path / "shield", gpenv.make_env("parabola"))
    options = loaded.spec.additional_wrappers[-1].kwargs
    assert (options["delta"], options["warning"]) == (0.01, 0.05)
    remade, known = gymnasium.make(loaded.spec), agent.history.inputs[-1]
    remade.reset(seed=0)
    assert not remade.step(known)[-1]["shielded"]


def measured(made, engine, count):
    for _ in range(count):
        inputs = made.ask()["inputs"]
        made.tell(dict(zip(engine.plant.response_names, engine.measure(list(inputs.values())), strict=True)))


@pytest.mark.slow
def test_pending_rows_are_withdrawn_when_the_bench_has_fallen_back(Engine, tmp_path):
    engine = Engine(max_step=100)
    made = gpenv.Campaign.init(tmp_path / "c", engine.plant, minimize="power")
    measured(made, engine, 25)
    before = made.ask(count=3)["proposals"]
    assert abs(before[0]["inputs"]["speed"] - 2000) > 300
    made.tell({"speed": 2000, "load": 20, "power": 4.01, "exhaust": 681}, before[0]["id"])
    assert all(abs(each["inputs"]["speed"] - 2000) <= 100 + 1e-6 for each in made.ask(count=3)["proposals"])


def test_pending_rows_are_withdrawn_when_the_conditions_have_changed(tmp_path, random):
    inputs = [gpenv.Input("load", 0, 100), gpenv.Input("room", 0, 40, settable=False)]
    made = gpenv.Campaign.init(tmp_path / "c", gpenv.Plant(inputs, [gpenv.Response("heat", high=900)], [20, 20]))
    for _ in range(12):
        made.tell({"heat": random.normal(600 + 3 * made.ask()["inputs"]["load"], 2), "room": 20})
    first, *others = made.ask(count=3)["proposals"]
    made.tell({"heat": 605 + 3 * first["inputs"]["load"], "room": 35}, first["id"])
    after = made.ask(count=3)["proposals"]
    assert others and all(each["inputs"]["room"] == 35 for each in after)
    assert not {each["id"] for each in others} & set(made.status()["all_pending"])


def capped(cap, rule=None):
    def below_cap(evidence):
        return evidence.X[:, 0] < cap

    class Capped(Fastest):
        class safe_set_class(SafeSet):
            step_guards = (*SafeSet.step_guards, Guard(rule or below_cap))

    return Capped


@pytest.mark.parametrize(
    ("rule", "cause"),
    [(lambda evidence: 2500 - evidence.X[:, 0], "not numbers"), (lambda evidence: evidence.X < 2500, "one verdict")],
)
def test_a_guard_that_gives_no_verdicts_is_refused(Engine, rule, cause):
    with pytest.raises(gpenv.GpenvError, match=cause):
        capped(None, rule)(Engine().plant).step()


def test_a_campaign_keeps_the_class_that_it_was_given_and_refuses_a_laxer_one_of_that_name(Engine, tmp_path):
    given, laxer = capped(3000), capped(4000)
    made = gpenv.Campaign.init(tmp_path / "c", Engine().plant, given)
    assert type(made.agent()) is given
    gpenv.Campaign.init(tmp_path / "other", Engine().plant, laxer)
    with pytest.raises(gpenv.GpenvError, match=r"under the guard below_cap.* allows more"):
        made.ask()


def test_a_guard_that_was_set_on_one_agent_is_not_lost_in_silence(Engine):
    engine = Engine()
    agent = gpenv.make_agent("safe-al", engine.plant, budget=5)
    agent.safe_set_class = Strict
    with pytest.raises(gpenv.GpenvError, match="under the guard below_redline"):
        gpenv.run(engine.env(), agent).rebuild_agent()


def test_safe_opt_takes_a_user_s_settings_in_place_of_its_own(Engine):
    class Careful(gpenv.agent_class("safe-opt")):
        class safe_set_class(SafeSet):
            settings = gpenv.safety.Settings(buffer=2.0)

    assert Careful(Engine().plant, maximize="power").branches.settings == SafeSet.settings
