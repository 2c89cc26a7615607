"""Did job training raise earnings? Repair a survey's estimate with the experiment.

The data are from LaLonde (1986), "Evaluating the Econometric Evaluations of Training Programs with
Experimental Data", in the sample of Dehejia and Wahba (1999). They come with the causaldata
package of Nick Huntington-Klein.
"""

import pandas as pd
from causaldata import cps_mixtape, nsw_mixtape

from repairkit import Evidence, RepairPipeline

trial, survey = nsw_mixtape.load_pandas().data, cps_mixtape.load_pandas().data

# The usual pairing puts the same trainees in both samples, but the two must be independent.
trainees = trial[trial["treat"] == 1].sample(frac=0.5, random_state=0)
log = pd.concat([trainees, survey])
experiment = trial.drop(trainees.index)

print(
    f"Effect of training on 1978 earnings, in dollars. The log compares {len(trainees)} trainees "
    f"with\n{len(survey):,} people from a survey. The experiment has {len(experiment)} others."
)
for title, covariates in {
    "With no covariates": [],
    "Adjusted for background and past earnings": [
        *("age", "educ", "black", "hisp", "marr", "nodegree"),
        *("re74", "re75"),
    ],
}.items():
    evidence = Evidence.from_frames(
        log, experiment, treatment="treat", outcome="re78", covariates=covariates
    )
    print(f"\n{title}\n{'=' * len(title)}")
    print(RepairPipeline().fit(evidence).assess())
