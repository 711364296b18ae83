"""Write the simulated example files: python examples/simulate.py [FOLDER]"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def group_effects(rng, levels, sds, correlation=0.0):
    """A row per level. Only the first two columns are correlated."""
    correlations = np.eye(len(sds))
    correlations[0, 1] = correlations[1, 0] = correlation
    return rng.standard_normal((levels, len(sds))) @ np.linalg.cholesky(correlations).T * sds


def reading_times(rng, subjects=60, items=24):
    """A 2 x 2 Latin square: each subject reads each item once, in one of four conditions."""
    subject, item = np.divmod(np.arange(subjects * items), items)
    condition = (subject + item) % 4
    clause = np.where(condition // 2, 1, -1)
    distance = np.where(condition % 2, 1, -1)
    predictors = np.column_stack([np.ones_like(clause), clause, distance, clause * distance])

    def linear_predictor(coefficients, subject_sds, item_sds, subject_correlation):
        by_subject = group_effects(rng, subjects, subject_sds, subject_correlation)
        by_item = group_effects(rng, items, item_sds)
        return (predictors * (coefficients + by_subject[subject] + by_item[item])).sum(axis=1)

    log_rt = linear_predictor(
        [6.5, -0.04, -0.03, 0.02], [0.3, 0.06, 0.04, 0.03], [0.12, 0.04, 0.03, 0.02], -0.4
    )
    log_odds = linear_predictor(
        [1.2, 0.3, -0.2, 0.0], [0.7, 0.3, 0.2, 0.1], [0.5, 0.2, 0.1, 0.1], 0.0
    )
    return pd.DataFrame(
        {
            "subj": subject + 1,
            "item": item + 1,
            "rt": rng.lognormal(log_rt, 0.4).round().astype(int),
            "RCType": clause,
            "dist": distance,
            "int": clause * distance,
            "response": (rng.logistic(log_odds) > 0).astype(int),
        }
    )


def schools(rng, districts=40, schools_each=10, students_each=5):
    """Students in schools in districts. Half of each district's schools are treated."""
    school = np.repeat(np.arange(districts * schools_each), students_each)
    district = school // schools_each
    treated = school % 2
    ses = rng.standard_normal(districts).round(3)[district]
    baseline = rng.standard_normal(len(school)).round(3)
    by_school = group_effects(rng, districts * schools_each, [0.8, 0.4], 0.3)[school]
    by_district = group_effects(rng, districts, [0.6, 0.25])[district]
    intercept, slope = (by_school + by_district).T
    mean = 0.5 + intercept + (0.8 + 0.3 * treated + slope) * baseline + 0.6 * treated + 0.4 * ses
    return pd.DataFrame(
        {
            "score": rng.normal(mean, 1.2).round(3),
            "baseline": baseline,
            "sch_treatment": treated,
            "dist_ses": ses,
            "schid": school + 1,
            "distid": district + 1,
        }
    )


def garden_paths(rng, subjects=40, items=24):
    """Half of each subject's sentences are ambiguous, and are read more slowly and less evenly."""
    subject, item = np.divmod(np.arange(subjects * items), items)
    is_ambiguous = (subject + item) % 2
    speed, spread = group_effects(rng, subjects, [0.25, 0.25], 0.5)[subject].T
    log_median = 6 + speed + rng.normal(0, 0.08, items)[item] + 0.1 * is_ambiguous
    sigma = np.exp(-1.3 + 0.35 * is_ambiguous + spread)
    return pd.DataFrame(
        {
            "subj": subject + 1,
            "item": item + 1,
            "sentence": np.where(is_ambiguous, "garden_path", "control"),
            "rt": rng.lognormal(log_median, sigma).round().astype(int),
        }
    )


def seedlings(rng, sites=30, plots_each=16):
    """Half of each site's plots are fenced. Nothing grows in a plot that has been grazed."""
    site, plot = np.divmod(np.arange(sites * plots_each), plots_each)
    is_open = plot % 2
    light = rng.standard_normal(len(site)).round(2)
    area = rng.choice([1, 2, 4], len(site))
    mean = area * np.exp(1.2 + 0.4 * light + rng.normal(0, 0.4, sites)[site])
    is_grazed = rng.logistic(-2 + 1.8 * is_open) > 0
    count = rng.poisson(rng.gamma(5, mean / 5))
    return pd.DataFrame(
        {
            "site": site + 1,
            "plot": np.where(is_open, "open", "fenced"),
            "light": light,
            "area": area,
            "seedlings": np.where(is_grazed, 0, count),
        }
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    for seed, simulate in enumerate([reading_times, schools, garden_paths, seedlings], start=1):
        table = simulate(np.random.default_rng(seed))
        table.to_csv(folder / f"{simulate.__name__}.csv", index=False, lineterminator="\n")
