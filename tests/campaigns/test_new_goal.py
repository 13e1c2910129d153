"""Amending a campaign's goal and its warning."""

import numpy as np
import pytest
from click.testing import CliRunner

import gpenv
from gpenv.cli import main


def plant(unit="m", size=1.0):
    inputs = [gpenv.Input("x", 0, size, unit=unit, tolerance=0.01 * size)]
    return gpenv.Plant(inputs, [gpenv.Response("up", high=2), gpenv.Response("down")], [0.5 * size])


@pytest.fixture
def campaign(tmp_path):
    made = gpenv.Campaign.init(tmp_path, plant(), minimize="up", where={"x": (0.4, None)}, budget=40)
    random = np.random.default_rng(0)
    for x in [0.5] * 4 + np.linspace(0.3, 0.7, 9).tolist():
        made.tell({"x": x, "up": random.normal(x, 0.001), "down": -x})
    return made


def amended(campaign, flags):
    return CliRunner().invoke(main, ["amend", str(campaign.directory), *flags.split()])


@pytest.mark.slow
def test_an_objective_replaces_the_goal_and_a_condition_only_its_part(campaign):
    assert campaign.best()["inputs"]["x"] == pytest.approx(0.4)
    assert amended(campaign, "--minimize down").exit_code == 0
    assert campaign.agent().goal.arguments() == {"minimize": "down"} and campaign.best()["inputs"]["x"] > 0.65
    assert amended(campaign, "--where x=:0.6").exit_code == 0
    assert campaign.best()["inputs"]["x"] == pytest.approx(0.6) and campaign.status()["measurements"] == 13


def test_a_shorter_warning_shortens_the_next_step(campaign):
    assert not campaign.agent().why_not([0.73])
    assert amended(campaign, "--warning 0.02").exit_code == 0
    assert not campaign.agent().why_not([0.705]) and "frontier" in campaign.agent().why_not([0.73])


def test_a_new_goal_and_a_tolerance_follow_a_later_change_of_unit(campaign):
    campaign.amend(minimize="down")
    campaign.amend(where={"x": (None, 0.6)})
    with pytest.raises(gpenv.GpenvError, match="one at a time"):
        campaign.amend(plant=plant("mm", 1000), where={"x": 500})
    campaign.amend(plant=plant("mm", 1000))
    assert campaign.best()["inputs"]["x"] == pytest.approx(600) and campaign.plant.tolerances == [10]


@pytest.mark.parametrize(("flags", "cause"), [("--minimize side", "side"), ("--warning 0", "warning")])
def test_a_wrong_one_changes_nothing(campaign, flags, cause):
    printed = amended(campaign, flags)
    assert printed.exit_code == 2 and cause in printed.stderr and campaign.agent().goal.arguments()["minimize"] == "up"


def test_an_agent_that_has_no_goal_gets_none(tmp_path):
    with pytest.raises(gpenv.GpenvError, match="has no goal to amend"):
        gpenv.Campaign.init(tmp_path, plant()).amend(minimize="up")
