"""What a report says."""

import base64
import itertools
import time
import warnings
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

from gpenv import disk, figures, metrics
from gpenv.agents.agent import Agent
from gpenv.agents.response_models import fit_response
from gpenv.campaigns import progress
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.numerics import Array
from gpenv.optima import plots as goal_plots
from gpenv.plants.parts import Choice, Input, Response
from gpenv.plants.plant import Plant
from gpenv.report import model_plots
from gpenv.runs import answers, journal, plots
from gpenv.runs.events import Event
from gpenv.runs.replay import Replay
from gpenv.runs.result import Run
from gpenv.studies.result import Study

_FOLDS = 4
_LEAST_ROWS = 2 * _FOLDS  # for models
_MOST_LISTED = 20
_STAGES = (0.25, *progress.SHARES)
_EARLIEST_CLOCK = 1e9  # seconds since 1970


class Section(NamedTuple):
    title: str
    text: str = ""
    table: list[list[Any]] | None = None  # its first row is the header
    picture: str | None = None


class Verdict(NamedTuple):
    good: bool
    text: str


def write(directory: Path, path: Path) -> Path:
    events = journal.read(directory)
    if path.suffix.lower() not in (".html", ".htm"):
        raise GpenvError(f"{path} must end in .html.")
    verdicts, sections = _study(Study(events)) if events[0].kind == "study" else _campaign(events)
    pages = jinja2.Environment(loader=jinja2.PackageLoader("gpenv.report", "."), autoescape=True)
    text = pages.get_template("page.html").render(title=directory.resolve().name, verdicts=verdicts, sections=sections)
    with disk.whole_file(path) as file:
        file.write(text.encode(errors="replace"))
    return path


def _picture(draw: Callable[..., object], *arguments: Any) -> str:
    return base64.b64encode(figures.png(lambda figure: draw(figure, *arguments))).decode()


def _kind(signal: Input | Response) -> str:
    kind = type(signal).__name__.lower()
    if isinstance(signal, Input) and not signal.settable:
        return f"{kind}, only measured"
    return f"input, in steps of {signal.step:g}" if type(signal) is Input and signal.step else kind


def _signals(plant: Plant) -> Section:
    table = [["name", "kind", "unit", "low", "high", "safe start"]]
    signals: list[Any] = [*plant.inputs, *plant.responses]
    for signal, start in itertools.zip_longest(signals, plant.safe_start):
        numbers = ["" if value is None else f"{value:g}" for value in (signal.low, signal.high, start)]
        if isinstance(signal, Choice):
            numbers = [", ".join(signal.choices), "", signal.value(start)]
        table.append([signal.name, _kind(signal), signal.unit, *numbers])
    return Section("The plant", f"It is {plant.kind}.", table)


def _study(study: Study) -> tuple[list[Verdict], list[Section]]:
    (low, high), delta = study.risk_interval, study.settings["options"]["delta"]
    found = f"{study.risk:.0%} of {study.runs} runs had a violation or failed. The risk is"
    if low <= delta < high:
        text = (
            f"{found} between {low:.1%} and {high:.1%}: it takes more runs to tell whether that is within {delta:.1%}."
        )
    else:
        text = f"{found} {'within' if high <= delta else 'above'} the accepted {delta:.1%}, with 95% confidence."
    unsafe = [
        [run["seed"], run["violations"], run["error"] or ""]
        for run in study.per_run
        if run["failed"] or run["violations"]
    ]
    sections = [
        Section(
            "Measures",
            f"Of the agent {study.settings['agent']}.",
            [["measure", "value"], *map(list, study.rows().items())],
        ),
        Section("Over the runs", picture=_picture(study.draw)),
    ]
    if unsafe:
        table = [["seed", "violations", "error"], *unsafe[:_MOST_LISTED]]
        sections.append(Section("Unsafe runs", f"{len(table) - 1} of {len(unsafe)}.", table))
    return [Verdict(high <= delta, text)], [*sections, _signals(Plant.from_dict(study.settings["plant"]))]


def _dates(replay: Replay) -> str:
    """A campaign's times are those of the clock. A run's are the env's own."""
    times = replay.history.times[replay.history.times > _EARLIEST_CLOCK]
    if not len(times) or times.max() > time.time() + _EARLIEST_CLOCK:
        return ""
    first, last = (f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M}" for moment in (times.min(), times.max()))
    return f"Measured from {first} to {last}, UTC."


def _trend(replay: Replay, agent: Agent) -> list[Section]:
    stages = progress.stages(replay, agent, _STAGES)
    if not stages:
        return []
    table = [[title, *texts] for title, texts in progress.as_texts(stages).items()]
    text = "The models' error is a share of each response's range, at measurements that are kept back."
    return [Section("Whether to go on", f"{progress.advice(replay, agent, stages)} {text}", table)]


def _campaign(events: list[Event]) -> tuple[list[Verdict], list[Section]]:
    replay = Replay(events)
    status, dates = progress.counts(replay), _dates(replay)
    counts = {
        name: status[name] for name in ("agent", "delta", "budget", "spent", "measurements", "imported", "discarded")
    }
    sections = [Section("Progress", dates, [list(counts), list(counts.values())]), _signals(replay.plant)]
    if not len(replay.history):
        return [Verdict(True, "Nothing has been measured yet.")], sections
    text = "Left: the measurements against their limits; a cross is a violation. Right: where it has been."
    sections.append(Section("Health, and what was explored", text, picture=_picture(plots.draw_run, Run(events, True))))
    try:
        if len(replay.history) >= _LEAST_ROWS:
            agent = replay.agent()
            on_goal, optimum = _goal(agent)
            sections = [sections[0], *_trend(replay, agent), *on_goal, *sections[1:], *_models(agent, optimum)]
    except GpenvError as error:
        sections.append(Section("The models", f"They cannot be shown. {error}"))
    return _verdicts(replay), sections


