"""The process in which an engine runs. It imports nothing of ours, so that it starts fast.

Its one argument, for CmdStan, is a scratch folder. Requests and replies are pickles on the
standard streams, which only our parent holds.
"""

import contextlib
import io
import os
import pickle
import queue
import re
import shutil
import signal
import sys
import threading
import time
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

_ITERATION = re.compile(r"Chain \[(\d+)\] Iteration: *(\d+)")
_REFRESH = 20
_OLDEST_CMDSTAN = (2, 37)  # cmdstanpy 2 refuses older ones, but only after compiling.
_SHORT_WARMUP = 150
_STATISTICS = {
    "lp": "lp__",
    "acceptance_rate": "accept_stat__",
    "step_size": "stepsize__",
    "tree_depth": "treedepth__",
    "n_steps": "n_leapfrog__",
    "diverging": "divergent__",
    "energy": "energy__",
}


@lru_cache(maxsize=8)  # A batch runs one program on many data sets.
def _parsed(code: str) -> Any:
    import stanli

    return stanli.stan_to_mir(code)


class Stanli:
    def __init__(self, code: str, data: dict[str, Any], cache: Path) -> None:
        import stanli

        self.model = stanli.Model(mir=_parsed(code), data=data)

    def sample(self, run: dict[str, Any]) -> dict[str, Any]:
        started, chains = time.process_time(), len(run["inits"])
        # stanli cannot be told to keep the metric in a short warm-up. The pinned version does
        # keep it, and a test holds that.
        fit = self.model.sample(
            chains=chains,
            parallel_chains=run["cores"],
            seed=run["seed"],
            inits=np.array([self.model.unconstrain(values) for values in run["inits"]]),
            warmup=run["warmup"],
            samples=run["draws"],
            adapt_engaged=run["warmup"] > 0,
            delta=run["adapt_delta"],
            max_depth=run["max_treedepth"],
            metric=_kind_of_metric(run),
            inv_metric=run["inverse_metrics"],
            step_size=run["step_size"],
            refresh=_REFRESH if run["reports_progress"] else 0,
        )
        return {
            "seconds": time.process_time() - started,
            "last": {name: fit.draws(name)[:, -1].copy() for name in run["inits"][0]},
            "variables": {name: fit.draws(name) for name in run["wanted"]},
            "statistics": {key: fit[name].reshape(chains, -1) for key, name in _STATISTICS.items()},
            "step_sizes": fit["stepsize__"].reshape(chains, -1)[:, -1],
            "inverse_metrics": np.array(fit.inv_metric),
        }

    def evaluate(self, points: Any, table: Any) -> None:
        for point, row in zip(points, table, strict=True):
            with contextlib.suppress(RuntimeError):
                row[0], row[1:] = self.model.log_prob_grad(point)


def _kind_of_metric(run: dict[str, Any]) -> str:
    return "dense_e" if run["inverse_metrics"][0].ndim == 2 else "diag_e"


class CmdStan:
    def __init__(self, code: str, data: dict[str, Any], cache: Path) -> None:
        import cmdstanpy

        cmdstanpy.disable_logging()
        self.scratch = Path(sys.argv[1])
        self.model = cmdstanpy.CmdStanModel(exe_file=self._executable(code, _find_cmdstan(), cache))
        self.data = self.scratch / "data.json"
        cmdstanpy.write_stan_json(str(self.data), data)

    def _executable(self, code: str, home: str, cache: Path) -> Path:
        import hashlib

        import cmdstanpy
        from filelock import FileLock

        # Comments hold the user's names, which do not change the executable.
        bare = "\n".join(filter(None, (line.split("//")[0].strip() for line in code.splitlines())))
        options = Path(home, "make", "local")
        build = (home, cmdstanpy.cmdstan_version(), options.exists() and options.read_text(), bare)
        name = hashlib.sha256(repr(build).encode()).hexdigest()[:32]
        executable = cache / f"{name}{'.exe' if os.name == 'nt' else ''}"
        with FileLock(cache / f"{name}.lock"):
            if not executable.exists():
                source = self.scratch / "model.stan"
                # cmdstanpy reads it in the locale's encoding, and only comments go beyond ASCII.
                source.write_text(code, encoding="ascii", errors="replace")
                partial = shutil.copy(cmdstanpy.compile_stan_file(source), cache / f"{name}.part")
                Path(partial).replace(executable)
        return executable

    def sample(self, run: dict[str, Any]) -> dict[str, Any]:
        started = sum(os.times()[2:4])
        chains, warmup, output = len(run["inits"]), run["warmup"], self.scratch / "draws"
        # Stan keeps the metric in a short warm-up only through a bug (stan-dev/stan 3380), so
        # we ask for that: the phase that tunes only the step size gets all the iterations.
        phases = {"adapt_init_phase": 0, "adapt_metric_window": 0, "adapt_step_size": warmup}
        adaptation: dict[str, Any] = phases if 0 < warmup < _SHORT_WARMUP else {}
        fit = self.model.sample(
            str(self.data),
            chains=chains,
            parallel_chains=run["cores"],
            seed=run["seed"],
            inits=run["inits"],
            iter_warmup=warmup,
            iter_sampling=run["draws"],
            adapt_engaged=warmup > 0,
            adapt_delta=run["adapt_delta"] if warmup else None,
            max_treedepth=run["max_treedepth"],
            metric=_kind_of_metric(run),
            inv_metric=run["inverse_metrics"],
            step_size=run["step_size"],
            sig_figs=17,
            output_dir=output,
            refresh=_REFRESH,
            show_progress=False,
            show_console=run["reports_progress"],
            **adaptation,
        )

        def draws(name: str) -> Any:
            flat = fit.stan_variable(name)
            return flat.reshape(chains, -1, *flat.shape[1:])

        statistics = fit.method_variables()
        reply = {
            "seconds": sum(os.times()[2:4]) - started,
            "last": {name: draws(name)[:, -1].copy() for name in run["inits"][0]},
            "variables": {name: draws(name) for name in run["wanted"]},
            "statistics": {key: statistics[name].T for key, name in _STATISTICS.items()},
            "step_sizes": statistics["stepsize__"][-1],
            "inverse_metrics": fit.inv_metric if warmup else np.array(run["inverse_metrics"]),
        }
        shutil.rmtree(output, ignore_errors=True)
        return reply

    def evaluate(self, points: Any, table: Any) -> None:
        """cmdstanpy would start a process for each point, but CmdStan takes many at once."""
        import json
        import subprocess

        given, output = self.scratch / "points.json", self.scratch / "densities.csv"
        command = [self.model.exe_file, "log_prob", f"unconstrained_params={given}"]
        command += ["data", f"file={self.data}", "output", f"file={output}", "sig_figs=17"]
        left = np.flatnonzero(np.isfinite(points).all(axis=1))
        while len(left):
            given.write_text(json.dumps({"params_r": points[left].tolist()}))
            output.unlink(missing_ok=True)
            subprocess.run(command, capture_output=True, check=False)
            _, *rows = (line for line in output.read_text().splitlines() if line[:1] != "#")
            for position, row in zip(left, rows, strict=False):
                table[position] = row.split(",")
            left = left[len(rows) + 1 :]  # CmdStan stops at a point that it rejects.


