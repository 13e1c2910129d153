"""A Narx's state and its step, as C. Each part gives members of the state, and code that fills the regressors x."""

from typing import NamedTuple

import numpy as np

from gpenv.dynamics.filters import Filters
from gpenv.export.syntax import Syntax
from gpenv.models.predictor import Formula


class Code(NamedTuple):
    declarations: str
    definitions: str


def _filters(syntax: Syntax, name: str, filters: Filters) -> Code:
    real, d, count, depth = syntax.real, len(filters.centre), len(filters.poles), int(filters.delays.max()) + 1
    gains = 1 - abs(filters.poles)
    constants = {
        "centre": filters.centre,
        "scale": filters.scale,
        "delays": filters.delays,
        "powers": filters.powers[filters.sources],
        "poles": filters.poles.view(np.float64),
        "gains": gains,
        "resting": (gains / (1 - filters.poles)).view(np.float64),
        "readout": filters.readout,
    }
    members = f"    {real} delayed[{depth * d}], filtered[{2 * count}];\n"
    return Code(
        members,
        f"""{"".join(syntax.array(f"filter_{key}", values) for key, values in constants.items())}
/* One sample through the filters; or, if it has been held for ever, their rest. */
static void filter({name}_state *state, const {real} *u, int held)
{{
    for (int i = {depth * d - 1}; i >= 0; i--) {{
        const int k = i % {d};
        state->delayed[i] = held || i < {d} ? (u[k] - filter_centre[k]) / filter_scale[k] : state->delayed[i - {d}];
    }}
    for (int f = 0; f < {count}; f++) {{
        const {real} *pole = filter_poles + 2 * f;
        {real} *s = state->filtered + 2 * f, product = 1, next;
        for (int k = 0; k < {d}; k++)
            for (int p = 0; p < filter_powers[f * {d} + k]; p++)
                product *= state->delayed[filter_delays[k] * {d} + k];
        next = held ? product * filter_resting[2 * f] : pole[0] * s[0] - pole[1] * s[1] + filter_gains[f] * product;
        s[1] = held ? product * filter_resting[2 * f + 1] : pole[0] * s[1] + pole[1] * s[0];
        s[0] = next;
    }}
}}

static void features(const {name}_state *state, {real} *x)
{{
    for (int i = 0; i < {len(filters.readout)}; i++) {{
        x[i] = 0;
        for (int j = 0; j < {2 * count}; j++)
            x[i] += filter_readout[i * {2 * count} + j] * state->filtered[j];
    }}
}}

""",
    )


def stepping_declarations(real: str, name: str, past_inputs: int, past_outputs: int, members: str) -> str:
    """The part of the header that all dynamic models share."""
    macro = name.upper()
    return f"""#define {macro}_PAST_INPUTS {past_inputs}
#define {macro}_PAST_OUTPUTS {past_outputs}

typedef struct {{
{members}}} {name}_state;

/* Starts a free run after {macro}_PAST_INPUTS rows of inputs and {macro}_PAST_OUTPUTS of outputs, oldest first. */
void {name}_init({name}_state *state, const {real} *u_past, const {real} *y_past);

/* Its next outputs y, from the next inputs. From an input that is not finite on, start again. */
void {name}_step({name}_state *state, const {real} *u, {real} *y);
"""


def _newest_first(signal: str, kept: int, rows: int, width: int) -> str:
    """Code that fills the state's `kept` values of u or y from so many rows of its past."""
    return f"""    for (int i = 0; i < {kept}; i++)
        state->{signal}[i] = i < {rows * width} ? {signal}_past[({rows - 1} - i / {width}) * {width} + i % {width}] : 0;
"""


def lagged_code(syntax: Syntax, name: str, formula: Formula, functions: list[list[str]]) -> Code:
    """`functions` names the C function of the regressors for each output."""
    feed = formula.feed_details
    real, lags, filters, d, outputs = syntax.real, feed.lags, feed.filters, feed.inputs, feed.outputs
    past_inputs = max(lags.input_order, int(filters is not None)) if d else 0
    past_outputs = lags.output_order + feed.increments
    kept_u, kept_y = max((lags.input_order + 1) * d, 1), max(past_outputs, 1) * outputs
    input_lags, columns = lags.places(d)
    u_places, y_places = input_lags * d + columns, ((lags.output[:, None] - 1) * outputs + np.arange(outputs)).ravel()
    lagged = len(y_places) + len(u_places)

    bank = Code("", "") if filters is None else _filters(syntax, name, filters)
    settle = f"    for (int t = 0; t < {past_inputs}; t++)\n        filter(state, u_past + t * {d}, t == 0);\n"
    advance = f"    filter(state, u, 0);\n    features(state, x + {lagged});\n"
    less_earlier = f" - state->y[y_places[i] + {outputs}]" if feed.increments else ""
    members = f"    {real} u[{kept_u}], y[{kept_y}]; /* newest first */\n{bank.declarations}"
    definitions = f"""{bank.definitions}{syntax.array("y_places", y_places)}{syntax.array("u_places", u_places)}
void {name}_init({name}_state *state, const {real} *u_past, const {real} *y_past)
{{
{_newest_first("u", kept_u, past_inputs, max(d, 1))}\
{_newest_first("y", kept_y, past_outputs, outputs)}\
{settle if filters else ""}}}

void {name}_step({name}_state *state, const {real} *u, {real} *y)
{{
    {real} x[{lagged + (0 if filters is None else len(filters.readout))}];
    for (int i = {(lags.input_order + 1) * d - 1}; i >= 0; i--)
        state->u[i] = i < {d} ? u[i] : state->u[i - {d}];
    for (int i = 0; i < {len(y_places)}; i++)
        x[i] = state->y[y_places[i]]{less_earlier};
    for (int i = 0; i < {len(u_places)}; i++)
        x[{len(y_places)} + i] = state->u[u_places[i]];
{advance if filters else ""}    for (int i = {kept_y - 1}; i >= {outputs}; i--)
        state->y[i] = state->y[i - {outputs}];
    const {real} means[] = {{{", ".join(f"{mean}(x)" for (mean,) in functions)}}};
    for (int k = 0; k < {outputs}; k++)
        y[k] = state->y[k] {"+=" if feed.increments else "="} means[k];
}}
"""
    return Code(stepping_declarations(real, name, past_inputs, past_outputs, members), definitions)
