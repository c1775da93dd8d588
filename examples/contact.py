"""Particles, each with its own radius and attraction, collide with a ring and with each other."""

import numpy as np
from openmm import unit

import openmmgridbody as gb


def computeRingDistance(x, y, z):
    return np.hypot(np.hypot(x, y) - 2.0, z) - 0.8


# The grid holds a signed distance, not an energy. Each particle converts the distance to its own energy.
distance = computeRingDistance(*np.mgrid[-21:22, -21:22, -11:12] * 0.2)
ring = gb.BodyType(mass=20000, inertia=[45000, 45000, 85000], diffusion=(8e-5, 1e-5), temperature=300)
ring.addPotential("surface", gb.Grid(distance, origin=[-4.2, -4.2, -2.2], steps=0.2))

sites = np.mgrid[-4:5, -4:5, -4:5].reshape(3, -1).T * 1.7
sites = sites[computeRingDistance(*sites.T) > 0.6]
radius = np.random.default_rng(1).uniform(0.2, 0.4, len(sites))
isAttractive = np.arange(len(sites)) % 2 == 1

model = gb.Model(box=9 * 1.7 * unit.nanometer)
model.addBodies(ring, positions=[0, 0, 0], rotations=np.eye(3))
particles = model.addParticles(100, positions=sites, diffusion=2e-4 / radius, temperature=300)
contact = gb.ContactPotential(stiffness=400, width=0.6 * unit.nanometer)
contact.addToBodies(model.force, "surface", particles, radius, attraction=12 * isAttractive)
model.system.addForce(contact.createPairForce(model.system, particles, radius, attraction=1 * isAttractive))

integrator = gb.RigidBrownianIntegrator(300 * unit.kelvin, 2 * unit.picosecond)
integrator.setBodyPins(0, position=True, orientation=True)
integrator.setRandomNumberSeed(1)
simulation = model.createSimulation(integrator)
simulation.step(3000)

state = simulation.context.getState(getPositions=True)
positions = state.getPositions(asNumpy=True).value_in_unit(unit.nanometer)[particles]
positions -= 9 * 1.7 * np.round(positions / (9 * 1.7))
isInContact = computeRingDistance(*positions.T) - radius < 0.3
print(f"Repulsive particles on the ring:  {np.sum(isInContact & ~isAttractive)}")
print(f"Attractive particles on the ring: {np.sum(isInContact & isAttractive)}")
