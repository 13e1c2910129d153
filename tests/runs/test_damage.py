"""A journal or a model file that is busy, cut or changed gives the right data or a refusal."""

import contextlib
import shutil
import sqlite3
import warnings
from pathlib import Path

import numpy as np
import pandas
import pytest

import gpenv
from gpenv.runs import journal
from gpenv.runs.journal import database

PLANT = gpenv.Plant([gpenv.Input("x", 0, 1)], [gpenv.Response("y", high=9)], [0.5])
FORMAT_1 = Path(__file__).parents[1] / "formats/v1"
TRIES = 500


def damaged(whole, random):
    """Cuts, zeroed tails and flipped bits, half of them within the last page."""
    for attempt in range(TRIES):
        place = int(random.integers(max(len(whole) - 4096, 0) if attempt % 2 else 0, len(whole)))
        flipped = bytes([whole[place] ^ 1 << int(random.integers(8))])
        yield whole[:place] + [b"", bytes(len(whole) - place), flipped + whole[place + 1 :]][attempt % 3]


def connection_to(directory):
    return contextlib.closing(sqlite3.connect(directory / journal.FILE_NAME, isolation_level=None))


@pytest.fixture
def stored(tmp_path):
    env = gpenv.FunctionEnv(PLANT, lambda x: 1 + x)
    gpenv.run(env, gpenv.make_agent("sobol", PLANT, budget=80), out=tmp_path / "run")
    return tmp_path / "run"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(database, "WAITING", 0.05)
    monkeypatch.setattr(journal.writing, "_SECONDS_IN_BATCH", 0)


def test_a_damaged_journal_gives_all_its_events_or_a_refusal(stored, random):
    path, events, refused = stored / journal.FILE_NAME, journal.read(stored), 0
    for content in damaged(path.read_bytes(), random):
        path.write_bytes(content)
        try:
            assert journal.read(stored) == events
        except gpenv.GpenvError:
            refused += 1
    assert refused > TRIES / 2


def test_what_is_salvaged_from_a_damaged_journal_is_as_it_was_written(stored, random, monkeypatch):
    monkeypatch.setattr(journal.reading, "_LONGEST_GAP", 200)
    path, events, partly = stored / journal.FILE_NAME, journal.read(stored), 0
    for content in damaged(path.read_bytes(), random):
        path.write_bytes(content)
        with contextlib.suppress(gpenv.GpenvError):
            saved = journal.salvage(stored)
            assert all(event in (events[id], journal.LOST) for id, event in enumerate(saved))
            partly += saved != events
    assert partly > TRIES / 2


def test_a_damaged_journal_of_format_1_gives_no_traceback_and_loses_no_row(tmp_path, random):
    directory = shutil.copytree(FORMAT_1 / "campaign", tmp_path / "c")
    path, count = directory / journal.FILE_NAME, len(journal.read(directory))
    opened = 0
    for content in damaged(path.read_bytes(), random):
        path.write_bytes(content)
        with contextlib.suppress(gpenv.GpenvError):
            assert len(journal.read(directory)) == count
            gpenv.load_run(directory)
            opened += 1
    assert 0 < opened < TRIES


def test_a_damaged_model_file_gives_the_same_model_or_a_refusal(tmp_path, base_gp, random):
    X, path = random.random((60, 2)), tmp_path / "model.gpenv"
    model = base_gp().fit(X, X.sum(axis=1))
    model.save(path)
    opened = 0
    for content in damaged(path.read_bytes(), random):
        path.write_bytes(content)
        with contextlib.suppress(gpenv.GpenvError):
            assert np.array_equal(gpenv.load(path).predict(X, return_std=True), model.predict(X, return_std=True))
            opened += 1
    assert 0 < opened < TRIES / 2


@pytest.mark.parametrize(
    "change", ["UPDATE events SET data = replace(data, '1.', '2.') WHERE id = 9", "DELETE FROM events WHERE id > 70"]
)
def test_a_changed_row_and_a_lost_end_are_noticed(stored, change):
    with connection_to(stored) as connection:
        connection.executescript(f"DROP TRIGGER no_update; DROP TRIGGER no_delete; {change}")
    with pytest.raises(gpenv.GpenvError, match=r"damaged.*gpenv dump"):
        gpenv.Campaign(stored).status()


