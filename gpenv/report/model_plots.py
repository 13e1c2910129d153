"""What an agent has learned: its safe region, and its models with their uncertainty."""

import itertools
import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

from gpenv.agents.agent import Agent
from gpenv.figures import DATA
from gpenv.numerics import Array
from gpenv.plants import feasible, plots
from gpenv.plants.parts import Choice, Input
from gpenv.plants.plant import Plant
from gpenv.plants.plots import MOST_INPUTS, draw_limits, label, label_of_value, name_choices
from gpenv.runs import answers

_SAFE = "#bfe3c9"
_GRID = np.linspace(0, 1, 50)


def through(agent: Agent, point: Array, columns: list[int], values: Array) -> Array:
    """The point, with those inputs at each row of values on the unit box. The others make up any mixture."""
    plant = agent.plant
    U = np.tile(plant.to_unit(point), (len(values), 1))
    U[:, columns] = values
    X = plant.spread(U)
    for column in plant.choices.keys() - columns:
        X[:, column] = point[column]
    return feasible.into_mixtures(plant, X, plant.settable & ~np.isin(np.arange(len(point)), columns))


def _positions(signal: Input, values: Array, shares: Array) -> Array:
    """Where an input's values stand on its axis. Each text of a choice has a band of width 1 around its index."""
    return shares * (signal.high + 1) - 0.5 if isinstance(signal, Choice) else values


def _panels(count: int, most_columns: int) -> tuple[int, int]:
    """The rows and the columns of a grid that holds so many panels."""
    return math.ceil(count / most_columns), min(count, most_columns)


def _pairs(count: int) -> list[tuple[int, int]]:
    """All pairs of a few inputs. Of many, each input with the next."""
    return list(itertools.combinations(range(count), 2) if count <= MOST_INPUTS else itertools.pairwise(range(count)))


def draw_safe_region(figure: Figure, agent: Agent, point: Array) -> None:
    signals = agent.plant.inputs
    pairs = _pairs(len(signals))
    rows, columns = _panels(len(pairs), most_columns=5)
    figure.set_size_inches(max(2.3 * columns, 4.5), max(2.2 * rows, 3.8))
    for place, (a, b) in enumerate(pairs, 1):
        U = np.array(list(itertools.product(_GRID, _GRID)))
        X = through(agent, point, [a, b], U)
        across = _positions(signals[a], X[:, a], U[:, 0])
        up = _positions(signals[b], X[:, b], U[:, 1])
        safe = agent.is_safe(X)
        axes = figure.add_subplot(rows, columns, place)
        axes.contourf(*np.reshape([across, up, safe], (3, len(_GRID), -1)), levels=[0.5, 1.5], colors=[_SAFE])
        axes.plot(*agent.history.inputs[:, [a, b]].T, ".", color=DATA, markersize=2)
        axes.plot(*point[[a, b]], "*", color="white", mec="black", ms=10)
        axes.set(xlabel=label(signals[a]), xscale="log" if signals[a].log else "linear")
        axes.set(ylabel=label(signals[b]), yscale="log" if signals[b].log else "linear")
        name_choices(axes.xaxis, signals[a])
        name_choices(axes.yaxis, signals[b])


def _draw_band(axes: Axes, agent: Agent, name: str, across: Array, mean: Array, std: Array) -> None:
    response = agent.plant.responses[agent.plant.response_names.index(name)]
    axes.fill_between(across, mean - 2 * std, mean + 2 * std, color=DATA, alpha=0.25, linewidth=0)
    axes.plot(across, mean, color=DATA, linewidth=1)
    draw_limits(axes, response)
    axes.set_ylabel(label_of_value(response))


def draw_slices(figure: Figure, agent: Agent, names: list[str], point: Array) -> None:
    count = len(agent.plant.inputs)
    groups = np.array_split(np.arange(count), math.ceil(count / MOST_INPUTS))
    figure.set_size_inches(min(4.5 * count, 11.5), len(groups) * (0.5 + 1.9 * len(names)))
    for part, columns in zip(figure.subfigures(len(groups), squeeze=False)[:, 0], groups, strict=True):
        _draw_slices_along(part, agent, names, point, columns.tolist())


