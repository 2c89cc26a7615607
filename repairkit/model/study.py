"""What the numbers in an `Evidence` are about."""

from collections.abc import Hashable
from dataclasses import dataclass

from repairkit.tables.first_stage import FirstStage


@dataclass(frozen=True, kw_only=True)
class Study:
    """The names and sizes that a report gives. Each is None where it is not known.

    Attributes
    ----------
    outcome, treatment : column name
        What was measured, and what was changed.
    arms : pair of labels
        The treated arm and the control. A dose has none.
    population : str
        Whose effect it is, as a phrase.
    experimental_rows, experimental_clusters, observational_rows : int
        The sizes of the experiment and of the log.
    comparable : bool
        Whether the log's estimate is for the same population, so that confounding can be tested.
    first_stage : FirstStage
        Under non-compliance, how much the assignment changed the treatment.
    """

    outcome: Hashable | None = None
    treatment: Hashable | None = None
    arms: tuple[Hashable, Hashable] | None = None
    population: str = "the experiment's population"
    experimental_rows: int | None = None
    experimental_clusters: int | None = None
    observational_rows: int | None = None
    comparable: bool = True
    first_stage: FirstStage | None = None
