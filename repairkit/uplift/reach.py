"""Finding people whom the log reaches and the experiment does not."""

from collections.abc import Callable

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from repairkit.uplift.features import evenly_spaced
from repairkit.validation import Array

#: A region is unreached if each sample would have so many rows there, were it drawn like the log,
#: and the experiment has under this share of its due. Like samples almost never show such a gap.
_LEAST_EXPECTED, _MOST_FOUND = 20, 0.02
_LEAST_SHARE = 0.01
_DEPTH = 3
#: Enough rows of each sample to find a gap of the least share.
SEARCHED_ROWS = 5_000


def describe_unreached(
    log: Array, experiment: Array, describe: Callable[[int, float, bool], str]
) -> list[str]:
    """Return a sentence on the largest regions where a tree finds the log alone, or nothing."""
    experiment = experiment[evenly_spaced(len(experiment), SEARCHED_ROWS)]
    is_logged = np.repeat([True, False], [len(log), len(experiment)])
    people = np.vstack([log, experiment])
    search = DecisionTreeClassifier(
        criterion="entropy", max_depth=_DEPTH, class_weight="balanced", random_state=0
    ).fit(people, is_logged)
    tree, paths = search.tree_, search.decision_path(people).T
    shares, found = paths @ is_logged.astype(float) / len(log), paths @ (~is_logged).astype(float)
    is_large = shares * min(len(log), len(experiment)) >= _LEAST_EXPECTED
    is_gap = is_large & (found <= _MOST_FOUND * shares * len(experiment))

    def gaps(node: int, conditions: dict[tuple[int, bool], str]) -> list[tuple[float, str]]:
        if is_gap[node]:
            return [(shares[node], " and ".join(conditions.values()))]
        if tree.children_left[node] < 0:
            return []
        column, threshold = tree.feature[node], tree.threshold[node]
        children = {False: tree.children_left[node], True: tree.children_right[node]}
        return [
            gap
            for is_above, child in children.items()
            for gap in gaps(
                child, conditions | {(column, is_above): describe(column, threshold, is_above)}
            )
        ]

    regions = gaps(0, {})
    total = sum(share for share, _ in regions)
    if total < _LEAST_SHARE:
        return []
    return [
        f"The log reaches people that the experiment did not: about {total:.0%} of its rows, such "
        f"as those where {max(regions)[1]}. For them the new model is untested, and the verdict "
        "does not apply."
    ]
