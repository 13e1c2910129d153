"""Whether a kind of model can serve an agent on a plant."""

from collections.abc import Collection

from gpenv import registry
from gpenv.errors import GpenvError
from gpenv.models.model import Ability, Model
from gpenv.plants.plant import Plant

_UNSAFE_STD = " Its std may be small where it has no data, so an unknown place could look safe."


def require_suitable(kind: type[Model], plant: Plant, agent_name: str, abilities: Collection[str]) -> None:
    """Refuses a classifier, a model for fewer inputs than the plant has, and one that lacks any of the abilities."""
    name = registry.name_of("model", kind)
    if kind.classifier:
        raise GpenvError(f"The model {name} is a classifier, and cannot predict a response. Choose 'exact'.")
    most = kind.most_inputs
    if len(plant.inputs) > most:
        raise GpenvError(f"The model {name} suits up to {most} inputs, and the plant has more. Choose 'exact'.")
    lacking = [str(need) for need in abilities if need not in kind.abilities]
    if lacking:
        danger = _UNSAFE_STD if Ability.SAFE_STD in lacking else ""
        raise GpenvError(
            f"The agent {agent_name} needs a model with the abilities {lacking}, and {name} does not list them "
            f"in `abilities`.{danger} Choose a model that does, such as 'exact'."
        )
