"""Libraries that only some users need, imported when they are first used."""

import importlib
from types import ModuleType

from lmer2stan.grammar import Error


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra of lmer2stan brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Error(
            f"This needs {module}, which could not be imported ({error}). "
            f'Install it with: pip install "lmer2stan[{extra}]"'
        ) from error
