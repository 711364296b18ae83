"""R's as.Date()."""

import datetime

import numpy as np

from lmer2stan.grammar import DataError, deparse

from .invocation import Invocation
from .labels import row_name
from .values import Factor, Numbers, as_factor, labelled

_EPOCH = datetime.date(1970, 1, 1)


def as_date(call: Invocation) -> Numbers:
    """Days since 1970, labelled as dates. A time keeps the day of its own zone."""
    x = call.vector("x")
    if isinstance(x, Numbers) and (x.labels is None or x.labels.unit is None):
        raise call.refusal("x", "dates, times or text, since numbers do not say where days start")
    labels = as_factor(x).without_unused()
    is_text = isinstance(x, Factor) and x.unit in (None, "codes")
    pattern = call.labels("format")[0] if is_text and call.has("format") else None
    dates = []
    for code, label in enumerate(labels.levels):
        text = label.strip() if pattern else label.strip().replace("/", "-").replace("T", " ")
        try:
            day = text if pattern else text.partition(" ")[0]
            dates.append(datetime.datetime.strptime(day, pattern or "%Y-%m-%d").date())
        except ValueError:
            place = f" in {row_name(np.argmax(labels.codes == code))}" if x.per_row else ""
            raise DataError(
                f"{deparse(call.call)} cannot read {label!r}{place}. Correct it, or give the "
                'format of the whole text: "%d/%m/%Y" for day first, "%m/%d/%Y" for month first.'
            ) from None
    days = np.array([*((date - _EPOCH).days for date in dates), np.nan])[labels.codes]
    named = labelled(labels.codes, [date.isoformat() for date in dates], x.per_row)
    return Numbers(days, x.per_row, labels=named.with_levels(sorted(named.levels)))
