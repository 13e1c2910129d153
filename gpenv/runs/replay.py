"""What a journal's events come to: the plant and options as amended, and the measurements that count."""

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpenv import registry
from gpenv.agents.agent import Agent
from gpenv.agents.making import make_agent
from gpenv.agents.playback import NEAR
from gpenv.agents.targets import Targets
from gpenv.errors import GpenvError
from gpenv.models import encoding
from gpenv.models.model import Model
from gpenv.numerics import Array, Indices, Mask
from gpenv.plants.history import History, violated
from gpenv.plants.plant import Plant
from gpenv.runs.events import Event

TOLD = ("measurement", "recording")


class Rows(NamedTuple):
    """Each has a row for each measurement. The fields from `inputs` to `recordings` are those of a `History`."""

    inputs: Array
    responses: Array
    labels: Array
    forecasts: Array
    recordings: Array
    ids: Indices
    costs: Array
    imported: Mask

    def where(self, chosen: Mask) -> "Rows":
        return Rows._make(column[chosen] for column in self)


def id_of(place: int, told: Event) -> int:
    """What a user calls a measurement: the id of its proposal, or else its own."""
    return int(place if told.data["proposal"] is None else told.data["proposal"])


def _converted(forecasts: Array, old: Plant, new: Plant) -> Array:
    """Forecasts of the margins to the old limits, as those to the new ones."""
    converted = np.full((len(forecasts), 2, len(new.limits)), np.nan)
    for (j, before), (k, after) in itertools.product(enumerate(old.limits), enumerate(new.limits)):
        if before.name == after.name and (ratio := before.scale / after.scale) > 0:
            converted[:, :, k] = ratio * forecasts[:, :, j] + [(before.bound - after.bound) / after.scale, 0]
    return converted


class Replay:
    """`told` maps the place of each measurement or recording that is not discarded to its event."""

    def __init__(self, events: Sequence[Event]) -> None:
        if not events or events[0].kind != "started":
            raise GpenvError("This directory holds no run or campaign. A study is read by gpenv.load_study.")
        self.events, self.options, self._plants = events, dict[str, Any](), dict[int, Plant]()
        discards = {event.data["id"]: place for place, event in enumerate(events) if event.kind == "discard"}
        self.told = {k: e for k, e in enumerate(events) if e.kind in TOLD and k > discards.get(id_of(k, e), 0)}
        for place, (kind, data) in enumerate(events):
            if kind in ("started", "amendment"):
                self.options, self.amended_at = self.options | data["options"], place
                self.plant = self._plants[place] = Plant.from_dict(data["plant"])

    @cached_property
    def rows(self) -> Rows:
        blocks = [self._measurements([], self.plant)]
        for kind, group in itertools.groupby(self.told.items(), lambda item: (item[1].kind, self._made_for(*item))):
            told, plant = list(group), kind[1]
            new = [self._recording(*each, plant) for each in told] if kind[0] == "recording" else None
            for block in new or [self._measurements(told, plant)]:
                blocks.append(block._replace(forecasts=_converted(block.forecasts, plant, self.plant)))
        rows = Rows._make(map(np.concatenate, zip(*blocks, strict=True)))
        return rows._replace(recordings=np.cumsum(np.diff(rows.recordings, prepend=rows.recordings[:1]) != 0.0))

    def _made_for(self, place: int, told: Event) -> Plant:
        """The plant as it was when the measurement was proposed."""
        return self._plants[max(at for at in self._plants if at <= id_of(place, told))]

    def _measurements(self, told: list[tuple[int, Event]], plant: Plant) -> Rows:
        def column(name: str, *shape: int) -> Array:
            return np.array([event.data[name] for _, event in told], dtype=float).reshape(len(told), *shape)

        forecasts, near = np.full((len(told), 2, len(plant.limits)), np.nan), NEAR * (plant.high - plant.low)
        for row, (_, event) in enumerate(told):
            if event.data["proposal"] is not None:
                proposal = self.events[event.data["proposal"]].data
                if np.all(abs(np.subtract(proposal["inputs"], event.data["inputs"])) <= near):
                    forecasts[row] = np.array(proposal["forecast"], dtype=float)
        signals = column("inputs", len(plant.inputs)), column("responses", len(plant.responses))
        ids = np.array([id_of(*each) for each in told], dtype=np.intp)
        return Rows(
            *signals, column("label"), forecasts, column("recording"), ids, column("cost"), column("imported") > 0
        )

    def _recording(self, place: int, told: Event, plant: Plant) -> Rows:
        """It is split where an input is missing. Whole plans follow on from each other, since each ends at rest."""
        inputs, responses = (np.array(told.data[name], dtype=float) for name in ("inputs", "responses"))
        count, missing = len(inputs), np.isnan(inputs).any(axis=1)
        labels, forecasts = np.zeros(count), np.full((count, 2, len(plant.limits)), np.nan)
        labels[np.flatnonzero(~missing)[-1]] = told.data["label"]
        if followed := told.data["followed"]:
            forecasts[:followed] = np.array(
                self.events[told.data["proposal"]].data["forecasts"][:followed], dtype=float
            )
        costs = violated(plant, responses, labels)
        whole = followed == count and followed == len(self.events[told.data["proposal"]].data["inputs"])
        recordings = -(1 if whole else 1 + place) - np.cumsum(missing) / (count + 1)  # only their changes matter
        ids, imported = np.full(count, id_of(place, told)), np.full(count, told.data["imported"])
        rows = Rows(inputs, responses, labels, forecasts, recordings, ids, costs.astype(float), imported)
        return rows.where(~missing)

    @cached_property
    def history(self) -> History:
        history = History(self.plant)
        history.append(*self.rows[:5])
        return history

    @cached_property
    def targets(self) -> Targets | None:
        """A run's design, and the targets of each plan that a recording followed to its end."""
        designs = [event.data for event in self.events if event.kind == "targets"]
        size = sum(len(design["inputs"]) for design in designs)
        for told in [event.data for event in self.told.values() if event.data.get("followed")]:
            plan = self.events[told["proposal"]].data
            designs += [plan["targets"]] if plan["targets"] and told["followed"] == len(plan["inputs"]) else []
        if not designs:
            return None
        points = ([point for design in designs for point in design[name]] for name in ("inputs", "rates"))
        targets = Targets(*(np.reshape(each, (-1, len(self.plant.inputs))) for each in points))
        targets.reached[size:] = True
        targets.reached[[k for event in self.events if event.kind == "reached" for k in event.data["targets"]]] = True
        return targets

    def agent(self, **changes: Any) -> Agent:
        """It is given all measurements at once. `changes` replace its options."""
        options = encoding.decode({name: value for name, value in self.options.items() if name not in changes})
        if isinstance(options.get("model"), str):
            options["model"] = registry.stored_class("model", options["model"], Model)
        kind = registry.stored_class("agent", self.events[0].data["agent"], Agent)
        agent, rows = make_agent(kind, self.plant, **options, **changes), self.rows
        if len(rows.inputs):
            info = {"label": rows.labels, "forecast": rows.forecasts, "recording": rows.recordings}
            agent.update(rows.inputs, rows.responses, info=info)
        if agent.targets is not None and self.targets is not None:
            agent.targets.carry_over(self.targets)
        return agent
