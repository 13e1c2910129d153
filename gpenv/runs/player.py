"""Playing a journal's events into a state, by the same steps that an agent's state takes as it goes."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpenv.agents.kinds import KINDS
from gpenv.agents.state import State, Told
from gpenv.agents.targets import Targets
from gpenv.numerics import Array, Indices, Mask
from gpenv.plants.history import violated
from gpenv.plants.plant import Plant
from gpenv.plants.start import NEAR
from gpenv.runs.events import Event, id_of


class Notes(NamedTuple):
    """What the journal knows of each row of the history, and an agent does not."""

    ids: Indices
    costs: Array
    imported: Mask


def _converted(forecasts: Array, old: Plant, new: Plant) -> Array:
    """Forecasts of the margins to the old limits, as those to the new ones."""
    converted = np.full((len(forecasts), 2, len(new.limits)), np.nan)
    for (j, before), (k, after) in itertools.product(enumerate(old.limits), enumerate(new.limits)):
        ratio = before.scale / after.scale
        if (before.name, before.stretch) == (after.name, after.stretch) and ratio > 0:
            converted[:, :, k] = ratio * forecasts[:, :, j] + [(before.bound - after.bound) / after.scale, 0]
    return converted


def _points(design: Mapping[str, Any]) -> list[tuple[float, ...]]:
    return [(*inputs, *rates) for inputs, rates in zip(design["inputs"], design["rates"], strict=True)]


class Player:
    """Plays the events once, in order.

    `told` has the measurements and recordings that are not discarded, and `plants` the plant from each place on.
    """

    def __init__(self, events: Sequence[Event], told: Mapping[int, Event], plants: Mapping[int, Plant]) -> None:
        self._events, self._told, self._plants = events, told, plants
        self._plant = plants[max(plants)]
        self._state = KINDS[self._plant.kind].state(self._plant)
        self._state.history.counts_every_surprise = "self_check" not in events[0].data
        self._notes = [Notes(np.zeros(0, np.intp), np.zeros(0), np.zeros(0, bool))]
        self._waiting: list[int] = []  # the places of measurements, which are recorded in blocks for speed
        self._plant_changed_at = 0
        of_a_run = [place for place, event in enumerate(events) if event.kind in ("progress", "stopped")]
        self._run_ended_at = max(of_a_run, default=0)
        self._target_places: dict[tuple[float, ...], int] = {}
        self._collect_targets()

    def _collect_targets(self) -> None:
        """The state's targets are a run's design, and after it those that the plans of a campaign aimed at."""
        designs = [event.data for event in self._events if event.kind == "targets"]
        aims = [event.data["targets"] for event in self._events if event.kind in ("plan", "visited")]
        aims = [aim for aim in aims if aim is not None]
        if not designs and not aims:
            return
        points = [point for design in designs for point in _points(design)]
        self._target_places = {point: place for place, point in enumerate(points)}
        for point in [point for aim in aims for point in _points(aim)]:
            if point not in self._target_places:
                self._target_places[point] = len(points)
                points.append(point)
        table = np.reshape(points, (-1, 2 * len(self._plant.inputs)))
        self._state.targets = Targets(*np.hsplit(table, 2))

    def play(self) -> tuple[State, Notes]:
        """The state after the last event, and the notes on its history."""
        handlers = {
            "measurement": self._measurement,
            "recording": self._recording,
            "amendment": self._amendment,
            "moved": self._moved,
            "reached": self._reached,
            "visited": self._visited,
            "progress": self._progress,
        }
        for place, (kind, data) in enumerate(self._events):
            if kind in handlers:
                handlers[kind](place, data)
        self._record_waiting()
        return self._state, Notes._make(map(np.concatenate, zip(*self._notes, strict=True)))

    def _plant_at(self, place: int) -> Plant:
        return self._plants[max(amended for amended in self._plants if amended <= place)]

    def _amendment(self, place: int, data: Mapping[str, Any]) -> None:
        self._record_waiting()
        self._state.violation = None
        if self._plants[place] != self._plant_at(place - 1):
            self._plant_changed_at, self._state.memory = place, {}
            self._state.plant_has_changed()
        added = set(self._plants[place].response_names) - set(self._plant_at(place - 1).response_names)
        if any(limit.name in added for limit in self._plant.limits):
            self._state.history.limits_measured_from = len(self._state.history)

    def _moved(self, place: int, data: Mapping[str, Any]) -> None:
        self._record_waiting()
        self._state.was_at(np.array(data["inputs"][-1], dtype=float))

    def _reached(self, place: int, data: Mapping[str, Any]) -> None:
        if self._state.targets is not None:
            self._state.targets.reached[data["targets"]] = True

    def _visited(self, place: int, data: Mapping[str, Any]) -> None:
        if any(told.data["proposal"] == data["plan"] for told in self._told.values()):  # and it is not discarded
            self._reached(place, {"targets": [self._target_places[point] for point in _points(data["targets"])]})

    def _progress(self, place: int, data: Mapping[str, Any]) -> None:
        state = self._state
        state.memory, state.plans_played = data["memory"], data["plans"]
        if state.targets is not None:
            state.targets.misses[:] = np.bincount(data["missed"], minlength=len(state.targets.misses))

    def _recall_memory(self, proposal: int | None) -> None:
        """What the agent knew as it made a proposal counts once that is answered, unless the plant has changed."""
        if proposal is not None and proposal > self._plant_changed_at:
            self._state.memory = self._events[proposal].data.get("memory", self._state.memory)

    def _measurement(self, place: int, data: Mapping[str, Any]) -> None:
        if place in self._told:
            self._waiting.append(place)
            self._recall_memory(data["proposal"])
        elif not data["imported"]:  # the reading is discarded, but the plant has been there
            self._record_waiting()
            self._state.was_at(np.array(data["inputs"], dtype=float))

    def _record_waiting(self) -> None:
        def block_key(place: int) -> tuple[Any, ...]:
            event = self._events[place]
            return self._plant_at(id_of(place, event)), event.data["imported"], place < self._run_ended_at

        for (plant, imported, in_run), places in itertools.groupby(self._waiting, block_key):
            self._record_block(list(places), plant, imported, in_run)
        self._waiting = []

    def _record_block(self, places: list[int], plant: Plant, imported: bool, in_run: bool) -> None:
        """Records measurements that were proposed for that plant.

        Imported ones cost a campaign nothing. In a run they are those that the agent had before, and count as spent.
        """
        rows = [self._events[place].data for place in places]
        first = len(self._state.history)

        def column(name: str) -> Array:
            return np.array([row[name] for row in rows], dtype=float)

        times = np.array([row.get("time", number) for number, row in enumerate(rows, first)], dtype=float)
        recordings = column("recording")
        told = Told(
            inputs=column("inputs"),
            responses=column("responses"),
            labels=column("label"),
            times=times,
            forecasts=_converted(self._forecasts(rows, plant), plant, self._plant),
            recordings=np.cumsum(np.diff(recordings, prepend=recordings[0]) != 0.0),
            asked=np.array([self._asked(row) for row in rows], dtype=float),
            older=imported,
            free=imported and not in_run,
        )
        self._state.record(told)
        ids = np.array([id_of(place, self._events[place]) for place in places], dtype=np.intp)
        self._notes.append(Notes(ids, column("cost"), np.full(len(rows), imported)))

    def _asked(self, row: Mapping[str, Any]) -> list[Any]:
        if row["proposal"] is None:
            return [None] * len(row["inputs"])
        return list(self._events[row["proposal"]].data["inputs"])

    def _forecasts(self, rows: list[dict[str, Any]], plant: Plant) -> Array:
        """The forecast of each measurement: its own, or its proposal's if it was made where that asked, or NaN."""
        forecasts = np.full((len(rows), 2, len(plant.limits)), np.nan)
        near = NEAR * (plant.high - plant.low)
        for number, row in enumerate(rows):
            if "forecast" in row:
                forecasts[number] = np.array(row["forecast"], dtype=float)
            elif row["proposal"] is not None:
                proposal = self._events[row["proposal"]].data
                if np.all(abs(np.subtract(proposal["inputs"], row["inputs"])) <= near):
                    forecasts[number] = np.array(proposal["forecast"], dtype=float)
        return forecasts

    def _recording(self, place: int, data: Mapping[str, Any]) -> None:
        """Records the samples of a dynamic plant, as a new recording after each row that lacks an input."""
        self._record_waiting()
        if place not in self._told:
            if not data["imported"]:
                self._state.was_at(np.array(data["inputs"][-1], dtype=float))
            return
        id = id_of(place, self._events[place])
        if data["proposal"] is not None:
            self._expect_plan(data["proposal"], data["followed"])
            self._recall_memory(data["proposal"])
        inputs, responses = np.array(data["inputs"], dtype=float), np.array(data["responses"], dtype=float)
        known = ~np.isnan(inputs).any(axis=1)
        labels = np.zeros(np.count_nonzero(known))
        labels[-1] = data["label"]
        gaps = np.cumsum(~known)[known]
        told = Told(
            inputs=inputs[known],
            responses=responses[known],
            labels=labels,
            times=np.full(len(labels), data["time"]) if "time" in data else None,
            recordings=np.cumsum(np.diff(gaps, prepend=gaps[0]) != 0),
            followed=data["followed"],
            older=data["imported"],
        )
        self._state.record(told)
        if data.get("missed"):
            self._state.give_up()
        elif data.get("goes_on"):
            self._state.clear()
        self._state.end_plan()
        plant_then = self._plant_at(id)
        known_then = np.isin(self._plant.response_names, plant_then.response_names)
        costs = violated(plant_then, told.responses[:, known_then], labels).astype(float)
        self._notes.append(Notes(np.full(len(labels), id), costs, np.full(len(labels), data["imported"])))

    def _expect_plan(self, place: int, followed: int) -> None:
        plan = self._events[place].data
        actions, plant = np.array(plan["inputs"], dtype=float), self._plant_at(place)
        forecasts = np.array(plan["forecasts"], dtype=float).reshape(len(actions), 2, len(plant.limits))
        arrivals = self._arrivals(plan["targets"], is_whole=followed == len(actions)) if plan["targets"] else {}
        self._state.expect(actions, _converted(forecasts, plant, self._plant), arrivals)

    def _arrivals(self, aims: Mapping[str, Any], is_whole: bool) -> dict[int, int]:
        """The targets that a plan reaches, each by the number of rows that are then left.

        A plan without `rows_left` has reached its targets only if it was followed to its end.
        """
        places = [self._target_places[point] for point in _points(aims)]
        if "rows_left" in aims:
            return dict(zip(aims["rows_left"], places, strict=True))
        return dict(enumerate(places)) if is_whole else {}
