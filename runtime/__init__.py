"""Data in, draws out: tables, designs, the pilot, packing, the engines and the results."""

from .analysis.loo.ranking import compare_loo
from .analysis.simulation.drawing import simulate_response
from .batch.running import Batch, run_batch
from .data.design.build import build_design
from .data.design.design import Design
from .data.tables.formats import read_if_path, read_table
from .fit import Fit, fit_job, load
from .fitting.engines.client import open_session
from .fitting.job import Job
from .fitting.sampling.diagnostics import Diagnostics
from .fitting.sampling.settings import Settings
from .lme4.comparison import Comparison
from .lme4.packages import live_reference, refuse_incomparable
from .lme4.reference import load_reference
from .lme4.rscript import find_rscript
from .lme4.verdicts import Thresholds
from .support.extras import require
from .support.reliability import UnreliableFitWarning
