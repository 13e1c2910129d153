"""MDF and TDMS files, as a campaign is told them."""

import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
from gpenv.fitting import reading
from gpenv.tables import Table

asammdf, nptdms = pytest.importorskip("asammdf"), pytest.importorskip("nptdms")
pytestmark = pytest.mark.filterwarnings("ignore:Samples of .* are left out")

TIME, FLOW = 0.5 * np.arange(8), 2.0 + np.arange(8)
HEAD = 50 + 10 * FLOW
INPUT, RESPONSE = gpenv.Input("flow", 0, 20, unit="l/s"), gpenv.Response("head", high=400, unit="kPa")
START = np.datetime64("2025-06-30T23:59:59")


@pytest.fixture
def told(tmp_path):
    def rows(path, inputs=(INPUT,), responses=(RESPONSE,), dt=None):
        plant = gpenv.Plant(inputs, responses, [signal.low for signal in inputs], dt)
        made = gpenv.Campaign.init(tmp_path / "campaign", plant, "sobol" if dt is None else None)
        made.tell(file=path)
        return np.hstack([made.agent().history.inputs, made.agent().history.readings])

    return rows


@pytest.fixture
def mdf(tmp_path):
    def write(*groups, version="4.10", name="log.mf4", change=lambda file: None):
        with asammdf.MDF(version=version) as file:
            for signals in groups:
                file.append(signals)
            change(file)
            return file.save(tmp_path / "saved").replace(tmp_path / name)

    return write


@pytest.fixture
def tdms(tmp_path):
    def write(*channels):
        with nptdms.TdmsWriter(str(tmp_path / "log.tdms")) as file:
            file.write_segment([nptdms.ChannelObject(*channel) for channel in channels])
        return tmp_path / "log.tdms"

    return write


def signal(name, values, times=TIME, **facts):
    return asammdf.Signal(values, times, name=name, **facts)


@pytest.mark.parametrize(("own", "of_rule", "factor"), [("kPa", "bar", 1), ("", "bar", 100), ("bar", "", 100)])
def test_the_unit_of_an_mdf_channel_overrules_that_of_its_conversion(mdf, told, own, of_rule, factor):
    head = signal("head", HEAD / 4, unit=own, conversion={"a": 4.0, "b": 0.0, "unit": of_rule})
    assert_allclose(told(mdf([signal("flow", FLOW), head]))[:, 1], factor * HEAD)


def test_what_an_mdf_file_flags_as_invalid_is_missing(mdf):
    def flag(file):
        file.groups[0].channels[-1].flags |= 1

    some = signal("flow", FLOW, invalidation_bits=FLOW == 4)
    rows = Table(mdf([some, signal("head", 0 * HEAD)], change=flag)).columns(["flow", "head"])
    assert_allclose(rows.T, [np.where(FLOW == 4, np.nan, FLOW), np.nan * HEAD])


@pytest.mark.parametrize("version", ["4.10", "3.30"])
def test_an_mdf_channel_of_texts_is_a_choice(mdf, told, version):
    gears, texts = np.arange(8, dtype="u1") % 2, {"val_0": 0, "text_0": "low", "val_1": 1, "text_1": "high"}
    path = mdf([signal("flow", FLOW), signal("gear", gears, conversion=texts), signal("head", HEAD)], version=version)
    assert reading.read(path, ["head"], None, None, ()).choices == {"gear": ("high", "low")}
    assert_allclose(told(path, (INPUT, gpenv.Choice("gear", ["low", "high"])))[:, 1], gears)


@pytest.mark.parametrize(("version", "name"), [("3.30", "log.dat"), ("2.14", "log.mf4"), ("4.10", "log")])
def test_the_first_bytes_tell_an_mdf_file(mdf, told, version, name):
    path = mdf([signal("flow", FLOW), signal("head", HEAD / 100, unit="bar")], version=version, name=name)
    assert_allclose(told(path).T, [FLOW, HEAD])


@pytest.mark.parametrize("slow", ["flow", "head"])
def test_channels_at_two_rates_give_the_rows_that_have_both(mdf, told, slow):
    columns = {"flow": FLOW, "head": HEAD}
    groups = [
        [signal(name, each[1::3], TIME[1::3]) if name == slow else signal(name, each)] for name, each in columns.items()
    ]
    with pytest.warns(gpenv.GpenvWarning, match="left out"):
        assert_allclose(told(mdf(*groups)).T, [FLOW[1::3], HEAD[1::3]])


def test_a_slow_response_costs_a_fast_one_no_sample(mdf, told):
    path = mdf([signal("flow", FLOW), signal("head", HEAD)], [signal("heat", FLOW[::4], TIME[::4])])
    with pytest.warns(gpenv.GpenvWarning, match="6 of 8 rows"):
        rows = told(path, responses=(RESPONSE, gpenv.Response("heat")))
    assert_allclose(rows.T, [FLOW, HEAD, np.where(np.arange(8) % 4, np.nan, FLOW)])


def test_channels_that_share_no_times_are_refused_with_their_rates(mdf, told):
    with pytest.raises(gpenv.GpenvError, match=r"'flow' .* every 0\.5 s from 0 s.*'head' .* every 1 s from 0\.2 s"):
        told(mdf([signal("flow", FLOW)], [signal("head", HEAD, 0.2 + 2 * TIME)]))


