"""What the operator can do. Each action takes the fields of a form as texts, and gives a sentence on the outcome."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gpenv.errors import GpenvError
from gpenv.live.desk import Desk
from gpenv.live.pilot import Pilot
from gpenv.numerics import Array
from gpenv.plants.parts import Choice, Response, Signal
from gpenv.plants.plant import Plant
from gpenv.tables.cells import typed_number

Form = Mapping[str, str]


class Mistyped(GpenvError):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(f"{message} Nothing is stored.")
        self.field = field


class Outcome(NamedTuple):
    message: str
    is_good: bool = True


def _value(form: Form, field: str, signal: Signal, may_be_missing: bool = False) -> float | str:
    text = form.get(field, "").strip()
    if isinstance(signal, Choice):
        return text
    if may_be_missing and text.casefold() == "nan":
        return math.nan
    number = typed_number(text)
    if not math.isfinite(number):
        found = f"{text!r} is not plainly a number" if text else "The field is empty"
        remedy = ", or nan if there is no reading" if may_be_missing else ""
        raise Mistyped(field, f"{signal.name}: {found}. Write it as 1234.5{remedy}.")
    return number


def _points(form: Form, field: str, trace: Response) -> list[float | str] | float:
    """A trace as it is pasted from a row or a column. A comma parts points only where nothing else does."""
    text = form.get(field, "").strip()
    if text.casefold() == "nan":
        return math.nan
    texts = re.split(r"\s*;\s*|,?\s+" if re.search(r"[;\s]", text) else ",", text) if text else []
    if len(texts) != trace.length:
        remedy = f"Paste its {trace.length} points, with nan for a missing one."
        raise Mistyped(field, f"{trace.name}: the field has {len(texts)} values. {remedy}")
    return [_value({field: each}, field, trace, may_be_missing=True) for each in texts]


def _inputs(plant: Plant, form: Form) -> dict[str, Any]:
    """Those that are filled in."""
    fields = {f"input-{k}": signal for k, signal in enumerate(plant.inputs)}
    return {signal.name: _value(form, field, signal) for field, signal in fields.items() if form.get(field, "").strip()}


def setting(plant: Plant, form: Form) -> Array:
    """The form's value for every input."""
    return np.array([signal.number(_value(form, f"input-{k}", signal)) for k, signal in enumerate(plant.inputs)])


def _id(form: Form) -> int:
    text = form.get("id", "").strip()
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise Mistyped("id", f"{text!r} is no id of a measurement.")
    return int(text)


def _require_idle(desk: Desk) -> None:
    if desk.activity is not None:
        raise GpenvError("The bench is being driven, so nothing else may change the campaign. Send it home first.")


def tell(desk: Desk, form: Form) -> Outcome:
    """The id is that of the setting which was shown as the operator began to type."""
    _require_idle(desk)
    plant, failed = desk.refresh().plant, bool(form.get("failed"))
    values = _inputs(plant, form)
    for k, signal in enumerate(plant.responses):
        field = f"response-{k}"
        if failed and not form.get(field, "").strip():
            continue
        values[signal.name] = _points(form, field, signal) if signal.length else _value(form, field, signal, True)
    told = desk.campaign.tell(values, _id(form), failed=failed, note=form.get("note", ""))
    message = f"{'Stored' if told['new'] else 'Already stored, and counted once'}: measurement {told['id']}."
    if told["violations"]:
        message += " It failed, or is over a limit."
    if told["doubted"]:
        message += f" Far from what was expected: {', '.join(told['doubted'])}."
    is_good = not (told["violations"] or told["doubted"])
    return Outcome(message if is_good else f"{message} If it is mistyped, take it back.", is_good)


def take_back(desk: Desk, form: Form) -> Outcome:
    _require_idle(desk)
    desk.campaign.amend(discard=_id(form))
    return Outcome(f"Measurement {_id(form)} is taken back. It counts for nothing, and its budget is free again.")


def state_conditions(desk: Desk, form: Form) -> Outcome:
    plant = desk.refresh().plant
    desk.conditions = {name: value for name, value in _inputs(plant, form).items() if not plant.input(name).settable}
    return Outcome("The next setting is for these conditions.")


def _pilot(desk: Desk) -> Pilot:
    if desk.pilot is None:
        raise GpenvError("There is no bench. Start gpenv serve with --bench.")
    return desk.pilot


def start(desk: Desk, _: Form) -> Outcome:
    _pilot(desk).start()
    return Outcome("")


def pause(desk: Desk, _: Form) -> Outcome:
    desk.snapshot.replay.state.require_settings("A pause")
    _pilot(desk).pause()
    return Outcome("")


def go_home(desk: Desk, _: Form) -> Outcome:
    _pilot(desk).go_home()
    return Outcome("")


ACTIONS: dict[str, Callable[[Desk, Form], Outcome]] = {
    "tell": tell, "take-back": take_back, "conditions": state_conditions, "start": start, "pause": pause,
    "home": go_home,
}  # fmt: skip
