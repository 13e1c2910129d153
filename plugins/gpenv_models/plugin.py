"""The models' names."""

from collections.abc import Callable

import gpenv

_PATHS = {
    "exact": "exact:Exact",
    "laplace": "laplace:Laplace",
    "prior-mixture": "mixture:PriorMixture",
    "sod": "subset:SubsetOfData",
    "dtc": "sparse.dtc:DTC",
    "dtc-me": "sparse.dtc:MaximumErrorDTC",
    "fitc": "sparse.fitc:FITC",
    "sor": "sparse.fitc:SoR",
    "vfe": "sparse.fitc:VFE",
    "pep": "sparse.fitc:PowerEP",
    "pitc": "sparse.pitc:PITC",
    "pic": "sparse.pitc:PIC",
    "svgp": "sparse.svgp:SVGP",
    "ssgp": "structured.spectrum:SparseSpectrum",
    "ski": "structured.ski:SKI",
    "compact": "structured.compact:Compact",
    "nle": "local.mixtures:NLE",
    "nearest": "local.nearest:Nearest",
    "moe": "local.mixtures:MoE",
    "hierarchical": "local.hierarchical:Hierarchical",
    "poe": "local.committees:PoE",
    "gpoe": "local.committees:GPoE",
    "bcm": "local.committees:BCM",
    "rbcm": "local.committees:RBCM",
    "grbcm": "local.committees:GRBCM",
}


@gpenv.hookimpl
def gpenv_register_models(register: Callable[[str, str], None]) -> None:
    for name, path in _PATHS.items():
        register(name, f"gpenv_models.{path}")
