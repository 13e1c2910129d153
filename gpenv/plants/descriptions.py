"""A plant's parts as plain values, as a TOML file or a journal holds them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.plants.parts import Choice, Input, Signal


def described(signals: Sequence[Signal]) -> tuple[dict[str, Any], ...]:
    return tuple(map(_fields, signals))


def _fields(signal: Signal) -> dict[str, Any]:
    """A signal's fields. The later ones are left out at their defaults, since a stored study may lack them."""
    fields = asdict(signal)
    if isinstance(signal, Choice):
        fields = {name: fields[name] for name in ("name", "choices", "settable")}
    defaults = {"step": None, "settable": True, "tolerance": None, "length": None}
    return {name: value for name, value in fields.items() if name not in defaults or value != defaults[name]}


def parts_of(kind: type, tables: Any) -> list[Any]:
    word = kind.__name__.lower()
    if not isinstance(tables, list | tuple) or not all(isinstance(table, Mapping) for table in tables):
        raise GpenvError(f"Write each {word} as a table under [[{word}s]].")
    parts = []
    for table in tables:
        own_kind = Choice if kind is Input and "choices" in table else kind
        checks.options(f"the {word} {table.get('name', '')!r}", own_kind, table)
        parts.append(own_kind(**table))
    return parts
