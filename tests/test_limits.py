"""Input past a stated limit is refused before any work."""

import io
import zipfile

import numpy as np
import pytest

import gpenv
from gpenv.models import model_file


def test_a_budget_past_its_limit_is_refused():
    with pytest.raises(gpenv.GpenvError, match="limit of 100,000"):
        gpenv.make_agent("bezier-al", gpenv.make_env("valve").unwrapped.plant, budget=10**9)
    with pytest.raises(gpenv.GpenvError, match="limit of 10,000,000"):
        gpenv.make_agent("sobol", gpenv.make_env("sinc").unwrapped.plant, budget=10**9)


@pytest.mark.parametrize(
    "text",
    [" + ".join(["SE"] * 201), " + ".join(["SE"] * 2000), " * ".join(["(SE + Linear)"] * 24), "SE" + " " * 10**6],
    ids=["201 terms", "2000 terms", "24 sums", "long"],
)
def test_a_kernel_past_a_limit_is_refused(text):
    with pytest.raises(gpenv.GpenvError, match="passes the limit"):
        gpenv.kernels.parse(text)


def test_a_kernel_at_the_limit_is_fitted_saved_and_loaded(tmp_path):
    model = gpenv.make_model("exact", kernel=" + ".join(["SE"] * 200), optimize=False).fit([0, 1, 2], [0, 1, 0])
    model.save(tmp_path / "m")
    assert gpenv.load(tmp_path / "m").predict([0.5]) == model.predict([0.5])


@pytest.fixture
def saved(tmp_path, base_gp):
    base_gp().fit([0, 1], [0, 1]).save(tmp_path / "m")
    return tmp_path / "m"


def test_a_model_file_that_claims_a_huge_array_is_refused(saved):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    with zipfile.ZipFile(saved, "a") as archive:
        archive.writestr("huge.npy", header.getvalue())
    with pytest.raises(gpenv.GpenvError, match="claims 8,000,000,000,000 bytes"):
        gpenv.load(saved)


def test_a_model_file_that_unpacks_too_far_is_refused(saved, monkeypatch):
    monkeypatch.setattr(model_file, "_FREELY_INFLATED", 10**6)
    with zipfile.ZipFile(saved, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros.npy", bytes(2 * 10**6))
    with pytest.raises(gpenv.GpenvError, match="passes the limit"):
        gpenv.load(saved)
