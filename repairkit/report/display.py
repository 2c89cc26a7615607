"""A report laid out for a terminal and for a notebook."""

import math
import textwrap
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from repairkit.inference.intervals import Interval, experiment_interval
from repairkit.report.wording import identity_summary, percent
from repairkit.validation import Values

if TYPE_CHECKING:
    from repairkit.report.result import Report

_WIDTH = 80
_GAIN = "Gain (fall in squared error)"
_OTHER_TARGETS = {
    "potential": "Squared error of the reference",
    "population": "Squared confounding bias",
    "residual_strength": "Residual strength",
    "total_strength": "Total strength",
}


def as_text(report: "Report") -> str:
    """Return the report as plain text, wrapped to a terminal's width."""
    rows = _rows(report)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = [
        f"{name:<{widths[0]}}  {value:>{widths[1]}}  {se:>{widths[2]}}  {span}".rstrip()
        for name, value, se, span in rows
    ]
    remarks = [
        textwrap.fill(remark, _WIDTH, initial_indent="- ", subsequent_indent="  ")
        for remark in _remarks(report)
    ]
    return "\n".join([textwrap.fill(report.sentence, _WIDTH), "", *table, "", *remarks])


def as_html(report: "Report") -> str:
    """Return the report as HTML, in which every piece of text is escaped."""
    header, *body = _rows(report)
    table = "".join(_html_row(row, "td") for row in body)
    remarks = "".join(f"<li>{escape(remark)}</li>" for remark in _remarks(report))
    # The two classes keep MathJax from reading dollar signs in column names as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="max-width:50em">'
        f"<p><strong>{escape(report.sentence)}</strong></p>"
        f"<table><thead>{_html_row(header, 'th')}</thead><tbody>{table}</tbody></table>"
        f"<ul>{remarks}</ul></div>"
    )


def _html_row(row: tuple[str, str, str, str], tag: str) -> str:
    name, *figures = map(escape, row)
    cells = "".join(
        f'<{tag} style="text-align:right;padding-left:1.5em">{figure}</{tag}>' for figure in figures
    )
    return f'<tr><th style="text-align:left">{name}</th>{cells}</tr>'


def _remarks(report: "Report") -> list[str]:
    identity = identity_summary(report)
    method = f"The {report.target.replace('_', ' ')} is estimated by {report.method}."
    return [*report.notes, *([identity] if identity else []), method]


def _rows(report: "Report") -> list[tuple[str, str, str, str]]:
    evidence, thetas = report.evidence, report.coef_interval
    reference, experiment = evidence.reference, evidence.experimental_coef
    coefs = _Scale(evidence.experimental_se, evidence.observational_se)
    # The variance channel may pin θ down far better than the experiment does.
    truths = _Scale(np.minimum(_width(thetas), evidence.experimental_se))
    gains = _Scale(_width(report.gain_interval), np.abs(report.estimate))
    heading = "mean" if evidence.shape else "estimate"
    rows = [("", heading, "se", f"{percent(report.level)} interval")]
    observed = evidence.observational_coef, evidence.observational_se
    if np.array_equal(reference, evidence.observational_coef):
        rows.append(coefs.row("Reference (observational)", *observed))
    else:
        rows += [coefs.row("Reference", reference), coefs.row("Observational", *observed)]
    has_experiment = np.all(evidence.k > 0)
    if has_experiment:
        alone = experiment_interval(evidence, 1 - report.level)
        rows.append(coefs.row("Experiment alone", experiment, evidence.experimental_se, alone))
    bias = Interval(reference - thetas.high, reference - thetas.low)
    rows += [
        coefs.row("Repair", report.coef),
        truths.row("True coefficient", span=thetas),
        truths.row(
            "Bias of the reference", reference - experiment if has_experiment else None, span=bias
        ),
    ]
    if report.target == "gain":
        return [*rows, gains.row(_GAIN, report.estimate, span=report.gain_interval)]
    other = (_OTHER_TARGETS[report.target], f"{np.mean(report.estimate):.4g}", "", "")
    return [*rows, gains.row(_GAIN, span=report.gain_interval), other]


def _width(interval: Interval) -> Values:
    return interval.high - interval.low


class _Scale:
    """Writes numbers to three digits of their uncertainty. A batch shows its means."""

    def __init__(self, *uncertainties: Values) -> None:
        size = next((size for size in map(np.mean, uncertainties) if 0 < size < math.inf), 1.0)
        self.last_digit = math.floor(math.log10(size)) - 2

    def row(
        self, name: str, value: Values = None, se: Values = None, span: Interval | None = None
    ) -> tuple[str, str, str, str]:
        ends = ""
        if span is not None:
            ends = " to ".join(map(self._write, span)) if np.isfinite(span).all() else "none"
        return name, self._write(value), self._write(se), ends

    def _write(self, values: Values) -> str:
        if values is None:
            return ""
        value = float(np.mean(values))
        if value == 0 or not math.isfinite(value):
            return f"{abs(value):g}"
        first_digit = math.floor(math.log10(abs(value)))
        if self.last_digit >= -8 and first_digit < 13:
            # A value far below the scale keeps two digits of its own, and never reads as 0.
            decimals = max(-self.last_digit, min(1 - first_digit, 8), 0)
            return f"{value:,.{decimals}f}"
        return f"{value:.{min(max(first_digit - self.last_digit, 1), 16)}e}"
