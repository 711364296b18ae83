"""What a program's data and parameters stand for.

Lowering tags each declaration with one of these, and the runtime matches on them exhaustively. So
a role that nothing supplies is a type error.
"""

from enum import Enum, auto


class RowData(Enum):
    """The rows that the likelihood reads, which may be fewer than the design's."""

    N_ROWS = auto()
    N_CATEGORIES = auto()
    RESPONSE = auto()
    TRIALS = auto()
    WEIGHTS = auto()
    STANDARD_ERRORS = auto()
    OFFSET = auto()
    X = auto()
    Z = auto()
    LEVEL = auto()
    Z_BY_EFFECT = auto()
    N_DISTINCT_ROWS = auto()
    DISTINCT_ROWS = auto()
    ROW_OF_X = auto()


class RangeData(Enum):
    """The rows that are censored or truncated in one way. Their owner names the way."""

    N_ROWS = auto()
    ROWS = auto()
    LOW = auto()
    HIGH = auto()


class ModelData(Enum):
    """Sizes, and the numbers behind the priors."""

    N_OBSERVATIONS = auto()
    N_COEFFICIENTS = auto()
    N_LEVELS = auto()
    WIDTH = auto()
    BASIS = auto()
    COLUMN_MEANS = auto()
    PRIOR_ROWS = auto()
    PRIOR_CENTRE = auto()
    PRIOR_LOG_DETERMINANT = auto()
    PRIOR_LOG_MASS = auto()
    LOST_LOG_LIKELIHOOD = auto()
    THRESHOLD_SPACING = auto()
    DRAW_EFFECTS = auto()


class PilotData(Enum):
    """The constants of the changes of variables, and the sums for the coefficients."""

    SD_MAP_SCALE = auto()
    SD_MAP_WIDTH = auto()
    REFERENCE_BETA = auto()
    TO_BETA = auto()
    BETA_LOG_DETERMINANT = auto()
    WHOLE_CROSS = auto()
    PRIOR_CROSS = auto()
    PILOT_FACTOR = auto()
    N_TRIANGLE = auto()
    TRIANGLE = auto()
    N_SHARED = auto()
    FACTOR_WITHOUT_EFFECTS = auto()
    BETA_CENTRE = auto()
    BETA_FACTOR = auto()
    BETA_BY_BOUNDED = auto()
    BETA_BY_EFFECTS = auto()


class NestData(Enum):
    """The sums from which a nest's effects are eliminated."""

    N_PATTERNS = auto()
    PATTERN = auto()
    PATTERN_SIZES = auto()
    PATTERN_ENDS = auto()
    PLACE = auto()
    R_ENTRIES = auto()
    R_MATRICES = auto()
    PROJECTIONS = auto()
    OUTER_PROJECTIONS = auto()
    WITHIN = auto()
    CROSS_TERMS = auto()
    INNER_SUMS = auto()
    N_LINKS = auto()
    LINK_ENTRIES = auto()
    LINK_SHARES = auto()
    LINK_ENDS = auto()
    PARENT = auto()
    CHILDREN = auto()
    CHILDREN_ENDS = auto()


class Sampled(Enum):
    """The parameters that the sampler moves."""

    AUXILIARY = auto()
    BETA = auto()
    STANDARDISED_BETA = auto()
    THRESHOLDS = auto()
    THRESHOLD_GAPS = auto()
    SD = auto()
    UNBOUNDED_SD = auto()
    CORRELATION_FACTOR = auto()
    CORRELATION = auto()
    NON_CENTRED_EFFECTS = auto()
    STANDARDISED_EFFECTS = auto()


Role = RowData | RangeData | ModelData | PilotData | NestData | Sampled
