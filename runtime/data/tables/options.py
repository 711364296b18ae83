"""The options of `read_table`, checked once for every format."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from lmer2stan.grammar import DataError, OptionError

BLANKS = r"\s+"
USUAL_MISSING = frozenset({"", "NA", "."})
_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "blanks": BLANKS}

Marker = str | float


@dataclass(frozen=True)
class ReadOptions:
    """None leaves the choice to the reader."""

    sep: str | None
    decimal: str | None
    encoding: str | None
    missing: frozenset[str]
    header: int | None  # This is the line of the names, counted from 1, or 0 if there is none.
    sheet: str | int | None
    text: frozenset[str]  # These columns keep their spelling.


def checked_options(
    sep: str | None,
    decimal: str | None,
    encoding: str | None,
    na: Marker | Iterable[Marker] | None,
    header: int | None,
    sheet: str | int | None,
    text: str | Iterable[str] | None,
) -> ReadOptions:
    if sep is not None:
        sep = _SEPARATOR_NAMES.get(sep, sep)
        usable = isinstance(sep, str) and len(sep.encode()) == 1 and sep not in '"\r\n'
        if not usable and sep != BLANKS:
            raise OptionError(f'sep must be one ASCII character, "tab" or "blanks", not {sep!r}.')
    if decimal not in (None, ".", ","):
        raise OptionError(f'decimal must be "." or ",", not {decimal!r}.')
    if encoding is not None:
        try:
            "".encode(encoding)
        except (LookupError, TypeError):
            raise OptionError(
                f'There is no encoding called {encoding!r}. Common ones are "cp1252" and "utf-8".'
            ) from None
    header, sheet = _whole(header), _whole(sheet)
    if header is not None and header is not False and not (isinstance(header, int) and header > 0):
        raise OptionError(
            "header is the line that holds the column names, counted from 1, "
            f"or False if there is none; not {header!r}."
        )
    line = None if header is None else int(header)
    verbatim = frozenset(str(name) for name in _as_several(text) if name is not None)
    return ReadOptions(sep, decimal, encoding, _missing_markers(na), line, sheet, verbatim)


def _as_several(given: object) -> Iterable[object]:
    return given if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _whole(value: Any) -> Any:
    """R hands over 4 as 4.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _missing_markers(na: Marker | Iterable[Marker] | None) -> frozenset[str]:
    if na is None:
        return USUAL_MISSING
    markers = frozenset(str(_whole(marker)).strip() for marker in _as_several(na)) or frozenset(
        {""}
    )
    # Adding is the safe reading: na=-999 must not quietly turn NA into a level.
    return markers if "" in markers else markers | USUAL_MISSING


def choose_table(names: Sequence[str], sheet: str | int | None, kind: str) -> str:
    """Which of a file's tables to read. Taking the first unasked could fit the wrong data."""
    if not names:
        raise DataError(f"It holds no {kind}.")
    if sheet is None and len(names) == 1:
        return names[0]
    if sheet in names:
        return str(sheet)
    if str(sheet).isdecimal() and 1 <= int(str(sheet)) <= len(names):
        return names[int(str(sheet)) - 1]
    problem = f"more than one {kind}" if sheet is None else f"no {kind} {sheet!r}"
    raise DataError(
        f"It holds {problem}. Set the sheet option to one of {', '.join(map(repr, names))}."
    )
