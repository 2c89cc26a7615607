import os

# Doctests and tests draw without a screen.
os.environ["MPLBACKEND"] = "agg"
# The tests run in a process for each core, where BLAS threads would only wait for one another.
for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS":
    os.environ[name] = "1"
