import os

# Doctests and tests draw without a screen.
os.environ["MPLBACKEND"] = "agg"
