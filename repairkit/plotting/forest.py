"""A report on many effects as a forest plot."""

from typing import Any, Self

import numpy as np

from repairkit.plotting import style
from repairkit.report.digits import percent
from repairkit.report.vector_report import VectorReport
from repairkit.report.vector_wording import label_text, most_important
from repairkit.validation import check_count, check_type

#: Inches for each row, and for the title, the axis and the legend.
_ROW_HEIGHT, _FRAME_HEIGHT = 0.28, 1.9


class ForestDisplay:
    """A row for each effect: the old number, the experiment with its interval, and the repair.

    An extrapolated effect has a dotted interval and a hollow marker.

    Parameters
    ----------
    report : VectorReport
        The assessment of one data set.
    max_effects : int, default=40
        With more effects, the most important are shown.

    Attributes
    ----------
    ax_, figure_ : Axes, Figure
        Where it was drawn.

    Examples
    --------
    >>> from repairkit import RepairPipeline, VectorEvidence
    >>> evidence = VectorEvidence.from_summary(
    ...     observational_coef=[3, 5, 8], experimental_coef=[2, 3, None], experimental_se=0.5
    ... )
    >>> display = ForestDisplay.from_report(RepairPipeline().fit(evidence).assess())
    >>> [label.get_text() for label in display.ax_.get_yticklabels()]
    ['0', '1', '2']
    """

    def __init__(self, report: VectorReport, max_effects: int = 40) -> None:
        self.report = report
        self.max_effects = max_effects

    @classmethod
    def from_report(cls, report: VectorReport, *, max_effects: int = 40, ax: Any = None) -> Self:
        """Draw a report on many effects, on ``ax`` or on a new figure."""
        check_type("report", report, VectorReport)
        return cls(report, max_effects).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on an Axes, or on a new figure, and return this display."""
        report, every = self.report, self.report.effects
        effects = most_important(every, check_count("max_effects", self.max_effects, at_least=1))
        (ax,) = style.panels(ax, 1, (7.5, _FRAME_HEIGHT + _ROW_HEIGHT * len(effects)))
        effects = effects.assign(row=np.arange(len(effects)))
        tested, untested = effects[~effects.extrapolated], effects[effects.extrapolated]
        bounded = untested[np.isfinite(untested.low)]

        ax.plot(effects.reference, effects.row, "x", color=style.VERMILION, label="Old number")
        ax.hlines(tested.row, tested.low, tested.high, color=style.GREY)
        alone = f"Experiment, {percent(report.level)} pointwise interval"
        ax.plot(tested.experiment, tested.row, "|", color=style.GREY, markersize=9, label=alone)
        ax.plot(tested.repair, tested.row, "o", color=style.BLUE, label="Repair")
        if len(untested):
            ax.hlines(bounded.row, bounded.low, bounded.high, color=style.BLUE, linestyles=":")
            hollow = {"color": style.BLUE, "markerfacecolor": "white", "label": "Extrapolated"}
            ax.plot(untested.repair, untested.row, "o", **hollow)

        ax.set_yticks(effects.row, [style.as_text(label_text(at)) for at in effects.index])
        ax.set_ylim(len(effects) - 0.5, -0.5)
        ax.set_title(style.as_text(report.finding, 70), loc="left", fontsize="medium")
        outcome = report.evidence.study.outcome
        words = "Effect" if outcome is None else f"Effect on {outcome}"
        if len(effects) < len(every):
            words += f" (the {len(effects)} most important of {len(every):,})"
        style.finish_chart(ax, style.as_text(words, 70), "")
        self.ax_, self.figure_ = ax, ax.figure
        return self
