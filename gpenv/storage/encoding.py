"""Options and model states as JSON. What JSON lacks becomes {"$": tag, "value": ...}. Nothing is pickled."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpenv import registry
from gpenv.dynamics.narx import Narx
from gpenv.errors import GpenvError
from gpenv.log_inputs import LogInputs
from gpenv.multi_output import MultiOutput
from gpenv.protocols.model import Model

Arrays = dict[str, np.ndarray[Any, Any]]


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
        case type() if issubclass(value, Model):
            return _tagged("model class", registry.name_of("model", value))
        case MultiOutput():
            names = {"input_names": value.input_names, "target_names": value.target_names}
            return _tagged("multi-output", encode({"state": value.state(), **names}, arrays))
        case Model() | Narx():
            model = {"state": value.state(), "input_names": value.input_names, "target_name": value.target_name}
            if isinstance(value, Narx | LogInputs):
                return _tagged("narx" if isinstance(value, Narx) else "log-inputs", encode(model, arrays))
            return _tagged("model", encode({"name": registry.name_of("model", type(value)), **model}, arrays))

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
            return registry.stored_class("model", content, Model)
        case "multi-output":
            outputs = MultiOutput.from_state(content["state"])
            outputs.input_names, outputs.target_names = content["input_names"], content["target_names"]
            return outputs
        case "model" | "narx" | "log-inputs":
            wrapper: Any = {"narx": Narx, "log-inputs": LogInputs}.get(value["$"])
            kind = wrapper or registry.stored_class("model", content["name"], Model)
            model = kind.from_state(content["state"])
            model.input_names, model.target_name = content["input_names"], content["target_name"]
            return model
    raise GpenvError(f"The file holds {content} only as text ({value['$']}). Pass that option again.")
