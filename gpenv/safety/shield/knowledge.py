"""What a shield has learned. Its models follow from the measurements, so only those are kept."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from gpenv import checks
from gpenv.agents.agent import Agent
from gpenv.errors import GpenvError, GpenvWarning
from gpenv.guards.outlook import Outlook
from gpenv.guards.safe_set import SafeSet
from gpenv.guards.settings import DEFAULT_WARNING
from gpenv.models import model_file
from gpenv.models.making import make_model, model_class
from gpenv.models.model import Ability, Model
from gpenv.numerics import Array
from gpenv.plants.history import History
from gpenv.plants.plant import Plant

_DEFAULT_MODELS = {"stationary": "exact", "dynamic": "dtc-me"}
_DEFAULT_GUARDS = {"outlook": Outlook, "safe_set": SafeSet}


def columns_of(history: History) -> dict[str, Array]:
    """The columns of a history by name, as `History.append` takes them."""
    same = {name: getattr(history, name) for name in ("inputs", "asked", "forecasts", "recordings", "times")}
    return same | {"responses": history.readings, "labels": history.told_labels}


def copy_rows(source: History, target: History) -> None:
    """Gives an empty history the measurements of another."""
    target.append(**columns_of(source))
    target.limits_measured_from = source.limits_measured_from


@dataclass
class Knowledge:
    """The measurements, and how they are learned from."""

    history: History
    model: type[Model]
    model_options: dict[str, Any]
    delta: float
    seed: int
    warning: float
    structure: dict[str, Any] | None = None  # the delays and resonances that were found
    guarded_by: dict[str, Any] = field(default_factory=_DEFAULT_GUARDS.copy)

    @classmethod
    def of(cls, plant: Plant, agent: Agent | None, delta: float, seed: int, warning: float | None) -> Self:
        """A copy of what the agent knows, or nothing."""
        if agent is not None and not isinstance(agent, Agent):
            raise GpenvError(f"agent must be a gpenv.Agent that has explored this plant, or None, and not {agent!r}.")
        if warning is None:
            warning = DEFAULT_WARNING if agent is None else agent.given_options.get("warning", DEFAULT_WARNING)
        knowledge = cls(
            history=History(plant),
            model=model_class(_DEFAULT_MODELS[plant.kind]),
            model_options={},
            delta=checks.probability("delta", delta),
            seed=checks.whole("seed", seed, least=0),
            warning=checks.share_of_box("warning", warning),
        )
        if agent is not None:
            knowledge._go_on_from(agent)
        return knowledge

    def _go_on_from(self, agent: Agent) -> None:
        self.require_plant(agent.plant, "The agent")
        copy_rows(agent.history, self.history)
        self.structure = agent.playback.memory.get("structure")
        if agent.rests_on_priors and Ability.SAFE_STD in agent.model_class.abilities:
            self.model, self.model_options = agent.model_class, dict(agent.model_options)
        self.guarded_by = {name: getattr(agent, f"{name}_class", own) for name, own in self.guarded_by.items()}

    def require_plant(self, plant: Plant, title: str) -> None:
        """Refuses another plant than the measured one, for which the measurements cannot vouch."""
        own, other = self.history.plant.to_dict(), plant.to_dict()
        differing = [name for name in own if own[name] != other[name]]
        if differing:
            raise GpenvError(
                f"{title} and the env describe different plants: their {differing[0]} differ. "
                "Use both with the same gpenv.Plant."
            )

    def new_model(self, **options: Any) -> Model:
        return make_model(self.model, **{"seed": self.seed, **self.model_options, **options})

    def save(self, path: str | Path) -> None:
        history = self.history
        options = {name: getattr(self, name) for name in ("model", "model_options", "delta", "seed", "warning")}
        record = {
            "plant": history.plant.to_dict(),
            "rows": columns_of(history),
            "limits_measured_from": history.limits_measured_from,
            "options": options | {"structure": self.structure},
        }
        model_file.save(record, path, "shield")
        if self.guarded_by != _DEFAULT_GUARDS:
            message = "A file holds no code, so the loaded shield will have the default guards, and not its agent's."
            warnings.warn(message, GpenvWarning, stacklevel=3)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        def restore(record: dict[str, Any]) -> Any:
            history = History(Plant.from_dict(record["plant"]))
            history.append(**record["rows"])
            history.limits_measured_from = record["limits_measured_from"]
            return cls(history, **record["options"])

        knowledge: Self = model_file.read(path, "shield", restore, {})
        return knowledge
