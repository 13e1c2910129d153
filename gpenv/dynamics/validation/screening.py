"""Whether recordings can show any dynamics, and whether a model has found any in them."""

import warnings
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.dynamics.recordings import (
    LEAST_SAMPLES,
    Loop,
    Recording,
    all_inputs,
    all_outputs,
    moments,
    recordings,
    unbroken,
)
from gpenv.dynamics.simulator import Extent
from gpenv.dynamics.spikes import without_spikes
from gpenv.dynamics.validation.probes import Probes
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.numerics import Array, Mask

_MOST_STRETCHES = 100  # each has its own first state to be fitted
_LEAST_STRETCH = 20  # samples: a shorter recording shows little but its own first state
_LOOP_ROWS = 10_000
_FEW_SINES, _IMPURITY = 2, 1e-4  # so many sines are too few, if no more than that share of the power lies beside them
_PEAK_WIDTH = 3  # bins to either side of a sine, under Blackman's window
_NO_BETTER = 0.9  # an RMSE above this share of the output's std is no better than that of the mean


def informative(u: Any, y: Any, skip_missing: bool) -> list[Recording]:
    """The recordings that are long enough to learn from. It refuses data that are too short, or constant."""
    data = recordings(u, checks.in_order("y", y, checks.names_of(y)), skip_missing=skip_missing)
    kept = [recording for recording in data if len(recording.y) >= _LEAST_STRETCH]
    if len(kept) > _MOST_STRETCHES:
        message = f"The data fall into {len(kept):,} stretches, of which the {_MOST_STRETCHES} longest are used."
        warnings.warn(f"{message} Fill short gaps in u, so that they split nothing.", GpenvWarning, stacklevel=3)
        kept = sorted(kept, key=lambda recording: -len(recording.y))[:_MOST_STRETCHES]
    known = int(np.min(sum(np.count_nonzero(~np.isnan(y), axis=0) for _, y in kept)))
    if known < LEAST_SAMPLES:
        raise GpenvError(
            f"The record is too short: {sum(len(y) for _, y in data)} samples, of which {known} are known and lie in "
            f"stretches of {_LEAST_STRETCH} or more. Give at least {LEAST_SAMPLES} such samples."
        )
    _, low, high = Extent.of(kept)
    if np.any(low == high):
        raise GpenvError(f"{_which('output', low == high)} constant, and shows no dynamics. Leave it out.")
    kept = without_spikes(kept, *np.nanquantile(all_outputs(kept), [0.01, 0.99], axis=0))
    constant = np.ptp(all_inputs(kept), axis=0) == 0
    if len(constant) and constant.all():
        raise GpenvError(
            f"{_which('input', constant)} constant, so the data cannot show what it does. Record while it moves, "
            "or give u=None to model y as a series."
        )
    if constant.any():
        message = f"{_which('input', constant)} constant. The model cannot know its effect, and takes it to have none."
        warnings.warn(message, GpenvWarning, stacklevel=3)
    return kept


def exciting_loop(data: list[Recording]) -> Loop:
    """Whether the recordings were made under feedback. It refuses inputs that cannot show what the plant does."""
    from gpenv.dynamics.regression.feedback import loop_of

    moving = np.ptp(all_inputs(data), axis=0) > 0
    if not moving.any():
        return Loop()
    if all(_is_sines(u[:, column]) for u, _ in data for column in np.flatnonzero(moving)) and len(data) <= _FEW_SINES:
        raise GpenvError(
            "The input is one or two sines, so the record shows the plant at those frequencies and at no other. "
            "Excite it with steps, noise or a sweep."
        )
    (u_centre, u_scale), (y_centre, y_scale) = moments(all_inputs(data)[:, moving]), moments(all_outputs(data))
    scaled = [Recording((u[:, moving] - u_centre) / u_scale, (y - y_centre) / y_scale) for u, y in data]
    pieces = unbroken(scaled, _LEAST_STRETCH, _LOOP_ROWS)
    loop = loop_of(pieces, Probes(data).inputs_repeat) if pieces else Loop()
    if not loop.is_excited:
        raise GpenvError(
            "The inputs only answer the outputs, as a controller's do at a fixed set-point, so nothing excites the "
            "plant. Move the set-point, or add a small signal to the controller's output."
        )
    return loop


def _is_sines(signal: Array) -> bool:
    """Whether a few narrow peaks of its spectrum hold all of it, and it is no mere drift."""
    power = abs(np.fft.rfft((signal - signal.mean()) * np.blackman(len(signal)))) ** 2
    total, has_periods = power.sum(), power.argmax() >= _PEAK_WIDTH
    for _ in range(_FEW_SINES):
        peak = power.argmax()
        power[max(peak - _PEAK_WIDTH, 0) : peak + _PEAK_WIDTH + 1] = 0.0
    return bool(has_periods and power[_PEAK_WIDTH:].sum() < _IMPURITY * total)


def _which(signal: str, flags: Mask) -> str:
    """The start of a sentence about the first flagged column."""
    return f"The {signal} is" if len(flags) == 1 else f"The {signal} in column {np.argmax(flags) + 1} is"


def warn_if_useless(rmse: Array, data: list[Recording], remedy: str) -> None:
    """Warns of each output whose free run on these recordings is hardly better than their mean."""
    spreads = np.nanstd(all_outputs(data), axis=0)
    for k in np.flatnonzero((spreads > 0) & (rmse > _NO_BETTER * spreads)):
        run = "The free run" if len(rmse) == 1 else f"The free run of output {k + 1}"
        found = "it diverges" if np.isinf(rmse[k]) else f"its RMSE is {rmse[k]:.3g}, and their std {spreads[k]:.3g}"
        warnings.warn(f"{run} is no better than the mean of the data: {found}. {remedy}", GpenvWarning, stacklevel=4)
