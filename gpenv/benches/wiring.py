"""Reading a bench file: which driver, which address for each signal, and how long to wait."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpenv import checks, units
from gpenv.benches.driver import Driver
from gpenv.benches.making import driver_class
from gpenv.errors import GpenvError, unknown
from gpenv.plants.parts import Input, Signal, ends_of, signals_by_name
from gpenv.plants.plant import Plant

_TIMES = ("settle", "average", "interval", "timeout", "reconnect")
_OF_BENCH = ("driver", "url", "signals", *_TIMES, "heartbeat", "alive", "tripped")
_OF_SIGNAL = ("address", "scale", "offset", "unit", "missing")
_OF_INPUT = (*_OF_SIGNAL, "readback", "tolerance")
_LONGEST = 7 * 86_400  # seconds, of any wait
_MOST_AVERAGED = 10_000


@dataclass(frozen=True)
class Channel:
    """Where a signal is on the bench. Its value in the plant's unit is `factor` times the bench's, plus `offset`."""

    name: str
    address: Any
    factor: float = 1.0
    offset: float = 0.0
    missing: tuple[float, ...] = ()  # the bench's codes for no reading
    readback: Any = None  # of an input: the address that shows what has been reached
    tolerance: float | None = None

    def from_raw(self, raw: float) -> float:
        return self.factor * raw + self.offset

    def to_raw(self, value: float) -> float:
        return (value - self.offset) / self.factor


@dataclass(frozen=True)
class Wiring:
    """A bench file, checked against its plant. The channels are in the plant's order."""

    driver: Driver
    inputs: list[Channel]
    responses: list[Channel]
    settle: float
    average: int
    interval: float
    reconnect: float
    heartbeat: Channel | None
    beat_period: float
    alive: Channel | None
    tripped: Channel | None


def read(plant: Plant, path: str | Path) -> Wiring:
    """The wiring in a TOML file. Nothing is connected yet."""
    for name in plant.layout.traces:
        raise GpenvError(f"{name!r} is a trace, and a driver reads one number for a signal. Use ask and tell --trace.")
    try:
        return _wiring(plant, tomllib.loads(Path(path).read_text(encoding="utf-8-sig")), Path(path).parent)
    except (OSError, ValueError) as error:
        remedy = " Save it as UTF-8." if isinstance(error, UnicodeError) else ""
        raise GpenvError(f"Cannot read the bench in {path}: {error}{remedy}") from None


def _wiring(plant: Plant, file: dict[str, Any], folder: Path) -> Wiring:
    driver, signals = _driver(file, folder), _signals(plant, file.get("signals"))
    inputs = [_channel(driver, signal, signals[signal.name]) for signal in plant.inputs]
    responses = [_channel(driver, signal, signals[signal.name]) for signal in plant.responses]
    heartbeat = _flag(driver, "heartbeat", file, "period")
    _require_own_addresses([*inputs, *filter(None, [heartbeat])])
    period = _table("heartbeat", file.get("heartbeat", "")).get("period", 1.0)
    average = checks.whole("average", file.get("average", 1), most=_MOST_AVERAGED)
    if average > 1 and plant.dt is not None:
        raise GpenvError("average serves stationary plants, and this one has a dt. Remove it.")
    return Wiring(
        driver=driver,
        inputs=inputs,
        responses=responses,
        settle=_seconds("settle", file.get("settle", 1.0)),
        average=average,
        interval=_seconds("interval", file.get("interval", 0.1)),
        reconnect=_seconds("reconnect", file.get("reconnect", 10.0)),
        heartbeat=heartbeat,
        beat_period=checks.positive("period", _seconds("period", period)),
        alive=_flag(driver, "alive", file),
        tripped=_flag(driver, "tripped", file),
    )


def _seconds(name: str, value: Any) -> float:
    if not 0 <= checks.number(name, value) <= _LONGEST:
        raise GpenvError(f"{name} must be from 0 to {_LONGEST:,} seconds, not {value!r}.")
    return float(value)


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise GpenvError(f'{name} must be given as a text, as in {name} = "...", and before the first [table].')
    return value.strip()


