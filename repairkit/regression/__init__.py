"""Tables in; a coefficient and its errors out."""

from repairkit.regression.fit import Fit, fit_sample
from repairkit.regression.sample import Roles, Sample, read_sample

__all__ = ["Fit", "Roles", "Sample", "fit_sample", "read_sample"]
