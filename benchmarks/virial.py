"""Time the second virial coefficient of a structure, and compare its errors with the scatter among seeds."""

import argparse
import time
import warnings

import numpy as np
from openmm import unit

import openmmgridbody as gb

B22_UNIT = unit.mole * unit.milliliter / unit.gram**2


def measureRuns(bodyType: gb.BodyType, options: argparse.Namespace) -> str:
    """Return the cells of one row. The first run also compiles the kernels, so it is listed separately."""
    rows = []
    for seed in range(options.runs):
        wallStart, cpuStart = time.perf_counter(), time.process_time()
        result = gb.computeVirialCoefficient(
            bodyType, None, seed, options.platform, absoluteError=unit.Quantity(options.error, B22_UNIT)
        )
        b22, b22Error = (1e4 * value.value_in_unit(B22_UNIT) for value in (result.b22, result.b22Error))
        rows.append(
            (
                b22,
                b22Error,
                result.sampleCount,
                time.perf_counter() - wallStart,
                time.process_time() - cpuStart,
            )
        )
    values, errors, sampleCounts, wallTimes, cpuTimes = np.transpose(rows)
    return (
        f"{values.mean():.3f} | {np.sqrt(np.mean(errors**2)):.3f} | {values.std(ddof=1):.3f} | "
        f"{np.median(sampleCounts):,.0f} | {wallTimes[0]:.2f} | {np.median(wallTimes[1:]):.2f} | "
        f"{np.median(cpuTimes[1:]):.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("structure")
    parser.add_argument("platform", nargs="?", help="default: the fastest")
    parser.add_argument("--ionic-strength", type=float, nargs="+", default=[0.01, 0.1], metavar="MOLAR")
    parser.add_argument("--error", type=float, default=1e-5, help="the standard error, in mol mL/g^2")
    parser.add_argument("--runs", type=int, default=5, help="the number of seeds, at least 2")
    options = parser.parse_args()
    if options.runs < 2:
        parser.error(f"--runs is {options.runs}; it must be at least 2.")
    print(f"{gb.findPlatform(options.platform).getName()} platform; B22 is in 1e-4 mol mL/g^2.\n")
    print("| I (M) | B22 | Stated error | Scatter | Poses | First run (s) | Later runs (s) | CPU time (s) |")
    print("|---" * 8 + "|")
    for ionicStrength in options.ionic_strength:
        bodyType = gb.BodyType.fromStructure(options.structure, ionicStrength=ionicStrength)
        print(f"| {ionicStrength:g} | {measureRuns(bodyType, options)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", gb.StructureWarning)
    main()
