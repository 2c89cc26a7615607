"""The paper's nine suites."""

from repairkit.paper.suites.abstention import GATING, TAILS, VARIANCE_BOUND
from repairkit.paper.suites.clipped_mean import RATE_SELECTED, STEIN, TARGETS
from repairkit.paper.suites.robustness import CONTAMINATION, STRESS
from repairkit.paper.suites.strength import STRENGTH

SUITES = {
    suite.name: suite
    for suite in (
        TARGETS,
        TAILS,
        GATING,
        STRENGTH,
        RATE_SELECTED,
        STEIN,
        CONTAMINATION,
        STRESS,
        VARIANCE_BOUND,
    )
}
