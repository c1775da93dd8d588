"""Salt screens the attraction of two proteins, such as barnase and barstar, as they are separated.

Usage: encounter.py FIRST SECOND IMAGE, where the two structures have the coordinates of their complex.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from openmm import unit

import openmmgridbody as gb

gaps = np.linspace(0.2, 2.5, 24)
figure = Figure((5, 3.5), layout="constrained")
axes = figure.subplots()
for ionicStrength in (0.025, 0.1, 0.4):
    first, second = (
        gb.BodyType.fromStructure(path, ionicStrength=ionicStrength * unit.molar) for path in sys.argv[1:3]
    )
    direction = (second.center - first.center) / unit.norm(second.center - first.center)
    energies = []
    for gap in gaps:
        model = gb.Model()
        model.addBodies(first, positions=first.center)
        model.addBodies(second, positions=second.center + gap * direction * unit.nanometer)
        integrator = gb.RigidBrownianIntegrator(293.15 * unit.kelvin, 1 * unit.picosecond)
        context = model.createSimulation(integrator, "Reference").context
        energies.append(model.force.getEnergyByKey(context)["charge"] / unit.kilojoule_per_mole)
    axes.plot(gaps, energies, label=f"{1000 * ionicStrength:g} mM")
    energy = np.interp(0.5, gaps, energies)
    print(f"{1000 * ionicStrength:4g} mM: {energy:6.2f} kJ/mol at 0.5 nm from the complex")
axes.set(xlabel="distance from the bound pose (nm)", ylabel="electrostatic energy (kJ/mol)")
axes.legend(frameon=False)
figure.savefig(sys.argv[3], dpi=130)
