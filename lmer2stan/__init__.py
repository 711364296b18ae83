"""Compile lme4 formulas to Stan, and get the exact posterior."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

# In a checkout the three folders stand beside this one; installed, they are inside it.
if (Path(__file__).parent.parent / "grammar" / "errors.py").exists():
    __path__.append(str(Path(__file__).parent.parent))

from .api import design, fit, transpile
from .comparing import compare
from .grammar import DataError, EngineError, Error, FormulaError, OptionError, PriorError
from .many import fit_many
from .program import Program
from .simulating import simulate

if TYPE_CHECKING:
    from .runtime import (
        Comparison,
        Design,
        Diagnostics,
        Fit,
        UnreliableFitWarning,
        compare_loo,
        load,
        read_table,
    )

__version__ = "0.3.0"
__all__ = [
    "Comparison",
    "DataError",
    "Design",
    "Diagnostics",
    "EngineError",
    "Error",
    "Fit",
    "FormulaError",
    "OptionError",
    "PriorError",
    "Program",
    "UnreliableFitWarning",
    "compare",
    "compare_loo",
    "design",
    "fit",
    "fit_many",
    "load",
    "read_table",
    "simulate",
    "transpile",
]


def __getattr__(name: str) -> Any:
    """The runtime needs pandas, which emitting a program should not have to wait for."""
    if name not in __all__:
        raise AttributeError(f"module 'lmer2stan' has no attribute {name!r}")
    from . import runtime

    return getattr(runtime, name)


def __dir__() -> list[str]:
    return __all__
