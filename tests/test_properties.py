"""What must hold for any updates, any calls on a journal, and any way to save a table."""

import math
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gpenv
from gpenv.tables import Table

SMALL = st.floats(-3, 3).map(lambda value: round(value, 2))


@pytest.mark.parametrize("name", ["exact", "fitc", "pep", "nle", "ssgp", "compact"])
@given(st.lists(st.tuples(SMALL, SMALL, SMALL), min_size=2, max_size=12), st.sets(st.integers(1, 11)))
def test_updates_in_any_batches_equal_one_fit(name, rows, cuts):
    options = {"mean": "zero", "noise_variance": 0.01, "normalize": False, "optimize": False}
    options |= {"pseudo_inputs": [[-1, 0], [1, 1], [0, -2]]} if name in ("fitc", "pep") else {}
    options |= {"size": 20} if name == "ssgp" else {}
    rows, model = np.array(rows), gpenv.make_model(name, **options)
    for batch in filter(len, np.split(rows, sorted(cuts))):
        model.update(batch[:, :2], batch[:, 2])
    whole = gpenv.make_model(name, **options).fit(rows[:, :2], rows[:, 2])
    assert_allclose(model.predict(rows[:, 1:], True), whole.predict(rows[:, 1:], True), atol=1e-7)


@pytest.mark.slow
@given(st.lists(st.sampled_from(["ask", "tell", "again", "discard", "amend"]), max_size=10))
def test_a_campaign_holds_what_was_told_and_not_discarded(calls):
    plant, told = gpenv.Plant([gpenv.Input("x", 0, 1)], [gpenv.Response("y")], [0.5]), {}
    with tempfile.TemporaryDirectory() as folder:
        campaign = gpenv.Campaign.init(folder, plant, "sobol", optimize=False)
        for step, call in enumerate(calls):
            if call == "ask":
                assert campaign.ask() == campaign.ask()
            elif call == "tell":
                told[id := campaign.ask()["id"]] = step
                assert campaign.tell({"y": step}, id)["new"]
            elif call == "amend":
                campaign.amend(budget=50 + step)
            elif told and call == "again":
                assert not campaign.tell({"y": told[min(told)]}, min(told))["new"]
            elif told:
                campaign.amend(discard=told.popitem()[0])
        assert gpenv.Campaign(folder).agent().history.responses[:, 0].tolist() == list(told.values())


@given(
    rows=st.lists(st.tuples(*[st.integers(-(10**7), 10**7).map(lambda n: n / 100)] * 2), min_size=1, max_size=8),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", " .", " ,"]),
    above=st.sampled_from(["", "\ufeff", "Bench 4\n", "Run of 2026-03-01\n\n"]),
    units=st.booleans(),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    dress=st.sampled_from(["{}", '"{}"', " {} "]),
    trailing=st.booleans(),
)
def test_a_table_reads_the_same_however_it_is_saved(rows, marks, above, units, ending, dress, trailing):
    lines = [
        ["Speed", "load"],
        *[["rpm", "%"]] * units,
        *([repr(value).replace(".", marks[1]) for value in row] for row in rows),
    ]
    text = above + "".join(marks[0].join(map(dress.format, line)) + marks[0] * trailing + ending for line in lines)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "t.csv").write_bytes(text.encode())
        found = Table(Path(folder, "t.csv"), ["speed", "load"]).columns(["speed", "load"])
    assert found.shape == np.shape(rows) and all(map(math.isclose, found.flat, np.ravel(rows)))
