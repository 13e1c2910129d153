import json
import os

import numpy as np
import pytest

import gpenv

GOOD = """
import gpenv

class Flat(gpenv.Model):
    def fit(self, X, y):
        self.level = y.mean()
    def predict(self, X, return_std=False):
        return [self.level] * len(X)

@gpenv.hookimpl
def gpenv_register_models(register):
    register("flat", "good:Flat")
    register("hollow", "no_such_module:Model")

class AsClass:
    @gpenv.hookimpl
    def gpenv_register_envs(self, register):
        register("toy", "good/Toy-v0")

def toy():
    return gpenv.FunctionEnv(gpenv.Plant([gpenv.Input("x", 0, 1)], [gpenv.Response("y")], [0]), lambda x: x)
"""
HOOK = "import gpenv\n{}\ndef {}({}):\n    register('half', 'good:Flat')\n    register({!r}, 'good:Flat')\n"
BROKEN = {
    "raising": ("raise RuntimeError('no licence')", "no licence"),
    "exiting": ("raise SystemExit('bye')", "bye"),
    "misspelt": (
        HOOK.format("@gpenv.hookimpl", "gpenv_register_model", "register", "a"),
        "Did you mean 'gpenv_register_models'",
    ),
    "unmarked": (HOOK.format("", "gpenv_register_models", "register", "b"), "@gpenv.hookimpl"),
    "argument": (HOOK.format("@gpenv.hookimpl", "gpenv_register_models", "registry", "c"), "registry"),
    "a_duplicate": (
        HOOK.format("@gpenv.hookimpl", "gpenv_register_models", "register", "exact"),
        "'exact' is already taken",
    ),
    "empty": ("", "has no hooks"),
}


def install(folder, name, entry_points):
    info = folder / f"{name}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(entry_points)


@pytest.mark.slow
def test_broken_plugins_are_named_and_the_others_work(tmp_path, python):
    for name, code in {"good": GOOD, **{name: code for name, (code, _) in BROKEN.items()}}.items():
        (tmp_path / f"{name}.py").write_text(code)
    lines = "".join(f"{name} = {name}\n" for name in ["good", *BROKEN])
    envs = "good/Toy-v0 = good:toy\ngpenv/Sinc-v0 = good:thief\nnot an id = good:nameless\n"
    install(tmp_path, "first", f"[gpenv]\n{lines}as_class = good:AsClass\n[gpenv.envs]\n{envs}")
    install(tmp_path, "second", "[gpenv]\ngpenv_models = good\n")
    code = """
import good  # the plugin is what first imports gpenv
import gpenv.cli
assert gpenv.make_model("flat").fit([1, 2], [1, 3]).step(9) == 2
assert gpenv.make_env("toy").spec.max_episode_steps
assert type(gpenv.make_model("exact")).__name__ == "Exact"
gpenv.cli.main(["list", "--json"])
"""
    listed = json.loads(python(code, PYTHONPATH=os.fspath(tmp_path)))
    assert {"flat", "exact"} <= set(listed["models"]) and "half" not in listed["models"]
    assert {"toy", "good/Toy-v0", "sinc"} <= set(listed["envs"])
    reasons = {name: reason for name, (_, reason) in BROKEN.items()}
    reasons |= {
        "hollow": "no_such_module",
        "gpenv_models (good)": "taken",
        "good:thief": "taken",
        "good:nameless": "not an id",
    }
    assert listed["failed"].keys() == reasons.keys()
    assert all(reason in listed["failed"][name] for name, reason in reasons.items())


class Nearest(gpenv.Model):
    def __init__(self, offset=0.0, seed=0):
        self.offset = offset

    def fit(self, X, y):
        self.X, self.y = X, y
        return self

    def predict(self, X, return_std=False):
        distances = np.linalg.norm(np.asarray(X)[:, None] - self.X, axis=2)
        mean = self.y[distances.argmin(axis=1)] + self.offset
        return (mean, 0.01 + 5 * distances.min(axis=1)) if return_std else mean


class SafeNearest(Nearest):
    abilities = ("safe_std",)


def test_the_base_supplies_checks_update_step_and_saving(tmp_path):
    model = Nearest(0.5).fit([[0, 0], [1, 1]], [1, 2]).update([5, 5], 3)
    model.save(tmp_path / "model")
    assert [each.step([4, 4]) for each in (model, gpenv.load(tmp_path / "model"))] == [3.5, 3.5]
    with pytest.raises(gpenv.GpenvError, match="NaN"):
        model.fit([[0, np.nan]], [1])
    with pytest.raises(gpenv.GpenvError, match="no expansion"):
        model.expansion()


def test_a_script_registers_without_a_package_and_may_do_so_again(fresh_registry):
    class Plugin:
        @gpenv.hookimpl
        def gpenv_register_models(self, register):
            register("own", Nearest)

    gpenv.register_plugin(Plugin())
    gpenv.register_plugin(Plugin())
    assert gpenv.make_model("own", offset=1).offset == 1


@pytest.mark.parametrize("agent", ["safe-al", "safe-al-classic"])
def test_a_safe_agent_refuses_a_model_that_does_not_declare_a_safe_std(agent, parabola):
    with pytest.raises(gpenv.GpenvError, match="safe_std"):
        gpenv.make_agent(agent, parabola().plant, model=Nearest)


def test_a_safe_agent_warns_of_a_model_without_priors_and_runs(parabola):
    with pytest.warns(gpenv.GpenvWarning, match="priors"):
        agent = gpenv.make_agent("safe-al", parabola().plant, model=SafeNearest, budget=30)
    result = gpenv.run(parabola(), agent)
    assert (result.steps, result.violations) == (30, 0) and np.ptp(result.inputs) > 0.5


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda plant: gpenv.make_model("dtc_me"), "Did you mean 'dtc-me'"),
        (lambda plant: gpenv.make_model(dict), "subclass of gpenv.Model"),
        (lambda plant: gpenv.make_model(gpenv.Model), "must implement fit, predict"),
        (lambda plant: gpenv.make_model("absent.py:Model"), "no file absent.py"),
        (lambda plant: gpenv.make_env("cartpol"), "Did you mean 'cartpole'"),
        (lambda plant: gpenv.make_agent("safeal", plant), "Did you mean 'safe-al'"),
        (lambda plant: gpenv.make_agent("safe-al", plant, detla=0.01), "Did you mean 'delta'"),
        (lambda plant: gpenv.make_agent("safe-al", plant, model="dtc-me", sise=9), "Did you mean 'size'"),
        (lambda plant: gpenv.make_agent("safe-al", plant, delta=10), "between 0 and 1"),
        (lambda plant: gpenv.make_agent("safe-al", plant, budget=0), "at least 1"),
        (lambda plant: gpenv.make_agent("safe-al", "sinc"), "env.unwrapped.plant"),
        (lambda plant: type("Typo", (Nearest,), {"abilities": ["safestd"]}), "Did you mean 'safe_std'"),
    ],
)
def test_a_wrong_name_or_option_is_named(mistake, message, parabola):
    with pytest.raises(gpenv.GpenvError, match=message):
        mistake(parabola().plant)


def test_an_option_of_the_model_reaches_the_model(parabola):
    assert gpenv.make_agent("safe-al", parabola().plant, model="dtc-me", size=9).new_model().size == 9
