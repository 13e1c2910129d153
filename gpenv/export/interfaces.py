"""The header and the source of an export."""

from collections.abc import Callable, Sequence
from itertools import chain

from gpenv.export import dynamics, means, state_space
from gpenv.export.dynamics import Code
from gpenv.export.syntax import Syntax, string
from gpenv.models.predictor import Feature, Formula, Predictor


def _direct_code(syntax: Syntax, name: str, formula: Formula, functions: list[list[str]], prelude: str = "") -> Code:
    """`functions` names those that add up to each output. `prelude` is code that runs before them."""
    signature = f"void {name}_step(const {syntax.real} *x, {syntax.real} *y)"
    sums = [" + ".join(f"{function}(x)" for function in parts) for parts in functions]
    results = f"{prelude}    const {syntax.real} means[] = {{{', '.join(sums)}}}; /* y may be x itself */\n"
    copy = f"    for (int k = 0; k < {len(sums)}; k++)\n        y[k] = means[k];\n"
    declarations = (
        f"/* The mean of each output at the inputs x, or NaN if one of those is not finite. */\n{signature};\n"
    )
    return Code(declarations, f"{signature}\n{{\n{results}{copy}}}\n")


def _feature(syntax: Syntax, feature: Feature) -> str:
    value = f"x[{feature.column}]"
    if feature.choice is not None:
        return f"{value} == {feature.choice}"
    return f"log{syntax.suffix}({value})" if feature.is_logarithm else value


def _featured_code(syntax: Syntax, name: str, formula: Formula, functions: list[list[str]]) -> Code:
    """An index that is none of an input's choices gives NaN."""
    features = formula.feed_details
    prelude = f"    {syntax.real} seen[] = {{{', '.join(_feature(syntax, feature) for feature in features)}}};\n"
    for column in dict.fromkeys(feature.column for feature in features if feature.choice is not None):
        flags = [f"seen[{k}]" for k, feature in enumerate(features) if feature.column == column]
        prelude += f"    if ({' + '.join(flags)} == 0)\n        {flags[0]} = NAN;\n"
    return _direct_code(syntax, name, formula, functions, f"{prelude}    x = seen;\n")


_FEEDS: dict[str, Callable[[Syntax, str, Formula, list[list[str]]], Code]] = {
    "direct": _direct_code,
    "features": _featured_code,
    "lags": dynamics.lagged_code,
    "states": state_space.state_space_code,
}


def _names(array: str, names: Sequence[str] | None) -> Code:
    """A user's names appear only in string literals."""
    if not names:
        return Code("", "")
    variable = f"const char *const {array}[{len(names)}]"
    return Code(f"extern {variable}; /* in UTF-8 */\n", f"{variable} = {{{', '.join(map(string, names))}}};\n\n")


def files(syntax: Syntax, name: str, formula: Formula, model: Predictor) -> tuple[str, str]:
    """The text of the header, and that of the source."""
    outputs = formula.outputs
    functions = [[f"mean{k}_{part}" for part in range(len(parts))] for k, parts in enumerate(outputs)]
    pairs = zip(chain(*functions), chain(*outputs), strict=True)
    own = _FEEDS[formula.feed](syntax, name, formula, functions)
    names = [_names(f"{name}_input_names", model.input_names), _names(f"{name}_output_names", formula.output_names)]
    names += [_names(f"{name}_choices_{column}", choice.choices) for column, choice in model.input_choices.items()]
    header = f"""#ifndef GPENV_{name}_H
#define GPENV_{name}_H

#ifdef __cplusplus
extern "C" {{
#endif

#define {name.upper()}_INPUTS {formula.inputs}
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
