"""The suites, by their names on the command line.

A suite is a function from a `SuiteRunner` to `SuiteResult`. Its docstring is its title and its
setting, as the report shows them.
"""

from repairkit.paper.suites import (
    abstention,
    adaptive,
    clipped_mean,
    frontier,
    robustness,
    sign_blind,
    strength,
)

SUITES = {
    "targets": clipped_mean.targets,
    "tails": abstention.tails,
    "gating": abstention.gating,
    "strength": strength.strength,
    "rate-selected": clipped_mean.rate_selected,
    "stein": clipped_mean.stein,
    "contamination": robustness.contamination,
    "stress": robustness.stress,
    "variance-bound": abstention.variance_bound,
    "frontier": frontier.frontier,
    "critical-window": frontier.critical_window,
    "selective": frontier.selective,
    "reference": clipped_mean.inaccurate_reference,
    "sign-blind": sign_blind.sign_blind,
    "reservoir": adaptive.reservoir,
    "adapting": adaptive.adapting,
}
