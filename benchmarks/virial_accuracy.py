"""Compute every second virial coefficient in a table of measurements, and plot one against the other.

Usage: python benchmarks/virial_accuracy.py MEASUREMENTS_DIRECTORY IMAGE
"""

import csv
import itertools
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from openmm import unit

import openmmgridbody as gb

B22_UNIT = 1e-4 * unit.mole * unit.milliliter / unit.gram**2
# The source of the ribonuclease rows gives no pH. They attract at low salt, as near the isoelectric point.
ASSUMED_PH = 9.0


class Point(NamedTuple):
    series: str
    ionicStrength: float
    measured: float
    computed: float
    error: float


def computePoint(directory: Path, row: dict[str, str]) -> Point:
    pH, ionicStrength = float(row["pH"] or ASSUMED_PH), float(row["ionic_strength_M"])
    path = directory / "structures" / row["structure"]
    result = gb.computeVirialCoefficient(
        gb.BodyType.fromStructure(path, pH=pH, ionicStrength=ionicStrength), seed=1
    )
    series = f"{row['protein']}, pH {pH:g}" + ("" if row["pH"] else " (assumed)")
    measured = float(row["B22_1e4_mol_mL_per_g2"])
    return Point(series, ionicStrength, measured, result.b22 / B22_UNIT, result.b22Error / B22_UNIT)


def main(directory: Path, image: str) -> None:
    with (directory / "virial_coefficients.tsv").open() as stream:
        points = [computePoint(directory, row) for row in csv.DictReader(stream, delimiter="\t")]
    figure = Figure((10, 4), layout="constrained")
    saltAxes, parityAxes = figure.subplots(1, 2)
    for index, (series, members) in enumerate(itertools.groupby(points, lambda point: point.series)):
        table = np.array(sorted(point[1:] for point in members))
        ionicStrengths, measured, computed, errors = table.T
        print(f"{series}: RMS error {np.sqrt(np.mean((computed - measured) ** 2)):.2f}")
        np.savetxt(
            sys.stdout, table, "%9.4g", header="ionic strength (M), measured, computed, standard error"
        )
        saltAxes.semilogx(ionicStrengths, measured, f"C{index}o", label=series)
        saltAxes.semilogx(ionicStrengths, computed, f"C{index}-")
        parityAxes.errorbar(measured, computed, errors, fmt=f"C{index}o")
    label = "B22 (10⁻⁴ mol mL/g²)"
    saltAxes.set(xlabel="ionic strength (M)", ylabel=label, title="measured (points) and computed (lines)")
    saltAxes.legend(frameon=False)
    parityAxes.axline((0, 0), slope=1, color="0.7", zorder=0)
    parityAxes.set(xlabel=f"measured {label}", ylabel=f"computed {label}")
    figure.savefig(image, dpi=110)


if __name__ == "__main__":
    warnings.simplefilter("ignore", gb.StructureWarning)
    main(Path(sys.argv[1]), sys.argv[2])
