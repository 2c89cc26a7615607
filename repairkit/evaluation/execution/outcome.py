"""What became of one job."""

from typing import NamedTuple

from repairkit.evaluation.execution.captured_warnings import CapturedWarning
from repairkit.risk.result import RISK_STATUSES
from repairkit.validation import Array

#: From the worst to the best.
STATUSES = ("failed", "not_run", *RISK_STATUSES)
#: The statuses whose figures are estimates, and so may be ranked and compared.
RANKED = STATUSES[STATUSES.index("max_draws") :]


class Outcome(NamedTuple):
    """A job's status and figures, in a form that is compact enough to keep for a whole grid.

    ``figures`` holds each figure followed by its standard error, and ``replicates`` has a row for
    each figure that is not a logarithm. ``spent`` has the replicates of the draws spent in each
    channel, unless the policy spends the whole budget. ``probe`` is a digest of the losses on fixed
    evidence.
    """

    status: str
    draws: int = 0
    figures: Array | None = None
    replicates: Array | None = None
    error: str | None = None
    traceback: str | None = None
    assessed_by: str | None = None
    spent: Array | None = None
    warnings: tuple[CapturedWarning, ...] = ()
    probe: str | None = None


NOT_RUN = Outcome("not_run")
