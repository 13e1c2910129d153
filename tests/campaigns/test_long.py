"""Long histories: what is kept between commands changes no answer, and the guards' models stay small."""

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpenv
from gpenv.numerics import thinning
from gpenv.runs import cache

pytestmark = pytest.mark.filterwarnings("ignore:Wild", "ignore:Sensor fault")
INPUTS = [gpenv.Input("a", -1, 1), gpenv.Input("b", -1, 1)]
PLANT = gpenv.Plant(INPUTS, [gpenv.Response("y", high=1)], [0, 0])
SLIP = 120


def measured(rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-0.6, 0.6, (rows, 2))
    X[:4] = 0
    return X, random.normal(np.sum(X**2, axis=1, keepdims=True), 0.01)


def agent_with(X, Y, findings=None):
    agent = gpenv.make_agent("safe-al", PLANT, budget=2000)
    agent.history.take_findings(findings or {})
    agent.update(X, Y)
    return agent


@pytest.fixture
def long_campaign(tmp_path):
    X, Y = measured(400)
    Y[SLIP] = -50
    pandas.DataFrame(np.hstack([X, Y]), columns=["a", "b", "y"]).to_csv(tmp_path / "old.csv", index=False)
    campaign = gpenv.Campaign.init(tmp_path / "campaign", PLANT)
    campaign.tell(file=tmp_path / "old.csv")
    return campaign


def history_of(campaign):
    return campaign._replay().history


@pytest.mark.parametrize("cut", range(5, 120, 9))
def test_a_sensor_that_resumes_comes_to_the_same_findings(cut):
    X, Y = measured(120)
    X[12::12], Y[12::12] = X[6:-6:12], Y[6:-6:12] + 0.004  # repeats
    Y[[20, 50, 77]] += [[-40], [0.3], [1e40]]
    Y[60:64], Y[33] = Y[60], np.nan
    whole = agent_with(X, Y).history
    resumed = agent_with(X, Y, agent_with(X[:cut], Y[:cut]).history.screen.findings()).history
    assert_array_equal(resumed.responses, whole.responses)
    assert_array_equal(resumed.screen.sensors[0].merits(), whole.screen.sensors[0].merits())
    ((key, found),) = whole.screen.findings().items()
    assert_array_equal(resumed.screen.findings()[key], found)


def test_a_campaign_judges_only_the_readings_that_are_new(long_campaign):
    long_campaign.tell({"a": 0.1, "b": 0.2, "y": 0.05})
    history = history_of(long_campaign)
    assert history.screen.judged_anew == 1 and np.isnan(history.responses[SLIP, 0])
    assert long_campaign.agent().history.screen.judged_anew == 0


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-40], lambda data: data[:900] + bytes(64) + data[964:]]
)
def test_a_damaged_cache_changes_nothing(long_campaign, damage):
    before, path = history_of(long_campaign).responses, long_campaign.directory / cache.FILE_NAME
    path.write_bytes(damage(path.read_bytes()))
    history = history_of(long_campaign)
    assert history.screen.judged_anew == 400
    assert_array_equal(history.responses, before)


def test_a_cache_that_cannot_be_written_stops_no_command(long_campaign):
    (path := long_campaign.directory / cache.FILE_NAME).unlink()
    path.mkdir()
    assert long_campaign.ask()["id"] is not None


def test_the_cache_is_of_no_use_after_a_discard_or_another_limit(long_campaign):
    (slip,) = long_campaign.status()["wild"]
    long_campaign.amend(discard=slip)
    assert not np.isnan(history_of(long_campaign).responses).any()
    long_campaign.amend(plant=gpenv.Plant(INPUTS, [gpenv.Response("y", high=2)], [0, 0]))
    assert history_of(long_campaign).screen.judged_anew == 399


def test_a_thinned_model_keeps_the_rows_that_it_would_get_wrong(base_gp):
    U, values = measured(2000)[0], np.random.default_rng(1).normal(1, 0.1, 2000)
    values[1001::100] = -1
    model = thinning.taught(base_gp(mean=1.0).fit(U[:100], values[:100]), 100, U[100:], values[100:])
    centres = model.expansion().centres
    assert len(centres) < 1.05 * thinning.MOST_ROWS
    assert all((centres == row).all(axis=1).any() for row in U[1001::100])


def test_a_long_history_has_small_models_that_depend_on_it_alone():
    X, Y = measured(1110)
    stepwise = agent_with(X[:1090], Y[:1090])
    for first in (1090, 1100):
        stepwise.why_not([0, 0.1])
        stepwise.update(X[first : first + 10], Y[first : first + 10])
    at_once, points = agent_with(X, Y), measured(200, seed=1)[0]
    assert_allclose(stepwise.evidence_on(points).bound, at_once.evidence_on(points).bound, atol=1e-7)
    assert at_once.is_safe(0.9 * points).all() and not at_once.is_safe([[0.75, 0.75]]).any()
    bounds = at_once.branches.first.safe_set.map_terms().bounds
    assert max(len(bound.expansion.centres) for bound in bounds) < 700
