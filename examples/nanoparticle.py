"""Ions accumulate around a charged nanoparticle that is built from a mesh. This requires the extra "mesh".

Usage: nanoparticle.py [STEPS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import trimesh
from openmm import unit

import openmmgridbody as gb

nm = unit.nanometer
with tempfile.TemporaryDirectory() as directory:
    trimesh.creation.icosphere(3, radius=2.0).export(Path(directory) / "gold.stl")
    gold = gb.BodyType.fromMesh(
        Path(directory) / "gold.stl", nm, 19.3 * unit.gram / unit.centimeter**3, charge=-20
    )

model = gb.Model(box=14 * nm, seed=1)
model.addBodies(gold, positions=[0, 0, 0])
charges = np.resize([1, -1], 8000)
# The particle's potential is already screened, so the ions are tracers and do not interact with each other.
ions = model.addParticles(23, len(charges), weights={"charge": charges}, diffusion=1.5e-3, temperature=293.15)
gb.ContactPotential(stiffness=500, width=0.2 * nm).addToBodies(model.force, "distance", ions, radius=0.2 * nm)

integrator = gb.RigidBrownianIntegrator(293.15 * unit.kelvin, 1 * unit.picosecond)
integrator.setRandomNumberSeed(1)
integrator.setBodyPins(0)
simulation = model.createSimulation(integrator)
steps = int(sys.argv[1]) if len(sys.argv) > 1 else 10000
simulation.step(steps // 2)
edges = np.array([0, 1.9, 2.3, 2.6, 3, 4, 6])
counts = np.zeros((2, len(edges) - 1))
for _ in range(20):
    simulation.step(steps // 40)
    positions = simulation.context.getState(getPositions=True).getPositions(asNumpy=True)[ions.start :] / nm
    distances = np.linalg.norm((positions + 7) % 14 - 7, axis=1)
    counts += [np.histogram(distances[charges == sign], edges)[0] for sign in (1, -1)]

print("from (nm)  to (nm)  cations  anions   (relative to the mean concentration)")
relative = counts / 20 / np.diff(4 / 3 * np.pi * edges**3) / (len(ions) / 2 / 14**3)
for row in zip(edges, edges[1:], *relative, strict=False):
    print("{:9.1f} {:8.1f} {:8.2f} {:7.2f}".format(*row))