def test_an_mdf_master_in_another_unit_is_converted_and_an_angle_is_no_clock(mdf):
    def in_milliseconds(file):
        file.groups[0].channels[0].unit = "ms"

    assert_allclose(Table(mdf([signal("flow", FLOW, 1000 * TIME)], change=in_milliseconds)).column("time"), TIME)
    assert Table(mdf([signal("flow", FLOW, master_metadata=("crank", 2))])).names == ["flow"]


def test_an_mdf_file_that_is_cut_short_says_so(mdf):
    path = mdf([signal("flow", FLOW), signal("head", HEAD)])
    whole = path.read_bytes()
    length = whole.index(b"##DT") + 8
    path.write_bytes(whole[:length] + struct.pack("<Q", 24 + 6 * 24) + whole[length + 8 :])
    with pytest.warns(gpenv.GpenvWarning, match="cut short"):
        assert_allclose(Table(path).column("head"), HEAD[:6])


def test_an_mdf_3_file_that_ends_amid_its_records_gives_the_whole_ones(mdf):
    path = mdf([signal("flow", FLOW), signal("head", HEAD)], version="3.30")
    content = bytearray(path.read_bytes())
    link = struct.unpack_from("<I", content, 68)[0] + 16  # from the header to the data group, and to its records
    (records,) = struct.unpack_from("<I", content, link)
    struct.pack_into("<I", content, link, len(content))  # a logger writes them last
    path.write_bytes(content + content[records : records + 5 * 24 + 10])
    with pytest.warns(gpenv.GpenvWarning, match="cut short"):
        assert_allclose(Table(path).columns(["flow", "head"]).T, [FLOW[:5], HEAD[:5]])


@pytest.mark.parametrize(("version", "compression"), [("4.10", 2), ("4.20", 0), ("4.20", 1)])
def test_a_whole_mdf_file_is_not_taken_for_cut(tmp_path, version, compression):
    with asammdf.MDF(version=version) as file:
        notes = signal("note", np.array([b"a", b"bc"] * 4), encoding="utf-8")
        file.append([signal("flow", FLOW, invalidation_bits=FLOW > 99), notes, signal("head", HEAD)])
        path = file.save(tmp_path / "t.mf4", compression=compression)
    assert_allclose(Table(path).columns(["flow", "head"]).T, [FLOW, HEAD])


@pytest.mark.parametrize(
    "late",
    [
        {"wf_start_offset": 1.0},
        {"wf_start_time": START + np.timedelta64(1, "s")},
        {"wf_start_time": START + np.timedelta64(2, "s"), "wf_start_offset": -1.0},
        {"wf_start_offset": 1000.0, "wf_increment": 500.0, "wf_xunit_string": "ms"},
    ],
)
@pytest.mark.parametrize("group", ["rig", "another"])
def test_tdms_channels_are_paired_by_their_times(tdms, told, late, group):
    timing = {"wf_increment": 0.5, "wf_start_time": START}
    path = tdms(("rig", "flow", FLOW, timing), (group, "head", HEAD + 20, timing | late))
    assert_allclose(told(path).T, [FLOW[2:], HEAD[2:]])


def test_tdms_channels_that_never_meet_are_refused_with_both_starts(tdms, told):
    timing = {"wf_increment": 0.5}
    with pytest.raises(gpenv.GpenvError, match=r"from 0 s on.* from 0\.25 s on"):
        told(tdms(("rig", "flow", FLOW, timing), ("rig", "head", HEAD, timing | {"wf_start_offset": 0.25})))


def test_tdms_channels_with_no_times_are_paired_only_within_a_group(tdms, told):
    assert Table(tdms(("rig", "flow", FLOW), ("rig", "head", HEAD))).names == ["flow", "head"]
    with pytest.raises(gpenv.GpenvError, match="with no times"):
        told(tdms(("rig", "flow", FLOW), ("another", "head", HEAD)))


def test_the_channels_of_two_runs_are_not_mixed(tdms):
    timing = {"wf_increment": 0.5}
    path = tdms(*((run, name, FLOW, timing) for run, name in ("ax", "ay", "bx", "by", "bz")))
    assert Table(path, ["y"]).names == ["x", "y", "time"]


@pytest.mark.parametrize(
    "facts", [{"NI_UnitDescription": "bar"}, {"unit_string": "bar", "NI_UnitDescription": "Volts"}]
)
def test_a_tdms_unit_is_found_in_either_property(tdms, told, facts):
    assert_allclose(told(tdms(("rig", "flow", FLOW), ("rig", "head", HEAD / 100, facts)))[:, 1], HEAD)


@pytest.mark.parametrize(("step", "unit"), [(500.0, "ms"), (5e5, "µs"), (0.5, "Seconds")])
def test_a_tdms_increment_has_its_unit(tdms, told, step, unit):
    timing = {"wf_increment": step, "wf_xunit_string": unit}
    path = tdms(("rig", "flow", FLOW, timing), ("rig", "head", HEAD, timing))
    assert len(told(path, [gpenv.Input("flow", 0, 20, max_rate=5)], dt=0.5)) == 8


@pytest.mark.parametrize("timing", [{"wf_increment": 0.5}, {}])
def test_a_tdms_file_that_is_cut_short_gives_its_whole_rows(tdms, told, timing):
    path = tdms(("rig", "flow", FLOW, timing), ("rig", "head", HEAD, timing))
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.warns(gpenv.GpenvWarning, match="cut short"):
        assert_allclose(told(path).T, [FLOW[:5], HEAD[:5]])
