"""A StateSpace's step and its observer, as C."""

from gpenv.dynamics.estimate import Estimate
from gpenv.dynamics.observer import UNLIKELY
from gpenv.export.dynamics import Code, stepping_declarations
from gpenv.export.syntax import Syntax
from gpenv.models.predictor import Formula


def _constants(syntax: Syntax, estimate: Estimate) -> str:
    matrix, directions, edges, knots, shapes = estimate.system.arrays
    scaling, observer = estimate.scaling, estimate.observer
    arrays = {
        "matrix": matrix, "directions": directions, "edges": edges, "knots": knots, "shapes": shapes,
        "delays": estimate.delays, "first_state": observer.first,
        "u_centre": scaling.u_centre, "u_scale": scaling.u_scale,
        "y_centre": scaling.y_centre, "y_scale": scaling.y_scale,
    }  # fmt: skip
    sizes = {
        "STATES": estimate.system.states, "INPUTS": len(estimate.delays), "OUTPUTS": estimate.system.outputs,
        "CURVES": len(directions), "DEPTH": estimate.depth,
    }  # fmt: skip
    listed = ", ".join(f"{name} = {size}" for name, size in sizes.items())
    derived = "LINEAR = STATES + INPUTS + 1, WIDTH = LINEAR + CURVES, ROWS = STATES + OUTPUTS"
    return f"enum {{ {listed} }};\nenum {{ {derived} }};\n" + "".join(syntax.array(*pair) for pair in arrays.items())


def _equations(real: str, name: str, settling: int) -> str:
    return f"""
/* The value of curve k at z, and its slope: a cubic between two knots, and straight past the outer ones. */
static {real} curve(int k, {real} z, {real} *slope)
{{
    int j = edges[k];
    while (j < edges[k + 1] - 2 && z >= knots[j + 1])
        j++;
    const {real} *s = shapes + 2 * j, left = z - knots[j], right = z - knots[j + 1];
    const {real} width = knots[j + 1] - knots[j], t = left / width, rise = t * t * (3 - 2 * t);
    if (left < 0 || right > 0) {{
        *slope = left < 0 ? s[1] : s[3];
        return left < 0 ? s[0] + left * s[1] : s[2] + right * s[3];
    }}
    *slope = 6 * t * (1 - t) * (s[2] - s[0]) / width + (1 - t) * (1 - 3 * t) * s[1] + t * (3 * t - 2) * s[3];
    return (1 - rise) * s[0] + left * (1 - t) * (1 - t) * s[1] + rise * s[2] + right * t * t * s[3];
}}

/* Takes in a sample of the inputs; or, if it has been held for ever, fills the delays with it. */
static void take({name}_state *state, const {real} *u, int held)
{{
    for (int i = (DEPTH + 1) * INPUTS - 1; i >= 0; i--) {{
        const int k = i % INPUTS;
        const {real} scaled = isfinite(u[k]) ? (u[k] - u_centre[k]) / u_scale[k] : ({real})NAN;
        state->u[i] = held || i < INPUTS ? scaled : state->u[i - INPUTS];
    }}
}}

/* Moves the states on. It gives them with the scaled outputs in `next`, and each curve's slope. */
static void advance({name}_state *state, {real} *next, {real} *slopes)
{{
    {real} signals[WIDTH];
    for (int i = 0; i < STATES; i++)
        signals[i] = state->x[i];
    for (int k = 0; k < INPUTS; k++)
        signals[STATES + k] = state->u[delays[k] * INPUTS + k];
    signals[LINEAR - 1] = 1;
    for (int k = 0; k < CURVES; k++) {{
        {real} z = 0;
        for (int i = 0; i < LINEAR; i++)
            z += directions[k * LINEAR + i] * signals[i];
        signals[LINEAR + k] = curve(k, z, slopes + k);
    }}
    for (int row = 0; row < ROWS; row++) {{
        next[row] = 0;
        for (int i = 0; i < WIDTH; i++)
            next[row] += matrix[row * WIDTH + i] * signals[i];
    }}
    for (int i = 0; i < STATES; i++)
        state->x[i] = next[i];
}}

void {name}_rest({name}_state *state, const {real} *u)
{{
    {real} next[ROWS], slopes[CURVES + 1];
    for (int i = 0; i < STATES; i++)
        state->x[i] = first_state[i];
    take(state, u, 1);
    for (long t = 0; t < {settling}; t++)
        advance(state, next, slopes);
}}

void {name}_step({name}_state *state, const {real} *u, {real} *y)
{{
    {real} next[ROWS], slopes[CURVES + 1];
    take(state, u, 0);
    advance(state, next, slopes);
    for (int k = 0; k < OUTPUTS; k++)
        y[k] = y_centre[k] + y_scale[k] * next[STATES + k];
}}
"""


