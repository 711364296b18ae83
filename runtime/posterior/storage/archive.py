"""The container: a zip file of one JSON document, and the arrays that it refers to as .npy."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lmer2stan.files import expand_home
from lmer2stan.grammar import DataError, Error

FORMAT, VERSION = "lmer2stan fit", 2

Document = dict[str, Any]

_DOCUMENT = "fit.json"
_ARRAY = "$array"
_SAMPLE = 20_000  # So many numbers of an array show whether it is worth compressing.
# zipfile, numpy and the rebuilding of a fit raise these on bytes that are not as we wrote them.
_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    Error,
)


def write_document(path: Path, document: Document) -> None:
    arrays: dict[str, np.ndarray] = {}

    def set_aside(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        name = f"arrays/{len(arrays)}.npy"
        arrays[name] = np.asarray(value)
        return {_ARRAY: name}

    text = json.dumps({"format": FORMAT, "version": VERSION, **document}, default=set_aside)
    with path.open("wb") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(_DOCUMENT, text)
            for name, array in arrays.items():
                archive.compression = _compression(array)
                with archive.open(name, "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
        file.flush()
        os.fsync(file.fileno())


def _compression(array: np.ndarray) -> int:
    """Indices and dummy columns shrink many times over; on draws, trying only costs time."""
    sample = array.flat[:_SAMPLE].tobytes()
    shrinks = 2 * len(zlib.compress(sample, 1)) < len(sample)
    return zipfile.ZIP_DEFLATED if shrinks else zipfile.ZIP_STORED


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Document]:
    """Yields the document. If making sense of it fails, the file is reported as damaged."""
    try:
        file = expand_home(path).open("rb")
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    with file:
        if file.read(2) != b"PK":
            raise _not_a_fit(path)
        with _as_damage(path):
            archive = zipfile.ZipFile(file)
            text = archive.read(_DOCUMENT) if _DOCUMENT in archive.namelist() else b"{}"
            header = dict(json.loads(text))
            is_newer = header.get("version", 0) > VERSION
        if header.get("format") != FORMAT:
            raise _not_a_fit(path)
        if is_newer:
            raise DataError(
                f"{path} was saved by a newer lmer2stan, in format {header['version']}. This one "
                f"reads formats up to {VERSION}. Upgrade lmer2stan."
            )
        with _as_damage(path):
            yield json.loads(text, object_hook=lambda entry: _with_array(archive, entry))


def _with_array(archive: zipfile.ZipFile, entry: Document) -> Any:
    if entry.keys() != {_ARRAY}:
        return entry
    with archive.open(entry[_ARRAY]) as member:
        try:
            return np.lib.format.read_array(member, allow_pickle=False)
        finally:
            while member.read(2**20):  # The checksum is tested only at the end of a member.
                pass


@contextmanager
def _as_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except _SIGNS_OF_DAMAGE as error:
        raise DataError(
            f"{path} is damaged or incomplete ({type(error).__name__}: {error}). "
            "Restore it from a copy, or fit the model again."
        ) from error


def _not_a_fit(path: str | os.PathLike[str]) -> DataError:
    return DataError(f"{path} is not a saved fit. load reads the files that Fit.save writes.")
