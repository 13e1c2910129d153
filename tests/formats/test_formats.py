"""Files of each format version open, and give what they gave when they were written."""

import dataclasses
import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
from gpenv.registry import loader
from gpenv.runs import journal

FOLDERS = sorted(Path(__file__).parent.glob("v*"))
FIXTURES = [path for folder in FOLDERS for path in sorted(folder.iterdir()) if path.suffix != ".json"]
ROOT = Path(__file__).parents[2]
POINTS = np.linspace([0.5, 2.0], [2.5, 1.0], 5)


# The files name the code from here to `lagging_env`, or hold values that it gave. It must stay as it is.


def physics(X):
    return X[:, 0] * X[:, 1]


def cauchy(X, Z, length):
    return 1 / (1 + np.sum((X[:, None] - Z[None]) ** 2, axis=2) / length**2)


class SelfMarking(gpenv.Agent):
    """A plugin that marks its targets itself. Its option is a dict whose keys are not text."""

    plant_kinds = ("dynamic",)

    def __init__(self, plant, levels, **options):
        super().__init__(plant, **options)
        self.targets = gpenv.Targets(np.reshape(list(levels.values()), (-1, 1)), np.zeros((len(levels), 1)))
        self.aim = None

    def plan(self):
        self.aim = self.targets.reached.argmin()
        return np.vstack([self.targets.inputs[self.aim].round(2), [0.0]])

    def update(self, *arguments, **named):
        super().update(*arguments, **named)
        if self.aim is not None:
            self.targets.reached[self.aim] = True


def disc_env():
    inputs = [gpenv.Input("a", -2, 2), gpenv.Input("b", -2, 2)]
    plant = gpenv.Plant(inputs, [gpenv.Response("h", low=0)], [0, 0])
    env = gpenv.FunctionEnv(plant, lambda x: env.np_random.normal(1 - x @ x, 0.003))
    return env


def lagging_env():
    """A lag of 4 samples, which reaches its limit at a steady input of 0.5."""
    plant = gpenv.Plant([gpenv.Input("u", 0, 1, max_rate=0.1)], [gpenv.Response("y", high=1)], [0], dt=1)
    level = np.zeros(1)

    def measure(u):
        level[:] += (2 * u - level) / 4
        return env.np_random.normal(level, 0.003)

    env = gpenv.FunctionEnv(plant, measure, reset=lambda _: level.fill(0))
    return env


def header_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))


def of_dynamic_model(model):
    from_rest = model.simulate(POINTS, return_std=True)
    if isinstance(model, gpenv.StateSpace):
        return {"from rest": from_rest}
    initial = np.full((model.lags.output_order, *from_rest[0].shape[1:]), 0.1)
    return {"from rest": from_rest, "free run": model.simulate(POINTS, initial, return_std=True)}


def of_static_model(model):
    """Before an update, and after one."""
    points = POINTS
    if isinstance(model, gpenv.WithChoices):
        points = [[*point, oil] for point, oil in zip(POINTS, ["thin", "thick", "none", "thick", "thin"], strict=True)]
    before = model.predict(points, return_std=True)
    model.update(points[:1], np.ones(np.shape(before[0][:1])))
    return {"predicted": before, "updated": model.predict(points), "inputs": model.input_names}


def of_controller(control):
    """Its actions depend on how a release tunes it, so only its options and its model are held."""
    run = control.model.forecast(control.model.start([[0.1]]), np.full((5, 1), 0.3))
    held = gpenv.control.regulate(lagging_env(), control, {"y": 0.5}, 60).offset < 0.02
    return {"options": [control.track, control.weights, control.effort, control.learns], "run": run, "held": held}


def of_shield(path):
    """What it writes when it is saved again, and whether it changes an action that it has learned and an unsafe one."""
    if "dynamic" in path.name:
        env, learned, unsafe = lagging_env(), [0.04], [1.0]
    else:
        env, learned, unsafe = disc_env(), [0.4, 0.2], [2.0, 2.0]
    shield = gpenv.Shield.load(path, env)
    shield.save(path)
    record = header_of(path)["model"]
    with np.load(path) as arrays:
        sums = {name: np.nansum(arrays[column["value"]]) for name, column in record["rows"].items()}
    shield.reset(seed=0)
    shielded = [shield.step(action)[4]["shielded"] for action in (learned, unsafe)]
    return {"sums of the rows": sums, "delta": record["options"]["delta"], "shielded": shielded}


def of_study(study):
    return {key: study.summary()[key] for key in ("runs", "risk", "env", "options", "per_run")}


def of_study_table(path):
    """The same call finds its folders, and repeats no run: the seconds in `per_run` are the stored ones."""
    table = gpenv.study_table(["parabola", "band"], ["sobol"], runs=2, jobs=1, out=path, budget=4)
    return {"studies": list(map(of_study, table.studies.values())), "folders": len(list(path.iterdir()))}


def of_run(run):
    facts = {name: getattr(run, name) for name in ("inputs", "responses", "costs", "stop_reason")}
    return facts | {"plant": run.plant.to_dict(), "reached": None if run.targets is None else run.targets.reached}


def of_run_with_code(path):
    """Its option `prior` was a function, which must be given again."""
    run = gpenv.load_run(path)
    with pytest.raises(gpenv.GpenvError, match="Pass that option again"):
        run.rebuild_agent()
    return of_run(run) | {"known": run.rebuild_agent(prior={"h": physics}).history.responses}


