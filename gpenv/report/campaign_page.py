"""What a report says of a run or a campaign."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from gpenv import metrics
from gpenv.agents.agent import Agent
from gpenv.campaigns import doubts, progress
from gpenv.errors import GpenvError
from gpenv.numerics import Array, Mask
from gpenv.optima import plots as goal_plots
from gpenv.plants.plots import MOST_INPUTS
from gpenv.report import model_plots
from gpenv.report.sections import Section, Verdict, as_picture, plant_section
from gpenv.runs import answers, plots
from gpenv.runs.events import Event, id_of
from gpenv.runs.replay import Replay
from gpenv.runs.result import Run

_FOLDS = 4
_LEAST_ROWS = 2 * _FOLDS  # with fewer measurements no models are shown
_STAGES = (0.25, *progress.SHARES)
_EARLIEST_CLOCK = 1e9  # seconds since 1970: a smaller time is no date


def of_campaign(events: list[Event], directory: Path) -> tuple[list[Verdict], list[Section]]:
    replay = Replay(events, directory)
    status, dates = progress.counts(replay), _dates(replay)
    counts = {
        name: status[name] for name in ("agent", "delta", "budget", "spent", "measurements", "imported", "discarded")
    }
    sections = [Section("Progress", dates, [list(counts), list(counts.values())]), plant_section(replay.plant)]
    if not len(replay.history):
        return [Verdict(True, "Nothing has been measured yet.")], sections
    text = "Left: the measurements against their limits; a cross is a violation. Right: where it has been."
    if replay.plant.layout.traces:
        text += " Below: each measurement of each trace, with its limits dashed."
    sections.append(
        Section("Health, and what was explored", text, picture=as_picture(plots.draw_run, Run(events, True)))
    )
    sections += _all_inputs(replay)
    try:
        if len(replay.history) >= _LEAST_ROWS:
            agent = replay.agent()
            on_goal, optimum = _goal(agent)
            sections = [sections[0], *_trend(replay, agent), *on_goal, *sections[1:], *_models(agent, optimum)]
    except GpenvError as error:
        sections.append(Section("The models", f"They cannot be shown. {error}"))
    return _verdicts(replay), [*sections, *_notes(replay)]


def _all_inputs(replay: Replay) -> list[Section]:
    if len(replay.plant.inputs) <= MOST_INPUTS:
        return []
    picture = as_picture(model_plots.draw_inputs, replay.plant, replay.history.inputs)
    return [Section("Every input", f"The picture above has room for only {MOST_INPUTS}.", picture=picture)]


def _notes(replay: Replay) -> list[Section]:
    notes = {id_of(place, told): told.data["note"] for place, told in replay.told.items() if "note" in told.data}
    return [Section("Notes", table=[["id", "note"], *map(list, notes.items())])] if notes else []


def _dates(replay: Replay) -> str:
    """A sentence on when a campaign measured. It is empty for a run, whose times are the env's own and no dates."""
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
    if history.suspect:
        verdicts.insert(0, Verdict(False, doubts.describe_fault(replay)))
    if history.drift.shown:
        text = f"The plant is drifting: repeated measurements have moved, {history.drift} since the first."
        verdicts.append(Verdict(False, f"{text} The safe region and the models are those of the plant as it is now."))
    return verdicts