def _find_cmdstan() -> str:
    import cmdstanpy

    try:
        home, version = cmdstanpy.cmdstan_path(), cmdstanpy.cmdstan_version()
    except ValueError:
        fault = "CmdStan was not found"
    else:
        if version is None or version >= _OLDEST_CMDSTAN:
            return home
        fault = f"The CmdStan in {home} is too old"
    other = (
        'The default engine, engine="stanli", needs no installation.'
        if find_spec("stanli")
        else "The other engine, stanli, is not installed, and on some platforms it cannot be."
    )
    raise LookupError(
        f"{fault}. Install version {'.'.join(map(str, _OLDEST_CMDSTAN))} or later with "
        "`python -m cmdstanpy.install_cmdstan` or `conda install -c conda-forge cmdstan`, and if "
        f"CMDSTAN is set, point it to that folder. {other}"
    )


class Replies(io.StringIO):
    """This also stands in for sys.stdout, where both engines print their progress."""

    def __init__(self, stream: BinaryIO) -> None:
        super().__init__()
        self.stream, self.lock = stream, threading.Lock()

    def send(self, kind: str, content: object) -> None:
        with self.lock:
            pickle.dump((kind, content), self.stream, protocol=5)
            self.stream.flush()

    def write(self, text: str) -> int:
        if found := _ITERATION.search(text):
            self.send("progress", (int(found[1]), int(found[2])))
        return len(text)


def _listen(stream: BinaryIO, requests: "queue.Queue[Any]") -> None:
    """Pass requests on. When the parent has gone, stop at once, even in the middle of a run."""
    try:
        while True:
            requests.put(pickle.load(stream))
    finally:
        for scratch in sys.argv[1:]:
            shutil.rmtree(scratch, ignore_errors=True)
        if hasattr(os, "killpg"):
            os.killpg(0, signal.SIGKILL)
        os._exit(0)


def _tie_children_to_us() -> None:
    """Windows has no process group to kill, but it ends a job's members when its owner ends."""
    if sys.platform == "win32":
        import ctypes

        kernel, extended_limits, kill_on_close = ctypes.windll.kernel32, 9, 0x2000
        kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        # This is a JOBOBJECT_EXTENDED_LIMIT_INFORMATION, whose fifth word holds the flags.
        limits = (ctypes.c_uint32 * 36)(0, 0, 0, 0, kill_on_close)
        kernel.SetInformationJobObject(job, extended_limits, limits, ctypes.sizeof(limits))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(kernel.GetCurrentProcess()))


def main() -> None:
    _tie_children_to_us()
    # The pipes move off the standard streams. What native code prints must stay out of the
    # replies, and on Windows a child hangs if it inherits a pipe that our thread is reading.
    incoming = os.fdopen(os.dup(0), "rb")
    replies = sys.stdout = Replies(os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    engine: Any = None
    while True:
        kind, content = requests.get()
        try:
            if kind == "load":
                engine = {"stanli": Stanli, "cmdstan": CmdStan}[content[0]](*content[1:])
            elif kind == "sample":
                replies.send("result", engine.sample(content))
            elif kind == "evaluate":
                # Each row gets a point's log density and its gradient, unless Stan rejects it.
                table = np.full((len(content), 1 + content.shape[1]), np.nan)
                engine.evaluate(content, table)
                replies.send("result", table)
            else:
                engine = None
        except Exception as error:
            replies.send("error", str(error) or type(error).__name__)
            requests.get()  # The parent now ends this process.


if __name__ == "__main__":
    main()
