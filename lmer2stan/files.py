"""Users' paths, and writing a file so that a failure never damages the one that was there."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from .grammar import OptionError

_IF_OPEN = "If another program has it open, close it there."


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a new file to write, which takes the place of `path` if all goes well."""
    with _as_refusal(path):
        target, partial = _start_partial_file(path)
        try:
            yield partial
            if target.exists():
                partial.chmod(target.stat().st_mode)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise
    try:
        partial.replace(target)
    except OSError as error:
        # The new file is complete, and may have taken long to make, so it is kept.
        raise OptionError(
            f"Cannot replace {path}: {error.strerror}. {_IF_OPEN} The new file is {partial}"
        ) from None


def check_writable(*paths: str | os.PathLike[str] | None, data: object = None) -> None:
    """Before any long work, check that each can be written and would replace nothing in use."""
    taken = {_identity(data): "it holds the data"} if isinstance(data, str | os.PathLike) else {}
    for path in (path for path in paths if path is not None):
        if reason := taken.get(_identity(path)):
            raise OptionError(f"Cannot write {path}: {reason}.")
        with _as_refusal(path):
            target, partial = _start_partial_file(path)
            partial.unlink()
        if target.exists():
            with _as_refusal(path, _IF_OPEN):
                target.replace(target)  # This changes nothing, but Windows refuses an open file.
        taken[_identity(path)] = "another result is to go there"


def expand_home(path: str | os.PathLike[str]) -> Path:
    # A lone name such as ~old.csv is a file, which Windows would take for a user's home.
    is_lone_name = len(Path(path).parts) == 1 and Path(path) != Path("~")
    # Path's own method would raise RuntimeError if there is no such user.
    return Path(path if is_lone_name else os.path.expanduser(path))  # noqa: PTH111


def full_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(expand_home(path)))  # Path.resolve raises on a loop of links.


def _identity(path: str | os.PathLike[str] | int) -> object:
    """Two spellings can be one file, as where names ignore case. A number is an open stream."""
    with contextlib.suppress(OSError):
        found = os.stat(path if isinstance(path, int) else expand_home(path))  # noqa: PTH116
        if found.st_ino:  # Some drives on Windows give every file the number 0.
            return found.st_dev, found.st_ino
    return path if isinstance(path, int) else full_path(path)


def _start_partial_file(path: str | os.PathLike[str]) -> tuple[Path, Path]:
    target = full_path(path)
    if path == "-" or os.fspath(path).endswith(("/", os.sep)):
        raise OptionError(f"Cannot write {path}: give the name of a file.")
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise OptionError(f"Cannot write {path}: it is not an ordinary file that you may change.")
    # With `-o /dev/stdout >> log`, a new file in the log's place would lose all that it held.
    is_stream = full_path(Path(path).parent) == full_path("/dev/fd")
    if is_stream or _identity(path) in (_identity(1), _identity(2)):
        raise OptionError(f"Cannot write {path}: it is an open stream. Give a file of its own.")
    partial = target.with_name(f"new-{os.urandom(4).hex()}-{target.name[-60:]}")
    partial.touch(exist_ok=False)
    return target, partial


@contextlib.contextmanager
def _as_refusal(path: str | os.PathLike[str], advice: str = "") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"Cannot write {path}: {error.strerror or error}. {advice}"
        raise OptionError(message.strip()) from None
