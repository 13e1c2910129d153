"""Sensors' findings, which spare a long history from being judged again.

Each is filed under a fingerprint of all that it follows from, so one of other readings, limits or rules is never found.
"""

import functools
import hashlib
from collections.abc import Mapping
from pathlib import Path

from gpenv import numerics
from gpenv.numerics import Array
from gpenv.plants.sensors.sensor import Log, Sensor

Findings = Mapping[str, Array]


@functools.cache
def _rules() -> bytes:
    """The code that judges a reading."""
    files = [*sorted(Path(__file__).parent.glob("*.py")), Path(numerics.__file__).with_name("kriging.py")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def fingerprint(sensor: Sensor, log: Log, rows: int) -> str:
    """Of the sensor's limits, and of the first rows of its log."""
    digest = hashlib.sha256(_rules() + repr([(limit.bound, limit.scale) for limit in sensor.limits]).encode())
    for column in log:
        digest.update(column[:rows].tobytes())
    return digest.hexdigest()


def find(findings: Findings, sensor: Sensor, log: Log) -> dict[str, Array]:
    """The longest of the findings that are of the first rows of this log, by its fingerprint. Empty, if none is."""
    for rows in sorted({len(each) for each in findings.values()}, reverse=True):
        key = fingerprint(sensor, log, rows)
        if key in findings:
            return {key: findings[key]}
    return {}