def _resting_start(real: str, name: str) -> str:
    return f"""
void {name}_init({name}_state *state, const {real} *u_past, const {real} *y_past)
{{
    {real} y[OUTPUTS];
    (void)y_past;
    {name}_rest(state, u_past);
    {name}_step(state, u_past, y);
}}
"""


def _observed_start(real: str, name: str, estimate: Estimate) -> str:
    observer, double = estimate.observer, Syntax("double")
    arrays = {"means": observer.mean, "spreads": observer.spread, "noises": observer.noise}
    return f"""
{"".join(double.array(*pair) for pair in arrays.items())}
/* One sample of the extended Kalman filter. Its covariances need a double's digits. */
static void observe({name}_state *state, double covariance[][STATES + 1], const {real} *y)
{{
    {real} next[ROWS], slopes[CURVES + 1];
    double mean[ROWS], by_states[ROWS][STATES + 1], joint[ROWS][ROWS], gain[ROWS];
    advance(state, next, slopes);
    for (int i = 0; i < ROWS; i++) {{
        mean[i] = next[i];
        for (int j = 0; j < STATES; j++) {{
            by_states[i][j] = matrix[i * WIDTH + j];
            for (int k = 0; k < CURVES; k++)
                by_states[i][j] += (double)(matrix[i * WIDTH + LINEAR + k] * slopes[k] * directions[k * LINEAR + j]);
        }}
    }}
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j <= i; j++) {{
            joint[i][j] = 0;
            for (int a = 0; a < STATES; a++)
                for (int b = 0; b < STATES; b++)
                    joint[i][j] += by_states[i][a] * covariance[a][b] * by_states[j][b];
            joint[j][i] = joint[i][j];
        }}
    for (int k = 0; k < OUTPUTS; k++) {{
        const double total = joint[STATES + k][STATES + k] + noises[k];
        const double surprise = (double)((y[k] - y_centre[k]) / y_scale[k]) - mean[STATES + k];
        for (int i = 0; i < ROWS; i++)
            gain[i] = joint[i][STATES + k] / total;
        for (int i = 0; i < ROWS; i++) {{
            mean[i] += gain[i] * surprise;
            for (int j = 0; j < ROWS; j++)
                joint[i][j] -= gain[i] * gain[j] * total;
        }}
    }}
    for (int i = 0; i < STATES; i++) {{
        state->x[i] = ({real})mean[i];
        for (int j = 0; j < STATES; j++)
            covariance[i][j] = joint[i][j] + {double.number(observer.disturbance)} * spreads[i * STATES + j];
    }}
}}

void {name}_init({name}_state *state, const {real} *u_past, const {real} *y_past)
{{
    double covariance[STATES + 1][STATES + 1] = {{{{0}}}};
    int is_likely = 1;
    {name}_rest(state, u_past);
    for (int i = 0; i < STATES; i++) {{
        const double distance = (double)state->x[i] - means[i];
        is_likely = is_likely && distance * distance <= {double.number(UNLIKELY**2)} * spreads[i * STATES + i];
        for (int j = 0; j < STATES; j++)
            covariance[i][j] = spreads[i * STATES + j];
    }}
    for (int i = 0; i < STATES && !is_likely; i++)
        state->x[i] = ({real})means[i];
    for (int t = 0; t < {name.upper()}_PAST_OUTPUTS; t++) {{
        take(state, u_past + t * INPUTS, 0);
        observe(state, covariance, y_past + t * OUTPUTS);
    }}
}}
"""


def state_space_code(syntax: Syntax, name: str, formula: Formula, _: list[list[str]]) -> Code:
    estimate, order = formula.feed_details
    real, states = syntax.real, max(estimate.system.states, 1)
    members = f"    {real} x[{states}], u[{(estimate.depth + 1) * formula.inputs}]; /* u is scaled, newest first */\n"
    rest = f"""/* Starts a free run at rest, after u has been held. */
void {name}_rest({name}_state *state, const {real} *u);
"""
    declarations = stepping_declarations(real, name, max(order, 1), order, members)
    start = _observed_start(real, name, estimate) if order else _resting_start(real, name)
    definitions = _constants(syntax, estimate) + _equations(real, name, estimate.observer.settling) + start
    return Code(f"{declarations}\n{rest}", definitions)
