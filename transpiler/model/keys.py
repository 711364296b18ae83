"""Finds each parameter's prior among those that the user stated."""

from collections.abc import Mapping, Sequence

from lmer2stan.grammar import PriorError, suggest

from ..priors import Address, Bounds, Prior, overlap, read_brms_priors, read_prior
from .ir import Parameter

Key = str | Address
Given = Mapping[str, str] | str | None


class StatedPriors:
    """It remembers every key that was asked for, so that one which matches nothing is refused."""

    def __init__(self, given: Given) -> None:
        self._priors: dict[Key, tuple[Prior, Bounds]] = {}
        if isinstance(given, str):
            self._priors.update(read_brms_priors(given).items())
        elif isinstance(given, Mapping | None):
            pairs = (given or {}).items()
            self._priors = {key: (read_prior(key, text), (None, None)) for key, text in pairs}
        else:
            raise PriorError(
                "priors must map names to distributions, as {'Days': 'normal(0, 10)'} does, or be "
                "brms's calls as text: 'prior(normal(0, 10), class = b)'."
            )
        self._is_brms = isinstance(given, str)
        self._asked: dict[Key, None] = {}

    def find(self, keys: Sequence[Key]) -> Key | None:
        """The first of these keys that has a prior."""
        self._asked |= dict.fromkeys(keys)
        return next((key for key in keys if key in self._priors), None)

    def parameter(
        self, name: str, default: Prior, classes: Sequence[Key], within: Bounds = (None, None)
    ) -> Parameter:
        """`classes` are its keys besides its name, from the narrowest to the widest."""
        keys = [name, *classes]
        if (key := self.find(keys)) is None:
            return Parameter(name, default, within)
        # As in brms, a class's bounds also hold for a member that has a prior of its own.
        ranges = [within, *(self._priors[other][1] for other in keys if other in self._priors)]
        is_centred = isinstance(key, Address) and key.kind == "Intercept"
        return Parameter(
            name, default, overlap(*ranges), self._priors[key][0], str(key), is_centred
        )

    def refuse_unmatched(self, has_data: bool) -> None:
        asked = [str(key) for key in self._asked if isinstance(key, Address) == self._is_brms]
        for key in self._priors:
            if key not in self._asked:
                known = ("; " if self._is_brms else ", ").join(asked[:40])
                hint = "" if has_data else " Single parameters have names only once there are data."
                raise PriorError(
                    f"The prior for {str(key)!r} matches no parameter.{suggest(str(key), asked)} "
                    f"This model has: {known}.{hint}"
                )
