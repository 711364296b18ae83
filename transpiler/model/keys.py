"""Finds each parameter's prior among those that the user stated."""

from collections.abc import Mapping

from lmer2stan.grammar import PriorError, suggest

from ..priors import Bounds, Prior, read_prior
from .ir import Parameter


class StatedPriors:
    """It remembers every key that was asked for, so that one which matches nothing is refused."""

    def __init__(self, priors: Mapping[str, str] | None) -> None:
        if not isinstance(priors, Mapping | None):
            raise PriorError("priors must map names to distributions: {'Days': 'normal(0, 10)'}.")
        self.priors = {key: read_prior(key, text) for key, text in (priors or {}).items()}
        self._asked: dict[str, None] = {}

    def find(self, *keys: str) -> str | None:
        """The first of these keys that has a prior."""
        self._asked |= dict.fromkeys(keys)
        return next((key for key in keys if key in self.priors), None)

    def parameter(
        self, name: str, default: Prior, *classes: str, within: Bounds = (None, None)
    ) -> Parameter:
        key = self.find(name, *classes)
        return Parameter(name, default, within, None if key is None else self.priors[key], key)

    def refuse_unmatched(self, has_data: bool) -> None:
        for key in self.priors:
            if key not in self._asked:
                known = ", ".join(list(self._asked)[:40])
                hint = "" if has_data else " Single parameters have names only once there are data."
                raise PriorError(
                    f"The prior for {key!r} matches no parameter.{suggest(str(key), self._asked)} "
                    f"This model has: {known}.{hint}"
                )
