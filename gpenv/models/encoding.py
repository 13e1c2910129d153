"""Options and model states as JSON. What JSON lacks becomes {"$": tag, "value": ...}. Nothing is pickled."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from gpenv import registry
from gpenv.errors import GpenvError

Arrays = dict[str, np.ndarray[Any, Any]]

_STORABLE: dict[str, type["Storable"]] = {}  # by their tags


class Storable(ABC):
    """What a file can hold whole. Each kind names its tag as it is defined: `class Narx(..., file_tag="narx")`."""

    file_tag: ClassVar[str]

    def __init_subclass__(cls, file_tag: str | None = None) -> None:
        super().__init_subclass__()
        if file_tag is not None:
            cls.file_tag = file_tag
            _STORABLE[file_tag] = cls

    @abstractmethod
    def to_record(self) -> dict[str, Any]:
        """All that `from_record` needs, as values that `encode` takes."""

    @classmethod
    @abstractmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """The object that gave this record."""


def _tagged(tag: str, value: Any) -> dict[str, Any]:
    return {"$": tag, "value": value}


def encode(value: Any, arrays: Arrays | None = None) -> Any:
    """If `arrays` is given, arrays go into it and only their keys into the result."""
    match value:
        case np.generic():
            return encode(value.item())
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if value.dtype.kind in "biufU":
            if arrays is None:
                return _tagged("numbers", value.tolist())
            arrays[key := f"array{len(arrays)}"] = value
            return _tagged("array", key)
        case list():
            return [encode(item, arrays) for item in value]
        case tuple():
            return _tagged("tuple", encode(list(value), arrays))
        case Mapping() if all(isinstance(key, str) and key != "$" for key in value):
            return {key: encode(item, arrays) for key, item in value.items()}
        case Mapping():
            return _tagged("pairs", encode([list(pair) for pair in value.items()], arrays))
        case type() if issubclass(value, _STORABLE["model"]):
            return _tagged("model class", registry.name_of("model", value))
        case Storable():
            return _tagged(value.file_tag, encode(value.to_record(), arrays))

    from gpenv import kernels

    if isinstance(value, kernels.Kernel):
        return _tagged("kernel", repr(value))
    if isinstance(value, kernels.Mean | kernels.LogNormal):
        return _tagged("mean" if isinstance(value, kernels.Mean) else "log-normal", encode(dataclasses.asdict(value)))
    raise GpenvError(
        f"Cannot store {value!r}: files hold only JSON values, arrays, kernels, means and models. "
        "Give it as one of those, or override state() and from_state()."
    )


def encode_or_describe(value: Any) -> Any:
    """For a run's options: one that cannot be stored must not keep the measurements from being stored."""
    try:
        return encode(value)
    except GpenvError:
        return _tagged("not stored", repr(value))


def decode(value: Any, arrays: Mapping[str, Any] | None = None) -> Any:
    if isinstance(value, list):
        return [decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if "$" not in value:
        return {key: decode(item, arrays) for key, item in value.items()}

    from gpenv import kernels

    content = decode(value["value"], arrays)
    match value["$"]:
        case "numbers":
            return np.array(content)
        case "array" if arrays is not None:
            return arrays[content]
        case "tuple":
            return tuple(content)
        case "pairs":
            return dict(content)
        case "kernel":
            return kernels.parse(content)
        case "mean":
            return kernels.Mean(**content)
        case "log-normal":
            return kernels.LogNormal(**content)
        case "model class":
            return registry.stored_class("model", content, _STORABLE["model"])
        case tag if tag in _STORABLE:
            return _STORABLE[tag].from_record(content)
    raise GpenvError(f"The file holds {content} only as text ({value['$']}). Pass that option again.")
