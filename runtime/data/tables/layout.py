"""How a text file is divided: its separator, its header and where its data begin."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from lmer2stan.grammar import DataError

from .header import SAMPLE_ROWS, LeadingRow, split_header, usual_width
from .numbers import looks_numeric
from .options import BLANKS, ReadOptions

_SEPARATORS = [",", "\t", ";", "|", BLANKS]


@dataclass(frozen=True)
class TextLayout:
    sep: str
    names: list[str]
    sample: Sequence[LeadingRow]  # These are the first rows of data.

    @property
    def width(self) -> int:
        """The number of cells in a row of data. R's write.table gives the row names no name."""
        usual = usual_width(self.sample)
        named = max((k + 1 for k, name in enumerate(self.names) if name), default=0)
        return usual if named <= usual <= len(self.names) + 1 else len(self.names)

    @property
    def columns(self) -> list[tuple[str, ...]]:
        """The cells of the sample's rows of the usual width."""
        width = usual_width(self.sample)
        rows = (row.cells for row in self.sample if len(row.cells) == width)
        return list(zip(*rows, strict=True))


def rows_of(
    text: bytes, sep: str, first_line: int = 1, strict: bool = False
) -> Iterator[LeadingRow]:
    """The rows that are not empty. `strict` refuses text after a closing quote."""
    lines = (line.decode() for line in islice(io.BytesIO(text), first_line - 1, None))
    if sep == BLANKS:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    delimiter = " " if sep == BLANKS else sep
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=sep != " ", strict=strict)
    line = first_line
    try:
        for padded in reader:
            cells = [cell.strip() for cell in padded]
            if any(cells):
                yield LeadingRow(line, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise DataError(
            f"A quotation mark on line {line} is not closed where its cell ends ({error})."
        ) from None


def find_layout(text: bytes, options: ReadOptions) -> TextLayout:
    layouts: list[TextLayout] = []
    refusals = []
    for sep, rows in _samples(text, options).items():
        if sep == BLANKS and any(all(_merit(other)) for other in layouts if other.sep != "\t"):
            break  # Blanks beside a visible separator are padding, or parts of labels.
        try:
            layouts.append(TextLayout(sep, *split_header(rows, options)))
        except DataError as refusal:
            refusals.append(refusal)
    fitting = [layout for layout in layouts if _merit(layout)[0]]
    if refusals and not fitting:
        raise refusals[0]
    first, *others = sorted(fitting or layouts[:1], key=_merit, reverse=True)
    if {first.sep, *(other.sep for other in others)} == {"\t", BLANKS}:
        first, blanks = fitting
        # Tabs may only align the columns, if blanks then give each name a column and more sense.
        names = [*first.names, ""]
        has_unnamed = any(any(c) and not n for n, c in zip(names, first.columns, strict=False))
        is_exact = all(blanks.names) and len(blanks.names) == len(blanks.columns)
        others = [blanks] if is_exact and (has_unnamed or _merit(blanks) > _merit(first)) else []
    else:
        others = [o for o in others if _merit(o) == _merit(first) and o.sep != BLANKS]
    for rival in others:
        names = [{"\t": "tab", BLANKS: "blanks"}.get(one.sep, one.sep) for one in (first, rival)]
        raise DataError(
            f"Its columns could be separated by {names[0]!r} or by {names[1]!r}. "
            "Set the sep option to the right one."
        )
    return first


def _samples(text: bytes, options: ReadOptions) -> dict[str, list[LeadingRow]]:
    """The first rows under each separator that divides most of them."""

    def sample(sep: str) -> list[LeadingRow]:
        return list(islice(rows_of(text, sep, options.header or 1), SAMPLE_ROWS))

    if options.sep:
        return {options.sep: sample(options.sep)}
    start = (options.header or 1) - 1
    head = b"".join(islice(io.BytesIO(text), start, start + 10 * SAMPLE_ROWS))
    samples = {}
    for sep in _SEPARATORS:
        if sep.encode() in head or (sep == BLANKS and (b" " in head or b"\t" in head)):
            rows = sample(sep)
            if rows and usual_width(rows) > 1:
                samples[sep] = rows
    return samples or {",": sample(",")}


def _merit(layout: TextLayout) -> tuple[bool, int]:
    """Whether the names match the rows, and then how many columns come out as numbers."""
    width = usual_width(layout.sample)
    # Where the first name is empty, a further unnamed column cannot be R's row names.
    is_shifted = width > len(layout.names) and not layout.names[0] and any(layout.columns[-1])
    if len(layout.names) < 2 or abs(width - len(layout.names)) > 1 or is_shifted:
        return False, 0
    return True, sum(any(map(looks_numeric, column)) for column in layout.columns)
