"""The treatment's coefficient in one sample, and its errors."""

from repairkit.tables.regression.fit import Fit, fit_sample

__all__ = ["Fit", "fit_sample"]
