"""Models as C99 source, which needs no allocation and nothing but libm."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from gpenv import checks, disk
from gpenv.errors import GpenvError, GpenvWarning

_MARK = "/* Written by gpenv export. */\n"
_ROUNDING = 1e-3  # of an output's range, past which a float's error gets a warning


def export_c(model: Any, directory: str | Path, name: str = "model", precision: str = "double") -> list[Path]:
    """Writes NAME.h and NAME.c for the mean of a model, a `MultiOutput` or a dynamic model, in "double" or "float".

    It replaces an earlier export, and no other file.
    """
    from gpenv.export import interfaces
    from gpenv.export.syntax import Syntax

    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,49}", name) or name.lower() == "math":
        raise GpenvError(
            f"The name {name!r} will not do in C. Give up to 50 letters, digits and _, a letter first, and not 'math'."
        )
    if disk.is_reserved(name):
        raise GpenvError(f"Windows reserves the file name {name!r}. Give another name.")
    syntax = Syntax(checks.choice("precision", precision, ("double", "float")))
    formula = model.mean_formula()
    texts = interfaces.files(syntax, name, formula, model)
    expansions = [parts[0] for parts in formula.outputs if parts and precision == "float"]
    if (share := max(map(_float_error, expansions), default=0.0)) > _ROUNDING:
        message = (
            f"In float, rounding may reach {share:.1%} of an output's range: the weights cancel, or an input has a "
            "large offset. Prefer double."
        )
        warnings.warn(message, GpenvWarning, stacklevel=2)
    return _write(Path(directory), {f"{name}.{end}": _MARK + text for end, text in zip("hc", texts, strict=True)})


def _float_error(expansion: Any) -> float:
    """An estimate at the centres, as a share of their values' range."""
    if len(points := expansion.centres[:200]) < 2:
        return 0.0
    terms, values = expansion.kernel(points, expansion.centres) * expansion.weights, expansion(points)
    rounded = expansion(points.astype(np.float32))
    error = 4 * np.finfo(np.float32).eps * np.linalg.norm(terms, axis=1) + abs(rounded - values)
    return float(error.max() / (np.ptp(values) or 1.0))


def _write(directory: Path, texts: dict[str, str]) -> list[Path]:
    """The header and its source are replaced together."""
    paths = [directory / name for name in texts]
    with disk.whole_files(directory) as staging:
        for path in paths:
            if path.exists() and not (path.is_file() and path.read_bytes().startswith(_MARK.strip().encode())):
                raise GpenvError(
                    f"{path} is not an earlier export, and is not overwritten. Give another folder or name."
                )
        for name, text in texts.items():
            with disk.whole_file(staging / name) as file:
                file.write(text.encode("ascii"))
    return paths
