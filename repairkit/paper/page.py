"""The report: one HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from repairkit.paper.comparison import NOISE, PAPER_DRAWS, tally

_TEMPLATES = Environment(
    loader=PackageLoader("repairkit.paper"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_TEMPLATES.filters["tally"] = tally


def render(suites: Mapping[str, Any], pictures: Mapping[str, bytes], not_run: list[str]) -> str:
    """Return the page for the manifest's entries and their PNG pictures."""
    encoded = {name: b64encode(picture).decode() for name, picture in pictures.items()}
    return _TEMPLATES.get_template("report.html").render(
        suites=suites, pictures=encoded, not_run=not_run, noise=NOISE, paper_draws=PAPER_DRAWS
    )
