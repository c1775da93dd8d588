"""Crowding slows protein diffusion. With hen lysozyme (PDB entry 1AKI), this draws the manual's plot."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from openmm import unit

import openmmgridbody as gb

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("structure")
parser.add_argument("image")
parser.add_argument("--concentrations", type=float, nargs="+", default=[2, 100, 200, 300], help="in g/L")
parser.add_argument("--bodies", type=int, default=150)
parser.add_argument("--nanoseconds", type=float, default=150)
options = parser.parse_args()

protein = gb.BodyType.fromStructure(options.structure, ionicStrength=0.15 * unit.molar)
scale = 1e-7 * unit.centimeter**2 / unit.second
steps = round(options.nanoseconds * 500)
rows = []
for concentration in options.concentrations:
    volume = (
        options.bodies * protein.mass / unit.AVOGADRO_CONSTANT_NA / (concentration * unit.gram / unit.liter)
    )
    model = gb.Model(box=np.cbrt(volume / unit.nanometer**3), seed=1)
    model.addBodies(protein, options.bodies)
    integrator = gb.RigidBrownianIntegrator(293.15 * unit.kelvin, 2 * unit.picosecond)
    integrator.setRandomNumberSeed(1)
    simulation = model.createSimulation(integrator)
    simulation.step(steps // 10)
    with tempfile.TemporaryDirectory() as directory:
        simulation.reporters.append(gb.BodyReporter(Path(directory) / "run.poses", max(1, steps // 400)))
        simulation.step(steps)
        trajectory = gb.BodyTrajectory.read(Path(directory) / "run.poses")
        diffusion = gb.computeDiffusion(trajectory, longestLag=options.nanoseconds / 8 * unit.nanosecond)
    rows.append((concentration, diffusion.coefficient / scale, diffusion.error / scale))
    print("{:5g} g/L: {:5.2f} +- {:.2f} e-7 cm^2/s".format(*rows[-1]), flush=True)

figure = Figure((5, 3.5), layout="constrained")
axes = figure.subplots()
axes.axhspan(10.6, 11.5, color="0.85", label="measured for dilute hen lysozyme")
axes.errorbar(*np.transpose(rows), fmt="o-", capsize=3, label=f"{protein.name}, simulated")
axes.set(xlabel="concentration (g/L)", ylabel="long-time diffusion (10⁻⁷ cm²/s)", ylim=(0, None))
axes.legend(frameon=False, loc="lower left")
figure.savefig(options.image, dpi=130)
