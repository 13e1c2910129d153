import re

import numpy as np
import pytest

from gpenv.numerics import covariance
from gpenv.numerics.jit import _LOOPS, _compiler

HELPER = "from gpenv.numerics.jit import jit\n\n@jit\ndef helper():\n    return {}\n"
CALLER = "from gpenv.numerics.jit import jit\n{}\n\n@jit\ndef caller():\n    return {}() + 1\n"
REPORT = "from caller import caller\nprint(caller(), sum(caller.stats.cache_hits.values()))"


@pytest.mark.slow
@pytest.mark.parametrize("imported", [("from helper import helper", "helper"), ("import helper", "helper.helper")])
def test_a_second_start_uses_the_cache_until_a_helper_in_another_file_changes(tmp_path, python, imported):
    (tmp_path / "caller.py").write_text(CALLER.format(*imported))
    (tmp_path / "helper.py").write_text(HELPER.format(1))
    assert [python(REPORT), python(REPORT)] == ["2 0", "2 1"]
    (tmp_path / "helper.py").write_text(HELPER.format(100))
    assert python(REPORT) == "101 0"


def test_works_with_nowhere_to_write_a_cache(tmp_path, python):
    """A file stands where each cache folder would go, which stops root too."""
    (tmp_path / "helper.py").write_text(HELPER.format(7))
    blocker = tmp_path / "__pycache__"
    blocker.touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocker))
    assert python("from helper import helper\nprint(helper(), helper.stats.cache_path)", **nowhere) == "7 None"


def test_the_profiles_vectorise_and_call_no_scalar_function():
    profile = _compiler(cache=False, fastmath=_LOOPS)(covariance._profile.py_func)
    profile(np.array([covariance.SE, 1.0, 1.0]), np.ones(3), 0, np.ones(3))
    code = profile.inspect_llvm(profile.signatures[0])
    assert re.search(r"shl <\d+ x i64>", code), "the exponential's power of two is not built in vectors"
    assert not re.search(r"call .*@(llvm\.)?(exp|log1p|log|asin|sin|pow)[.(]", code)


@pytest.mark.slow
@pytest.mark.parametrize(("suffix", "kept"), [("nbi", 0), ("nbc", 500)])
def test_a_damaged_cache_is_compiled_again_and_mended(tmp_path, python, suffix, kept):
    (tmp_path / "helper.py").write_text(HELPER.format(7))
    report = "from helper import helper\nprint(helper(), sum(helper.stats.cache_hits.values()))"
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    python(report, **cache)
    (path,) = (tmp_path / "cache").rglob(f"helper*.{suffix}")
    path.write_bytes(path.read_bytes()[:kept])
    assert [python(report, **cache), python(report, **cache)] == ["7 0", "7 1"]


def test_a_full_disk_costs_only_the_cache(tmp_path, python):
    (tmp_path / "helper.py").write_text(HELPER.format(7))
    full = "import shutil, types\nshutil.disk_usage = lambda path: types.SimpleNamespace(free=9)\n"
    assert python(f"{full}from helper import helper\nprint(helper(), helper.stats.cache_path)") == "7 None"
