"""A flexible, all-atom protein is fitted to a density map, with one of OpenMM's built-in integrators.

Usage: fitting.py [STEPS]
"""

import sys
from pathlib import Path

import numpy as np
import openmm
from openmm import app, unit
from scipy.spatial.transform import Rotation

import openmmgridbody as gb

pdb = app.PDBFile(str(Path(app.__file__).parent / "data" / "test.pdb"))
protein = app.Modeller(pdb.topology, pdb.positions)
protein.delete([residue for residue in pdb.topology.residues() if residue.name in ("HOH", "Cl")])
system = app.ForceField("amber14/protein.ff14SB.xml").createSystem(
    protein.topology, constraints=app.HBonds, removeCMMotion=False
)
target = np.array(protein.positions.value_in_unit(unit.nanometer))
masses = np.array([atom.element.mass / unit.dalton for atom in protein.topology.atoms()])

# The map is computed from the target positions. For a measured map, use gb.Grid.read("emd_1234.map.gz").
edges = [
    np.arange(low - 1.5, high + 1.5, 0.1)
    for low, high in zip(target.min(axis=0), target.max(axis=0), strict=True)
]
binnedMasses = np.histogramdd(target, edges, weights=masses)[0]
density = gb.Grid(binnedMasses, [edge[0] + 0.05 for edge in edges], 0.1).blur(0.2 * unit.nanometer)

force = gb.GridBodyForce()
force.addFixedPotential("map", density.scale(-2 / density.values.max() * unit.kilojoule_per_mole))
force.addParticleSet("map", np.arange(len(masses)), weights=masses)
system.addForce(force)

integrator = openmm.LangevinMiddleIntegrator(300 * unit.kelvin, 5 / unit.picosecond, 2 * unit.femtosecond)
integrator.setRandomNumberSeed(1)
simulation = app.Simulation(protein.topology, system, integrator, gb.findPlatform())
center = target.mean(axis=0)
simulation.context.setPositions(
    Rotation.from_rotvec([0, 0.35, 0]).apply(target - center) + center + [0.3, 0.2, 0]
)
for steps in (0, int(sys.argv[1]) if len(sys.argv) > 1 else 5000):
    simulation.step(steps)
    positions = simulation.context.getState(getPositions=True).getPositions(asNumpy=True) / unit.nanometer
    print(f"RMSD after {steps} steps: {np.sqrt(((positions - target) ** 2).sum(axis=1).mean()):.3f} nm")
