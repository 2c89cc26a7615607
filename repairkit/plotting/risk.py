"""A risk against a grid key."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from repairkit.plotting import style
from repairkit.plotting.frames import grid_keys, is_numeric, levels, results_frame
from repairkit.validation import check_choice

MAX_LINES = 20
_DASHES = ("solid", "dashed", "dotted", "dashdot")
_DOWN_ARROW: dict[str, Any] = {"marker": "$\\downarrow$", "markersize": 9, "linestyle": "none"}
#: Values this many powers of ten below all the rest are drawn as arrows.
_GAP_DECADES = 8


@dataclass(eq=False, repr=False)
class RiskDisplay:
    """One figure of the results against a grid key, with bands of ±2 standard errors.

    Create it with `from_results`.

    Parameters
    ----------
    curves : DataFrame
        One row for each point, with the columns pipeline, setting, x, y and se.
    x, y : str
        The names of the two axes.

    Attributes
    ----------
    ax_, figure_ : Axes, Figure
        Where it was drawn.
    lines_ : list of Line2D
        One for each pipeline and setting.

    See Also
    --------
    FeasibilityDisplay : The learning MSE over two grid keys.

    Examples
    --------
    >>> from repairkit import Evaluator, RepairPipeline
    >>> grid = {"h": [0, 0.3], "m": [4096], "n": [4096], "k": [16, 64, 256]}
    >>> results = Evaluator({"mean": RepairPipeline()}, grid, random_state=0).run()
    >>> [line.get_label() for line in RiskDisplay.from_results(results, x="k").lines_]
    ['mean, h=0', 'mean, h=0.3']
    """

    curves: pd.DataFrame
    x: str
    y: str

    @classmethod
    def from_results(
        cls,
        results: Any,
        x: str,
        y: str = "assessment_mse",
        *,
        by: str | Sequence[str] | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw one line for each pipeline and each setting of the other keys.

        Parameters
        ----------
        results : Results or DataFrame
            The results, some rows of their frame, or a table from `Results.compare`.
        x : str
            A grid key. A pipeline that lacks it is drawn as a level line.
        y : str, default="assessment_mse"
            A figure, or a column of your own. Its band comes from the ``_se`` column, if any.
        by : str or list of str, optional
            The keys that tell lines apart. By default those that vary and do not just follow x.
        ax : Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        RiskDisplay
        """
        frame = results_frame(results, x=x, y=y)
        if frame[y].notna().any() and not is_numeric(frame[y]):
            raise ValueError(f"y must name a column of numbers; got {y!r}.")
        keys = _line_keys(frame, x) if by is None else [by] if isinstance(by, str) else list(by)
        for key in keys:
            check_choice("by", key, frame.columns)
        if frame.duplicated(["pipeline", *keys, x]).any():
            raise ValueError(
                f"by must tell apart the rows that share a pipeline and {x}; got {keys}. Name "
                f"more of {grid_keys(frame)}, or pass fewer rows."
            )
        curves = frame[["pipeline"]].assign(setting=_setting_labels(frame[keys]), x=frame[x])
        curves["y"], curves["se"] = frame[y].astype(float), frame.get(f"{y}_se", np.nan)
        count = len(curves.drop_duplicates(["pipeline", "setting"]))
        if count > MAX_LINES:
            raise ValueError(
                f"results must give at most {MAX_LINES} lines, or no legend can be read; got "
                f"{count}, from the pipelines and {keys}. Pass some rows: results.frame.query(...)."
            )
        return cls(curves, x=x, y=y).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on ``ax``, or on a new figure, and return this display."""
        (ax,) = style.panels(ax, 1, (8, 4.2))
        curves = self.curves.assign(x=self._positions(ax))
        floor = _least_shown(curves["y"])
        is_below = curves["y"] < floor
        pipelines, settings = (list(curves[name].unique()) for name in ("pipeline", "setting"))
        uses_dashes = len(pipelines) > 1 and len(settings) <= len(_DASHES)
        self.lines_: list[Any] = []
        for (pipeline, setting), curve in curves.groupby(["pipeline", "setting"], sort=False):
            look = style.series_style(
                pipelines.index(pipeline) if uses_dashes else len(self.lines_)
            )
            look["linestyle"] = _DASHES[settings.index(setting) if uses_dashes else 0]
            x, y, se = curve.sort_values("x")[["x", "y", "se"]].to_numpy(float).T
            if np.isnan(x).all():
                x, look["marker"] = np.array([curves["x"].min(), curves["x"].max()]), ""
                y, se = y.repeat(2), se.repeat(2)
            if (y < floor).any():
                on_axis = {"transform": ax.get_xaxis_transform(), "color": look["color"]}
                ax.plot(x[y < floor], np.full_like(x, 0.03)[y < floor], **_DOWN_ARROW, **on_axis)
                y = np.where(y < floor, np.nan, y)
            label = style.as_text(f"{pipeline}, {setting}" if setting else pipeline)
            # Hollow markers still show two lines that coincide.
            self.lines_ += ax.plot(x, y, label=label, fillstyle="none", **look)
            ax.fill_between(x, y - 2 * se, y + 2 * se, color=look["color"], alpha=0.2, linewidth=0)
        if is_below.any():
            ax.plot([], [], **_DOWN_ARROW, color=style.GREY, label="far below the axis")
        style.choose_scales(ax, curves["x"], curves["y"].mask(is_below))
        style.finish_chart(ax, style.axis_label(self.x), style.axis_label(self.y))
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _positions(self, ax: Axes) -> pd.Series:
        """Return the horizontal positions. A key that is no number gets one tick per value."""
        x = self.curves["x"]
        if is_numeric(x):
            return x.astype(float)
        # None is a value that a parameter can take, and NaN marks a pipeline without the key.
        named = pd.Series(style.format_values(x), x.index)[[at is None or pd.notna(at) for at in x]]
        positions, names = levels(named)
        ax.set_xticks(range(len(names)), [style.as_text(name, 18) for name in names])
        return pd.Series(positions, named.index, dtype=float).reindex(x.index)


def _least_shown(y: pd.Series) -> float:
    """Return the least value to show on a log axis.

    A rule that nearly always abstains has a risk such as 1e-160, which would flatten the rest.
    """
    descending = np.unique(y[np.isfinite(y) & (y > 0)])[::-1]
    if (y < 0).any() or not descending.size:
        return -np.inf
    before_gap = descending[:-1][np.diff(np.log10(descending)) < -_GAP_DECADES]
    floor = float(before_gap[0] if before_gap.size else descending[-1])
    return floor if descending[0] > 100 * floor else -np.inf


def _setting_labels(settings: pd.DataFrame) -> list[str]:
    """Return each row's setting in words. Rows with the same words make one line."""
    texts = [(key.rpartition("__")[2], style.format_values(settings[key])) for key in settings]
    return [
        ", ".join(f"{name}={column[row]}" for name, column in texts if column[row] != "n/a")
        for row in range(len(settings))
    ]


def _line_keys(frame: pd.DataFrame, x: str) -> list[str]:
    """Return the keys that vary on their own, and leave out those that move along with x."""

    def distinct(*keys: str) -> int:
        return len(frame.drop_duplicates(["pipeline", *chosen, *keys]))

    chosen: list[str] = []
    precedes_x = x in grid_keys(frame)
    for key in grid_keys(frame):
        precedes_x &= key != x
        varies_at_one_x = distinct(x, key) > distinct(x)
        # x may be derived from an earlier key, as η = z/k is from k. Each k then gets a line.
        is_source_of_x = precedes_x and distinct() < distinct(key) < distinct(x)
        if varies_at_one_x or is_source_of_x:
            chosen.append(key)
    return chosen
