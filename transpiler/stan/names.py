"""The one place where users' names become Stan identifiers."""

import re
import unicodedata
from collections.abc import Iterable

ORTHOGONAL = "_ortho"
_LONGEST = 40
# Stems end the names of functions too, where Stan gives these endings a meaning.
_ENDING = re.compile(r"(^|_)(lp|rng|log|jacobian|lu?p[dm]f|l?cdf|lccdf)$")


def of_family(name: str) -> str:
    """The variable for a family's parameter. In every program, beta is the coefficients."""
    return "beta_of_family" if name == "beta" else name


def stems(labels: Iterable[str]) -> list[str]:
    """A distinct identifier stem for each label.

    A stem only ever follows a one-word prefix (`sd_`, `b_`) that starts no other name, so it
    cannot collide with Stan's reserved words or with ours.
    """
    taken: set[str] = set()
    chosen = []
    for label in labels:
        plain = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode()
        base = "_".join(re.findall("[A-Za-z0-9]+", plain[:_LONGEST])) or "group"
        stem, count = base, 1
        while stem in taken or stem + ORTHOGONAL in taken or _ENDING.search(stem):
            count += 1
            stem = f"{base}_{count}"
        taken |= {stem, stem + ORTHOGONAL}
        chosen.append(stem)
    return chosen
