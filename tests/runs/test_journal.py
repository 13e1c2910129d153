import contextlib
import sqlite3

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpenv
from gpenv.runs import journal


@pytest.fixture
def stored(tmp_path):
    env = gpenv.make_env("sinc")
    agent = gpenv.make_agent(
        "safe-al", env.unwrapped.plant, budget=12, delta=0.2, seed=3, kernel=gpenv.kernels.Matern32()
    )
    agent.update([[0.5], [-0.5]], [[np.nan, 0.5], [-1, 0.4]])
    return gpenv.run(env, agent, out=tmp_path / "run"), agent, tmp_path / "run"


def execute(directory, statement):
    with contextlib.closing(sqlite3.connect(directory / journal.FILE_NAME)) as connection, connection:
        connection.execute(statement)


def test_a_run_reads_back_whole_whether_written_as_it_went_or_saved(stored, tmp_path):
    result, _, directory = stored
    result.save(tmp_path / "saved")
    for loaded in map(gpenv.load_run, (directory, tmp_path / "saved")):
        assert (loaded.plant, loaded.stop_reason, loaded.steps) == (result.plant, result.stop_reason, 10)
        for name in ("inputs", "responses", "labels", "costs", "health"):
            assert_array_equal(getattr(loaded, name), getattr(result, name))


def test_an_agent_is_rebuilt_with_its_options_its_data_and_its_surprises(stored):
    _, agent, directory = stored
    rebuilt = gpenv.load_run(directory).rebuild_agent()
    assert (rebuilt.delta, rebuilt.seed, rebuilt.model_options, rebuilt.done) == (0.2, 3, agent.model_options, True)
    assert_array_equal(rebuilt.history.responses, agent.history.responses)
    assert_array_equal(rebuilt.history.surprises, agent.history.surprises)
    assert_allclose(rebuilt.forecast(np.array([0.7])), agent.forecast(np.array([0.7])))
    assert not gpenv.load_run(directory).rebuild_agent(budget=20).done


def test_an_existing_directory_is_never_overwritten(stored):
    result, _, directory = stored
    before = (directory / journal.FILE_NAME).read_bytes()
    for taken in (directory, directory.parent, directory / journal.FILE_NAME):
        with pytest.raises(gpenv.GpenvError, match="new directory"):
            result.save(taken)
    assert (directory / journal.FILE_NAME).read_bytes() == before


@pytest.mark.parametrize("statement", ["DELETE FROM events", "UPDATE events SET data = '{}'"])
def test_it_only_grows(stored, statement):
    with pytest.raises(sqlite3.IntegrityError, match="only grows"):
        execute(stored[2], statement)


def test_a_newer_a_damaged_and_a_missing_journal_are_named(stored):
    directory = stored[2]
    execute(directory, "PRAGMA user_version = 3")
    with pytest.raises(gpenv.GpenvError, match="Upgrade"):
        gpenv.load_run(directory)
    (directory / journal.FILE_NAME).write_text("x,y\n" * 99)
    with pytest.raises(gpenv.GpenvError, match="damaged"):
        gpenv.load_run(directory)
    with pytest.raises(gpenv.GpenvError, match="has no journal"):
        gpenv.load_run(directory.parent)


def test_batches_reach_the_disk_during_the_run_and_names_stay_text(tmp_path, monkeypatch):
    monkeypatch.setattr(journal.writing, "_SECONDS_IN_BATCH", 0)
    plant, seen = (gpenv.Plant([gpenv.Input("'); DROP TABLE events; --", 0, 1)], [gpenv.Response("y")], [0]), [])
    env = gpenv.FunctionEnv(plant, lambda x: seen.append(gpenv.load_run(tmp_path)) or x)
    gpenv.run(env, gpenv.make_agent("sobol", plant, budget=3), out=tmp_path)
    assert [run.steps for run in seen] == [0, 0, 1, 2]
    assert seen[-1].plant == plant and seen[-1].stop_reason.startswith("unfinished")


def test_a_writer_whose_place_another_has_taken_stores_nothing(tmp_path, parabola):
    gpenv.Campaign.init(tmp_path, parabola().plant).ask()
    events = journal.read(tmp_path)
    assert not journal.append(tmp_path, events[-1:], first=len(events) - 1)
    assert journal.read(tmp_path) == events


def test_nobody_can_commit_while_the_log_is_moved_into_the_main_file(stored):
    path, refusals = stored[2] / journal.FILE_NAME, []

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with contextlib.closing(sqlite3.connect(path, timeout=0)) as other:
                try:
                    other.execute("BEGIN IMMEDIATE")
                except sqlite3.OperationalError as error:
                    refusals.append(str(error))

    with contextlib.closing(journal.database.connect(path)) as connection:
        connection.set_trace_callback(try_to_write)
        with journal.database.transaction(connection):
            connection.execute("UPDATE head SET count = count")
        assert connection.execute("PRAGMA wal_autocheckpoint").fetchone() == (0,)
    assert refusals == ["database is locked"]
