"""Predicted against measured effects, for an old model and a new one."""

from typing import Any, Self

import pandas as pd

from repairkit.plotting import style
from repairkit.uplift.report import ModelReport
from repairkit.validation import check_type


class CalibrationDisplay:
    """The measured effect in each quantile of the predictions. A right model is on the diagonal.

    Parameters
    ----------
    table : DataFrame
        From `ModelReport.calibration`.

    Attributes
    ----------
    axes_, figure_ : list of Axes, Figure
        Where it was drawn: the old model, then the new.

    See Also
    --------
    ModelRepair.assess, assess_model : Return the report.

    Examples
    --------
    >>> import numpy as np
    >>> from repairkit import assess_model
    >>> rng = np.random.default_rng(0)
    >>> x, t = rng.normal(size=500), rng.integers(2, size=500)
    >>> report = assess_model(2 * x, x, None, t * x + rng.normal(size=500), treatment=t)
    >>> [ax.get_title() for ax in CalibrationDisplay.from_report(report).axes_]
    ['Old model', 'New model']
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table

    @classmethod
    def from_report(cls, report: ModelReport, *, bins: int = 5, ax: Any = None) -> Self:
        """Draw ``bins`` quantiles of a report's two models, with intervals at its level."""
        check_type("report", report, ModelReport)
        return cls(report.calibration(bins)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on a pair of Axes, or on a new figure, and return this display."""
        axes = style.panels(ax, 2, (8, 4), sharex=True, sharey=True)
        middle = self.table["predicted"].mean()
        for panel, model, colour in zip(axes, ("old", "new"), style.COLOURS, strict=False):
            bins = self.table.loc[model]
            panel.axline((middle, middle), slope=1, color=style.GREY, linewidth=1, linestyle="--")
            panel.vlines(bins["predicted"], bins["low"], bins["high"], color=colour)
            panel.plot(bins["predicted"], bins["measured"], "o", color=colour)
            panel.set(title=f"{model.title()} model", xlabel="Predicted effect")
            panel.spines[["top", "right"]].set_visible(False)
        axes[0].set_ylabel("Effect measured in the experiment")
        self.axes_, self.figure_ = axes, axes[0].figure
        return self
