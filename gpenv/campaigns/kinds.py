"""The seam between the campaigns of stationary and of dynamic plants: what is asked for, and what is told."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from gpenv.agents.agent import Agent
from gpenv.campaigns import importing, proposals, telling
from gpenv.errors import GpenvError
from gpenv.runs.events import Event


class Kind(NamedTuple):
    propose: Callable[[Agent], Event]
    take_values: Callable[..., telling.Decision]
    take_table: Callable[..., telling.Decision]


def _refuse_values(*_: Any) -> NoReturn:
    raise GpenvError("A dynamic plant is told a recording, up to the failure if there was one. Give --file.")


KINDS = {
    "stationary": Kind(proposals.next_setting, telling.measurement, importing.measurements),
    "dynamic": Kind(proposals.next_plan, _refuse_values, importing.recording),
}
