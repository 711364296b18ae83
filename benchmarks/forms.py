"""The default form against our own direct form, in effective draws per CPU second.

Effective draws are the smallest bulk ESS among the population-level parameters. "sampling" counts
warm-up and sampling; "whole fit" also counts the design, the pilot, packing and the worker's start.
"""

import argparse
import resource
import statistics

from designs import AWKWARD, awkward, public

import lmer2stan
from lmer2stan.runtime.fitting.engines.client import stop_idle_workers

PUBLIC = ["sleepstudy", "mplus_2", "verbagg", "grouseticks", "husain_maximal"]


def cpu_seconds():
    stop_idle_workers()  # A child's time is only counted once it has ended.
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def rates(model, **options):
    formula, data, family = model
    started = cpu_seconds()
    verdict = lmer2stan.fit(formula, data, family=family, progress=False, **options).diagnostics
    whole = cpu_seconds() - started
    return verdict.min_ess / verdict.seconds, verdict.min_ess / whole, verdict


def report(name, models, engine):
    fast, direct = (
        [rates(model, seed=seed, form=form, engine=engine) for seed, model in enumerate(models)]
        for form in ("auto", "direct")
    )
    means = [
        [statistics.geometric_mean(run[k] for run in runs) for runs in (fast, direct)]
        for k in (0, 1)
    ]
    troubles = [
        f"{sum(len(run[2].reruns) for run in runs)} / {sum(not run[2].ok for run in runs)}"
        for runs in (fast, direct)
    ]
    cells = [*(f"{rate:,.0f}" for rate in means[0]), *(f"{a / b:.1f}" for a, b in means), *troubles]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"by default {', '.join(PUBLIC)}")
    parser.add_argument("--awkward", action="store_true", help="simulated designs instead")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--engine", default="stanli")
    arguments = parser.parse_args()
    print(
        "| Model | Default form | Direct form | Ratio, sampling | Ratio, whole fit "
        "| Reruns / failures | The same, direct |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    seeds = range(arguments.seeds)
    if not arguments.awkward:
        for name in arguments.models or PUBLIC:
            report(name, [public(name) for _ in seeds], arguments.engine)
        return
    for name, family in AWKWARD:
        if not arguments.models or name in arguments.models:
            report(f"{name}, {family}", [awkward(name, family, k) for k in seeds], arguments.engine)


if __name__ == "__main__":
    main()
