"""What a learner does with each pair of signals."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from sklearn.base import clone

from repairkit.learners import Learner
from repairkit.model.evidence import Evidence
from repairkit.model.scenario import Scenario
from repairkit.plotting import style
from repairkit.validation import Array, check_count, check_real, check_type

_KEPT_GREY = "0.75"
_MAX_RESOLUTION = 2000


@dataclass(kw_only=True, eq=False, repr=False)
class DecisionDisplay:
    """A learner's move a − b as a function of the experiment's shift M − b and of Q.

    Create it with `from_estimator`.

    Parameters
    ----------
    shift, squared_bias : 1-D ndarray
        The values of M − b and of Q.
    move : 2-D ndarray
        a − b, with a row for each Q.
    name : str, default=""
        The title.
    observed : pair of floats, optional
        M − b and Q of a data set, to be marked.

    Attributes
    ----------
    ax_, figure_ : Axes, Figure
        Where it was drawn.
    surface_ : QuadMesh
        The coloured map.

    See Also
    --------
    RiskDisplay : What those moves cost.

    Examples
    --------
    >>> from repairkit.learners import DiagnosticAbstention
    >>> scenario = Scenario(h=0.7, m=10**6, n=10**6, k=1024)
    >>> display = DecisionDisplay.from_estimator(DiagnosticAbstention(eta=0.06), scenario)
    >>> bool(display.move[display.squared_bias < 0.03].any())  # it ignores a small bias
    False
    """

    shift: Array
    squared_bias: Array
    move: Array
    name: str = ""
    observed: tuple[float, float] | None = None

    @classmethod
    def from_estimator(
        cls,
        learner: Learner,
        evidence: Evidence | Scenario,
        *,
        reach: float | None = None,
        grid_resolution: int = 300,
        name: str | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Run a learner on a grid of M and V̂, with all else held as in one data set.

        Parameters
        ----------
        learner : Learner
            It is cloned, and need not be fitted.
        evidence : Evidence or Scenario
            One data set, which is marked, or a scenario, which stands for ĉ = c and τ̂ = τ.
            Its bounds must declare a contamination, or there is no Q.
        reach : float, optional
            The largest |M − b| shown. Q runs to its square, or to R² if that is less. By default
            it takes in six standard errors of M, and the data or the scenario's h.
        grid_resolution : int, default=300
            The number of points along each axis.
        name : str, optional
            The title. By default the learner with its parameters.
        ax : Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        DecisionDisplay
        """
        check_type("learner", learner, Learner)
        count = check_count("grid_resolution", grid_resolution, at_least=2)
        check_real("grid_resolution", count, at_most=_MAX_RESOLUTION)
        base = _one_data_set(evidence)
        point = float(base.experimental_coef - base.reference), float(base.squared_bias)
        if reach is None:
            reach = max(6 * float(base.experimental_se), 1.3 * abs(point[0]), 1.3 * point[1] ** 0.5)
        reach = check_real("reach", reach, above=0)
        shift = np.linspace(-reach, reach, count)
        squared_bias = np.linspace(0, min(reach, base.bounds.h_max or reach) ** 2, count)
        grid = base.replace(
            experimental_coef=base.reference + np.tile(shift, count),
            experimental_variance=base.observational_variance + squared_bias.repeat(count),
            # Much of the grid contradicts the bounds, and the map must show the rule itself there.
            simulated=True,
        )
        return cls(
            shift=shift,
            squared_bias=squared_bias,
            move=(clone(learner).fit(grid).coef_ - base.reference).reshape(count, count),
            name=" ".join(repr(learner).split()) if name is None else name,
            observed=point if isinstance(evidence, Evidence) else None,
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on ``ax``, or on a new figure, and return this display."""
        (ax,) = style.panels(ax, 1, (6.6, 4.8))
        self.ax_, self.figure_ = ax, ax.figure
        kept = self.move == 0
        self.surface_ = ax.pcolormesh(
            self.shift,
            self.squared_bias,
            np.ma.masked_where(kept, self.move),
            cmap=colormaps[style.DIVERGING].with_extremes(bad=_KEPT_GREY),
            norm=CenteredNorm(halfrange=np.abs(self.move).max() or 1.0),
            rasterized=True,
        )
        self.figure_.colorbar(self.surface_, ax=ax, label="Move of the coefficient, a − b")
        ax.set(
            xlabel="Experiment less reference, M − b",
            ylabel="Squared bias from the variances, Q",
            title=style.as_text(self.name, 56),
            xlim=self.shift[[0, -1]],
            ylim=self.squared_bias[[0, -1]],
        )
        ax.plot(self.shift, self.shift**2, "k--", linewidth=1, label="the two channels agree")
        if kept.any():
            ax.fill([], [], color=_KEPT_GREY, label="keeps the reference")
        if self.observed:
            (mark,) = ax.plot(*self.observed, "o", color="white", mec="black", label="your data")
            # A mark at Q = 0 lies on the frame, which would cut it in half.
            mark.set_clip_on(abs(self.observed[0]) > self.shift[-1] or self.observed[1] > 0)
        ax.legend(loc="upper center", fontsize="small", framealpha=0.95)
        return self


def _one_data_set(given: Evidence | Scenario) -> Evidence:
    if isinstance(given, Scenario):
        without_noise, _ = given.from_points(np.zeros((given.n_axes, 1)))
        given = given.tell(without_noise)[0]
    check_type("evidence", given, Evidence)
    if given.effect_shape:
        raise ValueError("evidence must hold one effect, since Q exists for one only; got several.")
    if given.shape or not given.k:
        found = f"{given.shape[0]} draws" if given.shape else "k=0"
        raise ValueError(f"evidence must be one data set with an experiment; got {found}.")
    return given
