"""Ways to declare a program's data, and the data that most programs have."""

from ..roles import ModelData, Role, RowData
from .tree import Expr, Global, Type, typed


def data(name: str, type_: Type, comment: str, role: Role, owner: str = "") -> Global:
    """The runtime supplies it by its role, so its name is written only where it is used."""
    return Global(_owned(name, owner), "data", type_, comment, role, owner)


def count(name: str, comment: str, role: Role, owner: str = "", least: int = 1) -> Global:
    return data(name, typed("int", lower=least), comment, role, owner)


def derived(name: str, type_: Type, comment: str, value: Expr) -> Global:
    return Global(name, "transformed data", type_, comment, value=value)


def statistic(
    name: str, type_: Type, comment: str, value: Expr, owner: str = "", role: Role | None = None
) -> Global:
    """A function of the design. The runtime evaluates `value`, unless `role` has a cheaper way."""
    return Global(_owned(name, owner), "statistic", type_, comment, role, owner, value)


def indexes(size: Expr, upper: Expr | None = None) -> Type:
    return typed("int", array=(size,), lower=1, upper=upper)


def levels(stem: str, group: str) -> Global:
    return count("J", f"The number of levels of {group}.", ModelData.N_LEVELS, stem)


def term_width(stem: str, label: str) -> Global:
    return count("Q", f"The number of columns of {label}.", ModelData.WIDTH, stem)


def term_design(stem: str, label: str, width: Expr) -> Global:
    return data("Z", typed("matrix", N, width), f"The columns of {label}.", RowData.Z, stem)


def offset_of(predictor: str) -> Global:
    comment = f"These are added to the linear predictor of {predictor}."
    return data("offsets", ROW_VALUES, comment, RowData.OFFSET, predictor)


def _owned(name: str, owner: str) -> str:
    return f"{name}_{owner}" if owner else name


N = count("N", "The number of rows.", RowData.N_ROWS)
P = count("P", "The number of fixed effects.", ModelData.N_COEFFICIENTS)
X = data("X", typed("matrix", N, P), "The columns of the fixed effects.", RowData.X)
CATEGORIES = count("C", "The number of response categories.", RowData.N_CATEGORIES, least=2)
ROW_VALUES = typed("vector", N)
WEIGHTS = data("weights", typed("vector", N, lower=0), "Each row's weight.", RowData.WEIGHTS)
OFFSET = data("offsets", ROW_VALUES, "These are added to the linear predictor.", RowData.OFFSET)
TRIALS = data(
    "trials", typed("int", array=(N,), lower=0), "Each row's number of trials.", RowData.TRIALS
)
