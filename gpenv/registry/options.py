"""Remembering how an object was made, so that it can be stored and made again."""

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
