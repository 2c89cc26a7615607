"""The words for what a report is about: the effect, its population and the rows behind it."""

from repairkit.model.study import Study
from repairkit.tables.reading.column import count_of


def effect_of(study: Study) -> str:
    """Return a phrase such as "the effect of 'offer' on 'spend' in the log's population"."""
    if study.treatment is None:
        return f"the effect in {study.population}"
    cause = f"'{study.treatment}'"
    if study.arms is None:
        cause = f"one more unit of {cause}"
    elif study.arms != (1, 0):
        cause += " ('{}' against '{}')".format(*study.arms)
    return f"the effect of {cause} on '{study.outcome}' in {study.population}"


def rows_of(study: Study) -> list[str]:
    """Return a sentence on the sizes of the two samples, if they are known."""
    if study.experimental_rows is None:
        return []
    clusters, log = study.experimental_clusters, study.observational_rows
    experiment = count_of(study.experimental_rows, "row")
    experiment += f" in {count_of(clusters, 'cluster')}" if clusters else ""
    return [f"The experiment has {experiment}{f', and the log {log:,} rows' if log else ''}."]
