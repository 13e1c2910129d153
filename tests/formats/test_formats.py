"""Files of each format version open, and give what they gave when they were written."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
from gpenv.registry import loader

FOLDERS = sorted(Path(__file__).parent.glob("v*"))
POINTS = np.linspace([0.5, 2.0], [2.5, 1.0], 5)


def of_model(model):
    """Before an update, and after one."""
    if isinstance(model, gpenv.Narx):
        return {"free run": model.simulate(POINTS, [0.1] * model.lags.output_order, return_std=True)}
    before = model.predict(POINTS, return_std=True)
    model.update(POINTS[:1], np.ones(np.shape(before[0][:1])))
    return {"predicted": before, "updated": model.predict(POINTS), "inputs": model.input_names}


def of_directory(path):
    if path.name == "study":
        return {key: gpenv.load_study(path).summary()[key] for key in ("runs", "risk", "env", "options", "per_run")}
    run, campaign = gpenv.load_run(path), gpenv.Campaign(path)
    facts = {name: getattr(run, name) for name in ("inputs", "responses", "costs", "stop_reason")}
    return {
        **facts,
        "status": campaign.status(),
        "known": campaign.agent().history.responses,
        "done": campaign.ask()["done"],
    }


def results(path):
    return json.loads(
        json.dumps(of_directory(path) if path.is_dir() else of_model(gpenv.load(path)), default=np.ndarray.tolist)
    )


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


@pytest.mark.parametrize(
    "path",
    [path for folder in FOLDERS for path in sorted(folder.iterdir()) if path.suffix != ".json"],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_it_gives_its_results(path, tmp_path):
    copy = shutil.copytree(path, tmp_path / path.name) if path.is_dir() else path
    assert_holds(results(copy), json.loads((path.parent / "results.json").read_text(encoding="utf-8"))[path.name])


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
