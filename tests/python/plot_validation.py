"""Run the experiments, print the figures of docs/validation.md, and draw its plot.

Usage: GRIDBODY_LONG_TESTS=1 python plot_validation.py PLATFORM IMAGE. It needs matplotlib.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import experiments

platform, imagePath = sys.argv[1:]
figure, grid = plt.subplots(3, 3, figsize=(14, 11), layout="constrained")
panels = iter(grid.flat)


def createPanel(title, xLabel, yLabel):
    axes = next(panels)
    axes.set(title=title, xlabel=xLabel, ylabel=yLabel)
    return axes


def plotComparisons(title, xLabel, yLabel, results):
    axes = createPanel(title, xLabel, yLabel)
    for index, (label, result) in enumerate(results.items()):
        shift = 0.12 * (index - (len(results) - 1) / 2) * (result.x[1] - result.x[0])
        axes.errorbar(result.x + shift, result.measured, result.error, fmt=".", label=label)
        print(f"{title}, {label}: max {result.maxDeviation:.1f} errors of at most {result.error.max():.2g}")
    axes.plot(result.x, result.expected, "k_", markersize=18, label="expected", zorder=0)
    axes.legend(fontsize="x-small")


times, angularVelocities, euler, momentumErrors = experiments.simulateFreeTop(platform)
axes = createPanel("Free top (dots) and Euler's equations", "time (ps)", "body-frame angular velocity (1/ps)")
axes.plot(times, euler, "k", linewidth=0.7)
axes.plot(times[::2], angularVelocities[::2], ".", markersize=3)
print(
    f"Free top: angular velocity error {np.abs(angularVelocities - euler).max():.1e},",
    f"momentum {np.abs(momentumErrors).max():.1e}",
)

stepSizes, errors = experiments.simulateCollision(platform)
axes = createPanel("Collision", "step (ps)", "largest relative error in energy")
axes.loglog(stepSizes, errors, "o", stepSizes, errors[0] * (stepSizes / stepSizes[0]) ** 2, "k")
axes.legend(["measured", "slope 2"])
axes.tick_params(which="minor", labelbottom=False)
print(f"Collision: errors {errors}, slope {np.polyfit(np.log(stepSizes), np.log(errors), 1)[0]:.2f}")

DYNAMICS = ("Brownian", "Langevin")
plotComparisons(
    "Equipartition",
    "x, y, z, then rotations",
    "energy (kT)",
    {"Langevin": experiments.measureEquipartition(platform)},
)
plotComparisons(
    "Diffusion tensor",
    "element of the upper triangle",
    "scaled value",
    {name: experiments.measureDiffusionTensor(platform, name) for name in DYNAMICS},
)
for title, labels, runExperiment in (
    (
        "Trapped chiral body",
        ("position (0-2), rotation matrix (3-11), energy (12)", "mean"),
        experiments.measureTrappedBody,
    ),
    ("Bound pair", ("distance (nm)", "probability density (1/nm)"), experiments.measurePairDistribution),
):
    plotComparisons(
        title,
        *labels,
        {f"{name}, forces every {n}": runExperiment(platform, name, n) for name in DYNAMICS for n in (1, 4)},
    )
slabs = "slab: bodies (0-7), particles (8-15)"
plotComparisons(
    "Diffusion gradient",
    slabs,
    "relative density",
    {name: experiments.measureDensityInDiffusionGradient(platform, name) for name in DYNAMICS},
)
plotComparisons(
    "Temperature grid",
    slabs,
    "temperature (K)",
    {"Langevin": experiments.measureTemperatureProfile(platform)},
)

times, total, kinetic, deformation = experiments.simulateProteinInWater(
    platform, 50_000 if platform == "CUDA" else 60
)
axes = createPanel("Rigid villin in water", "time (ps)", "energy minus its mean (kJ/mol)")
axes.plot(times, kinetic - kinetic.mean(), times, total - total.mean())
axes.legend(["kinetic", "total"])
print(
    f"Protein: total ranges over {np.ptp(total):.2f}, kinetic {np.ptp(kinetic):.0f};",
    f"deformation {deformation:.1e}",
)
figure.savefig(imagePath, dpi=80)
