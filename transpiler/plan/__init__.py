"""Which form a program takes, and how it treats each part of the model."""

from .choosing import Facts, arrange, plan_direct, plan_fast
from .ir import FORMS, Block, Nest, NestPlan, Plan
