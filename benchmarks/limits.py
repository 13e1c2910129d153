"""How soon input past a stated limit is refused, in a process that may have 2 GB."""

import gzip
import io
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np

import gpenv

CAP = 2_000_000_000  # bytes of address space
_CAPPED = f"""
import resource, runpy
resource.setrlimit(resource.RLIMIT_AS, ({CAP}, {CAP}))
runpy.run_module("gpenv", run_name="__main__")
"""
_FIT = ["fit", "small.csv", "--target", "y", "--option"]
_COMMANDS = {
    "a budget of 10⁹, dynamic": ["run", "valve", "--budget", "1000000000"],
    "a budget of 10⁹, stationary": ["run", "sinc", "--budget", "1000000000"],
    "a kernel of 2,000 terms": [*_FIT, "kernel=" + "+".join(["SE"] * 2000)],
    "a product of 24 sums": [*_FIT, "kernel=" + "*".join(["(SE+Linear)"] * 24)],
    "a model file that claims 8 TB": ["predict", "claims.gpenv", "small.csv"],
    "a model file of 3 MB that unpacks to 3 GB": ["predict", "packed.gpenv", "small.csv"],
    "a table of 11 million rows": ["fit", "long.csv", "--target", "y"],
    "the same, gzipped": ["fit", "long.csv.gz", "--target", "y"],
    "a table of 3,000 columns": ["fit", "wide.csv", "--target", "y"],
    "a table of 3 GB": ["fit", "large.csv", "--target", "y"],
}


def _write_models(folder):
    model, header = gpenv.make_model("exact").fit([0, 1, 2], [0, 1, 0]), io.BytesIO()
    model.save(folder / "claims.gpenv")
    model.save(folder / "packed.gpenv")
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    with zipfile.ZipFile(folder / "claims.gpenv", "a") as archive:
        archive.writestr("huge.npy", header.getvalue())
    with (
        zipfile.ZipFile(folder / "packed.gpenv", "a", zipfile.ZIP_DEFLATED) as archive,
        archive.open("zeros.npy", "w", force_zip64=True) as member,
    ):
        for _ in range(300):
            member.write(bytes(10**7))


def _write_tables(folder):
    long = b"x,y\n" + b"1,2\n" * 11_000_000
    (folder / "small.csv").write_bytes(b"x,y\n0,0\n1,1\n2,0\n")
    (folder / "long.csv").write_bytes(long)
    (folder / "long.csv.gz").write_bytes(gzip.compress(long))
    (folder / "wide.csv").write_bytes((b"1," * 3000 + b"\n") * 300)
    with (folder / "large.csv").open("wb") as file:
        file.truncate(3 * 10**9)


def _processor_seconds_of_children():
    import resource

    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _refusal(arguments, folder):
    """The seconds by the processor and by the clock. Anything but a refusal at a limit is an error."""
    before, started = _processor_seconds_of_children(), time.perf_counter()
    done = subprocess.run([sys.executable, "-c", _CAPPED, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode != 2 or not ("passes the limit" in done.stderr or "claims 8,000" in done.stderr):
        raise RuntimeError(f"{arguments[:2]} was not refused at a limit: {done.stderr}")
    return _processor_seconds_of_children() - before, time.perf_counter() - started


def refusals():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        _write_models(Path(folder))
        _write_tables(Path(folder))
        for title, arguments in _COMMANDS.items():
            processor, clock = np.min([_refusal(arguments, folder) for _ in range(3)], axis=0)
            rows.append({"input": title, "processor's time": f"{processor:.1f} s", "by the clock": f"{clock:.1f} s"})
    return rows
