"""The agents as a generator of the gest-api standard, which Xopt, optimas and libEnsemble drive."""

from gpenv.gest.generator import Generator

__all__ = ["Generator"]
