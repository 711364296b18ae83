"""Default fits of models beyond lme4, against the posteriors that brms gave for the same calls.

`pytest -n 0 -s tests/reference/test_brms_posteriors.py` prints the figures.
"""

import json

import numpy as np
import pandas as pd
import pytest

import lmer2stan

pytestmark = pytest.mark.slow

MONTE_CARLO_ERRORS = 4.5
MODELS = [
    *("sleep_sigma", "eeg_sigma", "salamanders_zinb", "salamanders_hurdle", "owls_zip"),
    *("owls_hurdle_lognormal", "gasoline_beta", "sliders_zoib", "cbpp_beta_binomial", "wine_disc"),
    *("verbagg_categorical", "stroop_shifted", "stroop_exgaussian", "kidney_weibull"),
    *("sleep_truncated", "bcg_meta", "konstantopoulos_meta"),
]


def errors_apart(draws, ess, mean, sd, their_ess):
    """The gaps between two runs' means and between their sds, in Monte Carlo errors."""
    share = np.sqrt(1 / ess + 1 / their_ess)
    squares = ((draws - draws.mean()) / draws.std()) ** 2
    # Only bulk ESS was recorded. NUTS has about half as many effective draws of the squares.
    error_of_log_sd = squares.std() / 2 * np.sqrt(2) * share
    return (draws.mean() - mean) / (sd * share), np.log(draws.std() / sd) / error_of_log_sd


@pytest.mark.parametrize("name", MODELS)
def test_the_posterior_is_brms_s(name, shared):
    entries = json.loads((shared / "brms" / "models.json").read_text())
    (entry,) = (entry for entry in entries if entry["id"] == name)
    recorded, path = entry["brms"], shared / "brms" / entry["file"]
    options = {"family": entry["family"], "priors": entry["priors"]}
    fit = lmer2stan.fit(entry["formula"], path, seed=1, progress=False, **options)
    assert fit.diagnostics.ok
    assert not any("modes" in rerun for rerun in fit.diagnostics.reruns)  # Each has only one.
    assert fit.program.form != "direct"

    ess = fit.summary()["ess_bulk"]
    assert set(ess.index) == set(recorded["parameters"])
    apart = pd.DataFrame(
        {q: errors_apart(fit.draws(q), ess[q], *own) for q, own in recorded["parameters"].items()},
        index=["mean", "sd"],
    ).T.abs()
    speed = fit.diagnostics.min_ess / fit.diagnostics.seconds
    print(
        f"\n{name}: means {apart['mean'].max():.1f} and sds {apart['sd'].max():.1f} errors apart; "
        f"{speed:.0f} effective draws a second, brms {recorded['effective_draws_per_second']}"
    )
    assert (apart < MONTE_CARLO_ERRORS).all(axis=None), apart

    if fitted := recorded.get("fitted"):
        expected = fit.predict_draws(pd.read_csv(path).iloc[fitted["rows"]])
        if fit.design.trials is not None:  # There brms gives successes, and we a probability.
            expected = expected * fit.design.trials[fitted["rows"]]
        # The fitted values' ESS was not recorded, so each run's smallest stands in for it.
        least = min(own[2] for own in recorded["parameters"].values())
        for draws, mean, sd in zip(expected.T, fitted["mean"], fitted["sd"], strict=True):
            assert (
                np.abs(errors_apart(draws, ess.min(), mean, sd, least)).max() < MONTE_CARLO_ERRORS
            )
