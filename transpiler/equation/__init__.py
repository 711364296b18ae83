"""A model in multilevel notation."""

from .composition import Column, Composition, Regressor
from .document import Equation, write_equation
