"""The commands of a campaign. Each reads the journal afresh, and returns once its change is on disk."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from gpenv import checks
from gpenv.agents.agent import Agent
from gpenv.agents.making import default_agent, make_agent
from gpenv.campaigns import (
    amending,
    asking,
    blank_sheets,
    doubts,
    importing,
    outputs,
    progress,
    sisters,
    telling,
    trace_tables,
)
from gpenv.campaigns.kinds import KINDS
from gpenv.errors import GpenvError
from gpenv.optima.goal import Names
from gpenv.plants.plant import Plant
from gpenv.runs import answers, events, journal
from gpenv.runs.events import Event
from gpenv.runs.replay import Replay

if TYPE_CHECKING:
    import pandas

_LONGEST_NOTE = 2000  # characters


def _as_plant(plant: Plant | str | Path) -> Plant:
    return plant if isinstance(plant, Plant) else Plant.from_toml(plant)


def _as_list(codes: Any) -> list[Any]:
    if isinstance(codes, Iterable) and not isinstance(codes, str):
        return list(codes)
    return [] if codes is None else [codes]


class Campaign:
    """Explores a real plant by `ask` and `tell`, with all state in a directory.

    `Campaign.init` starts one. `Campaign(directory)` opens a campaign, or a run that is to go on as one. Each call
    reads the directory afresh and returns once its change is on disk, so several processes may share a campaign.
    """

    def __init__(self, directory: str | Path) -> None:
        self.directory = Path(directory)
        try:
            Replay(journal.read(self.directory, only_first=True))
        except journal.Damaged:
            # This raises only if nothing is whole. Otherwise `dump` can still work, and the other calls refuse.
            journal.salvage(self.directory)

    @classmethod
    def init(
        cls, directory: str | Path, plant: Plant | str | Path, agent: str | type[Agent] | None = None, *,
        like: str | Path | None = None, **options: Any,
    ) -> Self:  # fmt: skip
        """Starts a campaign in a new directory. `plant` may be a TOML file, and the options go to the agent.

        `like` is the directory of a campaign on a similar machine, whose models are copied in as the prior.
        """
        plant = _as_plant(plant)
        if like is not None:
            options["prior"] = sisters.priors(cls(like).agent(), plant) | dict(options.get("prior") or {})
        made = make_agent(agent or default_agent(plant, options), plant, **options)
        started = events.started(made, None, made.seed)
        Replay([started]).agent()  # refuses an option that cannot be stored
        journal.Journal(directory, [started]).close()
        return cls(directory)

    def _replay(self) -> Replay:
        return Replay(journal.read(self.directory), self.directory)

    def _commit(
        self, decide: Callable[[Replay], tuple[list[Event], dict[str, Any]]], replay: Replay | None = None
    ) -> dict[str, Any]:
        """Stores the events of `decide`, and gives its answer. If another process writes first, it decides again."""
        replay = replay or self._replay()
        while True:
            new, answer = decide(replay)
            if not new or journal.append(self.directory, new, len(replay.events)):
                return answer
            replay = self._replay()

    @property
    def plant(self) -> Plant:
        """The plant, as last amended."""
        return self._replay().plant

    def agent(self) -> Agent:
        """A copy of the agent as it stands, for `is_safe` and `models`."""
        return self._replay().agent()

    def ask(
        self, *, at: Mapping[str, float | str] | None = None, count: int | None = None, sheet: str | Path | None = None
    ) -> dict[str, Any]:
        """Proposes the next measurement, and repeats that proposal until something is told or amended.

        The answer has the proposal's `id`, `inputs`, `predicted` responses, `margins` and `nearest_limit`, and
        also `done`, `stop_reason` and `waiting`. On a dynamic plant each input is a list, and `file` names a table of
        those. At the end and after a violation, `way_back` lists the inputs that lead back to the safe start.

        `at` fixes inputs by name. With `count`, the answer has a list of that many `proposals`, each with its own
        `id`, `inputs`, `predicted` and `margins`. They may be told in any order. `sheet` is a CSV file to write
        them to, which `tell` takes back once it is filled in.
        """
        if count is not None:
            count = checks.whole("count", count)
        if sheet is not None:
            blank_sheets.require_writable(self._replay(), Path(sheet))
        answer = self._commit(lambda replay: asking.ask(replay, {} if at is None else at, count))
        if sheet is not None and not (answer["done"] or answer["waiting"]):
            blank_sheets.write(self._replay(), answer.get("proposals", [answer]), Path(sheet))
            answer["sheet"] = str(sheet)
        if any(isinstance(values, list) for values in answer.get("inputs", {}).values()):
            answer["file"] = str(outputs.write_plan(self.directory, answer))
        return answer

    def tell(
        self, values: Mapping[str, Any] | None = None, id: int | None = None, *, failed: bool = False,
        file: str | Path | None = None, encoding: str | None = None, missing: Any = None, note: str = "",
        trace: str | Path | Iterable[str | Path] | None = None,
    ) -> dict[str, Any]:  # fmt: skip
        """Stores a measurement. `values` has the responses by name, and any input that was not reached exactly.

        `id` is that of the proposal which it answers, and `failed` marks its inputs as unsafe. None or NaN is a
        missing response, and `missing` is a further code for one, or a list of such codes. In place of `values`,
        `file` is a table: a run sheet whose column `id` names the proposals that it answers, older measurements or,
        on a dynamic plant, a recording. A `note` is kept with it, for the operator's page and the report.

        A trace is an array among the `values`, or a column of the table `trace`, which may be a list of tables.

        The answer has the `id`, the number of `rows`, whether they are `new`, and how many of them are `violations`.
        `doubted` names the responses whose new readings wait for a repeat to confirm them.
        """
        before = self._replay()
        plant = before.plant
        id = None if id is None else checks.whole("id", id)
        values = {} if values is None else dict(values)
        trace_files = _as_list(trace)
        if file is not None and (values or trace_files):
            raise GpenvError(f"Give either {'values' if values else 'traces'} or a file, not both.")
        checks.flag("failed", failed)
        if not isinstance(note, str) or len(note) > _LONGEST_NOTE:
            raise GpenvError(f"A note must be a text of at most {_LONGEST_NOTE:,} characters. Nothing is stored.")
        codes, kind = _as_list(missing), KINDS[plant.kind]
        given: object
        if file is None:
            traces = trace_tables.read(plant, trace_files, encoding, codes, failed)
            if twice := [name for name in traces if name in values]:
                raise GpenvError(f"{twice[0]!r} is given as a value and in a table. Give it once.")
            take, given = kind.take_values, telling.by_name(plant, values | traces, codes)
        else:
            take, given = kind.take_table, importing.read(plant, file, encoding, codes)
        answer = self._commit(lambda replay: telling.noted(take(replay, given, id, failed), note.strip()), before)
        doubted = doubts.after_telling(self._replay(), answer["id"]) if answer["new"] else []
        return answer | {"doubted": doubted}

    def drive(
        self, bench: str | Path, *, check: bool = False, on_measured: Callable[[int], None] | None = None
    ) -> dict[str, Any]:
        """Runs the campaign to its end on the bench that a TOML file describes, and takes that to the safe start.

        So it does after an error, Ctrl-C or SIGTERM, which then take their course. The answer has `done`,
        `stop_reason`, `measurements`, `violations`, `spent` and `budget`. `on_measured` gets the budget that is spent.

        With `check` it only reads: the `inputs`, the `responses`, and whether the bench is `at_safe_start`.
        """
        from gpenv.campaigns.driving import drive, remote

        if checks.flag("check", check):
            return drive.check(self.plant, bench)
        checks.optional_functions(on_measured=on_measured)
        wishes = remote.Remote()
        with remote.stopped_by_signals(wishes, drive.HOME):
            return drive.drive(self.directory, bench, wishes, on_measured)

    def amend(
        self, *, plant: Plant | str | Path | None = None, budget: int | None = None, delta: float | None = None,
        discard: int | Iterable[int] | None = None, warning: float | None = None, minimize: Names = None,
        maximize: Names = None, where: Mapping[str, Any] | None = None,
        over: Mapping[str, Iterable[float]] | None = None,
    ) -> None:  # fmt: skip
        """Changes the plant, the total budget, delta, the warning or the goal, or sets measurements aside.

        It keeps all other measurements, and withdraws all proposals. A goal with an objective replaces the old one
        whole. If a unit changes, all measurements so far and the goal are converted, or the change is refused.
        """
        goal = {"minimize": minimize, "maximize": maximize, "where": where, "over": over}
        changes = {"budget": budget, "delta": delta, "warning": warning, **goal}
        options = {name: value for name, value in changes.items() if value is not None}
        ids = [checks.whole("discard", id) for id in _as_list(discard)]
        if plant is None and not ids and not options:
            raise GpenvError(
                "There is nothing to amend. Give a plant, a budget, a delta, a warning, a goal or an id to discard."
            )
        given = None if plant is None else _as_plant(plant)
        self._commit(lambda replay: (amending.amend(replay, given, options, ids), {}))

    def status(self) -> dict[str, Any]:
        """How far the campaign has come, and whether it is worth going on.

        `violations` counts the measurements that failed or break the limits as they are now, and `spent` counts
        against `budget`. `wild` has the ids of doubted readings that are neither confirmed nor discarded, and
        `suspect` the responses whose sensors have failed. `progress` has the safe region,
        the models' error and the optimum at three stages, and `advice` sums those up in a sentence.
        """
        replay = self._replay()
        return progress.counts(replay) | progress.summary(replay)

    def best(
        self, minimize: str | None = None, maximize: str | None = None, at: Mapping[str, Any] | None = None,
        where: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:  # fmt: skip
        """The best operating point that is held safe: its `inputs`, the `predicted` responses there and their `std`.

        The arguments are those of `Agent.best`.
        `measured` says whether the campaign has measured that very point, and `miscalibrated` is as in `status`.
        Of a trace, `predicted` has the worst point, and `traces` the `mean` and the `std` of all.
        """
        return answers.best(self.agent(), minimize, maximize, at, where)

    def front(
        self, minimize: Names = None, maximize: Names = None, at: Mapping[str, Any] | None = None,
        where: Mapping[str, Any] | None = None, *, plot: str | Path | None = None,
    ) -> "pandas.DataFrame":  # fmt: skip
        """The safe trade-offs between objectives, as a table of inputs and predicted responses.

        `plot` is a file for a picture of it. The other arguments are those of `Agent.front`.
        """
        agent = self.agent()
        return answers.table(agent, answers.goal_of(agent, "front", minimize, maximize, at=at, where=where), plot)

    def map(
        self, minimize: str | None = None, maximize: str | None = None, at: Mapping[str, Any] | None = None,
        where: Mapping[str, Any] | None = None, over: Mapping[str, Iterable[float]] | None = None, *,
        plot: str | Path | None = None,
    ) -> "pandas.DataFrame":  # fmt: skip
        """The best safe setting for each operating point of the grid `over`, as a table.

        `plot` is a file for a picture of it. The other arguments are those of `Agent.map`.
        """
        agent = self.agent()
        goal = answers.goal_of(agent, "map", minimize, maximize, at=at, where=where, over=over)
        return answers.table(agent, goal, plot)

    def dump(self, out: str | Path) -> dict[str, Any]:
        """Writes measurements.csv and a model of each measured response into a new directory, and names the files.

        From a damaged journal, or without the agent's plugin, it writes the measurements that are whole, and warns.
        A trace has a column for each point, and no model file.
        """
        return outputs.dump(self.directory, Path(out))
