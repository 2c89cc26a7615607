"""Every timing, each in a process of its own: python -m benchmarks"""

import subprocess
import sys

for name in (
    "risk",
    "adaptive_risk",
    "grid",
    "fit",
    "features",
    "minimax",
    "uplift",
    "many_effects",
):
    print(f"\n## python -m benchmarks.{name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
