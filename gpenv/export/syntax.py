"""Numbers, arrays and text as C, and the templates that they go into."""

import textwrap
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
from numpy.typing import ArrayLike

from gpenv.errors import GpenvError


@dataclass(frozen=True)
class Syntax:
    real: str  # the C type

    @property
    def suffix(self) -> str:
        """Of its literals, and of libm's functions."""
        return "f" if self.real == "float" else ""

    def number(self, value: float) -> str:
        kind = np.float32 if self.suffix else np.float64
        if abs(value) > float(np.finfo(kind).max):
            raise GpenvError(f"The model holds {value:g}, which is too large for a {self.real}. Export it in double.")
        return f"{kind(value)!s}{self.suffix}"

    def array(self, name: str, values: ArrayLike) -> str:
        """Flat, in row order. C has no empty arrays, so one of those gets a 0."""
        flat = np.ravel(values)
        whole = flat.dtype.kind == "i"
        cells = ", ".join(map(str if whole else self.number, flat.tolist() or [0]))
        lines = textwrap.fill(cells, 120, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)
        return f"static const {'int' if whole else self.real} {name}[] = {{\n{lines}\n}};\n"

    def render(self, template: str, **values: Any) -> str:
        """The template knows `real`, `suffix`, `number` and `array`, and the filter `string`."""
        own = {"real": self.real, "suffix": self.suffix, "number": self.number, "array": self.array}
        return _TEMPLATES.get_template(f"{template}.jinja").render(own | values)


def string(text: str) -> str:
    """A literal of the UTF-8 bytes, with all escaped that could end it, or start an escape or a trigraph."""
    data = text.encode(errors="replace")
    return (
        '"'
        + "".join(chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}" for byte in data)
        + '"'
    )


DOUBLE = Syntax("double")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("gpenv.export"),
    autoescape=jinja2.select_autoescape(["xml.jinja"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["string"] = string