def _driver(file: Mapping[str, Any], folder: Path) -> Driver:
    name, url = _text("driver", file.get("driver")), _text("url", file.get("url"))
    if "password" in file or re.search(r"://.*@|:[^/\\]*@", url):
        raise GpenvError("It must hold no password. Name the variable of the environment that has it, in password_env.")
    kind = driver_class(name, folder)
    own = [key for key in checks.keywords(kind) if key not in ("url", "timeout", "folder")]
    for key in file:
        checks.choice("key", key, [*_OF_BENCH, *own])
    timeout = checks.positive("timeout", _seconds("timeout", file.get("timeout", 3.0)))
    options: dict[str, Any] = {key: file[key] for key in own if key in file} | {"timeout": timeout, "folder": folder}
    checks.options(f"the driver {name}", kind, options, url)
    return kind(url, **options)


def _signals(plant: Plant, signals: Any) -> Mapping[str, Any]:
    names = list(signals_by_name(plant.inputs, plant.responses))
    if not isinstance(signals, Mapping):
        raise GpenvError(f"There is no table [signals]. It needs an address for each of {names}.")
    for name in signals:
        if name in _OF_BENCH and name not in names:
            raise GpenvError(f"{name} stands under [signals]. Move it above that line.")
        if name not in names:
            raise unknown("signal", name, names)
    if lacking := [name for name in names if name not in signals]:
        raise GpenvError(f"[signals] has no address for {lacking}. Give one for each input and response.")
    return signals


def _table(name: str, entry: Any) -> Mapping[str, Any]:
    """An address alone stands for a table that has only that."""
    table = entry if isinstance(entry, Mapping) else {"address": entry}
    if not isinstance(table.get("address"), str):
        raise GpenvError(f'{name!r} needs an address in quotes, alone or as in {{address = "...", scale = 0.1}}.')
    return table


def _address(driver: Driver, name: str, entry: Any, shared: tuple[str, ...]) -> Any:
    """The driver's own form of an address. It gets those keys of the entry that are not `shared` by all drivers."""
    table, own = _table(name, entry), checks.keywords(driver.address)[1:]
    try:
        for key in table:
            checks.choice("key", key, [*shared, *own])
        return driver.address(_text("address", table["address"]), **{key: table[key] for key in own if key in table})
    except GpenvError as error:
        raise GpenvError(f"In the signal {name!r}: {error}") from None


def _flag(driver: Driver, name: str, file: Mapping[str, Any], *more: str) -> Channel | None:
    return Channel(name, _address(driver, name, file[name], ("address", *more))) if name in file else None


def _channel(driver: Driver, signal: Signal, entry: Any) -> Channel:
    name, table = signal.name, _table(signal.name, entry)
    is_set = isinstance(signal, Input) and signal.settable
    address = _address(driver, name, table, _OF_INPUT if is_set else _OF_SIGNAL)
    scale = checks.number(f"scale of {name!r}", table.get("scale", 1.0))
    offset = checks.number(f"offset of {name!r}", table.get("offset", 0.0))
    if scale == 0:
        raise GpenvError(f"scale of {name!r} must not be 0.")
    change = _conversion(signal, table.get("unit", ""))
    codes = checks.finite(f"missing of {name!r}", table.get("missing", []))
    return Channel(
        name=name,
        address=address,
        factor=change.factor * scale,
        offset=change(offset),
        missing=tuple(codes.ravel().tolist()),
        readback=_address(driver, name, table["readback"], ("address",)) if "readback" in table else address,
        tolerance=checks.positive(f"tolerance of {name!r}", table["tolerance"]) if "tolerance" in table else None,
    )


def _conversion(signal: Signal, unit: Any) -> units.Conversion:
    """From the bench's unit to the plant's. Degrees that may be a difference are refused, as in a table."""
    if unit == "":
        return units.SAME
    what, ends = repr(signal.name), ends_of(signal)
    if not units.is_stated(signal.unit):
        raise GpenvError(f"{what} is in {unit!r} on the bench, and has no unit in the plant. Give it one there too.")
    change = units.conversion(_text("unit", unit), signal.unit, what)
    on_bench = (np.array(ends or [0.0]) - change.offset) / change.factor
    return units.conversion_of(on_bench, unit, signal.unit, what, ends)


def _require_own_addresses(written: list[Channel]) -> None:
    owners: dict[Any, str] = {}
    for channel in written:
        if owners.setdefault(channel.address, channel.name) != channel.name:
            raise GpenvError(f"{owners[channel.address]!r} and {channel.name!r} have one address. Give each its own.")
