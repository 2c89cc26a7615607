"""The gate's largest risk is a narrow peak that a grid of states misses."""

import math

import numpy as np
import pytest
from scipy import stats

from repairkit import RepairPipeline
from repairkit.assessors import PooledQ
from repairkit.learners import DiagnosticAbstention
from repairkit.minimax import worst_case


def test_the_search_finds_the_peak_of_the_closed_form():
    k, m, z, tau = 1024, 1024**3, 32, 2.5
    # Here d(Q) = 0. The rule repairs if Q passes (1−ε)η, and a wrong sign costs (4h²)².
    threshold = (1 - math.sqrt(math.log(z) / z)) * z / k
    squared_bias = threshold * np.linspace(0.9, 1.2, 1000)
    variance = tau + squared_bias
    repairs = stats.norm.sf(threshold, squared_bias, np.sqrt(2 * (variance**2 + tau**2) / m))
    wrong_sign = stats.norm.sf(np.sqrt(k * squared_bias / variance))
    peak = np.max((4 * squared_bias) ** 2 * repairs * wrong_sign)

    found = worst_case(RepairPipeline(DiagnosticAbstention(z / k), PooledQ()), m, m, k)
    assert found.assessment_mse == pytest.approx(peak, rel=0.02)
