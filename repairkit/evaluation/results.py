"""What an Evaluator found."""

from functools import cached_property
from typing import Any

import pandas as pd

from repairkit.evaluation.table import tabulate


class Results:
    """The risks of every pipeline in every cell."""

    def __init__(self, *parts: Any) -> None:
        self._parts = parts

    @cached_property
    def frame(self) -> pd.DataFrame:
        """One row for each pipeline and cell."""
        return tabulate(*self._parts).to_frame()