def of_campaign(path):
    run, campaign = gpenv.load_run(path), gpenv.Campaign(path)
    agent = campaign.agent()
    priors = agent.given_options.get("prior") or {}
    return {
        **of_run(run),
        "status": campaign.status(),
        "known": agent.history.responses,
        "goal": agent.goal.arguments() if agent.takes_goal else None,
        "warning": agent.given_options.get("warning"),
        "priors": {name: model.predict(POINTS) for name, model in priors.items()},
        "done": campaign.ask()["done"],
    }


def of_fixture(path):
    if path.name == "study":
        return of_study(gpenv.load_study(path))
    if path.name == "study-table":
        return of_study_table(path)
    if path.name == "run-with-code":
        return of_run_with_code(path)
    if path.is_dir():
        return of_campaign(path)
    if header_of(path)["format"] == "gpenv shield":
        return of_shield(path)
    model = gpenv.load(path, prior=physics, kernel=cauchy)
    if isinstance(model, gpenv.control.Mpc):
        return of_controller(model)
    return of_dynamic_model(model) if isinstance(model, gpenv.Narx | gpenv.StateSpace) else of_static_model(model)


def copied(path, folder):
    """Fixtures are opened only as copies, since even reading a journal may write beside it."""
    copy = shutil.copytree if path.is_dir() else shutil.copyfile
    return copy(path, folder / path.name)


def results(path):
    return json.loads(json.dumps(of_fixture(path), default=np.ndarray.tolist))


def assert_holds(found, expected):
    """A later release may give more."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    elif isinstance(expected, float):
        assert_allclose(found, expected, rtol=1e-3, atol=1e-5)
    else:
        assert found == expected


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_it_gives_its_results(path, tmp_path):
    expected = json.loads((path.parent / "results.json").read_text(encoding="utf-8"))[path.name]
    assert_holds(results(copied(path, tmp_path)), expected)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """The events of all journals, and the headers of all archives."""
    events, headers = [], []
    for path in FIXTURES:
        if path.is_dir():
            for file in copied(path, tmp_path_factory.mktemp("formats")).rglob(journal.FILE_NAME):
                events += journal.read(file.parent)
        else:
            headers.append(header_of(path))
    return events, headers


def documented(title):
    """The names in the first column of those tables of docs/files.md whose first column has that title."""
    manual = (ROOT / "docs" / "files.md").read_text(encoding="utf-8")
    tables = re.findall(rf"^\| {title} \|.*\n((?:\|.*\n)+)", manual, re.MULTILINE)
    cells = [line.split("|")[1] for table in tables for line in table.splitlines()]
    return set(re.findall("`(.+?)`", " ".join(cells)))


def in_source(pattern):
    """What the pattern's group matches anywhere in gpenv's source."""
    sources = [path.read_text(encoding="utf-8") for path in (ROOT / "gpenv").rglob("*.py")]
    return set(re.findall(pattern, "\n".join(sources)))


def test_each_tag_has_a_file_and_is_in_the_manual(stored):
    tags = set(re.findall(r'"\$": "(.+?)"', json.dumps(stored)))
    assert tags == documented("tag")
    assert in_source(r'(?:file_tag=|_tagged\(\s*)"(.+?)"') <= tags


def test_each_kind_of_event_has_a_file_and_is_in_the_manual(stored):
    kinds = {event.kind for event in stored[0]}
    assert kinds == documented("kind")
    assert in_source(r'\bEvent\(\s*"(.+?)"') - {journal.LOST.kind} <= kinds


def test_each_model_has_a_file():
    assert set(loader.plugins().offers("model")) <= {path.stem for folder in FOLDERS for path in folder.iterdir()}


@pytest.mark.filterwarnings("ignore::gpenv.GpenvWarning")
def test_a_campaign_of_format_1_goes_on_in_batches_and_with_a_new_response(tmp_path):
    campaign = gpenv.Campaign(shutil.copytree(FOLDERS[0] / "campaign", tmp_path / "campaign"))
    plant, before = campaign.plant, campaign.agent().history.readings
    wider = dataclasses.replace(plant, responses=[*plant.responses, gpenv.Response("added")])
    campaign.amend(plant=wider, budget=campaign.status()["spent"] + 3)
    for proposal in campaign.ask(count=3)["proposals"][::-1]:
        campaign.tell(proposal["predicted"] | {"added": 1.0}, proposal["id"])
    readings = campaign.agent().history.readings
    assert np.array_equal(readings[:-3, :-1], before, equal_nan=True) and readings[-3:, -1].tolist() == [1, 1, 1]
    assert campaign.ask()["done"] and not campaign.status()["drifting"]


@pytest.mark.parametrize("name", ["v1/narx", "v1/narx-filters", "v2/narx-increments", "v2/state-space"])
def test_a_dynamic_model_of_an_earlier_release_forecasts(name, tmp_path):
    model = gpenv.load(copied(Path(__file__).parent / f"{name}.gpenv", tmp_path))
    state, level = model.start(POINTS[:1]), model.simulate(POINTS)[0] + 0.1
    for _ in range(600):
        state = model.observe(state, POINTS[0], level)
    assert_allclose(model.forecast(state, POINTS[[0, 0, 0]])[0], level, atol=0.01)
    assert model.dt is None
