"""What a bench asks beyond the next action: some inputs at values of its own, and several actions at once."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from gpenv import checks
from gpenv.agents import gate
from gpenv.agents.state import Offer, State
from gpenv.errors import GpenvError, WaitingError
from gpenv.numerics import Array
from gpenv.plants import feasible

MOST_IN_BATCH = 200


class Proposer(gate.Gated, Protocol):
    """What a batch needs of an agent."""

    def step(self) -> Array: ...
    def forecast(self, action: Array) -> Array | None: ...
    def may_play(self, actions: Array) -> bool: ...


def fixed_values(state: State, values: Mapping[str, Any]) -> Array:
    """A value or NaN for each input, from values by name that a bench can keep."""
    if not hasattr(values, "items"):
        raise GpenvError(f"Inputs are fixed by name, as in {{'speed': 2000}}, and not by {values!r}.")
    plant, fixed = state.plant, np.full(len(state.plant.inputs), np.nan)
    for name, value in values.items():
        state.require_settings("Fixing an input")
        signal, column = plant.input(name), plant.input_names.index(name)
        fixed[column] = signal.number(value)
        if signal.settable and not signal.low <= fixed[column] <= signal.high:
            raise GpenvError(f"{name} cannot be fixed at {value}: it goes from {signal.low:g} to {signal.high:g}.")
        if plant.off_grid(fixed)[column]:
            raise GpenvError(
                f"{name} cannot be fixed at {value}: it goes from {signal.low:g} in steps of {signal.step:g}."
            )
    return fixed


def fix(state: State, values: Mapping[str, Any]) -> None:
    """Holds those inputs, and frees the others. A plan that was made for other values is withdrawn."""
    plant, fixed = state.plant, fixed_values(state, values)
    box = feasible.box_holding(plant, np.where(plant.settable, fixed, np.nan))
    gaps = feasible.mixture_gaps(plant, feasible.nearest(plant, np.array([plant.safe_start]), box, on_grid=False))
    if not np.allclose(gaps, 0.0, atol=1e-6):
        raise GpenvError(f"With {dict(values)} fixed, the other inputs cannot make up the mixture. Fix other values.")
    if not np.array_equal(fixed, state.fixed, equal_nan=True):
        state.fixed = fixed
        state.clear()


def still_pass(agent: Proposer, X: Array, batch_size: int) -> list[bool]:
    """For each pending row, whether it passes the gate and the guards now, as a row of a batch of that size."""
    state = agent.playback
    state.batch_size = batch_size
    try:
        return [agent.may_play(x[None]) for x in X]
    finally:
        state.batch_size = 1


def _next_offer(agent: Proposer) -> Offer | None:
    """The next row of a batch. None if the agent is done, or has nothing to add to the other proposals."""
    state = agent.playback
    if agent.done:
        return None
    try:
        inputs = state.plant.input_rows("The action", agent.step())[0]
    except WaitingError:
        if len(state.others):
            return None
        raise
    if not state.may_join(inputs[None])[0]:
        return None
    return Offer(inputs, agent.forecast(inputs))


def batch(agent: Proposer, count: int, pending: Array) -> list[Offer]:
    """New proposals, until there are `count` with those that are `pending`, or as many as the budget pays for."""
    state = agent.playback
    offers: list[Offer] = []
    state.require_settings("A batch")
    state.batch_size = checks.whole("count", count, most=MOST_IN_BATCH)
    state.others = pending
    try:
        while len(state.others) < min(count, max(agent.budget - agent.spent, 1)):
            state.clear()
            offer = _next_offer(agent)
            if offer is None:
                break
            offers.append(offer)
            state.others = np.vstack([state.others, offer.inputs])
    finally:
        if len(state.others):
            state.clear()
        state.batch_size, state.others = 1, pending[:0]
    if agent.stop_reason is not None:
        return []
    if offers:
        state.expect(offers[0].inputs[None].copy())
    still_pending = [offer for offer in state.offered if np.all(pending == offer.inputs, axis=1).any()]
    state.offered = still_pending + offers
    return offers
