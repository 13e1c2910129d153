"""From a name to a model."""

from typing import Any

from gpenv import checks, registry
from gpenv.models.model import Ability, Model

_ROUGH_TOLERANCE = 1e-4  # the gain in log evidence for each row, under which a step is the last


def model_class(model: str | type[Model]) -> type[Model]:
    """The class of a model, from its name or the class itself."""
    found: type[Model] = registry.resolve("model", model, Model)
    return found


def make_model(model: str | type[Model], /, **options: Any) -> Model:
    """A new model, from its name or class. The options are its constructor's keywords."""
    kind = model_class(model)
    checks.options(f"the model {registry.name_of('model', kind)}", kind, options, known=kind.option_names(options))
    return kind(**options)


def rough_search(kind: type[Model]) -> dict[str, Any]:
    """The options that end a search for hyperparameters before its last, smallest steps. Only `exact` has any."""
    return {"tolerance": _ROUGH_TOLERANCE} if kind is model_class("exact") else {}


def starting_from(model: Model, optimize: bool) -> dict[str, Any]:
    """The options with which another model of its kind takes the hyperparameters that this one has found.

    With `optimize` they are its only start. There are none for a kind that cannot be given them.
    """
    names = ("kernel", "noise_variance") if optimize else ("kernel", "noise_variance", "mean")  # a given mean is kept
    found = {name: getattr(model, name, None) for name in names}
    if Ability.PRIORS not in model.abilities or any(value is None for value in found.values()):
        return {}
    return checks.taken_by(
        type(model), **found, optimize=optimize, starts=1, progress=False, **rough_search(type(model))
    )
