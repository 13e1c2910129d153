"""What a column means: a choice, a share, a difference, or the clock."""

import numpy as np
import openpyxl
import pandas
import pytest
from numpy.testing import assert_allclose
from scipy import io

import gpenv
from gpenv.dynamics import clock
from gpenv.fitting import reading, tabular
from gpenv.fitting.recorded import identify_tables
from gpenv.tables import Table

Y = gpenv.Response("y", high=900)
VALVE = gpenv.Plant([gpenv.Input("u", 0, 9, max_rate=50)], [Y], [1], dt=0.5)


@pytest.fixture
def csv(tmp_path):
    def write(header, *columns, separator=","):
        rows = [separator.join(map(str, row)) for row in zip(*columns, strict=True)]
        (tmp_path / "t.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
        return tmp_path / "t.csv"

    return write


@pytest.fixture
def campaign(tmp_path):
    def start(signal, response=Y, name="campaign"):
        return gpenv.Campaign.init(tmp_path / name, gpenv.Plant([signal], [response], [signal.low]), "sobol")

    return start


@pytest.fixture
def workbook(tmp_path):
    def write(name, values, formats):
        book = openpyxl.Workbook()
        book.active.append(["A title"])
        book.active.append([None, name, "y"])
        for row, (value, form) in enumerate(zip(values, formats, strict=True), 3):
            book.active.append([None, value, 100 + row])
            book.active.cell(row, 2).number_format = form
        book.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return write


def inputs_after(made, **told):
    made.tell(**told)
    return made.agent().history.inputs.ravel().tolist()


def fitted_columns(path, target="y", inputs=None, choices=()):
    return reading.read(path, [target], inputs, None, choices)


def test_a_rise_in_kelvin_is_not_stored_as_a_frost(campaign, csv):
    made = campaign(gpenv.Input("x", 0, 9), gpenv.Response("y", high=50, unit="degC"))
    with pytest.raises(gpenv.GpenvError, match=r"-228\.15 as a temperature, and 45 as a difference"):
        made.tell(file=csv("x,y [K]", [1, 2, 3], [35, 45, 55]))
    with pytest.raises(gpenv.GpenvError, match="as a difference"):
        made.tell({"x": 1, "y [K]": 55})
    assert made.tell({"x": 1, "y [delta_degF]": 99})["violations"] == 1


@pytest.mark.parametrize("name", ["x [%]", "x", "x [-]"])
def test_cells_that_show_percent_are_read_as_they_show(campaign, workbook, name):
    path = workbook(name, ["0.1", 0.12345, 30, 40, 50], ["0%", "0.000 %;[Red]-0.0%", "0", '0"%"', r"0\%"])
    assert_allclose(inputs_after(campaign(gpenv.Input("x", 0, 100, unit="%")), file=path), [10, 12.345, 30, 40, 50])
    assert_allclose(fitted_columns(path).parts["train"][0][1][:, 0], [10, 12.345, 30, 40, 50])


def test_percent_becomes_a_share_only_if_the_plant_says_so(campaign, workbook, csv):
    with pytest.raises(gpenv.GpenvError, match="shows percent"):
        campaign(gpenv.Input("x", 0, 1), name="other").tell(file=workbook("x", [0.1, 0.2], ["0%"] * 2))
    path = csv("x;y", ["10%", "12,5 %"], [1, 2], separator=";")
    assert_allclose(inputs_after(campaign(gpenv.Input("x", 0, 1, unit="1")), file=path), [0.1, 0.125])


def test_shares_under_percent_are_refused_where_the_formats_cannot_be_read(tmp_path):
    book = pytest.importorskip("xlwt").Workbook()
    sheet = book.add_sheet("data")
    for row, cell in enumerate(["x [%]", 0.1, 0.65]):
        sheet.write(row, 0, cell)
    book.save(str(tmp_path / "t.xls"))
    with pytest.raises(gpenv.GpenvError, match=r"Save it as \.xlsx"):
        Table(tmp_path / "t.xls").column("x")


@pytest.mark.parametrize(
    "texts", [["2.5", "2.50"], ["007", "7"], ["1E3", "1000"], ["K", "Li", "Na"], ["EU", "NA", "US"], ["FALSE", "TRUE"]]
)
def test_a_choice_is_its_text(campaign, csv, tmp_path, texts):
    made, again = (campaign(gpenv.Choice("kind", texts), name=name) for name in "ab")
    path, indices = csv("kind,y", texts * 3, range(3 * len(texts))), list(range(len(texts))) * 3
    assert fitted_columns(path, choices=["kind"]).choices == {"kind": tuple(sorted(texts))}
    assert inputs_after(made, file=path) == indices
    made.tell({"kind": texts[1], "y": 0.5})
    assert inputs_after(again, file=made.dump(tmp_path / "d")["measurements"]) == [*indices, 1]


def test_sodium_is_a_choice_and_a_missing_word_is_none(csv):
    found = fitted_columns(csv("metal,y", ["Li", "Na", "K", "NA", "nan"] * 3, range(15)))
    assert found.choices == {"metal": ("K", "Li", "Na")}
    assert_allclose(found.parts["train"][0][1][:5, 0], [1, 2, 0, np.nan, np.nan])


def test_a_choice_may_be_typed_loosely_if_only_one_fits(campaign, csv):
    made = campaign(gpenv.Choice("kind", ["Öl", "Gas"]))
    assert inputs_after(made, file=csv("kind,y", ["O\u0308l", "GAS", "Gas.", "Ｇａｓ"], range(4))) == [0, 1, 1, 1]


def test_a_workbooks_texts_have_one_decimal_mark(workbook):
    book = openpyxl.load_workbook(path := workbook("x", ["1.000", "1.150"], ["@"] * 2))
    book.active["C3"] = "0,5"
    book.save(path)
    with pytest.raises(gpenv.GpenvError, match="thousands or decimals"):
        Table(path).column("x")


def test_a_workbooks_number_that_may_be_two_choices_is_refused(campaign, workbook):
    with pytest.raises(gpenv.GpenvError, match=r"line 3: .* Store it as text"):
        campaign(gpenv.Choice("kind", ["2.5", "2.50"])).tell(file=workbook("kind", [2.5, 2.5], ["0.0", "0.00"]))


@pytest.mark.parametrize("texts", [[True, False], ["true", "false"]])
def test_a_truth_value_is_the_choice_of_that_name(campaign, texts):
    made = campaign(gpenv.Choice("fan", texts))
    assert inputs_after(made, values={"fan": True, "y": 1}) == [0]
    agent = made.agent()
    agent.update(pandas.DataFrame({"fan": [False, True]}), [[2], [3]])
    agent.update([np.False_], [4])
    agent.update(np.array([[True]]), [5])
    assert agent.history.inputs.ravel().tolist() == [0, 1, 0, 1, 0]


@pytest.mark.parametrize(
    "name", ["Time_Stamp", "Zeit", "datetime", "Elapsed Time (s)", "TimeStamp", "t/s", "Time in s", "T [s]", "x-axis"]
)
def test_every_command_knows_the_same_clocks(csv, tmp_path, name):
    rows = np.arange(130)
    path = csv(f"{name},u,y", rows + 30 * (rows >= 70), 2 + np.sin(rows), np.cos(rows))
    with pytest.raises(gpenv.GpenvError, match=r"every 1 s.*dt is 0\.5 s"):
        gpenv.Campaign.init(tmp_path / "c", VALVE).tell(file=path)
    with pytest.warns(gpenv.GpenvWarning, match="are the clock"):
        assert fitted_columns(path).inputs == ["u"]
    assert reading.read(path, ["y"], None, None, in_time=True).inputs == ["u"]
    with pytest.warns(gpenv.GpenvWarning, match="line 72: the time jumps"):
        assert clock.jumps(Table(path), ["u", "y"]).tolist() == [70]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The free run is no better", "ignore:The time ran out")
def test_identifying_fitting_with_lags_and_predicting_split_where_the_clock_jumps(csv):
    u = np.sin(np.arange(140) ** 2 / 3)
    y = np.concatenate([start * 0.9 ** np.arange(70) for start in (1, -1)]) + u
    path = csv("Zeit,u,y", np.arange(140) + 30 * (np.arange(140) >= 70), u, y)
    with pytest.warns(gpenv.GpenvWarning, match="line 72: the time jumps") as caught:
        assert identify_tables(path, ["y"], seconds=1e-9)[1]["inputs"] == ["u"]
        model, report = tabular.fit_table(path, "y", options={"output_lags": 1, "input_lags": 1})
        assert_allclose(tabular.predict_table(model, path)[1][:, 0], y, atol=0.05)
    assert report["inputs"] == ["u"] and sum("jumps" in str(each.message) for each in caught) == 3


@pytest.mark.parametrize(
    ("name", "values"),
    [("T", range(9)), ("t [degC]", range(9)), ("dwell time", range(9)), ("time", [5, 1, 9, 3, 7, 2, 8, 4, 6]),
     ("time", [1, 1, 1, 2, 2, 2, 3, 3, 3])],
)  # fmt: skip
def test_a_setting_is_not_taken_for_the_clock(csv, name, values):
    assert fitted_columns(csv(f"{name},u,y", values, range(9), range(9))).inputs == [name, "u"]


def test_a_clock_with_no_other_column_is_the_input(csv):
    assert fitted_columns(csv("time,y", range(9), range(9))).inputs == ["time"]


@pytest.mark.parametrize("day", ["2024-03-01", "2024-03-12", "2024-01-31", "2024-12-31"])
@pytest.mark.parametrize(
    "form", ["%d.%m.%Y %H:%M:%S", "%d/%m/%y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%Y-%m-%dT%H:%M:%S", "%H:%M:%S"]
)
def test_midnight_is_no_jump(csv, day, form):
    stamps = pandas.date_range(f"{day} 23:59:57", periods=6, freq="s").strftime(form)
    assert not len(clock.jumps(Table(csv("when;u;y", stamps, range(6), range(6), separator=";")), ["u", "y"], dt=1))


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (500 * np.arange(6), r"every 500 s.*'time \[ms\]'"),
        (9 - np.arange(6) / 2, "runs backwards"),
        ([0, 1, 0.5, 2, 1.5, 2.5], "runs backwards"),
    ],
)
def test_a_clock_is_not_guessed_to_fit(csv, tmp_path, times, cause):
    with pytest.raises(gpenv.GpenvError, match=cause):
        gpenv.Campaign.init(tmp_path / "c", VALVE).tell(file=csv("time,u,y", times, [1] * 6, [2] * 6))


