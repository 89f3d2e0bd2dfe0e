"""Draws docs/speedup.svg: `cargo xtask bench --json | python3 benches/plot.py > docs/speedup.svg`."""

import json
import sys

import matplotlib.pyplot as plt

rows = [json.loads(line) for line in sys.stdin]
times = {(row["workload"], row["size"], row["variant"]): row["median_us"] for row in rows}

plt.rcParams["svg.fonttype"] = "none"
figure, axes = plt.subplots(figsize=(7, 3.6), layout="constrained")
for workload in ["jacobi", "cg"]:
    sides = sorted({size for name, size, _ in times if name == workload})
    speedups = [times[workload, side, "cuda-graph"] / times[workload, side, "warpweft"] for side in sides]
    axes.plot(sides, speedups, marker="o", label=workload)
axes.axhline(1, color="grey", linestyle="--", label="hand-written CUDA Graph")
axes.set_xscale("log", base=2)
axes.xaxis.set_major_formatter("{x:.0f}")
axes.set(xlabel="side of the grid", ylabel="speed-up", ylim=(0, None), title=rows[0]["device"])
axes.legend()
figure.savefig(sys.stdout, format="svg", metadata={"Date": None})
