"""An FMU as the plant, by FMPy."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import fmpy

from gpenv import checks
from gpenv.benches.driver import Simulator, whole_numbers
from gpenv.errors import GpenvError, unknown

_HOLDS = {
    "Real": None, "Float32": None, "Float64": None, "Boolean": range(2), "Integer": whole_numbers(32, True),
    **{f"Int{bits}": whole_numbers(bits, True) for bits in (8, 16, 32, 64)},
    **{f"UInt{bits}": whole_numbers(bits, False) for bits in (8, 16, 32, 64)},
}  # fmt: skip
_INSTANT = 1e-6  # seconds, since a step must be longer than 0


class Fmu(Simulator):
    """An FMU for co-simulation, of FMI 2 or 3. The url is its file, and an address is the name of a variable.

    parameters: values for its parameters, by name.
    step: about how many seconds one step may take. By default each wait is one step.
    """

    def __init__(
        self, url: str, *, parameters: Mapping[str, float] | None = None, step: float | None = None, **shared: Any
    ) -> None:
        super().__init__(url, **shared)
        self._path = self.folder / url
        with _translated("cannot be read"):
            self._description = fmpy.read_model_description(self._path)
        if self._description.coSimulation is None or self._description.fmiVersion.startswith("1."):
            raise GpenvError(f"{url} must be for co-simulation, in FMI 2 or 3. Export it again as that.")
        self._variables = {variable.name: variable for variable in self._description.modelVariables}
        if not isinstance(parameters or {}, Mapping):
            raise GpenvError("parameters must be a table of names and numbers.")
        given = (parameters or {}).items()
        self._parameters = {self.address(name): checks.number(name, value) for name, value in given}
        self._step = None if step is None else checks.positive("step", step)
        self._unpacked: str | None = None
        self._instance: Any = None
        self._time = 0.0
        self._unstepped: dict[str, float] = {}  # what has been written since the last step

    def address(self, text: str) -> str:
        if text not in self._variables:
            raise unknown("variable", text, self._variables)
        if self._variables[text].type not in _HOLDS or self._variables[text].dimensions:
            raise GpenvError(f"{text!r} does not hold one number.")
        return text

    def open(self) -> None:
        with _translated("cannot be unpacked"):
            self._unpacked = fmpy.extract(self._path)

    def close(self) -> None:
        self._free()
        if self._unpacked is not None:
            shutil.rmtree(self._unpacked, ignore_errors=True)

    def _free(self) -> None:
        if self._instance is not None:
            self._instance.freeInstance()
        self._instance = None

    def restart(self, values: Mapping[str, float]) -> None:
        """A new instance, since not every FMU can be reset. It gets the inputs before it works out its first state."""
        self._free()
        self._time = 0.0
        with _translated("cannot be started"):
            self._instance = fmpy.instantiate_fmu(self._unpacked, self._description, "CoSimulation")
            self.write(self._parameters)
            if self._description.fmiVersion == "2.0":
                self._instance.setupExperiment(startTime=0.0)
            self._instance.enterInitializationMode()
            self.write(values)
            self._instance.exitInitializationMode()
        self._unstepped.clear()

    def advance(self, seconds: float) -> None:
        steps = 1 if self._step is None else max(round(seconds / self._step), 1)
        for _ in range(steps):
            with _translated(f"has failed at {self._time:g} s"):
                outcome = self._instance.doStep(self._time, seconds / steps)
            if outcome is not None and outcome[1]:  # FMI 3 asks for the end by terminateSimulation
                raise GpenvError(f"The FMU has ended the simulation at {self._time:g} s.")
            self._time += seconds / steps
        self._unstepped.clear()

    def read(self, addresses: Sequence[str]) -> list[float]:
        """FMI allows no reading between a write and the next step, and an FMU may then give old values."""
        if all(name in self._unstepped for name in addresses):
            return [self._unstepped[name] for name in addresses]
        if self._unstepped:
            self.advance(self._step or _INSTANT)
        variables = [self._variables[name] for name in addresses]
        with _translated("cannot be read"):
            return [float(getattr(self._instance, f"get{each.type}")([each.valueReference])[0]) for each in variables]

    def holds(self, address: str) -> range | None:
        variable = self._variables[address]
        if variable.causality != "input" and (variable.causality, variable.variability) != ("parameter", "tunable"):
            raise GpenvError(f"{address!r} is neither an input nor a tunable parameter of the FMU.")
        return _HOLDS[variable.type]

    def write(self, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            variable = self._variables[name]
            number = value if _HOLDS[variable.type] is None else int(value)
            with _translated(f"refuses {name} = {value:g}"):
                getattr(self._instance, f"set{variable.type}")([variable.valueReference], [number])
            self._unstepped[name] = value


@contextlib.contextmanager
def _translated(what: str) -> Iterator[None]:
    """FMPy raises plain exceptions, for a file as for a status worse than a warning. Neither is worth another try."""
    try:
        yield
    except GpenvError:
        raise
    except Exception as error:
        raise GpenvError(f"The FMU {what}: {error}") from None
