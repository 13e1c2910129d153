import sys
from decimal import Decimal

import numpy as np
import openpyxl
import pandas
import pytest
from numpy.testing import assert_array_equal
from scipy import io

import gpenv
from gpenv.tables import Table

X, Y = np.array([1.5, -3, 7, 8]), np.array([2, 0.5, 4, 1.0])


def holds_them(path, names=("x", "y")):
    return Table(path, names).columns(names).tolist() == np.column_stack([X, Y]).tolist()


def test_an_old_workbook_is_read(tmp_path):
    book = pytest.importorskip("xlwt").Workbook()
    sheet = book.add_sheet("data")
    for row, cells in enumerate([("x", "y"), *zip(X.tolist(), Y.tolist(), strict=True)]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(str(tmp_path / "t.xls"))
    assert holds_them(tmp_path / "t.xls")


def test_a_hidden_sheet_is_passed_over_and_an_empty_row_is_missing(tmp_path):
    book = openpyxl.Workbook()
    hidden, shown = book.active, book.create_sheet("shown")
    for row in (["x", "y"], [9, 9], [9, 9]):
        hidden.append(row)
    for row in (["x", "y"], [1, 2], [], [3, 4]):
        shown.append(row)
    hidden.sheet_state, book.active = "hidden", 1
    book.save(tmp_path / "t.xlsx")
    assert_array_equal(Table(tmp_path / "t.xlsx").columns(["x"]).ravel(), [1, np.nan, 3])


def test_parquet_gives_its_decimals_and_every_level_of_its_index(tmp_path):
    frame = pandas.DataFrame({"run": [1, 1, 2, 2], "x": X, "y": [Decimal(str(y)) for y in Y]})
    frame.set_index(["run", "x"]).to_parquet(tmp_path / "t.parquet")
    assert Table(tmp_path / "t.parquet").names == ["run", "x", "y"] and holds_them(tmp_path / "t.parquet")


@pytest.mark.parametrize("variables", [{"x": X, "y": Y[:, None], "dt": 0.1}, {"log": {"x": X, "y": Y, "by": "me"}}])
def test_matlab_variables_and_structs_are_read(tmp_path, variables):
    io.savemat(tmp_path / "t.mat", variables)
    assert holds_them(tmp_path / "t.mat")


def test_an_array_is_read_and_never_unpickled(tmp_path):
    np.save(tmp_path / "plain.npy", np.column_stack([X, Y]).astype(">f8"))
    np.save(tmp_path / "named.npy", np.rec.fromarrays([X, Y], names="x,y"))
    np.save(tmp_path / "pickled.npy", np.array([{}, {}]))
    assert holds_them(tmp_path / "plain.npy", ["1", "2"]) and holds_them(tmp_path / "named.npy")
    with pytest.raises(gpenv.GpenvError, match="Cannot read"):
        Table(tmp_path / "pickled.npy")


def test_mdf_gives_channels_with_their_units_and_times_and_invents_no_samples(tmp_path):
    asammdf, times = pytest.importorskip("asammdf"), 0.1 * np.arange(4)
    with asammdf.MDF() as file:
        file.append([asammdf.Signal(X[:2], times[::2], name="slow")])
        file.append([asammdf.Signal(X, times, name="x", unit="bar")])
        file.append([asammdf.Signal(Y, times, name="y")])
        file.save(tmp_path / "t.mf4")
    with pytest.warns(gpenv.GpenvWarning, match="slow.* left out"):
        table = Table(tmp_path / "t.mf4", ["x", "y"])
    assert_array_equal(table.columns(["x", "y", "time"], ["kPa", "", "s"]).T, [100 * X, Y, times])


def test_tdms_gives_channels_with_their_units_and_times(tmp_path):
    nptdms = pytest.importorskip("nptdms")
    facts = {"unit_string": "V", "wf_increment": 0.5}
    with nptdms.TdmsWriter(str(tmp_path / "t.tdms")) as file:
        file.write_segment([nptdms.ChannelObject("run", name, part, facts) for name, part in (("x", X), ("y", Y))])
    table = Table(tmp_path / "t.tdms")
    assert holds_them(tmp_path / "t.tdms") and table.unit("y") == "V" and table.columns(["time"])[-1] == 1.5


@pytest.mark.parametrize(("module", "suffix"), [("asammdf", "mf4"), ("nptdms", "tdms")])
def test_a_missing_extra_gives_its_command(tmp_path, monkeypatch, module, suffix):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / f"t.{suffix}").write_bytes(b"0")
    with pytest.raises(gpenv.GpenvError, match=r'pip install "gpenv\[bench\]"'):
        Table(tmp_path / f"t.{suffix}")