def test_a_wide_matrix_is_turned_if_the_file_shows_its_length_and_else_refused(tmp_path, random):
    signals = random.random((3, 20))
    io.savemat(tmp_path / "alone.mat", {"log": signals, "dt": 0.1})
    np.save(tmp_path / "alone.npy", signals)
    for path in tmp_path.iterdir():
        with pytest.raises(gpenv.GpenvError, match="3 × 20 may have a row for each signal"):
            fitted_columns(path, "3")
    io.savemat(tmp_path / "t.mat", {"X": signals[:2], "y": signals[2]})
    assert_allclose(fitted_columns(tmp_path / "t.mat").parts["train"][0][1], signals.T)


@pytest.mark.parametrize(
    "header", ["x-axis,1,2\nsecond,Volt,Volt", "x-axis,1\nsecond,Volt", "X,1,3,4\ns,V,V,A", "Time,2,4\n(s),(V),(V)"]
)
def test_numbered_channels_over_their_units_keep_their_numbers(csv, header):
    names = header.split("\n")[0].split(",")
    table = Table(csv(header, *[[f"{k / 8:+.3E}" for k in range(-3, 5)]] * len(names)))
    assert table.names == names and table.column(names[1], "mV")[0] == -375 and len(table) == 8
    assert [each.name for each in clock.clocks(table)] == [name for name in names[:1] if name != "X"]


