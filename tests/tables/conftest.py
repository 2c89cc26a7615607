import numpy as np
import pandas as pd
import pytest

from repairkit import Evidence


def make_table(rows, seed):
    """A table whose numbers are exact in int8 and float32."""
    rng = np.random.default_rng(seed)
    dose, age = rng.permutation(rows) % 2, rng.integers(18, 120, rows)
    region = rng.choice(["north", "south", "east", "west"], rows)
    y = 2 * dose + age / 16 + (region == "east") + rng.standard_normal(rows) * (1 + dose)
    return pd.DataFrame(
        {
            "dose": dose,
            "age": age,
            "region": region,
            "site": rng.integers(20, size=rows),
            "y": np.round(y * 64) / 64,
        }
    )


@pytest.fixture
def log():
    return make_table(400, seed=1)


@pytest.fixture
def experiment():
    return make_table(80, seed=2)


@pytest.fixture
def cheap():
    return make_table(300, seed=3).query("dose == 0")


@pytest.fixture
def fit():
    def fit(log, experiment, **options):
        roles = {"treatment": "dose", "outcome": "y", "covariates": ["age", "region"]}
        return Evidence.from_frames(log, experiment, **roles | options)

    return fit
