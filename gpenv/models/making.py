"""From a name to a model."""

from typing import Any

from gpenv import checks, registry
from gpenv.models.model import Model


def model_class(model: str | type[Model]) -> type[Model]:
    """The class of a model, from its name or the class itself."""
    found: type[Model] = registry.resolve("model", model, Model)
    return found


def make_model(model: str | type[Model], /, **options: Any) -> Model:
    """A new model, from its name or class. The options are its constructor's keywords."""
    kind = model_class(model)
    checks.options(f"the model {registry.name_of('model', kind)}", kind, options, known=kind.option_names(options))
    return kind(**options)
