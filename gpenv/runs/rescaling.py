"""The events of a journal in the units of its last plant. The journal itself keeps each number as it was told."""

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpenv import units
from gpenv.errors import GpenvError
from gpenv.models import encoding
from gpenv.models.transformed import HYPERPARAMETERS
from gpenv.plants.parts import Constraint, Input, Response, Signal, ends_of, signals_by_name
from gpenv.plants.plant import Plant, units_by_name
from gpenv.runs.events import Event, numbers
from gpenv.units import SAME, Conversion

Changes = Mapping[str, Conversion]  # by the signals' names


def signal_pairs(old: Plant, new: Plant) -> list[tuple[Signal, Signal]]:
    """Each signal whose unit the new plant spells otherwise, before and after."""
    after = signals_by_name(new.inputs, new.responses)
    before = signals_by_name(old.inputs, old.responses)
    return [(signal, after[name]) for name, signal in before.items() if signal.unit != after[name].unit]


def conversion(before: Signal, after: Signal) -> Conversion:
    """From a signal's old unit to its new one. Its ends show whether degrees are a temperature or a difference."""
    old_ends, new_ends = np.array(ends_of(before)), ends_of(after)
    change = units.conversion(before.unit, after.unit, repr(before.name))
    if len(old_ends) == len(new_ends) > 0:
        for reading in (change, Conversion(change.factor)):
            if np.allclose(reading(old_ends), new_ends, rtol=1e-3):
                return reading
    return units.conversion_of(old_ends, before.unit, after.unit, repr(before.name), new_ends)


def changes_between(old: Plant, new: Plant) -> Changes:
    """The conversions that change a number.

    `amend` refuses a unit that does not convert, or that changes while the ends keep their numbers. A journal of
    version 0.2 may hold such a change. It is taken to correct a label, so its numbers stay.
    """
    changes = {}
    for before, after in signal_pairs(old, new):
        with contextlib.suppress(GpenvError):
            if not (any(ends_of(before)) and ends_of(before) == ends_of(after)):
                changes[before.name] = conversion(before, after)
    return {name: change for name, change in changes.items() if change != SAME}


def in_last_units(events: Sequence[Event], plants: Mapping[int, Plant]) -> Sequence[Event]:
    """The events, converted at each amendment. `plants` has the plant of each event that holds one, by its place.

    What was measured must have a value for each response of the last plant.
    """
    last = plants[max(plants)]
    responses = [response.name for response in last.responses for _ in range(response.length or 1)]
    for previous, place in itertools.pairwise(plants):
        if changes := changes_between(plants[previous], plants[place]):
            earlier = _converted(events[:place], changes, units_by_name(plants[place]), responses)
            events = [*earlier, *events[place:]]
    return events


def _converted(
    events: Sequence[Event], changes: Changes, new_units: Mapping[str, str], responses: list[str]
) -> list[Event]:
    """Forecasts stay as they are: they are margins to the limits of their own plant, whose scales are converted too."""
    result = []
    for kind, data in events:
        data = dict(data)
        if "plant" in data:
            plant = Plant.from_dict(data["plant"])
            data["plant"] = _plant(plant, changes, new_units).to_dict()
            data["options"] = _options(data["options"], plant, changes)
        data |= _points(data, plant, changes)
        for key, names in (("responses", responses), ("predicted", plant.response_names)):
            if key in data:
                data[key] = _rows(data[key], names, changes)
        if isinstance(data.get("targets"), dict):
            data["targets"] = data["targets"] | _points(data["targets"], plant, changes)
        if "memory" in data:  # only the agent knows its units, and any change of the plant empties it
            data["memory"] = {}
        result.append(Event(kind, data))
    return result


def _points(data: Mapping[str, Any], plant: Plant, changes: Changes) -> dict[str, Any]:
    of_rates = {name: Conversion(change.factor) for name, change in changes.items()}
    ways = {"inputs": changes, "rates": of_rates}
    return {key: _rows(data[key], plant.input_names, way) for key, way in ways.items() if data.get(key)}


def _rows(values: Any, names: Sequence[str], changes: Changes) -> Any:
    factors, offsets = np.transpose([changes.get(name, SAME) for name in names])
    return numbers(factors * np.array(values, dtype=float) + offsets)


def _each(values: Any, change: Conversion) -> Any:
    """A number, None, or a list of those."""
    if isinstance(values, list | tuple):
        return [_each(value, change) for value in values]
    return None if values is None else change(values)


def _plant(plant: Plant, changes: Changes, new_units: Mapping[str, str]) -> Plant:
    factors = np.array([changes.get(name, SAME).factor for name in plant.input_names])

    def signal_in_new_unit(signal: Any, *spans: str, **others: Any) -> Any:
        change = changes.get(signal.name, SAME)
        ends = {end: _each(getattr(signal, end), change) for end in ("low", "high")}
        scaled = {span: _each(getattr(signal, span), Conversion(change.factor)) for span in spans}
        unit = new_units[signal.name] if signal.name in changes else signal.unit
        return replace(signal, unit=unit, **ends, **scaled, **others)

    def input(signal: Input) -> Any:
        if signal.name not in changes:
            return signal
        has_logarithm = signal.log and changes[signal.name](signal.low) > 0
        return signal_in_new_unit(signal, "max_rate", "max_step", "step", "tolerance", log=has_logarithm)

    def response(signal: Response) -> Any:
        if signal.max_slope is not None:
            signal = replace(signal, max_slope=(np.array(signal.max_slope) / factors).tolist())
        return signal_in_new_unit(signal, "scale", "max_slope")

    def constraint(old: Constraint) -> Constraint:
        weights = {name: weight / changes.get(name, SAME).factor for name, weight in old.weights.items()}
        shift = sum(weight * changes.get(name, SAME).offset for name, weight in weights.items())
        return Constraint(weights, *_each([old.low, old.high], Conversion(offset=shift)))

    start, *points = _rows([plant.safe_start, *plant.safe_points], plant.input_names, changes)
    inputs, responses = list(map(input, plant.inputs)), list(map(response, plant.responses))
    constraints = list(map(constraint, plant.constraints))
    return Plant(inputs, responses, start, plant.dt, constraints=constraints, safe_points=points)


def _options(stored: Mapping[str, Any], plant: Plant, changes: Changes) -> dict[str, Any]:
    """The goal is converted. What `fixed_in_old_units` names is left out, so that it is learned anew."""
    options = dict(stored)
    for word in options.keys() & {"where", "over"}:
        held = encoding.decode(options[word]) or {}
        converted = {name: _each(np.array(held[name]).tolist(), changes[name]) for name in held.keys() & changes}
        options[word] = encoding.encode(held | converted)
    for option, name in fixed_in_old_units(stored, plant, changes):
        options[option] = {key: value for key, value in options[option].items() if key != name}
    return options


def fixed_in_old_units(options: Mapping[str, Any], plant: Plant, changes: Changes) -> list[tuple[str, str]]:
    """The priors and the given hyperparameters that hold only in the old units, each as an option and a key of it."""
    changes_an_input = not changes.keys().isdisjoint(plant.input_names)
    priors = [name for name in options.get("prior") or () if changes_an_input or name in changes]
    given = [name for name in options.get("model_options") or () if changes and name in HYPERPARAMETERS]
    return [("prior", name) for name in priors] + [("model_options", name) for name in given]
