"""Every refusal. They live in the lowest layer so that all the others can raise them."""

from collections.abc import Iterable

from .source import Span


class Error(Exception):
    """A refusal whose message names the cause and the way out."""


class FormulaError(Error):
    """The formula cannot be read, or means nothing."""

    def __init__(self, reason: str, span: Span | None = None) -> None:
        super().__init__(reason, span)
        self.reason = reason
        self.span = span

    def __str__(self) -> str:
        return self.reason if self.span is None else f"{self.reason}\n{self.span.underlined()}"


class DataError(Error):
    """The data do not fit the formula or the family."""


class PriorError(Error):
    """A prior cannot be honoured."""


class OptionError(Error, ValueError):
    """An option has a value that it cannot take."""


class EngineError(Error):
    """The sampler could not be run."""


def suggest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Offer the nearest known word, if one is near, in a sentence that starts with a blank."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(word.casefold(), by_folded, n=1, cutoff=cutoff)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
