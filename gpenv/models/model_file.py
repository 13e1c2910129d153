"""The model file: a NumPy .npz archive of arrays, with one member of JSON that says what they are."""

import json
import uuid
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from gpenv.errors import GpenvError
from gpenv.models import encoding

FORMAT_VERSION = 1
_HEADER = "model.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError)


def save(model: encoding.Storable, path: str | Path) -> None:
    """Replaces `path` only once the new file is whole."""
    arrays: encoding.Arrays = {}
    header = {"format": "gpenv model", "format_version": FORMAT_VERSION, "model": encoding.encode(model, arrays)}
    partial = Path(path).parent / f".{uuid.uuid4().hex}.partial"
    try:
        with zipfile.ZipFile(partial, "x") as archive:
            archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))
            for key, array in arrays.items():
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        partial.replace(path)
    except OSError as error:
        raise GpenvError(
            f"Cannot write {path}: {error.strerror}. Name a file in a folder that you can write to."
        ) from None
    finally:
        if partial.exists():
            partial.unlink()


def load(path: str | Path) -> Any:
    """Reads a file that `model.save` wrote. It runs no code from the file."""
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(_HEADER))
            if header["format_version"] > FORMAT_VERSION:
                raise GpenvError(
                    f"{path} has the newer format version {header['format_version']}, and this gpenv reads "
                    f"version {FORMAT_VERSION}. Upgrade gpenv."
                )
            members = [name for name in archive.namelist() if name.endswith(".npy")]
            arrays = {Path(name).stem: np.load(archive.open(name), allow_pickle=False) for name in members}
        model = encoding.decode(header["model"], arrays)
        if not isinstance(model, encoding.Storable):
            raise TypeError("it holds no model")
        return model
    except GpenvError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise GpenvError(f"Cannot read {path}: {error.strerror}. Name a model file.") from None
    except _DAMAGE as error:
        raise GpenvError(
            f"{path} is truncated or damaged, or is no gpenv model file ({error}). Copy it again, or fit again."
        ) from None
