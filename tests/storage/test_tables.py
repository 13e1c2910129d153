import gzip

import numpy as np
import pytest

import gpenv
from gpenv.storage import tables


def read(tmp_path, content, names=("x", "y"), file="table.csv"):
    (tmp_path / file).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tables.Table(tmp_path / file).columns(names).tolist()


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
        "\n\n x , y \n 1.5 , 2 \n,\n\n  \n-3,0.4\n\n",
        "x,y\n1.5,2,\n-3,0.4,\n",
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
        ("x,y\n1,2\n\n3,\n", "line 4: the column 'y' has no value"),
        ("x,y\n1,NaN\n", "line 2.*'NaN'"),
        ("x,y\n1,2\ninf,2\n", "line 3.*'inf'"),
        ("x,y\nrpm,Nm\n1,2\n", "line 2.*'rpm'"),
        ("x,y\n1,2,3\n4,5,6\n", "more cells than the 2 names"),
        ("x,y\n1,5,2,5\n", "more cells than the 2 names"),
        ("x,y\n1,2\n1,2,3,4\n", "more cells than the 2 names"),
        ("1.5,2\n3,4\n", "starts with numbers"),
        ("x\ty\n1,234\t5\n", "decimals or thousands"),
        ("x;y\n1.234;0,5\n", "'1.234'"),
        ("x,y °C\n1,2\n".encode("cp1252"), "UTF-8"),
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
    with (tmp_path / "out.csv").open("w") as file:
        tables.write(file, names, rows)
    assert (tmp_path / "out.csv").read_text().startswith("'=1+1,")
    np.testing.assert_allclose(tables.Table(tmp_path / "out.csv").columns(names), rows, rtol=1e-15)
