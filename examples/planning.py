"""Decide how much data to buy."""

from repairkit.planning import experiment_size, plan_budget

# With a declared class: the cheapest way to know the gain to a root MSE of 0.01.
print(plan_budget(mse=0.01**2, observational_price=0.1, cheap_price=1, diagnostic_price=100))

# With nothing declared: the coefficient may be off by 5, and outcomes vary by 20.
size = experiment_size(bias=5, outcome_sd=20)
print(f"\n{size.rows} rows, half of them treated, reach a verdict {size.power:.0%} of the time.")
