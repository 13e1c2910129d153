from pathlib import Path

import pytest

import gpenv


def test_the_help_loads_no_heavy_library_and_no_plugin(python):
    code = """
import sys, gymnasium, gpenv.cli
gpenv.cli.main(["--help"], standalone_mode=False)
assert "gpenv/Sinc-v0" in gymnasium.registry
print({"numba", "scipy", "matplotlib", "pandas", "gpenv_envs", "gpenv_models", "gpenv_agents"} & set(sys.modules))
"""
    assert python(code).endswith("set()")


def test_gymnasium_finds_an_env_in_a_fresh_process(python):
    assert python('import gymnasium\nprint(gymnasium.make("gpenv:gpenv/Sinc-v0").reset(seed=0)[1]["label"])') == "1.0"


def test_few_modules_lie_loose():
    assert len(list(Path(gpenv.__file__).parent.glob("*.py"))) <= 7


@pytest.mark.slow
def test_a_first_run_says_that_it_compiles_and_loads_only_what_it_needs(python, tmp_path):
    code = """
import sys, gpenv.cli
sys.stderr = sys.stdout
gpenv.cli.main(["run", "sinc", "--budget", "8"], standalone_mode=False)
from gpenv.numerics import covariance
print(covariance.block.signatures, {"scipy.stats", "gpenv.guards.paths.outlook", "gpenv.studies"} & set(sys.modules))
"""
    first, second = (python(code, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.count("Compiling for this machine") == 1 and "Compiling" not in second
    assert second.endswith("[] set()")
