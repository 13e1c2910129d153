"""An agent's models of the responses themselves."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from gpenv.agents.state import State
from gpenv.errors import GpenvError, unknown
from gpenv.models.model import Model
from gpenv.numerics import Array, Indices, Mask
from gpenv.plants.history import History


class Learner(Protocol):
    """What the models need of an agent."""

    history: History
    playback: State
    model_class: type[Model]
    model_options: dict[str, Any]
    seed: int

    def new_model(self, **options: Any) -> Model: ...


class ResponseModels(Mapping[str, Any]):
    """A model of each response by its name, in the user's units. Each is fitted when it is asked for."""

    def __init__(self, agent: Learner) -> None:
        self._agent, self._names = agent, agent.history.plant.response_names
        self._fitted: dict[str, tuple[int, Any]] = {}  # each with the rows that it has seen

    @abstractmethod
    def fit(self, name: str, values: Array, like: Any = None, optimize: bool = False) -> Any:
        """A new model of a response from these values, one for each measurement. NaN leaves one out.

        It is quick if it is to be `like` an earlier one.
        """

    @abstractmethod
    def means_at(self, model: Any, is_wanted: Mask) -> Array:
        """A model's mean at those measurements."""

    @abstractmethod
    def folds(self, known: Mask, count: int) -> Indices:
        """For each measurement, the fold that holds it out. Each fold has as many of the `known` ones."""

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise unknown("response", name, self)
        history = self._agent.history
        if name not in self._fitted or self._fitted[name][0] != len(history):
            values = history.plant.values_of(name, history.present_responses)
            if not history.has_measured(name):
                raise GpenvError(f"{name!r} has no measurement yet. Call update with one first.")
            model = self.fit(name, values)
            model.input_names, model.target_name = history.plant.input_names, name
            self._fitted[name] = len(history), model
        return self._fitted[name][1]
