import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpenv
from gpenv.kernels import SE, Linear, LogNormal, Mean

OPTIONS = {
    "exact": {"kernel": SE() + Linear(columns=[1]), "mean": "quadratic", "priors": {"variance": LogNormal(1.0)}},
    "dtc-me": {"size": np.int64(22), "mean": Mean(1, [0.5, 0.1])},
    "prior-mixture": {"kernels": (SE(1.0), "Matern32")},
    "laplace": {},
}
X = np.random.default_rng(0).normal(size=(30, 2))
Y = np.sign(X[:, 0] * X[:, 1])


@pytest.fixture
def saved(tmp_path, base_gp):
    base_gp().fit(X, Y).save(tmp_path / "model.gp")
    return tmp_path / "model.gp"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["model.json"])
    change(header)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**members, "model.json": json.dumps(header)}.items():
            archive.writestr(name, content)


@pytest.mark.slow
def test_every_model_predicts_and_updates_the_same_in_a_new_process(tmp_path, python):
    expected = []
    for name, options in OPTIONS.items():
        model = gpenv.make_model(name, **options).fit(X[:19], Y[:19]).update(X[19], Y[19])
        model.save(tmp_path / name)
        expected += [model.predict(X, return_std=True), model.update(X[20:], Y[20:]).predict(X, return_std=True)]
    python(f"""
import gpenv, numpy as np
X, Y, results = np.array({X.tolist()}), np.array({Y.tolist()}), []
for model in map(gpenv.load, {list(OPTIONS)}):
    results += [model.predict(X, return_std=True), model.update(X[20:], Y[20:]).predict(X, return_std=True)]
np.save("results.npy", results)
""")
    assert_array_equal(np.load(tmp_path / "results.npy"), expected)


def test_holds_only_json_and_plain_arrays(saved):
    with np.load(saved, allow_pickle=False) as archive:
        assert json.loads(archive["model.json"])["format_version"] == 2
        assert {archive[name].dtype.kind for name in archive if name != "model.json"} == {"f"}


def test_a_truncated_or_damaged_file_is_named(saved):
    whole = saved.read_bytes()
    flipped = whole[:2000] + bytes([whole[2000] ^ 1]) + whole[2001:]
    for content in [b"x,y\n1,2\n", flipped, *(whole[:size] for size in range(0, len(whole), 397))]:
        saved.write_bytes(content)
        with pytest.raises(gpenv.GpenvError, match=r"truncated or damaged.*Copy it again"):
            gpenv.load(saved)


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewrite(saved, lambda header: header.update(format_version=3))
    with pytest.raises(gpenv.GpenvError, match=r"newer format version 3.*Upgrade"):
        gpenv.load(saved)


def test_a_file_cannot_make_gpenv_run_code(saved, tmp_path):
    (tmp_path / "other.py").write_text("raise SystemExit('it ran')")
    rewrite(saved, lambda header: header["model"]["value"].update(name=f"{tmp_path}/other.py:Other"))
    with pytest.raises(gpenv.GpenvError, match="Install its plugin"):
        gpenv.load(saved)


def test_a_failed_save_keeps_the_old_file_and_leaves_nothing_behind(saved, base_gp, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(gpenv.GpenvError, match="No space left"):
        base_gp().fit(X, -Y).save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]
