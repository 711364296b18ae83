"""Writing a file so that a failure never damages the one that was there."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from lmer2stan.grammar import OptionError


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a new file to write, which takes the place of `path` if all goes well."""
    target, partial = _begin(path)
    try:
        yield partial
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def check_writable(*paths: str | os.PathLike[str] | None, data: object = None) -> None:
    """Before any long work: each can be written, and none would replace the data or another."""
    taken = {full_path(data): "it holds the data"} if isinstance(data, str | os.PathLike) else {}
    for path in (path for path in paths if path is not None):
        if reason := taken.get(full_path(path)):
            raise OptionError(f"Cannot write {path}: {reason}.")
        target, partial = _begin(path)
        partial.unlink()
        taken[target] = "another result is to go there"


def expand_home(path: str | os.PathLike[str]) -> Path:
    # Path's own method raises RuntimeError on a name such as ~old.csv.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def full_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(expand_home(path)))  # Path.resolve raises on a loop of links.


def _begin(path: str | os.PathLike[str]) -> tuple[Path, Path]:
    target = full_path(path)
    if path == "-" or os.fspath(path).endswith(("/", os.sep)):
        raise OptionError(f"Cannot write {path}: give the name of a file.")
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise OptionError(f"Cannot write {path}: it is not an ordinary file that you may change.")
    partial = target.with_name(f".{os.urandom(4).hex()}.{target.name[-100:]}")
    try:
        partial.touch(exist_ok=False)
    except OSError as error:
        raise OptionError(f"Cannot write {path}: {error.strerror}.") from None
    return target, partial
