"""A table's columns `id`, `failed` and `label`."""

import numpy as np
import pandas
import pytest

import gpenv

PLANT = gpenv.Plant([gpenv.Input("load", 0, 100)], [gpenv.Response("heat", high=900)], [20])
VALVE = gpenv.Plant([gpenv.Input("u", 0, 9, max_rate=50)], [gpenv.Response("y", high=9)], [1], dt=0.01)


@pytest.fixture
def tell(tmp_path):
    def told(made, *lines):
        (tmp_path / "sheet.csv").write_text("\n".join(lines))
        return made.tell(file=tmp_path / "sheet.csv")

    return told


@pytest.fixture
def batch(campaign):
    """A campaign with the proposals 1, 2 and 3 pending, each at the safe start."""
    made = campaign(0, PLANT)
    assert [(each["id"], each["inputs"]["load"]) for each in made.ask(count=3)["proposals"]] == [
        (k, 20) for k in (1, 2, 3)
    ]
    return made


def standing(made):
    status = made.status()
    return status["all_pending"], status["spent"], status["measurements"]


@pytest.mark.parametrize(
    "lines",
    [
        ["id,load,heat", "3,20,703", "1,20,701", "2,20,702"],
        ["ID;heat", "3;703", "1;701", "2;702"],
        ["load,heat,id,failed", "20,703,3,0", "20,701,1,0", "20,702,2,"],
        ["id,load,heat,note", "3,,703,ok", "1,20.1,701,", "2,20,702,ok"],
    ],
)
def test_the_rows_of_a_run_sheet_answer_their_proposals_once(batch, tell, lines):
    assert tell(batch, *lines) == {"id": 3, "rows": 3, "new": True, "violations": 0, "doubted": []}
    assert not tell(batch, *lines)["new"] and standing(batch) == ([], 3, 3)
    assert batch.agent().history.readings.ravel().tolist() == [703, 701, 702]


def test_a_sheet_may_be_told_as_it_is_filled_in(batch, tell):
    with pytest.raises(gpenv.GpenvError, match=r"No row .* is filled in"):
        tell(batch, "id,load,heat,failed", "1,20,,", "2,20,,", "3,20,,")
    tell(batch, "id,load,heat,failed", "1,20,700,", "2,20,,", "3,20,,")
    assert standing(batch) == ([2, 3], 1, 1)
    answer = tell(batch, "id,load,heat,failed", "1,20,700,", "2,20,700,", "3,20,,x", ",22,705,")
    assert (answer["rows"], answer["violations"]) == (3, 1) and standing(batch) == ([], 4, 4)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["id,heat", "2,700", "33,700"], "line 3: No proposal has the id 33"),
        (["id,load,heat", "2,20,700", "33,20,700"], "line 3: No proposal has the id 33"),
        (["id,heat", "2,700", "2,710"], "line 3: The id 2 was told with other values"),
        (["id,load,heat", "2,20,700", "1,20,710"], "line 3: The id 1 was told with other values"),
        (["id,heat", "2,700", ",710"], "line 3: The row lacks an input"),
    ],
)
def test_a_sheet_with_a_wrong_row_stores_nothing(batch, tell, lines, cause):
    batch.tell({"heat": 700}, 1)
    with pytest.raises(gpenv.GpenvError, match=cause):
        tell(batch, *lines)
    assert standing(batch) == ([2, 3], 1, 1)


def test_a_discarded_row_comes_back_only_if_it_is_corrected(batch, tell):
    tell(batch, "id,heat", "1,700", "2,600")
    batch.amend(discard=2)
    assert not tell(batch, "id,heat", "1,700", "2,600")["new"]
    assert tell(batch, "id,heat", "1,700", "2,701")["id"] == 2 and standing(batch) == ([], 2, 2)


@pytest.mark.parametrize(
    "lines",
    [
        ["id,load,heat", *(f"{k},{30 + k},{700 + k}" for k in range(1, 6))],
        ["id,load,heat", *(f"A{k},20,{700 + k}" for k in range(1, 6))],
        ["load,heat,id,failed", *(f"20,{700 + k},{k},0" for k in range(1, 10, 2))],
    ],
)
def test_the_ids_of_a_logger_or_of_another_campaign_answer_nothing(batch, tell, lines):
    tell(batch, *lines)
    assert standing(batch) == ([1, 2, 3], 0, 5)


def test_its_own_dump_counts_once_beside_pending_proposals(batch, tell, tmp_path):
    tell(batch, "id,heat", "2,700", "3,702")
    tell(batch, "load,heat", "25,705")
    table = batch.dump(tmp_path / "d")["measurements"]
    assert not batch.tell(file=table)["new"] and standing(batch) == ([1], 2, 3)
    batch.amend(discard=2)
    assert not batch.tell(file=table)["new"]


@pytest.mark.parametrize(
    ("name", "healthy", "failure"),
    [
        ("failed", "0", "-1"), ("failed", "", "1"), ("Failed", "False", "True"), ("failed", "", "TRUE"),
        ("failed", "no", "Yes"), ("failed", "-", "x"), ("label", "1", "-1"), ("label", "0", "-1"),
    ],
)  # fmt: skip
def test_a_failure_is_marked_in_any_usual_way(campaign, tell, name, healthy, failure):
    made = campaign(0, PLANT)
    answer = tell(made, f"load,heat,{name}", f"20,700,{healthy}", f"30,710,{failure}", f"25,705,{healthy}")
    assert answer["violations"] == 1 and made.agent().history.labels.tolist() == [0, -1, 0]


@pytest.mark.parametrize(("marks", "cause"), [(("1", "-1"), "above and below 0"), (("no", "maybe"), "line 3.*neither")])
def test_a_mark_with_two_readings_is_refused(campaign, tell, marks, cause):
    with pytest.raises(gpenv.GpenvError, match=cause):
        tell(campaign(0, PLANT), "load,heat,failed", *(f"20,700,{mark}" for mark in marks))


def test_a_recording_ends_at_the_failure_that_it_marks(tmp_path, tell):
    made = gpenv.Campaign.init(tmp_path / "c", VALVE)
    with pytest.raises(gpenv.GpenvError, match="line 3 marks a failure"):
        tell(made, "u,y,failed", "1,1,0", "1,2,-1", "1,3,0")
    assert tell(made, "u,y,failed", "1,1,0", "1,2,0", "1,3,-1")["violations"] == 1
    assert made.agent().history.labels.tolist() == [0, 0, -1]


def test_a_recording_answers_the_plan_that_it_names(tmp_path):
    made = gpenv.Campaign.init(tmp_path / "c", VALVE)
    asked = made.ask()
    plan = pandas.read_csv(asked["file"])
    plan.assign(y=np.linspace(1, 1.01, len(plan)), id=asked["id"], failed=0).to_csv(tmp_path / "r.csv", index=False)
    assert made.tell(file=tmp_path / "r.csv")["id"] == asked["id"] and made.status()["all_pending"] == []
    assert not made.tell(file=tmp_path / "r.csv")["new"]
