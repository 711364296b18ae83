"""Some of a program's rows, which its transformed data find once."""

from dataclasses import dataclass

from ..stan.tree import Expr, call, typed
from ..stan.variables import derived, indexes


@dataclass(frozen=True)
class RowSet:
    name: str  # Variables that hold only these rows end in it.
    size: Expr
    rows: Expr

    @classmethod
    def of(cls, name: str, condition: str, rows: Expr) -> "RowSet":
        comment = f"The number of rows in which {condition}."
        size = derived(f"n_{name}", typed("int"), comment, call("size", rows))
        return cls(
            name, size, derived(f"rows_{name}", indexes(size), "These are those rows.", rows)
        )