@pytest.mark.parametrize("damage", ["cut", "zeros", "flip"])
def test_dump_saves_the_rows_that_are_whole(stored, tmp_path, damage):
    path, true = stored / journal.FILE_NAME, gpenv.load_run(stored).inputs.ravel().tolist()
    whole = path.read_bytes()
    flipped = whole.replace(repr(true[40]).encode(), repr(true[40]).replace("0.", "1.").encode(), 1)
    path.write_bytes({"cut": whole[:-300], "zeros": whole[:-300] + bytes(300), "flip": flipped}[damage])
    with pytest.warns(gpenv.GpenvWarning, match="is damaged.*whole are saved"):
        files = gpenv.Campaign(stored).dump(tmp_path / "d")
    saved = pandas.read_csv(files["measurements"])
    assert len(true) - 4 <= len(saved) < len(true)
    assert np.isclose(saved["x"].to_numpy()[:, None], true, rtol=1e-12).any(axis=1).all()


def test_dump_without_the_plugin_saves_the_measurements(stored, tmp_path):
    started, *rest = journal.read(stored)
    journal.Journal(tmp_path / "c", [started._replace(data={**started.data, "agent": "gone"}), *rest]).close()
    with pytest.warns(gpenv.GpenvWarning, match="no model is.*'gone'"):
        assert len(pandas.read_csv(gpenv.Campaign(tmp_path / "c").dump(tmp_path / "d")["measurements"])) == 80


def test_a_campaign_of_format_1_goes_on_and_gains_checksums(tmp_path):
    directory = shutil.copytree(FORMAT_1 / "campaign", tmp_path / "c")
    before = journal.read(directory)
    gpenv.Campaign(directory).amend(budget=500)
    with connection_to(directory) as connection:
        assert database.version_of(connection) == 2
    assert journal.read(directory)[:-1] == before and not gpenv.Campaign(directory).ask()["done"]


def test_a_held_lock_is_busy_and_an_open_cursor_is_no_hindrance(stored, impatient):
    campaign = gpenv.Campaign(stored)
    with connection_to(stored) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert campaign.status()["measurements"] == 80
        with pytest.raises(gpenv.GpenvError, match="is busy"):
            campaign.tell({"x": 0.1, "y": 1.1})
        other.execute("ROLLBACK")
        cursor = other.execute("SELECT * FROM events")
        cursor.fetchone()
        assert campaign.tell({"x": 0.1, "y": 1.1})["new"]


def test_a_locked_journal_of_format_1_is_busy_and_not_damaged(tmp_path, impatient):
    directory = shutil.copytree(FORMAT_1 / "campaign", tmp_path / "c")
    with connection_to(directory) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(gpenv.GpenvError, match="is busy"):
            gpenv.Campaign(directory)


def run_with(directory, at_each_step):
    env = gpenv.FunctionEnv(PLANT, lambda x: at_each_step() or 1 + x)
    return gpenv.run(env, gpenv.make_agent("sobol", PLANT, budget=6), out=directory)


@pytest.mark.slow
def test_a_run_refuses_a_second_writer_and_serves_readers(tmp_path, impatient):
    cursors = []

    def meddle():
        cursors.append(sqlite3.connect(tmp_path / journal.FILE_NAME).execute("SELECT * FROM events"))
        with pytest.raises(gpenv.GpenvError, match="still going"):
            gpenv.Campaign(tmp_path).tell({"x": 0.1, "y": 1.1})

    run_with(tmp_path, meddle)
    assert gpenv.Campaign(tmp_path).tell({"x": 0.1, "y": 1.1})["new"] and gpenv.load_run(tmp_path).steps == 7
    for cursor in cursors:
        cursor.connection.close()


@pytest.mark.parametrize("is_released", [True, False])
def test_a_lock_that_another_program_takes_costs_a_run_nothing(tmp_path, impatient, is_released):
    others = []

    def meddle():
        if not others:
            others.append(sqlite3.connect(tmp_path / journal.FILE_NAME, isolation_level=None))
            others[0].execute("BEGIN IMMEDIATE")
        others.append(None)
        if is_released and len(others) == 5:
            others[0].close()

    with warnings.catch_warnings(record=True, action="always") as caught:
        run_with(tmp_path, meddle)
    others[0].close()
    assert gpenv.load_run(tmp_path if is_released else tmp_path / "rescued").steps == 6
    assert is_released or "rescued" in str(caught[-1].message)
