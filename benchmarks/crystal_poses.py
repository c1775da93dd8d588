"""Minimize the crystal pose of each complex in a table of association rates, and print how far it moves.

Usage: python benchmarks/crystal_poses.py MEASUREMENTS_DIRECTORY
"""

import csv
import sys
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from openmm import unit
from scipy.spatial.transform import Rotation

import openmmgridbody as gb

NM, ENERGY = unit.nanometer, unit.kilojoule_per_mole
# In nm. Steps this short follow the gradient, so the search cannot jump over a barrier to another well.
MAX_STEP, MIN_STEP = 0.01, 1e-5


class Relaxation(NamedTuple):
    """Energies in kJ/mol, and the RMSD in nm of the smaller partner's atoms with the larger one fixed."""

    crystalEnergy: float
    minimumEnergy: float
    rmsd: float


def relaxComplex(first: gb.BodyType, second: gb.BodyType) -> Relaxation:
    """Follow the steepest descent from the pose in which both types were built."""
    fixed, moving = sorted((first, second), key=lambda bodyType: -bodyType.mass)
    assert moving.atoms is not None
    atoms = moving.atoms.positions
    squaredRadius = (atoms**2).sum(axis=1).mean()
    force = gb.GridBodyForce()
    evaluator = gb.PoseEvaluator(force, [force.addBodyType(fixed), force.addBodyType(moving)], platform="CPU")

    def evaluate(position: Any, rotation: Any) -> tuple[float, Any, Any]:
        result = evaluator.evaluate([np.zeros(3), position], [np.eye(3), rotation])
        assert result.forces is not None and result.torques is not None
        return (
            result.energies.value_in_unit(ENERGY)[0],
            result.forces.value_in_unit(ENERGY / NM)[1],
            result.torques.value_in_unit(ENERGY)[1],
        )

    start = (moving.center - fixed.center).value_in_unit(NM)
    position, rotation, step = start, np.eye(3), MAX_STEP
    energy, drift, torque = evaluate(position, rotation)
    crystalEnergy = energy
    while step > MIN_STEP:
        scale = step / np.sqrt(drift @ drift + torque @ torque / squaredRadius)
        trial = (
            position + scale * drift,
            Rotation.from_rotvec(scale * torque / squaredRadius).as_matrix() @ rotation,
        )
        result = evaluate(*trial)
        isLower = result[0] < energy
        if isLower:
            (position, rotation), (energy, drift, torque) = trial, result
        step = min(1.3 * step, MAX_STEP) if isLower else step / 2
    displacements = atoms @ (rotation - np.eye(3)).T + position - start
    return Relaxation(crystalEnergy, energy, float(np.sqrt((displacements**2).sum(axis=1).mean())))


def listComplexes(directory: Path) -> dict[str, list[tuple[Path, list[str] | None]]]:
    """Return the file and the chains of both partners of each complex."""
    with (directory / "association_rates.tsv").open() as stream:
        rows = list(csv.DictReader(stream, delimiter="\t"))
    complexes: dict[str, list[tuple[Path, list[str] | None]]] = {}
    for row in rows:
        paths = [directory / "structures" / name for name in row["structure"].split()]
        chains = [list(row["chains_1"]), list(row["chains_2"])]
        complexes[row["pdb"] or row["proteins"]] = (
            [(path, None) for path in paths] if len(paths) == 2 else [(paths[0], ids) for ids in chains]
        )
    return complexes


def main() -> None:
    warnings.simplefilter("ignore", gb.StructureWarning)
    print("complex\tcrystal energy (kJ/mol)\tminimum (kJ/mol)\tRMSD (nm)")
    for name, partners in listComplexes(Path(sys.argv[1])).items():
        result = relaxComplex(*(gb.BodyType.fromStructure(path, chains) for path, chains in partners))
        print(
            f"{name}\t{result.crystalEnergy:.1f}\t{result.minimumEnergy:.1f}\t{result.rmsd:.3f}", flush=True
        )


if __name__ == "__main__":
    main()
