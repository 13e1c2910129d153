"""Reading a large table, beside pandas."""

import sys
import tempfile

import numpy as np

from benchmarks import machine

SEED = 5000


_READERS = {
    "gpenv": "(table := Table(path)).columns(table.names)",
    "pandas": "pandas.read_csv(path, sep=separator, decimal=decimal).to_numpy()",
}
_TIMED = """
import pandas, sys, time
from gpenv.tables import Table
path, separator, decimal = sys.argv[1:]
started = time.process_time()
{}
print(time.process_time() - started)
"""


def _fastest(code, path, marks):
    """The seconds and the peak memory of the best of five processes."""
    runs = [machine.command([sys.executable, "-c", _TIMED.format(code), path, *marks]) for _ in range(5)]
    return min((float(printed), memory) for printed, _, memory in runs)


def reading():
    import pandas

    frame, rows = pandas.DataFrame(np.random.default_rng(SEED).normal(size=(10**6, 10)), columns=list("abcdefghij")), []
    with tempfile.TemporaryDirectory() as folder:
        for title, marks in (("commas", ",."), ("semicolons and decimal commas", ";,")):
            frame.to_csv(
                path := f"{folder}/table.csv", sep=marks[0], decimal=marks[1], index=False, float_format="%.6g"
            )
            (own, own_memory), (theirs, their_memory) = (_fastest(code, path, marks) for code in _READERS.values())
            rows.append(
                {
                    "file": title,
                    "time": f"{own:.2f} s, {own / theirs:.2f} times pandas's",
                    "peak memory": f"{own_memory / 1e6:.0f} MB, {own_memory / their_memory:.2f} times pandas's",
                }
            )
    return rows