def _goal(agent: Agent) -> tuple[list[Section], Array | None]:
    """The sections on the agent's own goal, and its optimum if that is one point."""
    goal, history = answers.own_goal(agent), agent.history
    if goal is None:
        return [], None
    title = "The optimum" if goal.kind == "best" else f"The {goal.kind}"
    text = f"The goal is {goal}."
    try:
        found = answers.best(agent) if goal.kind == "best" else answers.table(agent, goal)
    except GpenvError as error:
        return [Section(title, f"{text} {error}")], None
    if not isinstance(found, dict):
        shown = [list(map(goal_plots.as_text, row)) for row in found.to_numpy()]
        picture = as_picture(goal_plots.draw_table, history, goal, found)
        return [Section(title, f"{text} The responses are predicted.", [list(found), *shown], picture)], None
    rows = [[name, value if isinstance(value, str) else f"{value:.6g}", ""] for name, value in found["inputs"].items()]
    for name, value in found["predicted"].items():
        shown_name = f"{name}, worst point" if name in agent.plant.layout.traces else name
        rows.append([shown_name, f"{value:.6g}", f"{found['std'][name]:.2g}"])
    text += f" This point has {'' if found['measured'] else 'not '}been measured. The responses are predicted."

    def draw(figure: Any) -> None:
        figure.set_size_inches(8, 3)
        goal_plots.draw_progress(figure, history, goal)

    section = Section(title, text, [["signal", "value", "std"], *rows], as_picture(draw))
    return [section], agent.plant.input_rows("The optimum", found["inputs"])[0]


def _known(values: Array) -> Mask:
    """For each measurement, whether it has its value, or every point of its trace."""
    return np.asarray(np.isfinite(values).reshape(len(values), -1).all(axis=1))


def _held_out(agent: Agent, name: str, values: Array) -> tuple[Array, Array]:
    """The known values, and each as a model predicts it that has not seen its fold."""
    known = _known(values)
    predicted = np.zeros(values.shape)
    folds = agent.models.folds(known, _FOLDS)
    for fold in range(_FOLDS):
        others = values.copy()
        others[folds == fold] = np.nan
        model = agent.models.fit(name, others, like=agent.models[name])
        predicted[folds == fold] = agent.models.means_at(model, folds == fold)
    return values[known].ravel(), predicted[known].ravel()


def _models(agent: Agent, optimum: Array | None) -> list[Section]:
    plant, sections = agent.plant, []
    columns = plant.layout.split(agent.history.present_responses)
    names = [name for name in answers.measured(agent) if _known(columns[name]).sum() >= _LEAST_ROWS]
    if not names:
        return []
    point, place = (np.array(plant.safe_start), "the safe start") if optimum is None else (optimum, "the optimum")
    if agent.maps_safety and plant.limits and len(plant.inputs) > 1:
        text = f"Green is held safe. The other inputs are at {place}, the star, and the dots are all measurements."
        sections.append(Section("The safe region", text, None, as_picture(model_plots.draw_safe_region, agent, point)))
    if plant.dt is None:
        text = f"Along each input, through {place} at the dotted line. Green is held safe."
        picture = as_picture(model_plots.draw_slices, agent, names, point)
    else:
        text = "A free run on the inputs that were played, over the grey measurements."
        picture = as_picture(model_plots.draw_free_runs, agent, names)
    sections.append(Section("The models", f"{text} The band is two standard deviations.", None, picture))
    if not plant.layout.traces.keys().isdisjoint(names):
        text = f"As predicted at {place}, with two standard deviations. The dots are the nearest measurement."
        sections.append(Section("The traces", text, None, as_picture(model_plots.draw_predicted_traces, agent, point)))
    return [*sections, _cross_validation(agent, {name: columns[name] for name in names})]


def _cross_validation(agent: Agent, columns: dict[str, Array]) -> Section:
    plant = agent.plant
    rows: list[list[Any]] = [["response", "RMSE", "as a share of its range", "largest error"]]
    pairs = {name: _held_out(agent, name, values) for name, values in columns.items()}
    for name, pair in pairs.items():
        share = f"{metrics.nrmse(*pair):.1%}" if np.ptp(pair[0]) else ""
        rows.append([name, f"{metrics.rmse(*pair):.3g}", share, f"{metrics.max_error(*pair):.3g}"])
    text = f"Each measurement is predicted by a model that has not seen it, in {_FOLDS} folds"
    text += ": the simplest kind, on filters of the inputs." if plant.dt else ", with the same kernel."
    text += " The noise is part of this."
    return Section("Cross-validated error", text, rows, as_picture(model_plots.draw_agreement, plant, pairs))
