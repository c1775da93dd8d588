"""Time each stage from a structure to results, at several sizes. Usage: building.py STRUCTURE"""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import gemmi
import numpy as np
from openmm import unit

import openmmgridbody as gb

Result = TypeVar("Result")


def timeJob(job: str, action: Callable[[], Result]) -> Result:
    start = time.perf_counter()
    result = action()
    print(f"| {job} | {time.perf_counter() - start:.2g} |", flush=True)
    return result


def writeCopies(source: str, path: Path, atomCount: int) -> int:
    """Write about `atomCount` atoms, as copies of a structure that touch on a cubic lattice."""
    structure = gemmi.read_structure(source)
    structure.setup_entities()
    structure.remove_waters()
    original = structure[0][0].clone()
    sideCount = round((atomCount / original.count_atom_sites()) ** (1 / 3))
    spacing = np.cbrt(22 * original.count_atom_sites())
    del structure[0][:]
    for index, site in enumerate(np.ndindex(sideCount, sideCount, sideCount)):
        chain = structure[0].add_chain(original)
        chain.name = f"C{index}"
        chain.whole().transform_pos_and_adp(
            gemmi.Transform(gemmi.Mat33(), gemmi.Vec3(*(spacing * np.array(site))))
        )
    structure.make_mmcif_document().write_file(str(path))
    return structure[0].count_atom_sites()


def main(source: str, directory: Path) -> None:
    print("| Job | Seconds |\n|---|---|")
    protein = timeJob("Build the structure, with imports", partial(gb.BodyType.fromStructure, source))
    for atomCount in (30_000, 200_000):
        count = writeCopies(source, directory / "large.cif", atomCount)
        large = timeJob(f"Build {count:,} atoms", partial(gb.BodyType.fromStructure, directory / "large.cif"))
    timeJob("Save that type", partial(large.save, directory / "large.npz"))
    timeJob("Load it", partial(gb.BodyType.load, directory / "large.npz"))
    for box in (40, 80, 160):
        model = gb.Model(box, seed=1)
        count = len(model.addBodies(protein, concentration=350 * unit.gram / unit.liter))
        timeJob(f"Place {count:,} bodies at 350 g/L", partial(getattr, model, "positions"))

    model = gb.Model(100, seed=1)
    model.addBodies(gb.BodyType(1, 1, (0.01, 0.01), 300), 1000)
    simulation = model.createSimulation(gb.RigidBrownianIntegrator(300, 1), "CPU")
    simulation.reporters.append(gb.BodyReporter(directory / "run.poses", 1))
    timeJob("Take 2,000 steps of 1,000 free bodies, and report each", partial(simulation.step, 2000))
    trajectory = gb.BodyTrajectory.read(directory / "run.poses")
    for analyze in (gb.computeDiffusion, gb.computeRotation, gb.computeRadialDistribution):
        timeJob(f"`{analyze.__name__}` of that", partial(analyze, trajectory))


if __name__ == "__main__":
    warnings.simplefilter("ignore", gb.StructureWarning)
    with tempfile.TemporaryDirectory() as name:
        main(sys.argv[1], Path(name))
