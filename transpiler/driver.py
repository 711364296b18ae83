"""From a model and a plan to the text of a program, and what it needs from the runtime."""

from dataclasses import dataclass
from functools import lru_cache

from .lower import lower
from .model import Model
from .plan import Plan
from .stan.printer import print_program
from .stan.tree import Global


@dataclass(frozen=True)
class Compiled:
    model: Model
    plan: Plan
    code: str
    data: tuple[Global, ...] = ()
    parameters: tuple[Global, ...] = ()


@lru_cache(maxsize=16)  # A batch compiles the same model for every subset.
def compile_model(model: Model, plan: Plan, is_normalised: bool = False) -> Compiled:
    """A normalised program keeps every constant, so its density integrates to the evidence."""
    tree, declared = lower(model, plan, is_normalised)
    data, parameters = (
        tuple(item for item in declared if item.home == home) for home in ("data", "parameters")
    )
    return Compiled(model, plan, print_program(tree), data, parameters)
