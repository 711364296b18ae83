"""The log posterior of a model, written from its definition with scipy and none of our code."""

import re
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from scipy import linalg, optimize, special, stats

DISTRIBUTIONS = {
    "normal": stats.norm,
    "student_t": stats.t,
    "cauchy": stats.cauchy,
    "double_exponential": stats.laplace,
    "logistic": stats.logistic,
    "uniform": lambda lower, upper: stats.uniform(lower, upper - lower),
    "exponential": lambda rate: stats.expon(scale=1 / rate),
    "gamma": lambda shape, rate: stats.gamma(shape, scale=1 / rate),
    "inv_gamma": lambda shape, scale: stats.invgamma(shape, scale=scale),
    "lognormal": lambda location, scale: stats.lognorm(scale, scale=np.exp(location)),
}
LATENT = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
LINKS = {"identity": np.positive, "log": np.log, "inverse": np.reciprocal, "sqrt": np.sqrt}
LINKS |= {name: latent.ppf for name, latent in LATENT.items()}
MEANS = {"identity": np.positive, "log": np.exp, "inverse": np.reciprocal, "sqrt": np.square}
MEANS |= {name: latent.cdf for name, latent in LATENT.items()}
# Each of these families has a base, and gives these values a chance of their own.
MIXTURES = {
    "zero_inflated_poisson": ("poisson", [0]),
    "zero_inflated_negbinomial": ("negative_binomial", [0]),
    "zero_inflated_binomial": ("binomial", [0]),
    "zero_inflated_beta": ("beta", [0]),
    "hurdle_poisson": ("poisson", [0]),
    "hurdle_negbinomial": ("negative_binomial", [0]),
    "hurdle_gamma": ("gamma", [0]),
    "hurdle_lognormal": ("lognormal", [0]),
    "zero_one_inflated_beta": ("beta", [0, 1]),
    "ordbeta": ("beta", [0, 1]),
}
BINARY = ("binomial", "bernoulli", "beta_binomial")
COUNTS = ("poisson", "negative_binomial", "nbinom1")


def arguments(text):
    return [float(number) for number in re.findall(r"-?[\d.]+", text)]


def distribution(text):
    return DISTRIBUTIONS[text.split("(")[0]](*arguments(text))


def log_prior(text, value):
    return 0.0 if text == "flat" else distribution(text).logpdf(value)


def mixture_log_likelihood(family, link, y, w, eta, at):
    base, points = MIXTURES[family]
    trials, w = (w, 1) if base == "binomial" else (1, w)
    is_point = np.isin(y, points)

    def of_base(values):
        density = log_likelihood(base, link, values, trials, eta, at)
        if base == "binomial" and link in LATENT:
            return density + np.log(special.comb(trials, values))
        return density - special.gammaln(values + 1) * (base == "negative_binomial")

    if family == "ordbeta":
        low = special.logit(at["lower_cutoff"])
        above, top = special.expit(eta - low), special.expit(eta - low - at["cutoff_gap"])
        point, rest = np.where(y == 0, 1 - above, top), above - top
    else:
        point = next(at[name] for name in ("zi", "hu", "zoi") if name in at)
        rest = 1 - point
    if family == "zero_one_inflated_beta":
        point = point * np.where(y == 1, at["coi"], 1 - at["coi"])
    if base in BINARY + COUNTS:
        zero = np.exp(of_base(0 * y))
        point, rest = (point + rest * zero, rest) if "zi" in at else (point, rest / (1 - zero))
    inside = y if base in BINARY + COUNTS else np.where(is_point, 0.5, y)
    return w * np.where(is_point, np.log(point), np.log(rest) + of_base(inside))


def log_likelihood(family, link, y, w, eta, at):
    """Of each row, but for constants. Under the binomial, y counts successes in w trials."""
    if family == "cumulative":
        cuts = np.array([-np.inf, *(at[f"{k}|{k + 1}"] for k in range(1, y.max())), np.inf])
        low, high = cuts[y - 1] - eta, cuts[y] - eta
        low, high = np.where(low + high > 0, (-high, -low), (low, high))  # into the precise tail
        upper, lower = LATENT[link].logcdf(high), LATENT[link].logcdf(low)
        return w * (upper + np.log1p(-np.exp(lower - upper)))
    if family in MIXTURES:
        return mixture_log_likelihood(family, link, y, w, eta, at)
    if family in ("beta", "beta_binomial"):
        a, b = at["phi"] * LATENT[link].cdf(eta), at["phi"] * LATENT[link].sf(eta)
        if family == "beta":
            return w * stats.beta.logpdf(y, a, b)
        return stats.betabinom.logpmf(y, w, a, b)
    if link in LATENT:
        return y * LATENT[link].logcdf(eta) + (w - y) * LATENT[link].logsf(eta)
    mu, shape, sd = MEANS[link](eta), at.get("shape"), at.get("sigma", 1) / np.sqrt(w)
    match family:
        case "gaussian":
            return stats.norm.logpdf(y, mu, sd)
        case "lognormal":
            return stats.lognorm.logpdf(y, sd, scale=np.exp(mu))
        case "student":
            return stats.t.logpdf(y, at["nu"], mu, sd)
        case "poisson":
            return w * stats.poisson.logpmf(y, mu)
        case "negative_binomial":  # scipy's takes shape / (shape + mu), which rounds to 1
            ways = special.gammaln(y + shape) - special.gammaln(shape)
            return w * (ways - shape * np.log1p(mu / shape) - y * np.log1p(shape / mu))
        case "nbinom1":
            return w * stats.nbinom.logpmf(y, mu / at["phi"], 1 / (1 + at["phi"]))
        case "shifted_lognormal":
            return w * stats.lognorm.logpdf(y, at["sigma"], at["ndt"], np.exp(mu))
        case "exgaussian":
            sigma, beta = at["sigma"], at["beta"]
            return w * stats.exponnorm.logpdf(y, beta / sigma, mu - beta, sigma)
        case "gamma":
            return stats.gamma.logpdf(y, shape * w, scale=mu / (shape * w))
        case "weibull":
            return w * stats.weibull_min.logpdf(y, shape, scale=mu / special.gamma(1 + 1 / shape))
        case "inverse_gaussian":
            return stats.invgauss.logpdf(y, mu / (shape * w), scale=shape * w)
    return stats.binom.logpmf(y, w, mu)