def _draw_slices_along(figure: FigureBase, agent: Agent, names: list[str], point: Array, columns: list[int]) -> None:
    panels = figure.subplots(len(names), len(columns), sharex="col", sharey="row", squeeze=False)
    for k, column_of_panels in zip(columns, panels.T, strict=True):
        signal = agent.plant.inputs[k]
        shares = np.linspace(0, 1, 200)
        X = through(agent, point, [k], shares[:, None])
        across = _positions(signal, X[:, k], shares)
        safe = agent.is_safe(X) if agent.maps_safety else np.zeros(len(X), dtype=bool)
        for axes, name in zip(column_of_panels, names, strict=True):
            axes.fill_between(across, 0, 1, safe, color=_SAFE, linewidth=0, transform=axes.get_xaxis_transform())
            mean, std = answers.predicted(agent, name, X)
            _draw_band(axes, agent, name, across, mean, std)
            axes.axvline(point[k], color="black", linestyle=":", linewidth=1)
            axes.set(xlabel=label(signal), xscale="log" if signal.log else "linear")
            name_choices(axes.xaxis, signal)
            axes.label_outer()


def draw_predicted_traces(figure: Figure, agent: Agent, point: Array) -> None:
    """Each trace as it is predicted at the point, with its nearest measurement."""
    plant, history = agent.plant, agent.history
    figure.set_size_inches(min(1 + 4 * len(plant.layout.traces), 11.5), 0.4 + 2.6 * plots.rows_of_traces(plant))
    distances = np.linalg.norm(plant.embedded(history.inputs) - plant.embedded(point[None]), axis=1)
    for name, axes in plots.trace_panels(figure, plant).items():
        if history.has_measured(name):
            curves = plant.values_of(name, history.present_responses)
            nearest = curves[np.argmin(np.where(np.isnan(curves).any(axis=1), np.inf, distances))]
            (mean,), (std,) = agent.models[name].predict(point[None], return_std=True)
            points = np.arange(1, len(mean) + 1)
            axes.plot(points, nearest, ".", color="0.5", markersize=3)
            axes.fill_between(points, mean - 2 * std, mean + 2 * std, color=DATA, alpha=0.25, linewidth=0)
            axes.plot(points, mean, color=DATA, linewidth=1)


def draw_inputs(figure: Figure, plant: Plant, inputs: Array) -> None:
    """Each input, one measurement after the other."""
    rows, columns = _panels(len(plant.inputs), most_columns=4)
    figure.set_size_inches(11.5, 0.4 + 1.7 * rows)
    for place, (signal, values) in enumerate(zip(plant.inputs, inputs.T, strict=True), 1):
        axes = figure.add_subplot(rows, columns, place, ylabel=label(signal), yscale="log" if signal.log else "linear")
        axes.plot(np.arange(1, len(values) + 1), values, ".", color=DATA, markersize=2)
        name_choices(axes.yaxis, signal)
    figure.supxlabel("measurement", fontsize="medium")


def draw_agreement(figure: Figure, plant: Plant, pairs: dict[str, tuple[Array, Array]]) -> None:
    """For each response, its predicted values against the measured ones."""
    rows, columns = _panels(len(pairs), most_columns=4)
    figure.set_size_inches(0.4 + 2.8 * columns, 2.9 * rows)
    for place, (name, (measured, predicted)) in enumerate(pairs.items(), 1):
        title = label(plant.responses[plant.response_names.index(name)])
        axes = figure.add_subplot(rows, columns, place, title=title, xlabel="measured", ylabel="predicted")
        axes.axline((measured[0], measured[0]), slope=1, color="0.7", linewidth=1)
        axes.plot(measured, predicted, ".", color=DATA, markersize=3)


def draw_free_runs(figure: Figure, agent: Agent, names: list[str]) -> None:
    figure.set_size_inches(11.5, 0.5 + 2.4 * len(names))
    history = agent.history
    samples = np.arange(1.0, len(history) + 1)
    for axes, name in zip(figure.subplots(len(names), sharex=True, squeeze=False)[:, 0], names, strict=True):
        axes.plot(samples, history.responses[:, agent.plant.response_names.index(name)], color="0.75", linewidth=3)
        runs = [agent.models[name].simulate(u, return_std=True) for u in history.by_recording(history.inputs)]
        _draw_band(axes, agent, name, samples, *np.hstack(runs))
    axes.set_xlabel("sample")
