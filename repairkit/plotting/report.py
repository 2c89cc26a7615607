"""An analyst's report as a picture."""

import textwrap
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from repairkit.inference.intervals import Interval
from repairkit.plotting import style
from repairkit.report.digits import Digits, percent
from repairkit.report.headline import advice, coef_digits, size_of_gain
from repairkit.report.result import Report
from repairkit.uplift.report import ModelReport
from repairkit.validation import Values, check_type

_TITLE: dict[str, Any] = {"loc": "left", "fontsize": "medium", "parse_math": False}
_TITLE_WIDTH = 76


class ReportDisplay:
    """The coefficients beside the interval for θ, and the gain beside its interval and verdict.

    Parameters
    ----------
    report : Report
        The assessment of one data set.

    Attributes
    ----------
    axes_, figure_ : list of Axes, Figure
        Where it was drawn: the coefficients, then the gain.

    See Also
    --------
    ForestDisplay, CalibrationDisplay : The reports on many effects and on a model.

    Examples
    --------
    >>> from repairkit import RepairPipeline, Scenario
    >>> report = RepairPipeline().fit(Scenario(h=0.9, m=10**4, n=0, k=400), 0).assess()
    >>> ReportDisplay.from_report(report).axes_[1].get_title("left").split(".")[0]
    'Verdict: improved'
    """

    def __init__(self, report: Report) -> None:
        self.report = report

    @classmethod
    def from_report(cls, report: Report, *, ax: Any = None) -> Self:
        """Draw a report.

        Parameters
        ----------
        report : Report
            From `RepairPipeline.assess` or `assess_repair`.
        ax : pair of Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        ReportDisplay
        """
        check_type("report", report, Report)
        if isinstance(report, ModelReport):
            raise ValueError("This report is on a model; use CalibrationDisplay.from_report.")
        if report.evidence.effect_shape:
            raise ValueError("This report is on many effects; use ForestDisplay.from_report.")
        if report.evidence.shape:
            raise ValueError(
                f"report must describe one data set; got {report.evidence.shape[0]} draws."
            )
        return cls(report).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on a pair of Axes, or on a new figure, and return this display."""
        axes = style.panels(ax, 2, (7.5, 5), ncols=1, nrows=2, height_ratios=(5, 2))
        self._draw_coefficients(axes[0])
        self._draw_gain(axes[1])
        for panel in axes:
            panel.spines[["top", "right", "left"]].set_visible(False)
            panel.tick_params(axis="y", length=0)
        self.axes_, self.figure_ = axes, axes[0].figure
        return self

    def _draw_coefficients(self, ax: Axes) -> None:
        report, evidence = self.report, self.report.evidence
        points = {"Reference": evidence.reference}
        if evidence.has_own_reference and np.isfinite(evidence.observational_se):
            points["Observational"] = evidence.observational_coef
        if evidence.has_experiment:
            points["Experiment alone"] = evidence.experimental_coef
        points["Repair"] = report.coef
        for row, (name, value) in enumerate(points.items()):
            colour = style.VERMILION if name == "Repair" else "black"
            _mark(ax, value, row, colour, coef_digits(report))
        ax.set_yticks(range(len(points)), list(points))
        ax.set(ylim=(len(points) - 0.5, -0.8), xlabel="Coefficient: outcome per unit of treatment")
        words = self._shade(ax, report.coef_interval, "the true coefficient")
        if report.uses_variance_channel and evidence.has_experiment:
            row = list(points).index("Experiment alone")
            ax.hlines(row, *report.experiment_interval, color="black", linewidth=1)
            words += "\nIt relies on the declared noise. The line is the experiment's own interval."
        ax.set_title(f"{textwrap.fill(advice(report), _TITLE_WIDTH)}\n{words}", **_TITLE)

    def _draw_gain(self, ax: Axes) -> None:
        report = self.report
        ax.axvline(0, color="black", linewidth=1)
        # The estimate of another target is no gain, though the interval still is.
        if report.target == "gain":
            digits = Digits(report.gain_interval.width, np.abs(report.estimate))
            _mark(ax, report.estimate, 0, style.VERMILION, digits)
        ax.set_yticks([0], ["Gain"])
        ax.set(ylim=(0.6, -1), xlabel="Fall in squared error: above 0, the repair helped")
        words = self._shade(ax, report.gain_interval, "the gain")
        against = "" if report.against == "reference" else ", against the experiment alone"
        verdict = [f"Verdict: {report.verdict}{against}."]
        if report.verdict in ("improved", "harmed"):
            verdict += size_of_gain(report)
        if report.rejects_repair:
            verdict.append("The experiment rejects the new number.")
        if report.contradictions:
            verdict.append("The data contradict a declared bound.")
        ax.set_title(f"{textwrap.fill(' '.join(verdict), _TITLE_WIDTH)}\n{words}", **_TITLE)

    def _shade(self, ax: Axes, interval: Interval, subject: str) -> str:
        """Draw an interval behind the points, and return it in words."""
        ax.margins(x=0.12)
        if not np.isfinite(interval.width):
            return f"No finite interval for {subject}"
        ax.use_sticky_edges = False
        ax.axvspan(*map(float, interval), color=style.BLUE, alpha=0.18, linewidth=0)
        ends = Digits(interval.width).span(interval)
        return f"{percent(self.report.level)} interval for {subject} (shaded): {ends}"


def _mark(ax: Axes, value: Values, row: int, colour: str, digits: Digits) -> None:
    ax.plot(value, row, "o", color=colour)
    label, point = digits.write(value), (float(value), row)
    ax.annotate(label, point, (0, 7), textcoords="offset points", ha="center", fontsize=9)
