"""How commands print their results."""

import json
import math
from collections.abc import Collection
from typing import Any

import click


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_nan, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(result: dict[str, Any]) -> None:
    """Prints strict JSON, with null for a number that is not finite."""
    click.echo(json.dumps(_without_nan(result), indent=2))


def shown(values: dict[str, float | str | None], units: dict[str, str] | None = None) -> dict[str, str]:
    """The values as texts, with six digits of a number and any unit. A missing one is left out."""
    known = {name: value for name, value in values.items() if value is not None}
    texts = {name: value if isinstance(value, str) else f"{value:.6g}" for name, value in known.items()}
    return {name: f"{text} {(units or {}).get(name, '')}".rstrip() for name, text in texts.items()}


def marking_traces(texts: dict[str, str], traces: Collection[str]) -> dict[str, str]:
    """The texts of responses, with a remark on the one value that stands for a trace."""
    return {name: f"{text}  (its worst point)" if name in traces else text for name, text in texts.items()}


def print_rows(rows: dict[str, Any], indent: str = "") -> None:
    """Prints names and values in two columns."""
    width = max(map(len, rows), default=0)
    for name, value in rows.items():
        click.echo(f"{indent}{name:<{width}}  {'-' if value is None else value}".rstrip())


def print_sections(sections: dict[str, dict[str, Any]]) -> None:
    """Prints each section that has rows, under its title."""
    for title, rows in sections.items():
        if rows:
            click.echo(title)
            print_rows(rows, "  ")
