"""Starts, feeds and stops the worker process."""

import atexit
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from lmer2stan.grammar import EngineError, OptionError

from ...support.arrays import Floats

_ENGINES = ("stanli", "cmdstan")
_WORKER_ENVIRONMENT = {
    # Without this, a function that stanli lacks would silently drop all derived quantities.
    "STANLI_NO_INTERPRETER": "1",
    # In the worker numpy only carries arrays, and idle threads would cost time.
    "OPENBLAS_NUM_THREADS": "1",
}
# A worker that has held more bytes of draws than this is stopped, to give its memory back.
_KEEP_WORKER_BELOW = 100_000_000


@dataclass(frozen=True)
class Run:
    """One call of an engine. Both lists have an entry for each chain.

    A warm-up of under 150 iterations tunes only the step size, and one of 0 tunes nothing.
    """

    inits: list[dict[str, Any]]
    inverse_metrics: list[Floats]  # Each is a diagonal or a whole matrix.
    step_size: float
    warmup: int
    draws: int
    adapt_delta: float
    max_treedepth: int
    seed: int
    cores: int
    wanted: list[str]


@dataclass(frozen=True)
class Draws:
    """The first axis of every array is the chain, and in the first two the second is the draw."""

    variables: dict[str, Floats]
    statistics: dict[str, Floats]  # These are the sampler's own, under ArviZ's names.
    last: dict[str, Floats]  # These are the parameters at which the chains stopped.
    step_sizes: Floats
    inverse_metrics: Floats
    seconds: float  # This is the CPU time of warm-up and sampling.


def choose_engine(name: str | None) -> str:
    """stanli is the default, but it has no wheel for some platforms."""
    has_stanli = find_spec("stanli") is not None
    if name is None:
        return "stanli" if has_stanli else "cmdstan"
    if name not in _ENGINES:
        raise OptionError(f"There is no engine {name!r}. Choose from {', '.join(_ENGINES)}.")
    if name == "stanli" and not has_stanli:
        raise EngineError(
            "stanli is not installed, and on some platforms it cannot be. "
            "Leave the engine out to fit on CmdStan."
        )
    return name


def is_installed(engine: str) -> bool:
    if engine == "stanli":
        return find_spec("stanli") is not None
    try:
        import cmdstanpy

        return bool(cmdstanpy.cmdstan_path())
    except (ImportError, ValueError):
        return False


class Session:
    """One worker process."""

    def __init__(self, engine: str) -> None:
        self.engine, self.owner, self.largest_reply = engine, os.getpid(), 0
        # Python's imports pass over whatever in sys.path is not a string.
        path = os.pathsep.join(entry for entry in sys.path if isinstance(entry, str))
        environment = os.environ | _WORKER_ENVIRONMENT | {"PYTHONPATH": path}
        command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
        try:
            with contextlib.ExitStack() as held:
                self.log = held.enter_context(tempfile.TemporaryFile())
                if engine == "cmdstan":
                    # cmdstanpy's own temporary files go there too, and are removed with it.
                    environment["TMPDIR"] = held.enter_context(_scratch_folder())
                    command.append(environment["TMPDIR"])
                self.process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=self.log,
                    env=environment,
                    # Its own session lets us stop its chains and compilers with it. On Windows,
                    # a hidden console of its own keeps Ctrl-C from it.
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
                self.files = held.pop_all()
        except OSError as error:
            raise EngineError(
                f"The {engine} engine could not start: {error.strerror}. "
                "It needs free memory, and room in the folder for temporary files (TMPDIR)."
            ) from None

    def load(self, code: str, data: dict[str, Any]) -> None:
        """This does not wait, so an error surfaces in `sample`."""
        self.send("load", (self.engine, code, data, _cache() if self.engine == "cmdstan" else None))

    def sample(self, run: Run, progress: Callable[[int, int], None] | None) -> Draws:
        """`progress` is told each chain's number and iteration."""
        self.send("sample", vars(run) | {"reports_progress": progress is not None})
        draws = Draws(**self._reply(progress))
        size = sum(values.nbytes for values in draws.variables.values())
        self.largest_reply = max(self.largest_reply, size)
        return draws

    def log_density(self, points: Floats) -> tuple[Floats, Floats]:
        """At unconstrained points, one in each row. Where there is no density it gives -inf."""
        self.send("evaluate", points)
        table = self._reply(None)
        is_valid = np.isfinite(table).all(axis=1)
        table[~is_valid] = 0
        return np.where(is_valid, table[:, 0], -np.inf), table[:, 1:]

    def _reply(self, progress: Callable[[int, int], None] | None) -> Any:
        assert self.process.stdout is not None
        while True:
            try:
                kind, content = pickle.load(self.process.stdout)
            except (EOFError, pickle.UnpicklingError):
                raise self._crash() from None
            if kind == "error":
                raise EngineError(f"The {self.engine} engine stopped. {content}")
            if kind == "result":
                return content
            if progress is not None:
                progress(*content)

    def send(self, kind: str, content: object) -> None:
        assert self.process.stdin is not None
        try:
            pickle.dump((kind, content), self.process.stdin, protocol=5)
            self.process.stdin.flush()
        except OSError:
            raise self._crash() from None

    def stop(self) -> None:
        if hasattr(os, "killpg"):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()
        with contextlib.suppress(OSError), self.files, self.process:
            pass  # Leaving closes the pipes, waits for the process and removes its files.

    def _crash(self) -> EngineError:
        status = self.process.wait()
        self.log.seek(0)
        said = self.log.read().decode(errors="replace").strip()[-2000:]
        other = next(name for name in _ENGINES if name != self.engine)
        return EngineError(
            f"The {self.engine} engine crashed (exit status {status}). If memory ran out, ask for "
            f'fewer draws; otherwise try engine="{other}". {said}'.strip()
        )


def _cache() -> Path:
    from platformdirs import user_cache_dir

    cache = Path(os.environ.get("LMER2STAN_CACHE") or user_cache_dir("lmer2stan")).absolute()
    try:
        cache.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache).close()
    except OSError as error:
        raise EngineError(
            f"CmdStan's executables cannot be kept in {cache}: {error.strerror}. "
            "Set LMER2STAN_CACHE to a folder that you can write to."
        ) from None
    return cache


def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """CmdStan builds with make, which cannot take a space, a ~ or a % in a path."""
    is_usable = os.name == "nt" or set(" ~%").isdisjoint(tempfile.gettempdir())
    parent = None if is_usable else "/tmp"
    return tempfile.TemporaryDirectory(prefix="lmer2stan-", dir=parent, ignore_cleanup_errors=True)


# Starting a worker costs more than a small fit, so idle ones wait here. A list's pop and append
# are atomic, which is all that threads need.
_idle: list[Session] = []


@contextlib.contextmanager
def open_session(engine: str) -> Iterator[Session]:
    # CmdStan's worker is never kept: it must see the environment as it is now.
    session = (_take_idle() if engine == "stanli" else None) or Session(engine)
    is_reusable = False
    try:
        yield session
        if engine == "stanli" and session.largest_reply < _KEEP_WORKER_BELOW and not _idle:
            session.send("unload", None)
            is_reusable = True
    finally:
        if is_reusable:
            _idle.append(session)
        else:
            session.stop()


def _take_idle() -> Session | None:
    with contextlib.suppress(IndexError):
        while session := _idle.pop():
            if session.owner == os.getpid():  # After a fork, it is the parent's.
                if session.process.poll() is None:
                    return session
                session.stop()
    return None


@atexit.register
def stop_idle_workers() -> None:
    while session := _take_idle():
        session.stop()
