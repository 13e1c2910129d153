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


def lagged_code(syntax: Syntax, name: str, formula: Formula, functions: list[list[str]]) -> Code:
    """`functions` names the one C function of the regressors."""
    ((mean,),) = functions
    lags, filters = formula.feed_details
    real, d, macro = syntax.real, formula.inputs, name.upper()
    past_inputs = max(lags.input_order, int(filters is not None))
    kept_u, kept_y, (input_lags, columns) = (lags.input_order + 1) * d, max(lags.output_order, 1), lags.places(d)
    lagged = len(lags.output) + len(columns)
    bank = Code("", "") if filters is None else _filters(syntax, name, filters)
    start = f"    for (int t = 0; t < {macro}_PAST_INPUTS; t++)\n        filter(state, u_past + t * {d}, t == 0);\n"
    places = syntax.array("y_places", lags.output - 1) + syntax.array("u_places", input_lags * d + columns)
    advance = f"    filter(state, u, 0);\n    features(state, x + {lagged});\n"
    declarations = f"""#define {macro}_PAST_INPUTS {past_inputs}
#define {macro}_PAST_OUTPUTS {lags.output_order}

typedef struct {{
    {real} u[{kept_u}], y[{kept_y}]; /* newest first */
{bank.declarations}}} {name}_state;

/* Starts a free run after {macro}_PAST_INPUTS rows of inputs and {macro}_PAST_OUTPUTS outputs, oldest first. */
void {name}_init({name}_state *state, const {real} *u_past, const {real} *y_past);

/* Its next output y[0], from the next inputs. From an input that is not finite on, start again. */
void {name}_step({name}_state *state, const {real} *u, {real} *y);
"""
    definitions = f"""{bank.definitions}{places}
void {name}_init({name}_state *state, const {real} *u_past, const {real} *y_past)
{{
    for (int i = 0; i < {kept_u}; i++)
        state->u[i] = i < {macro}_PAST_INPUTS * {d} ? u_past[({macro}_PAST_INPUTS - 1 - i / {d}) * {d} + i % {d}] : 0;
    for (int i = 0; i < {kept_y}; i++)
        state->y[i] = i < {macro}_PAST_OUTPUTS ? y_past[{macro}_PAST_OUTPUTS - 1 - i] : 0;
{start if filters else ""}}}

void {name}_step({name}_state *state, const {real} *u, {real} *y)
{{
    {real} x[{lagged + (0 if filters is None else len(filters.readout))}];
    for (int i = {kept_u - 1}; i >= 0; i--)
        state->u[i] = i < {d} ? u[i] : state->u[i - {d}];
    for (int i = 0; i < {len(lags.output)}; i++)
        x[i] = state->y[y_places[i]];
    for (int i = 0; i < {len(columns)}; i++)
        x[{len(lags.output)} + i] = state->u[u_places[i]];
{advance if filters else ""}    for (int i = {kept_y - 1}; i > 0; i--)
        state->y[i] = state->y[i - 1];
    y[0] = state->y[0] = {mean}(x);
}}
"""
    return Code(declarations, definitions)
