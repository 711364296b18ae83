"""A model and a plan to a Stan tree."""

from .program import lower