def correlation_matrix(entries, width):
    matrix = np.eye(width)
    for (a, b), entry in zip(combinations(range(width), 2), entries, strict=True):
        matrix[a, b] = matrix[b, a] = entry
    return matrix


@dataclass
class Term:
    group: str
    index: np.ndarray
    columns: dict
    structure: str = "us"
    hom: bool = False

    def __post_init__(self):
        self.Z, self.width = np.column_stack(list(self.columns.values())), len(self.columns)
        self.sds = [f"sd_{name}|{self.group}" for name in (["*"] if self.hom else self.columns)]
        pairs = [f"{later}.{earlier}" for earlier, later in combinations(self.columns, 2)]
        own = {"us": pairs, "diag": []}.get(self.structure, ["rho"])
        self.cors = [f"cor_{name}|{self.group}" for name in own]

    def covariance(self, at):
        sds, cors = [at[name] for name in self.sds], [at[name] for name in self.cors]
        apart = linalg.toeplitz(np.arange(self.width))
        if self.structure == "us":
            return correlation_matrix(cors, self.width) * np.outer(sds, sds)
        power = apart if self.structure == "ar1" else apart > 0
        return (cors[0] if cors else 0.0) ** power * np.outer(sds, sds)

    def on_orthogonal_columns(self, at):
        """The sds and correlations of the same effects, with Z = (orthogonal columns) R."""
        R = linalg.cholesky(self.Z.T @ self.Z / len(self.Z))
        covariance = R @ self.covariance(at) @ R.T
        sds = np.sqrt(np.diag(covariance))
        cors = (covariance / np.outer(sds, sds))[np.triu_indices(self.width, 1)]
        return dict(zip(self.sds + self.cors, [*sds, *cors], strict=True))


