"""The layout of every report, for a terminal and for a notebook."""

import textwrap
from dataclasses import dataclass

import jinja2

_WIDTH = 80
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("repairkit", "report"), autoescape=True, trim_blocks=True
)


@dataclass(frozen=True, kw_only=True)
class Page:
    """What a report shows, as plain text.

    Attributes
    ----------
    headline : list of str
        The opening paragraphs, the most important first.
    table : list of tuple of str
        A header and rows of the same length. Each row starts with its name.
    remarks : list of str
        What qualifies the findings.
    """

    headline: list[str]
    table: list[tuple[str, ...]]
    remarks: list[str]

    def as_text(self) -> str:
        """Return the page wrapped to a terminal's width."""
        first, *widths = (max(map(len, column)) for column in zip(*self.table, strict=True))
        rows = [
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
            for name, *cells in self.table
        ]
        paragraphs = [textwrap.fill(paragraph, _WIDTH) for paragraph in self.headline]
        remarks = [textwrap.fill(f"- {at}", _WIDTH, subsequent_indent="  ") for at in self.remarks]
        return "\n\n".join([*paragraphs, "\n".join(rows), "\n".join(remarks)]).rstrip()

    def as_html(self) -> str:
        """Return the page as HTML, in which every piece of text is escaped."""
        return _TEMPLATES.get_template("page.html").render(page=self)
