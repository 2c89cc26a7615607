"""What a rule's code shows about whether one draw can change the answers to the others.

That takes a summary of the batch or a branch. Code that has neither treats every batch alike.
"""

import dis
import re
from enum import IntEnum
from functools import lru_cache
from types import CodeType

from repairkit.fingerprint import Fingerprint

#: The names by which code can reduce an array to one number, or make a generator in each call.
_SUSPECT_NAMES = re.compile(
    r"(nan|arg)?(a?max|a?min|sum|prod|mean|median|std|var|quantile|percentile)|any|all|ptp|size|len"
    r"|allclose|array_equal|(count_|flat)?nonzero|reduce|random|default_rng|RandomState"
    r"|v?dot|vecdot|einsum|(arg)?sort|unique|cumsum"
)
#: Branches, indexing and ``in``, by which code can act on a summary that has no such name.
_INDIRECT = {*dis.hasjrel, *(dis.opmap.get(name) for name in ("BINARY_SUBSCR", "CONTAINS_OP"))}


class Suspicion(IntEnum):
    """How likely it is that a batch changes a rule's answers."""

    NONE = 0
    #: The code branches or indexes, or belongs to another package and so is not read.
    SLIGHT = 1
    #: It names a summary such as np.any, or a source of randomness.
    STRONG = 2


def suspicion_of(rule: Fingerprint) -> Suspicion:
    """Return the strongest suspicion that any of the code which a rule reaches gives."""
    least = Suspicion.SLIGHT if rule.other_packages else Suspicion.NONE
    return max([least, *(_read(each) for each in rule.reached if isinstance(each, CodeType))])


@lru_cache(maxsize=1024)
def _read(code: CodeType) -> Suspicion:
    steps = list(dis.get_instructions(code))
    for step in steps:
        # Python's own max and min compare numbers here, since one data set cannot be iterated.
        is_comparison = step.opname == "LOAD_GLOBAL" and step.argval in ("max", "min")
        names_something = step.opcode in dis.hasname and not is_comparison
        if names_something and _SUSPECT_NAMES.fullmatch(step.argval):
            return Suspicion.STRONG
    return Suspicion.SLIGHT if any(step.opcode in _INDIRECT for step in steps) else Suspicion.NONE
