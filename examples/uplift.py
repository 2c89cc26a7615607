"""Repair a model of who answers an e-mail, and check the repair on rows that it did not see.

The data are Broockman's (2013) experiment on 5,593 US state legislators, who got a request for help
from inside or outside their district. They come from the package causaldata. We make a biased log
from part of it, by losing some of the unanswered requests from outside.
"""

import numpy as np
from causaldata import black_politicians
from sklearn.ensemble import RandomForestRegressor

from repairkit import ModelRepair, assess_model

people = black_politicians.load_pandas().data.sample(frac=1, random_state=0)
log, experiment, unseen = people[:2500], people[2500:3300], people[3300:]
is_unanswered = (log.treat_out == 1) & (log.responded == 0)
log = log[~is_unanswered | (np.random.default_rng(0).random(len(log)) < 0.4)]


def split(rows):
    return rows.drop(columns=["responded", "treat_out"]), rows.responded, rows.treat_out


X, y, t = split(log)
inside, outside = (
    RandomForestRegressor(30, min_samples_leaf=20, random_state=0).fit(X[t == arm], y[t == arm])
    for arm in (0, 1)
)


def old_model(X):
    return outside.predict(X) - inside.predict(X)


X, y, t = split(experiment)
repair = ModelRepair(old_model).fit(X, y, treatment=t, propensity=0.5, log=split(log))
print("From the 800 rows that fitted the repair:\n", repair.assess(), sep="\n")

X, y, t = split(unseen)
report = assess_model(old_model, repair, X, y, treatment=t, propensity=0.5)
print("\nFrom 2,293 rows that it did not see:\n", report, sep="\n")
