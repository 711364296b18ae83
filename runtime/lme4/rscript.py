"""Hands a request to Rscript as binary data, and reads the answer."""

import json
import os
import re
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from lmer2stan.grammar import DataError, OptionError

NOTHING_TO_COMPARE = 'To check the fit another way, fit it again with form="direct".'

# These follow the order of read_value()'s switch in request.R.
_NUMBERS, _LOGICALS, _STRINGS, _LIST, _NAMED_LIST = range(1, 6)
_SCRIPTS = {"lme4": ("fit.R", "describe.R"), "glmmTMB": ("glmmtmb.R",)}
_WITHOUT_R = "Or give a reference file, which --save-reference writes on a machine that has them."


class Logicals(np.ndarray[Any, Any]):
    """A view of 0, 1 and NaN that R reads as FALSE, TRUE and NA."""


def find_rscript() -> str | Path:
    if (path := shutil.which("Rscript") or _installed_on_windows()) is None:
        raise OptionError(
            "There is no Rscript on the PATH. Install R and lme4, or add the bin folder of your R "
            f"to the PATH. {_WITHOUT_R}"
        )
    return path


def _installed_on_windows() -> Path | None:
    """R's installer does not set the PATH there, so the newest R in its usual places is taken."""
    found = [
        path
        for variable, folder in (("PROGRAMFILES", "R"), ("LOCALAPPDATA", "Programs/R"))
        if variable in os.environ
        for path in Path(os.environ[variable], folder).glob("R-*/bin/Rscript.exe")
    ]
    return max(found, key=_version, default=None)


def _version(rscript: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", rscript.parents[1].name)]


def ask_r(package: str, request: dict[str, Any]) -> dict[str, Any]:
    try:
        answer = _run_script(package, request)
    except OSError as error:
        raise OptionError(
            f"R could not be run: {error.strerror}. It needs room in the folder for temporary "
            "files (TMPDIR)."
        ) from None
    if "missing" in answer:
        raise OptionError(
            f"{find_rscript()} cannot load {package}: {' '.join(answer['missing'].split())}. "
            f'Run install.packages("{package}") in R. {_WITHOUT_R}'
        )
    if "error" in answer:
        raise DataError(f"{package} cannot fit this model: {answer['error']}. {NOTHING_TO_COMPARE}")
    return answer


def _run_script(package: str, request: dict[str, Any]) -> dict[str, Any]:
    names = ("main.R", "request.R", "attempt.R", *_SCRIPTS[package])
    main, *parts = (Path(__file__).with_name(name) for name in names)
    with tempfile.TemporaryDirectory(prefix="lmer2stan-") as folder:
        asked, answered = Path(folder, "request"), Path(folder, "answer")
        with asked.open("wb") as file:
            write_value(file, request)
        done = subprocess.run(
            [find_rscript(), "--no-init-file", main, package, asked, answered, *parts],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            # On a busy machine, R's threads can make lme4 twenty times slower.
            env={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", **os.environ},
        )
        if done.returncode or not answered.exists():
            said = done.stderr.strip()[-1000:] or "nothing"
            raise OptionError(f"Rscript stopped with status {done.returncode}, saying: {said}")
        answer: dict[str, Any] = json.loads(answered.read_bytes())
    return answer


def write_value(file: BinaryIO, value: Any) -> None:
    """Dicts and lists become R lists, text and tuples become strings, and the rest numbers."""
    if isinstance(value, dict | list):
        is_named = isinstance(value, dict)
        file.write(struct.pack("<ii", _NAMED_LIST if is_named else _LIST, len(value)))
        for item in [*value.values(), tuple(value)] if isinstance(value, dict) else value:
            write_value(file, item)
    elif isinstance(value, str | tuple):
        strings = (value,) if isinstance(value, str) else value
        file.write(struct.pack("<ii", _STRINGS, len(strings)))
        for string in strings:
            # R's strings cannot hold a zero byte.
            encoded = string.replace("\0", "\\0").encode(errors="backslashreplace")
            file.write(struct.pack("<i", len(encoded)) + encoded)
    else:
        numbers = np.asarray(value, dtype="<f8")
        kind = _LOGICALS if isinstance(value, bool | Logicals) else _NUMBERS
        file.write(struct.pack("<ii", kind, numbers.size) + numbers.tobytes())
