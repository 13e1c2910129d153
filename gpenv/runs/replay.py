"""What a journal's events come to: the plant and the options as amended, and the state."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from gpenv import registry
from gpenv.agents.agent import Agent
from gpenv.agents.making import make_agent, resume
from gpenv.agents.state import State
from gpenv.errors import GpenvError
from gpenv.models import encoding
from gpenv.models.model import Model
from gpenv.plants.history import History
from gpenv.plants.plant import Plant
from gpenv.runs import cache, own_guards, rescaling
from gpenv.runs.events import TOLD, Event, id_of
from gpenv.runs.journal import Damaged
from gpenv.runs.player import Notes, Player


def _plants_of(events: Sequence[Event]) -> dict[int, Plant]:
    """The plant from each place on."""
    described = ((place, data) for place, (kind, data) in enumerate(events) if kind in ("started", "amendment"))
    return {place: Plant.from_dict(data["plant"]) for place, data in described}


def _with_all_responses(events: Sequence[Event], plants: dict[int, Plant]) -> Sequence[Event]:
    """The events with a value for each response of the last plant. One that was added later is missing until then."""
    last_names = plants[max(plants)].layout.names
    names = plants[0].layout.names
    if names == last_names:
        return events
    result = []
    for place, (kind, data) in enumerate(events):
        if place in plants:
            names = plants[place].layout.names
        if kind == "measurement":
            data = {**data, "responses": _widened(data["responses"], names, last_names)}
        elif kind == "recording":
            data = {**data, "responses": [_widened(row, names, last_names) for row in data["responses"]]}
        result.append(Event(kind, data))
    return result


def _widened(values: list[Any], names: list[str], all_names: list[str]) -> list[Any]:
    """The values of the responses `names` as a row of `all_names`, with None for the others."""
    if len(values) == len(all_names):
        return values
    by_name = dict(zip(names, values, strict=True))
    return [by_name.get(name) for name in all_names]


class Replay:
    """The events of a run or a campaign, in the units and with the responses of its last plant.

    `told` has each measurement or recording that is not discarded, by place. `as_told` has the events in their own
    units. `directory` is the journal's, where what takes long to work out is kept for the next replay.
    """

    def __init__(self, events: Sequence[Event], directory: Path | None = None) -> None:
        if not events or events[0].kind != "started":
            raise GpenvError("This directory holds no run or campaign. A study is read by gpenv.load_study.")
        plants, self._directory = _plants_of(events), directory
        self.plant = plants[max(plants)]
        self.as_told = _with_all_responses(events, plants)
        with self.fitting_together():
            self.events = events = rescaling.in_last_units(self.as_told, plants)
        self._plants = plants if events is self.as_told else _plants_of(events)
        self.options = {name: value for place in plants for name, value in events[place].data["options"].items()}
        discarded_at = {event.data["id"]: place for place, event in enumerate(events) if event.kind == "discard"}
        self.told = {
            place: event
            for place, event in enumerate(events)
            if event.kind in TOLD and place > discarded_at.get(id_of(place, event), 0)
        }

    @staticmethod
    @contextlib.contextmanager
    def fitting_together() -> Iterator[None]:
        """Reports an error in using the events as damage. Format 1 has no checksums, so its damage shows only then."""
        try:
            yield
        except GpenvError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise Damaged.at("The journal", f"its events do not fit together: {error!r}") from error

    @cached_property
    def _outcome(self) -> tuple[State, Notes]:
        with self.fitting_together():
            state, notes = Player(self.events, self.told, self._plants).play()
        if self._directory is not None and state.has_settings:
            cache.screen(state.history, self._directory)
        return state, notes

    @property
    def state(self) -> State:
        """Where the run or the campaign stands after its last event."""
        return self._outcome[0]

    @property
    def notes(self) -> Notes:
        """The id and the cost of each row of the history, and whether it was imported."""
        return self._outcome[1]

    @property
    def history(self) -> History:
        """The measurements that count."""
        return self.state.history

    def agent(self, **changes: Any) -> Agent:
        """The agent in that state. `changes` replace its options, and let it go on as an amendment does."""
        agent = self.new_agent(**changes)
        resume(agent, self.state)
        if changes:
            agent.playback.violation = None
        return agent

    def new_agent(self, **changes: Any) -> Agent:
        """An agent with the same plant and options, which has measured nothing."""
        options = encoding.decode({name: value for name, value in self.options.items() if name not in changes})
        if isinstance(options.get("model"), str):
            options["model"] = registry.stored_class("model", options["model"], Model)
        kind = registry.stored_class("agent", self.events[0].data["agent"], Agent)
        agent = make_agent(kind, self.plant, **options, **changes)
        if "guards" in self.events[0].data:
            first_plant = Plant.from_dict(self.as_told[0].data["plant"])
            own_guards.require(agent, self.events[0].data["guards"], is_same_plant=first_plant == self.plant)
        return agent
