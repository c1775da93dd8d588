"""From a structure file to a plot: the villin headpiece, which OpenMM ships, diffuses among its copies.

Usage: demo.py [OUTPUT_DIRECTORY]
"""

import sys
from pathlib import Path

from openmm import app, unit

import openmmgridbody as gb

outputDirectory = Path(sys.argv[1] if len(sys.argv) > 1 else "demo")
outputDirectory.mkdir(exist_ok=True)

villin = gb.BodyType.fromStructure(
    Path(app.__file__).parent / "data" / "test.pdb", ionicStrength=0.3 * unit.molar
)
villin.name = "villin"
gb.plotSlices(outputDirectory / "grids.png", villin)

model = gb.Model(box=14 * unit.nanometer, seed=1)
bodies = model.addBodies(villin, concentration=100 * unit.gram / unit.liter)
simulation = model.createSimulation(gb.RigidBrownianIntegrator(293.15 * unit.kelvin, 2 * unit.picosecond))
simulation.reporters.append(gb.BodyReporter(outputDirectory / "villin.poses", 25, overwrite=True))
simulation.reporters.append(gb.AtomReporter(outputDirectory / "villin.dcd", 250, overwrite=True))
print(
    f"Running {len(bodies)} proteins for 10 ns on the {simulation.context.getPlatform().getName()} platform"
)
simulation.step(5000)

diffusion = gb.computeDiffusion(gb.BodyTrajectory.read(outputDirectory / "villin.poses"))
gb.plotCurves(outputDirectory / "displacement.png", [diffusion.curve])
scale = unit.nanometer**2 / unit.nanosecond
print(f"Diffusion dilute:  {1000 * villin.diffusion.diagonal()[:3].mean():.3f} nm^2/ns")
print(f"Diffusion crowded: {diffusion.coefficient / scale:.3f} +- {diffusion.error / scale:.3f} nm^2/ns")
print(f"See displacement.png and grids.png in {outputDirectory}, or view villin.pdb with villin.dcd.")