@dataclass
class Textbook:
    """`priors` is by each parameter's own name. A point `at` also has each group's effects."""

    y: np.ndarray
    columns: dict
    terms: list
    family: str = "gaussian"
    link: str = "identity"
    weights: np.ndarray | float = 1.0
    offset: np.ndarray | float = 0.0
    priors: dict = field(default_factory=dict)

    def __post_init__(self):
        self.X = np.column_stack(list(self.columns.values()))
        self.weights, self.offset = (v + np.zeros(len(self.y)) for v in (self.weights, self.offset))
        # The default priors' numbers come from the rows that are not at a point mass.
        self.base, points = MIXTURES.get(self.family, (self.family, []))
        self.rows = ~np.isin(self.y, points)
        self.response = (self.y / self.weights if self.base in BINARY else self.y)[self.rows]
        if self.base == "lognormal":
            self.response = np.log(self.response)
        if self.family == "shifted_lognormal":
            self.response = np.log(self.y - self.y.min() ** 2 / self.y.mean())
        ordinal = self.family == "cumulative"
        self.thresholds = [f"{k}|{k + 1}" for k in range(1, self.y.max())] if ordinal else []

    def coordinates(self, at):
        """The point on the scales where the priors are stated. The density is over these."""
        stated = dict(at)
        for term in filter(self._is_orthogonalised, self.terms):
            stated |= term.on_orthogonal_columns(at)
        if "shape" in at and "shape" not in self.priors:
            unit = self.y.mean() if self.family == "inverse_gaussian" else 1
            stated["shape"] = (unit / at["shape"]) ** (1 if self.family == "weibull" else 0.5)
        if "phi" in at and self.family != "nbinom1":
            stated["phi"] = at["phi"] ** -0.5
        return stated

    def log_density(self, at, prior_only=False):
        stated, beta = self.coordinates(at), np.array([at[name] for name in self.columns])
        total = self._coefficients(beta) + self._thresholds(at, beta) + self._auxiliary(stated)
        eta = self.X @ beta + self.offset
        for term in self.terms:
            effects = at[term.group]
            total += self._sds(term, stated) + self._correlations(term, stated)
            total += np.sum(stats.multivariate_normal.logpdf(effects, cov=term.covariance(at)))
            eta = eta + (term.Z * effects[term.index]).sum(axis=1)
        if prior_only:
            return total
        return total + log_likelihood(self.family, self.link, self.y, self.weights, eta, at).sum()

    def scale(self, unit=1.0):
        y = self.response
        if self.link == "identity" and self.family != "shifted_lognormal":
            return np.std(y - self.offset[self.rows], ddof=1)
        slope = {"inverse": y.mean() ** -2, "sqrt": 0.5 / np.sqrt(abs(y.mean()))}.get(self.link)
        return unit if slope is None else np.std(y, ddof=1) * slope

    def intercept_only_fit(self):
        """The intercept at which the fitted values average to the mean response."""
        w, offset, is_binary = self.weights[self.rows], self.offset[self.rows], self.base in BINARY
        half = 0.5 if is_binary or self.base in COUNTS else 0
        mean = (w @ self.response + half) / (w.sum() + is_binary)
        near = LINKS[self.link](mean) - np.average(offset, weights=w)
        if self.link in ("inverse", "sqrt"):
            return near  # With an offset these links may have no such intercept, or several.

        def excess(intercept):
            return np.average(MEANS[self.link](intercept + offset), weights=w) - mean

        return optimize.brentq(excess, near - 5, near + 5)

    def default_coefficients(self):
        """The mean and covariance of their joint normal."""
        X = self.X - self.X.mean(axis=0) if self.thresholds else self.X
        level = 0.0 if self.thresholds else self.intercept_only_fit()
        mean = np.linalg.lstsq(X, np.full(len(X), level))[0]
        return mean, (2.5 * self.scale()) ** 2 * np.linalg.inv(X.T @ X / len(X))

    def _coefficients(self, beta):
        mean, covariance = self.default_coefficients()
        own = {k: self.priors[name] for k, name in enumerate(self.columns) if name in self.priors}
        total = stats.multivariate_normal.logpdf(beta, mean, covariance)
        if given := list(own):  # The joint over the margin of these is the conditional.
            margin = mean[given], covariance[np.ix_(given, given)]
            total -= stats.multivariate_normal.logpdf(beta[given], *margin)
        return total + sum(log_prior(text, beta[k]) for k, text in own.items())

    def _thresholds(self, at, beta):
        if not self.thresholds:
            return 0.0
        counts = np.bincount(self.y, self.weights)[1:] + 0.5
        centres = LINKS[self.link](counts.cumsum()[:-1] / counts.sum())
        shift = np.mean(self.X @ beta + self.offset)
        return sum(
            self._prior(name, at, stats.norm, centre + shift, 2.5)
            for name, centre in zip(self.thresholds, centres, strict=True)
        )

    def _auxiliary(self, stated):
        residual = np.std(self.response, ddof=1)
        dispersion = max((residual**2 + 0.5) / (self.response.mean() + 0.5), 1)
        if self.family in ("gaussian", "lognormal", "student"):
            residual *= np.sqrt(self.weights.mean())
        defaults = {
            "sigma": (stats.t, 3, 0, residual),
            "shape": (stats.expon,),
            "nu": (stats.gamma, 2, 0, 10),
            "phi": (stats.t, 3, 0, dispersion) if self.family == "nbinom1" else (stats.expon,),
            "beta": (stats.t, 3, 0, residual),
            "ndt": (stats.uniform, 0, self.y.min()),
            "cutoff_gap": (stats.gamma, 2, 0, 1 / 0.3),
            **dict.fromkeys(["zi", "hu", "zoi", "coi", "lower_cutoff"], (stats.uniform,)),
        }
        return sum(self._prior(k, stated, *v) for k, v in defaults.items() if k in stated)

    def _sds(self, term, stated):
        sizes = np.sqrt(np.atleast_1d(np.mean(term.Z**2, axis=None if term.hom else 0)))
        if self._is_orthogonalised(term):
            sizes = np.ones(term.width)
        return sum(
            self._prior(name, stated, stats.t, 3, 0, self.scale(unit=2.5) / size)
            for name, size in zip(term.sds, sizes, strict=True)
        )

    def _correlations(self, term, stated):
        if not term.cors:
            return 0.0
        text = self.priors.get(term.cors[0], "lkj(2)" if term.structure == "us" else "")
        if text.startswith("lkj"):
            matrix = correlation_matrix([stated[name] for name in term.cors], term.width)
            return (arguments(text)[0] - 1) * np.log(np.linalg.det(matrix))
        lowest = -1 / (term.width - 1) if term.structure == "cs" else -1
        return self._prior(term.cors[0], stated, stats.beta, 2, 2, lowest, 1 - lowest)

    def _prior(self, name, at, default, *numbers):
        if name in self.priors:
            return log_prior(self.priors[name], at[name])
        return default.logpdf(at[name], *numbers)

    def _is_orthogonalised(self, term):
        return term.structure == "us" and not set(term.sds + term.cors) & set(self.priors)
