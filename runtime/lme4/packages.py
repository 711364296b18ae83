"""Which of R's packages a model is compared with: lme4 if it has the model, or else glmmTMB."""

from ..data.design.design import Design
from ..posterior.fitted import Fitted
from .families import has_counterpart
from .glmmtmb import glmmtmb_reference, refuse_beyond_glmmtmb
from .live import lme4_reference
from .reference import Reference
from .request import refuse_beyond_lme4


def _is_for_lme4(design: Design) -> bool:
    return has_counterpart(design.family) and design.formula.is_lme4


def refuse_incomparable(design: Design) -> None:
    (refuse_beyond_lme4 if _is_for_lme4(design) else refuse_beyond_glmmtmb)(design)


def live_reference(fit: Fitted, data: object) -> Reference:
    return lme4_reference(fit, data) if _is_for_lme4(fit.design) else glmmtmb_reference(fit)
