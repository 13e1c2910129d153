import gzip

import numpy as np
import pandas
import pytest

import gpenv
from gpenv import tables


def read(tmp_path, content, names=("x", "y"), file="table.csv", encoding=None):
    (tmp_path / file).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tables.Table(tmp_path / file, names, encoding).columns(names).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,2\n-3,0.4\n",
        "\ufeffx,y\r\n1.5,2\r\n-3,4e-1",
        "x;y\n1,5;2\n-3;0,4\n",
        "x;y\n1.5;2\n-3;0.4\n",
        "x\ty\t\n1,5\t2\t\n-3\t0,4\t\n",
        "  x   y\n 1.5  2 \n-3    .4\n",
        '"X","Y",\n"1.5","2",\n"-3","0.4",\n',
        "\n\n x , y \n 1.5 , 2 \n\n  \n-3,0.4\n,\n\n",
        "x,y\n1.5,2,\n-3,0.4,\n",
        'Bench 3, "June\nOperator:,B 7\nRate,100\n\nx,y\n1.5,2\n-3,0.4\n',
        "sep=;\nRun 12;;\nx;y;\n°C;m/s;\n1,5;2;\n−3;0,4;\n",
        "x,y\nrevolutions,\n1.5,2\n-3,0.4\n",
        "x,y\n1,kW\n1.5,2\n-3,0.4\n",
        "# x y\n1.5 2\n-3 0.4\n",
        "x y\r1,5 2\r-3 0,4\r",
        "x,y\n-,-\n1.5,2\n-3,0.4\n",
        'x [rpm],Y (N m)\n"1,5",2\n-3,"0,4"\n',
        "time,x,y\n2026-01-01 10:00,1.5,2\n2026-01-01 10:01,-3,0.4\n",
        ',note,y,x\n0,"hot; very, very",2,1.5\n1,,0.4,-3\n',
    ],
)
def test_a_file_as_users_save_it_reads_as_a_clean_one(tmp_path, text):
    assert (
        read(tmp_path, text)
        == read(tmp_path, gzip.compress(text.encode()), file="table.csv.gz")
        == [[1.5, 2], [-3, 0.4]]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("x,y\n", "empty"),
        ("x,yy\n1,2\n", "Did you mean 'yy'"),
        ("x,y,y\n1,2,3\n", "2 columns named 'y'"),
        ("x,y\n1,2\n\n3,ERR\n4,5\n6,7", "line 4: the column 'y' holds 'ERR'"),
        ("x,y\n1,ERR\n4,5\n6,7", "line 2: the column 'y' holds 'ERR'"),
        ("x,y\n1,2\ninf,2\n", "line 3.*'inf'"),
        ("x,y\n1,2,3\n4,5,6\n", "3 cells, and line 1 has 2 names"),
        ("x,y\n1,5,2,5\n", "4 cells, and line 1 has 2 names"),
        ("x,y\n1,2\n1,2,3,4\n1,2\n1,2\n", "line 3 has more cells than the 2 names"),
        ("1.5,2\n3,4\n", "no header, so its columns go by their numbers"),
        ("x\ty\n1,234\t5\n", "'1,234', which is not plainly"),
        ("x;y\n1.234;0,5\n", "'1.234'"),
        ("x,y °C\n1,2\n".encode("cp1252"), "UTF-8.*--encoding"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, content, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        read(tmp_path, content)


def test_a_truncated_archive_is_named(tmp_path):
    with pytest.raises(gpenv.GpenvError, match="Cannot read"):
        read(tmp_path, gzip.compress(b"x,y\n1,2\n" * 99)[:-9], file="table.csv.gz")


def test_what_is_written_reads_back_and_no_name_runs_as_a_formula(tmp_path):
    names, rows = ["=1+1", "a, b", "'@c"], np.array([[0.1, 1 / 3, -2e-30]])
    (tmp_path / "out.csv").write_text(tables.as_text(names, rows))
    assert (tmp_path / "out.csv").read_text().startswith("'=1+1,")
    np.testing.assert_allclose(tables.Table(tmp_path / "out.csv").columns(names), rows, rtol=1e-15)


@pytest.mark.parametrize("text", ['x,y\n"1,234.5","2,000"\n', "x;y\n1.234,5;2.000\n", "x;y\n1 234,5;2\xa0000\n"])
def test_plain_thousands_marks_are_read(tmp_path, text):
    assert read(tmp_path, text) == [[1234.5, 2000]]


@pytest.mark.parametrize("text", ["\ufeff1.5,2\n-3,0.4\n", "A title\n 1.5\t 2\t\n-3\t0.4\t\n"])
def test_with_no_header_the_columns_are_numbered(tmp_path, text):
    assert read(tmp_path, text, ["2", "1"]) == [[2, 1.5], [0.4, -3]]


def test_units_are_told_from_names_without_a_hint(tmp_path):
    (tmp_path / "t.csv").write_text("Run 4, June\nspeed,load\n1/min,%\n1,2\n")
    assert tables.Table(tmp_path / "t.csv").names == ["speed", "load"]


def test_missing_values_are_nan_and_blank_lines_are_no_rows(tmp_path):
    rows = read(tmp_path, "x,y\n,1\n\n,\nNA,nan\n3,#N/A\n4,5\n")
    np.testing.assert_array_equal(rows, [[np.nan, 1], [np.nan, np.nan], [np.nan, np.nan], [3, np.nan], [4, 5]])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_when_it_is_named(tmp_path, encoding):
    assert read(tmp_path, "x\tø\n1\t2\n".encode(encoding), ["ø"], encoding=encoding) == [[2]]


def test_workbooks_parquet_and_arrays_are_read(tmp_path):
    frame = pandas.DataFrame({"x": [1.5, -3, 7], "y": [2, 0.4, np.nan]})
    frame.to_parquet(tmp_path / "t.parquet")
    np.savez(tmp_path / "t.npz", **frame, dt=0.1, other=[1, 2])
    with pandas.ExcelWriter(tmp_path / "t.xlsx") as book:
        pandas.DataFrame([["Notes"]]).to_excel(book, sheet_name="cover", header=False, index=False)
        rows = [["Run 4"], [], ["X", "y"], ["rpm", "%"], [], [1.5, "2"], [-3, 0.4], [7]]
        rows = [[*row, None, None][:2] for row in rows]
        pandas.DataFrame(rows).to_excel(book, sheet_name="data", header=False, index=False)
    for suffix in ("parquet", "npz", "xlsx"):
        np.testing.assert_array_equal(tables.Table(tmp_path / f"t.{suffix}").columns(["x", "y"]), frame)
        with pytest.raises(gpenv.GpenvError, match="Cannot read"):
            read(tmp_path, (tmp_path / f"t.{suffix}").read_bytes()[:-40], file=f"t.{suffix}")


def test_a_table_past_a_limit_is_refused(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(3 * 10**9)
    with pytest.raises(gpenv.GpenvError, match="limit of 2,000,000,000 bytes"):
        tables.Table(tmp_path / "huge.csv")
    for content, what in ((b"1\n" * 10_001_000, "rows"), (b"1," * 16_386, "columns")):
        with pytest.raises(gpenv.GpenvError, match=f"limit of .* {what}"):
            read(tmp_path, content)
