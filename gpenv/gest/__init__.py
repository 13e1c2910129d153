"""The agents as a generator of the gest-api standard, which Xopt, optimas and libEnsemble drive."""

try:
    import gest_api  # noqa: F401
except ImportError:
    raise ImportError("gpenv.gest needs gest-api. Run: pip install gest-api") from None

from gpenv.gest.generator import Generator

__all__ = ["Generator"]
