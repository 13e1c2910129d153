"""What the contracts need to know of a plugin's class: how an object was made, and which methods are its own."""

import inspect
from typing import Any, Self


class Remembered:
    """Keeps its constructor's arguments by name, whether or not a subclass calls `super().__init__`."""

    given_options: dict[str, Any]

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        instance = super().__new__(cls)
        names = list(inspect.signature(cls.__init__).parameters)[1:] if arguments else []
        instance.given_options = {**dict(zip(names, arguments, strict=False)), **options}
        return instance


def is_new_in(cls: type, contract: type, method: str) -> bool:
    """Whether a subclass of the `contract` defines that method itself, or takes it from a mixin."""
    owner = next((base for base in cls.__mro__ if method in vars(base)), None)
    if owner is None:
        return False
    return owner is cls or not (issubclass(owner, contract) or issubclass(contract, owner))