def test_settings_beside_the_samples_are_refused_as_that(csv):
    settings = ["Points,9,", "Interval,0.25,", ",,", "Source,CH2,", *[",,"] * 5]
    with pytest.raises(gpenv.GpenvError, match="settings beside its samples"):
        Table(csv("Length,9,,-0.25,1.5", settings, np.arange(9) / 4, np.arange(9) + 0.5))


@pytest.mark.parametrize("types", ["TYPE,DATA,DATA,METADATA", "int64,float64,float64,object", ",double,double,string"])
def test_a_row_of_types_is_none_of_units(campaign, csv, types):
    path = csv(f"NAME,x,y,note\n{types}", range(3), [10, 20, 30], [1, 2, 3], ["grid"] * 3)
    assert inputs_after(campaign(gpenv.Input("x", 0, 100, unit="%")), file=path) == [10, 20, 30]


@pytest.mark.parametrize(("code", "violations", "stored"), [(-999, 0, np.nan), (9999, 1, 9999)])
@pytest.mark.filterwarnings("ignore::gpenv.GpenvWarning")
def test_a_customary_code_is_missing_unless_it_may_be_an_overflow(campaign, csv, code, violations, stored):
    made, path = campaign(gpenv.Input("x", 0, 9)), csv("x,y", range(9), [*range(700, 708), code])
    assert np.isnan(Table(path).column("y")[-1])
    assert made.tell(file=path)["violations"] == violations
    assert_allclose(made.agent().history.readings[-1], stored)
