"""The header and the source of an export."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from gpenv.export import dynamics, expansions, region
from gpenv.export.subjects import Subject
from gpenv.export.syntax import DOUBLE, Syntax

MARK = "/* Written by gpenv export. */\n"
_DYNAMICS = {"lags": dynamics.narx_code, "states": dynamics.state_space_code}


class Unit(NamedTuple):
    """NAME.h and NAME.c."""

    name: str
    has_std: bool
    has_region: bool
    files: dict[str, str]


def _function_names(kind: str, outputs: Sequence[Sequence[Any]]) -> list[list[str]]:
    return [[f"{kind}{k}_{part}" for part in range(len(parts))] for k, parts in enumerate(outputs)]


def _static(syntax: Syntax, name: str, subject: Subject, functions: list[list[str]], is_std: bool) -> str:
    """NAME_step from the `functions` that add up to each mean, or NAME_std from those of each variance."""
    features, shift = subject.features, subject.formula.log_shift
    choices: dict[int, list[int]] = {}  # the places of each choice's features, by its column
    for place, feature in enumerate(features):
        if feature.choice is not None:
            choices.setdefault(feature.column, []).append(place)
    return (DOUBLE if is_std else syntax).render(
        "static.c",
        name=name,
        given=syntax.real,
        features=features,
        choices=choices.values(),
        functions=functions,
        is_std=is_std,
        shift=None if shift is None else syntax.number(shift),
    )


def _std(syntax: Syntax, name: str, subject: Subject) -> list[str]:
    variances = subject.variances()
    functions = _function_names("variance", variances)
    definitions = map(expansions.variance_function, chain(*functions), chain(*variances))
    return [*definitions, _static(syntax, name, subject, functions, is_std=True)]


def _names(subject: Subject) -> dict[str, Sequence[str]]:
    """The lists of names that the export holds, by their C names. A user's names appear only in string literals."""
    names = {"input_names": subject.input_names, "output_names": subject.formula.output_names}
    names |= {f"choices_{column}": choice.choices for column, choice in subject.choices.items()}
    return {title: texts for title, texts in names.items() if texts}


def unit(syntax: Syntax, name: str, subject: Subject, std: bool) -> Unit:
    formula, state = subject.formula, None
    functions = _function_names("mean", formula.outputs)
    pairs = zip(chain(*functions), chain(*formula.outputs), strict=True)
    parts = [expansions.mean_function(syntax, *pair) for pair in pairs]
    if subject.is_dynamic:
        state, stepping = _DYNAMICS[formula.feed](syntax, name, formula, functions)
        parts.append(stepping)
    else:
        parts.append(_static(syntax, name, subject, functions, is_std=False))
    if std or (subject.region is not None and subject.region.parts):
        parts.append(DOUBLE.render("whiten.c"))
    if std:
        parts += _std(syntax, name, subject)
    if subject.region is not None:
        parts.append(region.function(syntax, name, subject.region))

    names, has_region = _names(subject), subject.region is not None
    sizes = {"inputs": formula.inputs, "outputs": len(formula.outputs)}
    header = syntax.render("header.h", name=name, names=names, state=state, has_std=std, has_region=has_region, **sizes)
    source = syntax.render("source.c", name=name, names=names, parts=parts)
    return Unit(name, std, has_region, {f"{name}.h": MARK + header, f"{name}.c": MARK + source.rstrip() + "\n"})


def units(syntax: Syntax, name: str, subjects: list[Subject], std: bool) -> list[Unit]:
    """A header and a source for each subject. The names of several are numbered from 0."""
    names = [name] if len(subjects) == 1 else [f"{name}_{k}" for k in range(len(subjects))]
    return [unit(syntax, *pair, std) for pair in zip(names, subjects, strict=True)]
