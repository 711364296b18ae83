"""Data in, draws out: tables, designs, the pilot, packing, the engines and the results."""

from .batch import Batch, run_batch
from .compiling import Job
from .design import Design, build_design
from .engines import open_session
from .extras import require
from .fitting import fit_job
from .prediction import simulate_response
from .reference import (
    Comparison,
    Thresholds,
    find_rscript,
    live_reference,
    load_reference,
    refuse_beyond_lme4,
)
from .results import Fit, UnreliableFitWarning
from .sampling import Diagnostics, Settings
from .selection import compare_loo
from .storage import load
from .tables import read_if_path, read_table

__all__ = [
    "Batch",
    "Comparison",
    "Design",
    "Diagnostics",
    "Fit",
    "Job",
    "Settings",
    "Thresholds",
    "UnreliableFitWarning",
    "build_design",
    "compare_loo",
    "find_rscript",
    "fit_job",
    "live_reference",
    "load",
    "load_reference",
    "open_session",
    "read_if_path",
    "read_table",
    "refuse_beyond_lme4",
    "require",
    "run_batch",
    "simulate_response",
]