def _verdicts(replay: Replay) -> list[Verdict]:
    history, ids = replay.history, replay.notes.ids
    broken = history.violated_since() | (replay.notes.costs > 0)
    limits = f"None of the {len(history):,} measurements failed or was over a limit."
    if broken.any():
        limits = f"{broken.sum():,} of {len(history):,} measurements failed or were over a limit, first the one with id"
        limits += f" {ids[broken][0]}."
    checked = np.count_nonzero(~np.isnan(history.surprises))
    check = f"The self-check passed: none of {checked:,} measurements came much nearer to a limit than forecast."
    if history.miscalibrated:
        check = (
            f"The self-check failed: the measurement with id {ids[history.alarms][0]} was far worse than "
            "the agent had forecast. The plant bends sharply there, or the reading is wrong. Unless it is, do not rely "
            "on delta, and approach the edge of the safe region with care."
        )
    elif not checked:
        check = "There is no self-check, since no measurement had a forecast."
    verdicts = [Verdict(not broken.any(), limits), Verdict(bool(checked) and not history.miscalibrated, check)]
    if history.drift.shown:
        text = f"The plant is drifting: repeated measurements have moved, {history.drift} since the first."
        verdicts.append(Verdict(False, f"{text} The safe region and the models are those of the plant as it is now."))
    return verdicts


def _goal(agent: Agent) -> tuple[list[Section], Array | None]:
    """The sections on the agent's own goal, and its optimum if that is one point."""
    goal, history = answers.own_goal(agent), agent.history
    if goal is None:
        return [], None
    title, text = f"The {'optimum' if goal.kind == 'best' else goal.kind}", f"The goal is {goal}."
    try:
        with warnings.catch_warnings(action="ignore", category=GpenvWarning):  # the verdicts tell of the self-check
            found = answers.best(agent) if goal.kind == "best" else answers.table(agent, goal)
    except GpenvError as error:
        return [Section(title, f"{text} {error}")], None
    if not isinstance(found, dict):
        shown = [list(map(goal_plots.as_text, row)) for row in found.to_numpy()]
        picture = _picture(goal_plots.draw_table, history, goal, found)
        return [Section(title, f"{text} The responses are predicted.", [list(found), *shown], picture)], None
    rows = [[name, value if isinstance(value, str) else f"{value:.6g}", ""] for name, value in found["inputs"].items()]
    rows += [[name, f"{value:.6g}", f"{found['std'][name]:.2g}"] for name, value in found["predicted"].items()]
    text += f" This point has {'' if found['measured'] else 'not '}been measured. The responses are predicted."

    def draw(figure: Any) -> None:
        figure.set_size_inches(8, 3)
        goal_plots.draw_progress(figure, history, goal)

    section = Section(title, text, [["signal", "value", "std"], *rows], _picture(draw))
    return [section], agent.plant.input_rows("The optimum", found["inputs"])[0]


def _held_out(agent: Agent, name: str, values: Array) -> tuple[Array, Array]:
    """The known values, and each as a model predicts it that has not seen its fold. In time, a fold is a stretch."""
    known, predicted = ~np.isnan(values), np.zeros(len(values))
    place = np.cumsum(known) - 1
    folds = place * _FOLDS // known.sum() if agent.plant.dt else place % _FOLDS
    for fold in range(_FOLDS):
        model = fit_response(agent, name, np.where(folds == fold, np.nan, values), like=agent.models[name])
        predicted[folds == fold] = model_plots.along_history(agent, model)[0][folds == fold]
    return values[known], predicted[known]


def _models(agent: Agent, optimum: Array | None) -> list[Section]:
    plant, sections = agent.plant, []
    columns = dict(zip(plant.response_names, agent.history.present_responses.T, strict=True))
    if not (names := [name for name in answers.measured(agent) if np.isfinite(columns[name]).sum() >= _LEAST_ROWS]):
        return []
    point, place = (np.array(plant.safe_start), "the safe start") if optimum is None else (optimum, "the optimum")
    if agent.maps_safety and plant.limits and len(plant.inputs) > 1:
        text = f"Green is held safe. The other inputs are at {place}, the star, and the dots are all measurements."
        sections.append(Section("The safe region", text, None, _picture(model_plots.draw_safe_region, agent, point)))
    if plant.dt is None:
        text = f"Along each input, through {place} at the dotted line. Green is held safe."
        picture = _picture(model_plots.draw_slices, agent, names, point)
    else:
        text = "A free run on the inputs that were played, over the grey measurements."
        picture = _picture(model_plots.draw_free_runs, agent, names)
    sections.append(Section("The models", f"{text} The band is two standard deviations.", None, picture))
    rows: list[list[Any]] = [["response", "RMSE", "as a share of its range", "largest error"]]
    pairs = {name: _held_out(agent, name, columns[name]) for name in names}
    for name, pair in pairs.items():
        share = f"{metrics.nrmse(*pair):.1%}" if np.ptp(pair[0]) else ""
        rows.append([name, f"{metrics.rmse(*pair):.3g}", share, f"{metrics.max_error(*pair):.3g}"])
    text = f"Each measurement is predicted by a model that has not seen it, in {_FOLDS} folds"
    text += ": the simplest kind, on filters of the inputs." if plant.dt else ", with the same kernel."
    text += " The noise is part of this."
    return [*sections, Section("Cross-validated error", text, rows, _picture(model_plots.draw_agreement, plant, pairs))]
