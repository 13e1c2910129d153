"""The header and the source of an export."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from gpenv.dynamics.narx import Narx
from gpenv.export import dynamics, means
from gpenv.export.dynamics import Code
from gpenv.export.syntax import Syntax, string
from gpenv.kernels import Expansion
from gpenv.log_inputs import LogInputs


def _static_code(syntax: Syntax, name: str, model: Any, functions: list[list[str]]) -> Code:
    signature = f"void {name}_step(const {syntax.real} *x, {syntax.real} *y)"
    sums = [" + ".join(f"{function}(x)" for function in parts) for parts in functions]
    results = f"    const {syntax.real} means[] = {{{', '.join(sums)}}}; /* y may be x itself */\n"
    if isinstance(model, LogInputs):
        seen = [f"log{syntax.suffix}(x[{k}])" if log else f"x[{k}]" for k, log in enumerate(model.logarithmic)]
        results = f"    const {syntax.real} seen[] = {{{', '.join(seen)}}};\n    x = seen;\n{results}"
    copy = f"    for (int k = 0; k < {len(sums)}; k++)\n        y[k] = means[k];\n"
    declarations = (
        f"/* The mean of each output at the inputs x, or NaN if one of those is not finite. */\n{signature};\n"
    )
    return Code(declarations, f"{signature}\n{{\n{results}{copy}}}\n")


def _names(array: str, names: Sequence[str] | None) -> Code:
    """A user's names appear only in string literals."""
    if not names:
        return Code("", "")
    variable = f"const char *const {array}[{len(names)}]"
    return Code(f"extern {variable}; /* in UTF-8 */\n", f"{variable} = {{{', '.join(map(string, names))}}};\n\n")


def files(
    syntax: Syntax, name: str, model: Any, outputs: list[list[Expansion]], target_names: Sequence[str] | None
) -> tuple[str, str]:
    narx = model if isinstance(model, Narx) else None
    functions = [[f"mean{k}_{part}" for part in range(len(parts))] for k, parts in enumerate(outputs)]
    pairs = zip(chain(*functions), chain(*outputs), strict=True)
    own = (
        _static_code(syntax, name, model, functions)
        if narx is None
        else dynamics.narx_code(syntax, name, narx, functions[0][0])
    )
    names = _names(f"{name}_input_names", model.input_names), _names(f"{name}_output_names", target_names)
    header = f"""#ifndef GPENV_{name}_H
#define GPENV_{name}_H

#ifdef __cplusplus
extern "C" {{
#endif

#define {name.upper()}_INPUTS {outputs[0][0].centres.shape[1] if narx is None else narx.inputs}
#define {name.upper()}_OUTPUTS {len(outputs)}
{"".join(part.declarations for part in names)}
{own.declarations}
#ifdef __cplusplus
}}
#endif

#endif
"""
    source = f'#include "{name}.h"\n\n#include <math.h>\n\n' + "".join(part.definitions for part in names)
    return header, source + "".join(means.function(syntax, *pair) for pair in pairs) + own.definitions
