"""The engine's variables, read as the model's parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmer2stan.transpiler import GroupEffects, Model

from ..support.arrays import Floats, Indices


def wanted_variables(model: Model, with_effects: bool) -> list[str]:
    names = ["beta"] if model.coefficients else []
    names += _family_variables(model).values()
    for term in model.terms:
        names += [term.output("sd"), term.output("b")] if with_effects else [term.output("sd")]
        names += [term.output("cor"), term.output("Lambda")] if term.cors else []
    return names


def _family_variables(model: Model) -> dict[str, str]:
    thresholds = {"thresholds": "thresholds"} if model.thresholds else {}
    return {own.name: own.variable for own in model.auxiliary} | thresholds


@dataclass(frozen=True, eq=False)
class Posterior:
    model: Model
    variables: dict[str, Floats]  # Each is (chains, draws, ...).

    @property
    def shape(self) -> tuple[int, int]:
        chains, draws = next(iter(self.variables.values())).shape[:2]
        return chains, draws

    @property
    def n_draws(self) -> int:
        return self.shape[0] * self.shape[1]

    def pooled(self, name: str) -> Floats:
        """Joins a variable's chains and flattens its own axes, which gives (draws, size)."""
        return self.variables[name].reshape(self.n_draws, -1)

    @property
    def beta(self) -> Floats:
        return self.pooled("beta") if self.model.coefficients else np.empty((self.n_draws, 0))

    @property
    def auxiliary(self) -> dict[str, Floats]:
        """The family's parameters are (draws, 1), and the thresholds are (draws, thresholds)."""
        return {name: self.pooled(own) for name, own in _family_variables(self.model).items()}

    def auxiliary_at(self, draws: Indices | slice) -> dict[str, Floats]:
        return {name: values[draws] for name, values in self.auxiliary.items()}

    def factor(self, term: GroupEffects) -> Floats:
        """Returns Lambda in the elimination's basis, as (draws, width, width)."""
        if term.cors:
            return self.pooled(term.output("Lambda")).reshape(-1, term.width, term.width)
        return self.pooled(term.output("sd"))[:, :, None] * np.eye(term.width)

    @cached_property
    def factors(self) -> dict[str, Floats]:
        """Returns every term's Lambda, by stem."""
        return {term.stem: self.factor(term) for term in self.model.terms}

    @cached_property
    def reported(self) -> Floats:
        """Returns (parameters, chains, draws), in the order of the model's parameters."""
        parts = [self.pooled("thresholds")] if self.model.thresholds else []
        parts.append(self.beta)
        for term in self.model.terms:
            parts.append(self.pooled(term.output("sd")))
            if term.has_correlation_matrix:
                rows, columns = np.triu_indices(term.width, 1)
                parts.append(self.pooled(term.output("cor"))[:, rows * term.width + columns])
            elif term.cors:
                parts.append(self.pooled(term.output("cor")))
        parts += [self.pooled(parameter.variable) for parameter in self.model.auxiliary]
        return np.ascontiguousarray(np.hstack(parts).T).reshape(-1, *self.shape)
