"""The models' names."""

from collections.abc import Callable

import gpenv


@gpenv.hookimpl
def gpenv_register_models(register: Callable[[str, str], None]) -> None:
    register("dtc", "gpenv_models.sparse.dtc:DTC")
    register("dtc-me", "gpenv_models.sparse.dtc:MaximumErrorDTC")
    register("exact", "gpenv_models.exact:Exact")
    register("fitc", "gpenv_models.sparse.fitc:FITC")
    register("laplace", "gpenv_models.laplace:Laplace")
    register("prior-mixture", "gpenv_models.mixture:PriorMixture")
