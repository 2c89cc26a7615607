"""Tests of a learner, an assessor or a policy against its contract."""

from repairkit.checks.assessor import check_assessor
from repairkit.checks.contract import ContractError
from repairkit.checks.learner import check_learner
from repairkit.checks.policy import check_policy

__all__ = ["ContractError", "check_assessor", "check_learner", "check_policy"]
