"""Wall time and memory from a new process, on the smallest and the largest models, beside lme4."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from designs import public, simulate, unequal

from tools import ROOT, activate_cmdstan, activate_r

SLEEPSTUDY = "Reaction ~ Days + (Days | Subject)", ROOT / "examples" / "sleepstudy.csv"
LME4 = """
    arguments <- commandArgs(TRUE); library(lme4); d <- read.csv(arguments[2])
    seconds <- system.time(m <- lmer(as.formula(arguments[1]), d))[["elapsed"]]
    print(summary(m), correlation = FALSE); cat(seconds)
"""
# name: rows, groups, whether there is a random slope
SIMULATED = {
    "million": (10**6, 10**4, True),
    "ten_million": (10**7, 10**4, True),
    "many_groups": (10**6, 2 * 10**5, False),
}
LARGE = [*SIMULATED, "insteval"]


def model(name):
    if name not in SIMULATED:
        return public(name)[:2]
    n_rows, n_groups, has_slope = SIMULATED[name]
    rng = np.random.default_rng(0)
    groups = {"g": unequal(rng, n_groups, n_rows)}
    return simulate(rng, groups, slopes=int(has_slope), fixed=1 + has_slope)[:2]


def timed(action):
    started = time.perf_counter()
    result = action()
    return time.perf_counter() - started, result


def run(*command):
    """R's linear algebra gets one thread, with which lme4 is fastest."""
    single = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    environment = os.environ | (single if Path(command[0]).stem == "Rscript" else {})
    return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, env=environment)


def start_up(rscript):
    command = Path(sys.executable).with_name("lmer2stan")
    commands = {
        "Rscript: load lme4, fit, print": (rscript, "-e", LME4, *SLEEPSTUDY),
        "`lmer2stan fit`, to the printed summary": (command, "fit", *SLEEPSTUDY),
        "`lmer2stan FORMULA`, without data": (command, SLEEPSTUDY[0]),
    }
    rounds = [[timed(lambda c=c: run(*c))[0] for c in commands.values()] for _ in range(7)]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    print("| From a new process, sleepstudy | Seconds | Times Rscript's |\n|---|--:|--:|")
    for name, seconds in zip(commands, medians, strict=True):
        print(f"| {name} | {seconds:.2f} | {seconds / medians[0]:.2f} |")


def measure(formula, path):
    """In a process of its own, which holds nothing but the data frame."""
    import pandas as pd

    import lmer2stan
    from lmer2stan.runtime.fitting.engines.client import stop_idle_workers

    data = pd.read_pickle(path)
    seconds, fit = timed(lambda: lmer2stan.fit(formula, data, seed=1))
    stop_idle_workers()
    ranef_seconds, _ = timed(fit.ranef)
    # ru_maxrss would inherit the peak of the process that started this one.
    status = Path("/proc/self/status").read_text()
    own = int(status.split("VmHWM:")[1].split()[0]) * 1024
    figures = {"seconds": seconds, "ranef": ranef_seconds, "ok": fit.diagnostics.ok}
    figures |= {"sampling": fit.diagnostics.seconds, "ess": fit.diagnostics.min_ess}
    figures |= {"frame": int(data.memory_usage().sum()), "peak": own}
    print(json.dumps(figures))


def peak_of_tree(process):
    """The largest memory of a process and its children together, sampled until it ends."""
    import psutil

    peak, root = 0, psutil.Process(process.pid)
    while process.poll() is None:
        try:
            peak = max(peak, sum(p.memory_info().rss for p in (root, *root.children())))
        except psutil.Error:
            continue
        time.sleep(0.02)
    return peak


def large(names, rscript, folder):
    print(
        "\n| Model | Fit, s | lme4, s | Ratio | Sampling, CPU s | Smallest ESS | `ranef`, s "
        "| Peak, GB | Data frame, GB |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|"
    )
    for name in names:
        formula, data = model(name)
        data.to_pickle(folder / "data.pickle")
        command = [sys.executable, __file__, "--measure", formula, folder / "data.pickle"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            together = peak_of_tree(process)
            ours = json.load(process.stdout)
        theirs = ["", ""]
        if name != "ten_million" and rscript:
            data.to_csv(folder / "data.csv", index=False)
            seconds = float(run(rscript, "-e", LME4, formula, folder / "data.csv").split()[-1])
            theirs = [f"{seconds:.1f}", f"{ours['seconds'] / seconds:.2f}"]
        cells = [f"{ours['seconds']:.1f}", *theirs, f"{ours['sampling']:.1f}", f"{ours['ess']:.0f}"]
        cells += [f"{ours['ranef']:.1f}", f"{max(together, ours['peak']) / 1e9:.2f}"]
        shown = formula.replace("|", r"\|")
        label = f"`{shown}`, {len(data):,} rows{'' if ours['ok'] else ', FAILED ITS CHECKS'}"
        print(f"| {label} | {' | '.join(cells)} | {ours['frame'] / 1e9:.2f} |", flush=True)


def after_the_fit(names, folder):
    import lmer2stan

    print(
        "\n| Seconds | fit | predict | loo | means | bayes_factor | report | save | load |"
        "\n|---|--:|--:|--:|--:|--:|--:|--:|--:|"
    )
    for name in names:
        formula, data = model(name)
        seconds, fit = timed(lambda f=formula, d=data: lmer2stan.fit(f, d, seed=1))
        predictor = fit.design.X.columns[1]
        actions = [
            fit.predict,
            fit.loo,
            lambda f=fit, x=predictor: f.means(x, at={x: [0, 1]}),
            lambda f=fit, x=predictor: f.bayes_factor(x, "default"),
            lambda f=fit: f.report(folder / "report.html"),
            lambda f=fit: f.save(folder / "a.fit"),
            lambda: lmer2stan.load(folder / "a.fit"),
        ]
        cells = [seconds, *(timed(action)[0] for action in actions)]
        print(f"| {name} | {' | '.join(f'{cell:.2f}' for cell in cells)} |", flush=True)


def cmdstan(folder):
    import lmer2stan

    activate_cmdstan()
    os.environ["LMER2STAN_CACHE"] = str(folder / "cache")
    times = [timed(lambda: lmer2stan.fit(*SLEEPSTUDY, engine="cmdstan"))[0] for _ in range(2)]
    print(f"\nsleepstudy on CmdStan: {times[0]:.1f} s with the compile, {times[1]:.1f} s after it.")


def main():
    parts = ["start_up", *LARGE, "after", "cmdstan"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default all of {', '.join(parts)}")
    parser.add_argument("--without-lme4", action="store_true")
    parser.add_argument(
        "--after", nargs="+", default=["sleepstudy", "insteval", "million"], metavar="MODEL"
    )
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        measure(*arguments.measure)
        return
    chosen, rscript = arguments.parts or parts, None if arguments.without_lme4 else activate_r()
    with tempfile.TemporaryDirectory() as scratch:
        if "start_up" in chosen:
            start_up(rscript)
        if names := [name for name in chosen if name in LARGE]:
            large(names, rscript, Path(scratch))
        if "after" in chosen:
            after_the_fit(arguments.after, Path(scratch))
        if "cmdstan" in chosen:
            cmdstan(Path(scratch))


if __name__ == "__main__":
    main()
