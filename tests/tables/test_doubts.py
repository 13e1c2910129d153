"""A file that could be read in two ways is read rightly, or refused with the reason."""

import random as chance
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpenv
from gpenv.tables import Table

ROWS = [[100 + 30 * k, 1.5 + k * k / 4, 20.25 + 3 * k] for k in range(9)]
NAMES = ["flow", "head", "power"]
TABLES = 400


def lines(separator=",", before="", after=""):
    return [before + separator.join(map(str, row)) + after for row in ROWS]


@pytest.fixture
def table(tmp_path):
    def write(*parts, expected=(), **options):
        text = "\n".join(line for part in parts for line in ([part] if isinstance(part, str) else part))
        (tmp_path / "t.txt").write_text(text + "\n", encoding="utf-8")
        return Table(tmp_path / "t.txt", expected, **options)

    return write


@pytest.mark.parametrize("expected", [(), NAMES])
@pytest.mark.parametrize(
    "parts",
    [
        ["flow,head,power", lines()[:4], '# new pump, 2" pipe, 3, 4, 5', lines()[4:], "// end"],
        ["flow,head,power,state", lines(after=",ON|HOT")],
        ["flow,head,power,state", lines(after=",a;b")],
        ["flow head power state", lines(" ", after=" ON|HOT")],
        ["day,flow,head,power", ",-,-,-", lines(before="2024-03-01,")],
        ["T1,T2,T3", "flow,head,power", lines()],
        ["flow;head;power;note", lines(";", after=";1, 2, 3 and 4")],
        ["Port,1,2,3", "time,flow,head,power", lines(before="09:30:00,")],
        ["flow (l/min)  head (m)  power [W]", lines(" ")],
        ["pump flow  flow  head  power", lines("  ", before="7  ")],
        ["% flow head power", lines(" ")],
        ["run,flow,head,power", lines(before="#A1,")],
        ["flow,head,power,note", lines(after=',"two\nlines, 3"')],
        ["flow,head,power,note", lines(after=',2" pipe')],
        ["LabVIEW Measurement\t", "Channels\t3\t\t", "Samples\t9\t9\t9", "X_Value\tflow\thead\tpower\tComment",
         lines("\t", before="\t")],
        ["LabVIEW Measurement\t", "Delta_X\t0,1\t0,1\t0,1", "X_Value\tflow\thead\tpower\tComment",
         [line.replace(".", ",") for line in lines("\t", before="\t")]],
    ],
)  # fmt: skip
def test_an_ordinary_file_is_read(table, parts, expected):
    assert table(*parts, expected=expected).columns(NAMES).tolist() == ROWS


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (["flow;head;power", "900;1;2", "1.250;3;4"], r"line 3.*'1\.250'.*thousands"),
        (["flow;head;power", "1.100;1;2", "1.250;3;4"], r"line 2.*thousands"),
        (["flow\thead\tpower", ["900\t1\t2"] * 400, "1.250\t3\t4"], r"line 402.*thousands"),
        (["flow;head;power", "900;1;2", "1,250;3;4"], r"line 3.*thousands"),
        (["flow head power", lines(" ")[:3], "190    29.25", lines(" ")[4:]], "line 5 has fewer"),
        (["flow head power note", lines(" ", after=" ok")[:3], "190 29.25 ok", lines(" ", after=" ok")], "line 5 has"),
        (["flow head power", lines(" ")[0], ["1 2"] * 8], "2 cells, and line 1 has 3 names"),
        (["flow,head,power,note", "1,2,3,hot", '4,5,6,"', '7,8,9,"', "1,2,3,hot"], "line 3 has a quote"),
        (["note,flow,head,power", "hot,1,2,3", '",4,5,6', '",7,8,9', "hot,1,2,3"], "line 3 has a quote"),
        (["flow,head,power,note", "1,2,3,hot", '4,5,6,"', "7,8,9,hot"], "line 3 has a quote"),
        (["flow,head,power,note", '1,2,3,"a\nb"', "4,5,x,c", lines(after=",c")], "line 4: the column 'power'"),
        (["flow,head,power", lines(), "1,2,3\0\0\0"], "zero bytes"),
    ],
)
def test_a_doubt_is_named_with_its_line(table, parts, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        table(*parts).columns(NAMES)


@pytest.mark.parametrize(
    "footer", [["Average,220,7.2,32"], ["", "Min,100,1.5,20", "Max,340,17.5,44"], [",1980,64.5,290.25"], ["End of log"]]
)
def test_a_footer_is_left_out_and_named(table, footer):
    with pytest.warns(gpenv.GpenvWarning, match="left out from line 1[12]"):
        assert table("run,flow,head,power", lines(before="a,"), footer).columns(NAMES).tolist() == ROWS


@pytest.mark.parametrize("footer", ["Gemiddelde,220,7.17,32.25", ",220,7.2,32.25"])
def test_a_last_row_that_is_the_mean_of_the_others_is_left_out(table, footer):
    with pytest.warns(gpenv.GpenvWarning, match="left out from line 11"):
        assert table("run,flow,head,power", lines(before="a,"), footer).columns(NAMES).tolist() == ROWS


def test_a_choice_that_is_called_like_a_summary_keeps_its_last_rows(table):
    assert len(table("fan,flow", ["off,1", "max,2", "min,3", "off,4", "min,5", "max,6"])) == 6


@pytest.mark.parametrize("rows", [["1\t1.025", "2\t11.500"], ["1;1,025", "2;11,500"], ["1,1.025", "2,11.500", "3,900"]])
def test_marks_that_could_all_part_thousands_are_read_as_decimals_with_a_warning(table, rows):
    with pytest.warns(gpenv.GpenvWarning, match="'2'.*read as decimals"):
        assert table(rows).columns(["2"]).ravel().tolist()[:2] == [1.025, 11.5]


def test_more_than_three_digits_after_a_mark_are_decimals(table):
    assert table("a|b", "1|24,19678", "2|7,64193").columns(["b"]).ravel().tolist() == [24.19678, 7.64193]


@pytest.mark.parametrize("code", [-200, -9999, 9999])
def test_a_code_for_missing_is_suspected_and_can_be_named(table, code):
    parts = "flow,head,power", lines()[:5], f"1,{code},3", lines()[5:], f"2,{code}.0,ERR"
    with pytest.warns(gpenv.GpenvWarning, match=f"line 7.*--missing={code}"):
        table(*parts).columns(["head"])
    rows = table(*parts, missing=[code, "ERR"]).columns(NAMES)
    assert np.argwhere(np.isnan(rows)).tolist() == [[5, 1], [10, 1], [10, 2]]


def test_a_row_of_empty_cells_is_missing_and_keeps_its_place(table):
    assert np.isnan(table("a;b", "1;2", ";", "3;4", ";").columns(["a"])).ravel().tolist() == [False, True, False]
    assert_array_equal(table("a", "1", "", "3", "").columns(["a"]).ravel(), [1, np.nan, 3])


@pytest.mark.parametrize(
    "header",
    [["n,p [bar]"], ["n,p (bar)"], ["n,p", "rpm,bar"], ["n,p", ",[bar]"], ["n,p", "Speed,Oil", "rpm,bar"],
     ["# n p", "# rpm bar"], ["n p", "% bar"], ["rpm,bar", "n,p"], ["n,p [bar]", "-,-"], ["n p[bar]", "--- ---"]],
)  # fmt: skip
def test_a_unit_is_found_in_the_header_or_below_it(table, header):
    row = "1,2" if "," in header[0] else "1 2"
    assert table(header, row, row, expected=["p"]).columns(["p"], ["kPa"]).tolist() == [[200], [200]]


def _written(choose):
    """A table in some dialect, and its numbers."""
    separator, decimal = choose.choice([",", ";", "\t", "|", " ", "  ", ", "]), choose.choice(".,")
    group = choose.choice(["", "", "", "." if decimal == "," else ",", "\xa0", "'"])
    count, width = choose.choice([2, 5, 30, 330]), choose.randint(2, 4)
    formats = [(choose.choice([0, 0, 1, 2, 3, 5]), 10 ** choose.randint(0, 4)) for _ in range(width)]
    rows = np.array([[round(choose.uniform(-0.2, 3) * size, digits) for digits, size in formats] for _ in range(count)])
    if count > 5 and choose.random() < 0.4:
        rows[choose.randrange(1, count - 1), choose.randrange(width)] = np.nan
    blank, quotes_all = choose.choice(["", "nan", "NA"]), choose.random() < 0.15
    notes = choose.choice([None, None, ["ok"], ["a|b", "c;d", "e, f"], ['"', "ok"], ["run 3", '2" pipe']])

    def cell(value, digits):
        text = blank if np.isnan(value) else f"{value:,.{digits}f}".translate({44: group, 46: decimal})
        return f'"{text}"' if quotes_all or (separator.strip() or " ") in text else text

    names = NAMES[:width] + ["extra"] * (width > 3)
    text = [separator.join(names + ["note"] * bool(notes))]
    for row in rows:
        cells = [cell(value, digits) for value, (digits, _) in zip(row, formats, strict=True)]
        text.append(separator.join(cells + ([choose.choice(notes)] if notes else [])))
    if choose.random() < 0.2:
        text.insert(choose.randrange(1, len(text)), "# checked")
    title = choose.choice([[], [], ["Bench 4, day 2", ""], [f"Rate{separator}100"]])
    return choose.choice(["\n", "\r\n"]).join(title + text), names, rows


@pytest.mark.slow
def test_a_random_table_in_a_random_dialect_gives_its_numbers_or_names_its_doubt(tmp_path):
    path, read = tmp_path / "random.csv", 0
    for seed in range(TABLES):
        text, names, rows = _written(chance.Random(seed))
        path.write_bytes(text.encode())
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                found = Table(path, names).columns(names)
            except gpenv.GpenvError:
                continue
        if any("read as decimals" in str(each.message) for each in caught):  # the same bytes spell both
            assert_allclose(np.where(abs(found) < abs(rows) / 2, 1000 * found, found), rows, rtol=1e-13, err_msg=text)
        else:
            assert_allclose(found, rows, rtol=1e-13, err_msg=text)
            read += 1
    assert read > TABLES / 2
