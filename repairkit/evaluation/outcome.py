"""What became of one job."""

import traceback
from typing import Any, NamedTuple, Self

import numpy as np

from repairkit.evaluation.notices import Notice
from repairkit.risk import Risk
from repairkit.validation import Array


class Outcome(NamedTuple):
    """A job's status and figures, in a form that is compact enough to keep for a whole grid.

    ``figures`` holds each figure followed by its standard error, and ``replicates`` has a row for
    each figure that has any. ``probe`` is a digest of what the rules did on the probe evidence.
    """

    status: str
    draws: int = 0
    figures: Array | None = None
    replicates: Array | None = None
    error: str | None = None
    traceback: str | None = None
    notices: tuple[Notice, ...] = ()
    probe: str | None = None

    @classmethod
    def of_risk(cls, risk: Risk, names: tuple[str, ...]) -> Self:
        """Return the outcome of a job that finished."""
        figures = np.array([risk.figures[name + end] for name in names for end in ("", "_se")])
        replicates = np.array([risk.replicates[name] for name in paired_names(names)])
        return cls("ok" if risk.converged else "max_draws", int(risk.draws), figures, replicates)

    @classmethod
    def of_error(cls, error: Exception) -> Self:
        """Return the outcome of a job that raised."""
        trace = "".join(traceback.format_exception(error))
        return cls("failed", error=f"{type(error).__name__}: {error}", traceback=trace)

    def to_json(self) -> dict[str, Any]:
        """Return the fields as strict JSON, in which a number that is not finite is text."""
        return {
            name: _listed(value) if isinstance(value, np.ndarray) else value
            for name, value in self._asdict().items()
            if value is not None
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Undo `to_json`."""
        arrays: dict[str, Any] = {
            name: np.array(fields[name], dtype=object).astype(float)
            for name in ("figures", "replicates")
            if name in fields
        }
        notices = tuple(Notice(*notice) for notice in fields.get("notices", ()))
        return cls(**fields | arrays)._replace(notices=notices)


NOT_RUN = Outcome("not_run")


def paired_names(names: tuple[str, ...]) -> list[str]:
    """Return the figures that have replicates: all but the one that is a logarithm."""
    return [name for name in names if name != "log_wrong_sign_mse"]


def _listed(values: Array) -> Any:
    listed = values.astype(object)
    for index in zip(*np.nonzero(~np.isfinite(values)), strict=True):
        listed[index] = str(values[index])
    return listed.tolist()
