"""The treatment's coefficient in one sample, and its errors."""

from repairkit.tables.regression.fit import Fit, fit_regression
from repairkit.tables.regression.specification import Specification, Term

__all__ = ["Fit", "Specification", "Term", "fit_regression"]
