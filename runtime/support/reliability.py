"""Whatever is derived from a fit that failed its checks says so."""

import warnings
from collections.abc import Callable, Collection
from contextvars import ContextVar
from functools import wraps
from inspect import isfunction
from typing import Any, TypeVar

import pandas as pd

from .estimates import Estimates

Facade = TypeVar("Facade", bound=type)

# One answer often needs others, and only the one that the user gets is marked.
_is_answering = ContextVar("is_answering", default=False)


class UnreliableFitWarning(UserWarning):
    """A number or an array was derived from a fit whose sampling failed its checks."""


def marks_failed_answers(exempt: Collection[str]) -> Callable[[Facade], Facade]:
    """Covers every public method that is not exempt, so that a new one cannot be forgotten."""

    def decorate(facade: Facade) -> Facade:
        for name, method in list(vars(facade).items()):
            if isfunction(method) and not name.startswith("_"):
                setattr(facade, name, _marking(method, name in exempt))
        return facade

    return decorate


def _marking(method: Callable[..., Any], is_exempt: bool) -> Callable[..., Any]:
    @wraps(method)
    def marked(fit: Any, /, *arguments: Any, **options: Any) -> Any:
        notes = () if is_exempt or _is_answering.get() else fit.failure_notes
        token = _is_answering.set(True)
        try:
            answer = method(fit, *arguments, **options)
        finally:
            _is_answering.reset(token)
        return _with_note(answer, *notes) if notes else answer

    return marked


def _with_note(answer: Any, note: str) -> Any:
    if isinstance(answer, dict):
        return {key: _with_note(value, note) for key, value in answer.items()}
    if isinstance(answer, pd.DataFrame):
        return (answer if isinstance(answer, Estimates) else Estimates(answer)).noting(note)
    warnings.warn(note, UnreliableFitWarning, stacklevel=3)
    return answer
