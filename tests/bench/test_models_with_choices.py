import json
from pathlib import Path

import numpy as np
import pandas
import pytest
from click.testing import CliRunner

import gpenv
from gpenv.cli import main

OFFSETS = {"5W30": 0.0, "none": 2.0, "=A1": -1.0}


@pytest.fixture
def table(random, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pandas.DataFrame({"oil": random.choice(list(OFFSETS), 90), "x": random.random(90)})
    return rows.assign(y=np.sin(3 * rows["x"]) + rows["oil"].map(OFFSETS) + random.normal(0, 0.01, 90))


def invoke(*words):
    return CliRunner().invoke(main, words)


def test_a_model_takes_texts_or_indices_and_keeps_them_in_its_file(table):
    model = gpenv.WithChoices(gpenv.make_model("exact"), [gpenv.Choice("oil", list(OFFSETS)), "x"])
    model.fit(table[["x", "oil"]], table["y"]).save("m.gpenv")
    for each in (model, gpenv.load("m.gpenv")):
        assert each.predict([["none", 0.5], [2, 0.5]]) == pytest.approx(np.sin(1.5) + np.array([2, -1]), abs=0.02)
        assert each.step({"x": 0.5, "oil": "none"}) == pytest.approx(each.step(np.array([1, 0.5])))
    with pytest.raises(gpenv.GpenvError, match="no index of its choices"):
        model.predict([[0.5, 0.5]])


@pytest.mark.slow
@pytest.mark.parametrize("save", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}, {"quoting": 1}])
def test_fit_takes_a_column_of_words_as_a_choice(table, save):
    table.to_csv("t.csv", index=False, **save)
    report = json.loads(invoke("fit", "t.csv", "--target", "y", "--test", "t.csv", "--out", "m.gpenv", "--json").stdout)
    assert report["choices"] == {"oil": sorted(OFFSETS)} and report["rows"] == 90 and report["test"]["rmse"] < 0.02
    Path("new.csv").write_text("x,oil\n0.5, 5w30\n0.5,none\n")
    means = np.loadtxt(invoke("predict", "m.gpenv", "new.csv").stdout.splitlines()[1:], delimiter=",")[:, 0]
    assert means == pytest.approx(np.sin(1.5) + np.array([0, 2]), abs=0.02)
    Path("new.csv").write_text("x,oil\n0.5,5W30\n0.5,0W20\n")
    assert "line 3: Unknown choice of oil: '0W20'" in invoke("predict", "m.gpenv", "new.csv").stderr


@pytest.mark.slow
def test_numbers_are_choices_only_when_they_are_declared(table):
    table.assign(oil=table["oil"].map({"5W30": 1, "none": 2, "=A1": 3.5})).to_csv("t.csv", index=False)
    assert "choices of" not in invoke("fit", "t.csv", "--target", "y").stdout
    assert "1, 2, 3.5" in invoke("fit", "t.csv", "--target", "y", "--choices", "oil").stdout


def test_two_spellings_of_one_choice_are_refused(table):
    table.loc[7, "oil"] = "5w30"
    table.to_csv("t.csv", index=False)
    assert "both '5W30' and '5w30'" in invoke("fit", "t.csv", "--target", "y").stderr
