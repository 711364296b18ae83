"""How numbers are spelled, and which decimal mark a file uses."""

import re
from collections.abc import Iterable, Sequence

from lmer2stan.grammar import DataError

OTHER_MARK = {".": ",", ",": "."}
EXACT_INTEGERS = 2**53  # From here up, floats cannot tell neighbouring integers apart.
TWO_PARTS = re.compile(r"\d+\.\d+")


def _plain(mark: str) -> re.Pattern[str]:
    digits = rf"(\d+([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?"
    return re.compile(rf"[+-]?({digits}|inf|infinity|nan)", re.ASCII | re.IGNORECASE)


def _grouped(mark: str) -> re.Pattern[str]:
    return re.compile(rf"[+-]?[1-9]\d?\d?([{OTHER_MARK[mark]}]\d\d\d)+([{mark}]\d*)?", re.ASCII)


# Both are keyed by the decimal mark: "1,234.5" is GROUPED["."].
PLAIN = {mark: _plain(mark) for mark in OTHER_MARK}
GROUPED = {mark: _grouped(mark) for mark in OTHER_MARK}
_ANY_SPELLING = re.compile(
    "|".join(spelling.pattern for spelling in [*PLAIN.values(), *GROUPED.values()]),
    re.ASCII | re.IGNORECASE,
)
_TYPOGRAPHY = {0x2212: "-", 0x2013: "-"} | {0xFEE0 + ord(c): c for c in "0123456789+-.,"}
_GAP = "[ '\u00a0\u2009\u2019\u202f]"
_SPACED = re.compile(rf"[+-]?[1-9]\d?\d?({_GAP}\d\d\d)+([.,]\d*)?")


def looks_numeric(text: str) -> bool:
    """Whether `text` is a number under either decimal mark."""
    return _ANY_SPELLING.fullmatch(text) is not None


def mostly_numeric(labels: Sequence[str]) -> bool:
    """Whether a column with these distinct values was meant to hold numbers."""
    first = labels[:1000]
    return 2 * sum(map(looks_numeric, first)) >= len(first) > 0


def without_typography(text: str) -> str:
    """Undo typeset minus signs, full-width digits and the gap in 1 234. Other text is kept."""
    plain = text if text.isascii() else text.translate(_TYPOGRAPHY)
    if _SPACED.fullmatch(plain):
        return re.sub(_GAP, "", plain)
    return plain if plain == text or looks_numeric(plain) else text


def evident_mark(columns: Iterable[Sequence[str]], sep: str) -> str | None:
    """The decimal mark that the columns' distinct values prove, if any. 1,234 proves nothing."""
    values = [label for labels in columns if mostly_numeric(labels) for label in labels]
    points, commas = (
        sum(_is_decimal(value, mark) and not _may_be_thousands(value, mark) for value in values)
        for mark in ".,"
    )
    # Semicolons are what spreadsheets write where the comma is the decimal mark. With other
    # separators a lone 12,5 is more likely a slip.
    if sep != "," and commas > max(points, 0 if sep == ";" else 1):
        return ","
    return "." if points else None


def refuse_possible_thousands(name: str, labels: Sequence[str], sep: str) -> None:
    """In a file with no evident mark, 1,234 could be a thousand times smaller than it looks."""
    if not mostly_numeric(labels):
        return
    for mark in ",." if sep == ";" else ",":
        for label in labels:
            if _is_decimal(label, mark) and _may_be_thousands(label, mark):
                raise DataError(
                    f"In column {name!r}, {label!r} could be {label.replace(mark, '.')} or "
                    f'{label.replace(mark, "")}. Set the decimal option to "{mark}" for the first '
                    f'or to "{OTHER_MARK[mark]}" for the second.'
                )


def _is_decimal(text: str, mark: str) -> bool:
    return mark in text and PLAIN[mark].fullmatch(text) is not None


def _may_be_thousands(text: str, mark: str) -> bool:
    return GROUPED[OTHER_MARK[mark]].fullmatch(text) is not None
