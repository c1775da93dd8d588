"""Physical experiments, each with an expected result that is computed without the plugin.

test_physics.py asserts on them, and plot_validation.py draws them. GRIDBODY_LONG_TESTS=1 gives them more
bodies, shorter steps and longer runs.
"""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openmm
from openmm import app, unit
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

import openmmgridbody as gb

LONG = os.environ.get("GRIDBODY_LONG_TESTS") == "1"
BODY_COUNT = 2000 if LONG else 200
REFINEMENT = 4 if LONG else 1
TEMPERATURE = 300.0
KT = 8.31446261815324e-3 * TEMPERATURE
MASS, INERTIA = 100.0, np.array([8.0, 11.0, 14.0])


class Comparison(NamedTuple):
    """Measured means with their standard errors, and their expected values."""

    x: np.ndarray
    measured: np.ndarray
    error: np.ndarray
    expected: np.ndarray

    @classmethod
    def fromSamples(cls, samples, expected, x=None, expectedError=0.0):
        """Create a Comparison from `samples`, which has one row for each independent sample."""
        error = np.hypot(np.std(samples, axis=0, ddof=1) / np.sqrt(len(samples)), expectedError)
        x = np.arange(len(error)) if x is None else x
        return cls(x, np.mean(samples, axis=0), error, np.broadcast_to(expected, error.shape))

    @property
    def maxDeviation(self):
        """The maximum deviation from the expected values, in standard errors."""
        return np.max(np.abs(self.measured - self.expected) / self.error)


def tabulateFunction(function, extent, spacing):
    axis = np.arange(-extent, extent + spacing / 2, spacing)
    return gb.Grid(
        function(np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), -1)), [-extent] * 3, spacing
    )


def createPointDensity(position):
    return gb.Grid([[[1.0]]], position, 1)


def createCoupledDiffusion(translation, rotation):
    """Return an anisotropic tensor, with the couplings of a chiral body and of an off-center one."""
    scale = np.sqrt(np.r_[translation * np.array([0.7, 1, 1.4]), rotation * np.array([1.4, 0.7, 1])])
    correlation = np.eye(6)
    correlation[:3, 3:] = [[0.4, 0.4, 0], [-0.4, -0.3, 0.2], [0, -0.2, 0.5]]
    correlation[3:, :3] = correlation[:3, 3:].T
    return scale[:, None] * correlation * scale


def createThermostat(name, stepSize):
    integrator = getattr(gb, f"Rigid{name}Integrator")(TEMPERATURE, stepSize)
    integrator.setRandomNumberSeed(1)
    return integrator


def getPrecisionProperties(platform, precision="double"):
    return {"Precision": precision} if platform in ("CUDA", "OpenCL") else None


def computeTimeAverage(simulation, computeObservable, interval, count, equilibrationTime):
    """Return the mean of an observable over `count` frames, `interval` ps apart, after equilibration."""
    stepSize = simulation.integrator.getStepSize()._value
    simulation.integrator.step(round(equilibrationTime / stepSize))
    total = 0.0
    for _ in range(count):
        simulation.integrator.step(round(interval / stepSize))
        total = total + computeObservable(gb.getBodyState(simulation.context, getForces=False))
    return total / count


def toBodyFrame(state, vectors):
    return np.einsum("nji,nj->ni", state.rotations, vectors._value)


def setBodyVelocities(simulation, model, velocities, angularVelocities):
    offsets = (
        model.positions._value.reshape(-1, 4, 3)
        - gb.getBodyState(simulation.context).positions._value[:, None]
    )
    motion = np.array(velocities)[:, None] + np.cross(np.array(angularVelocities)[:, None], offsets)
    simulation.context.setVelocities(motion.reshape(-1, 3))


def simulateFreeTop(platform):
    """Simulate a top that starts near its unstable axis.

    Returns times, angular velocities, the solution of Euler's equations, and errors in angular momentum.
    """
    start = np.array([0.3, 3.0, 0.2])
    model = gb.Model()
    model.addBodies(gb.BodyType(MASS, INERTIA, (1, 1), TEMPERATURE), positions=[0, 0, 0])
    simulation = model.createSimulation(
        gb.RigidVerletIntegrator(0.005), platform, getPrecisionProperties(platform)
    )
    setBodyVelocities(simulation, model, [[0, 0, 0]], [start])
    times = 0.2 * np.arange(1, 100 * REFINEMENT + 1)
    angularVelocities, momenta = [], []
    for _ in times:
        simulation.integrator.step(40)
        state = gb.getBodyState(simulation.context)
        angularVelocities.append(toBodyFrame(state, state.angularVelocities)[0])
        momenta.append(state.rotations[0] @ (INERTIA * angularVelocities[-1]))
    euler = solve_ivp(
        lambda _, w: np.cross(INERTIA * w, w) / INERTIA,
        (0, times[-1]),
        start,
        t_eval=times,
        rtol=1e-11,
        atol=1e-11,
    )
    return times, np.array(angularVelocities), euler.y.T, np.array(momenta) - INERTIA * start


def simulateCollision(platform):
    """Collide two irregular bodies off center. Return step sizes, and the maximum relative energy errors."""
    sites = np.array([[0.3, 0, 0], [-0.2, 0.25, 0], [0, -0.1, 0.3]])
    bodyType = gb.BodyType(MASS, INERTIA, (1, 1), TEMPERATURE)
    for index, site in enumerate(sites):
        bodyType.addDensity(f"site{index}", createPointDensity(site))
        wall = tabulateFunction(
            lambda p: 40 * (np.clip(1 - ((p[..., None, :] - sites) ** 2).sum(-1), 0, None) ** 4).sum(-1),
            1.5,
            0.1,
        )
        bodyType.addPotential(f"site{index}", wall)
    stepSizes = 0.02 / 2 ** np.arange(5)
    errors = []
    for stepSize in stepSizes:
        model = gb.Model()
        model.addBodies(
            bodyType, positions=[[-1, 0.15, 0], [1, 0, 0.1]], rotations=Rotation.random(2, 1).as_matrix()
        )
        simulation = model.createSimulation(
            gb.RigidVerletIntegrator(stepSize), platform, getPrecisionProperties(platform)
        )
        setBodyVelocities(simulation, model, [[0.7, 0, 0], [-0.7, 0, 0]], [[0.5, 1, 0], [0, -1, 1]])
        energies = []
        for _ in range(50):
            state = simulation.context.getState(getEnergy=True)
            energies.append((state.getKineticEnergy() + state.getPotentialEnergy())._value)
            simulation.integrator.step(round(0.04 / stepSize))
        errors.append(np.max(np.abs(np.array(energies) / energies[0] - 1)))
    return stepSizes, np.array(errors)


def createFreeBodySimulation(diffusion, integrator, platform):
    model = gb.Model()
    model.addBodies(gb.BodyType(MASS, INERTIA, diffusion, TEMPERATURE), positions=np.zeros((BODY_COUNT, 3)))
    return model.createSimulation(integrator, platform)


def computeKineticEnergies(state):
    """Return the kinetic energy of each of a body's six degrees of freedom."""
    return (
        np.c_[
            MASS * toBodyFrame(state, state.velocities) ** 2,
            INERTIA * toBodyFrame(state, state.angularVelocities) ** 2,
        ]
        / 2
    )


def measureEquipartition(platform):
    """Measure the energy in each degree of freedom, in kT, with friction rates from 1 to 20 per ps."""
    simulation = createFreeBodySimulation(
        createCoupledDiffusion(0.012, 0.03), createThermostat("Langevin", 0.05), platform
    )
    return Comparison.fromSamples(
        computeTimeAverage(simulation, computeKineticEnergies, 0.5, 40 * REFINEMENT, 10) / KT, 0.5
    )


def measureDiffusionTensor(platform, dynamics):
    """Measure the 21 elements of the tensor, each divided by the geometric mean of its diagonal elements."""
    tensor = createCoupledDiffusion(2.5e-4, 2e-3)
    # Momenta relax in 0.01 ps or so. Subtracting the covariance at one time from that at twice the time
    # removes their correlation, and the bodies rotate too little in that time to mix the elements.
    time, stepSize = 0.16, (0.002 / np.sqrt(REFINEMENT) if dynamics == "Langevin" else 0.04)
    simulation = createFreeBodySimulation(tensor, createThermostat(dynamics, stepSize), platform)
    simulation.integrator.step(round(time / stepSize))
    states = []
    for _ in range(25 * REFINEMENT):
        states.append(gb.getBodyState(simulation.context, getForces=False))
        simulation.integrator.step(round(time / stepSize))

    def computeCovariance(before, after):
        rotation = Rotation.from_matrix(np.swapaxes(before.rotations, 1, 2) @ after.rotations).as_rotvec()
        displacement = np.c_[toBodyFrame(before, after.positions - before.positions), rotation]
        return displacement[:, :, None] * displacement[:, None, :]

    growth = [
        computeCovariance(a, c) - computeCovariance(a, b)
        for a, b, c in zip(states, states[1:], states[2:], strict=False)
    ]
    scale = np.sqrt(np.outer(tensor.diagonal(), tensor.diagonal()))
    upper = np.triu_indices(6)
    return Comparison.fromSamples(
        (np.mean(growth, axis=0) / (2 * time) / scale)[:, *upper], (tensor / scale)[upper]
    )


def computeBoltzmannAverage(energy, computeObservable, standardDeviation, center):
    """Return a mean over poses and its error, by importance sampling about `center(rotations)`."""
    count = 400_000 * REFINEMENT
    rotations = Rotation.random(count, 2).as_matrix()
    offsets = np.random.default_rng(3).normal(0, standardDeviation, (count, 3))
    positions = center(rotations) + offsets
    weights = np.exp(
        (offsets**2).sum(axis=1) / (2 * standardDeviation**2) - energy(positions, rotations) / KT
    )
    weights /= weights.sum()
    values = computeObservable(positions, rotations)
    mean = weights @ values
    return mean, np.sqrt(weights**2 @ (values - mean) ** 2)


def createSpringSimulation(model, platform, dynamics, interval):
    """Create a Simulation whose time step bias, which grows with `interval`, is below the errors."""
    stepSize = (0.008 / interval**0.5 if dynamics == "Brownian" else 0.04 / interval**0.5) / REFINEMENT
    integrator = createThermostat(dynamics, stepSize)
    if interval > 1:
        model.force.setGridGridForceGroup(1)
        integrator.setSlowForceGroups({1}, interval)
    return model.createSimulation(integrator, platform)


SITES = np.array([[0.35, 0.1, 0], [-0.1, 0.3, 0.15]])
SPRINGS = np.array([[30.0, 15, 20], [10, 25, 15]])
ANCHORS = np.array([[0.3, 0, 0], [-0.2, 0, 0.2]])


def computeSpringEnergy(positions, rotations):
    """Return the energy of a body's two sites, each bound to its own anchor by anisotropic springs."""
    sites = positions[:, None] + np.einsum("nij,sj->nsi", rotations, SITES)
    return (SPRINGS * (sites - ANCHORS) ** 2).sum(axis=(1, 2)) / 2


def createSpringGrid(index):
    return tabulateFunction(lambda p: (SPRINGS[index] * (p - ANCHORS[index]) ** 2).sum(-1) / 2, 4, 0.5)


def computeSpringAverage(computeObservable):
    return computeBoltzmannAverage(
        computeSpringEnergy, computeObservable, 0.33, lambda r: ANCHORS.mean(axis=0) - r @ SITES.mean(axis=0)
    )


def createSpringType(densities=True):
    body = gb.BodyType(MASS, INERTIA, createCoupledDiffusion(0.03, 0.3), TEMPERATURE)
    for index, site in enumerate(SITES if densities else []):
        body.addDensity(f"site{index}", createPointDensity(site))
    return body


def measureTrappedBody(platform, dynamics, interval):
    """Measure the mean position, rotation matrix and energy (in 10 kT) of a chiral body in a trap."""

    def computeObservable(positions, rotations):
        return np.c_[
            positions, rotations.reshape(-1, 9), computeSpringEnergy(positions, rotations) / (10 * KT)
        ]

    model = gb.Model()
    model.addBodies(createSpringType(), positions=np.zeros((BODY_COUNT, 3)))
    for index in range(2):
        model.force.addFixedPotential(f"site{index}", createSpringGrid(index))
    simulation = createSpringSimulation(model, platform, dynamics, interval)
    # All bodies start with one orientation, so smaller errors require a longer equilibration.
    equilibrationTime = 12 * REFINEMENT
    samples = computeTimeAverage(
        simulation, lambda s: computeObservable(s.positions._value, s.rotations), 0.8, 20, equilibrationTime
    )
    expected, error = computeSpringAverage(computeObservable)
    return Comparison.fromSamples(samples, expected, expectedError=error)


def measurePairDistribution(platform, dynamics, interval):
    """Measure the distribution of the distance between two bodies that are bound by springs."""
    edges = np.linspace(0.1, 1.0, 10)

    def computeObservable(separations, _=None):
        distances = np.linalg.norm(separations, axis=1)[:, None]
        return ((distances >= edges[:-1]) & (distances < edges[1:])) / np.diff(edges)

    potentialType = createSpringType(densities=False)
    for index in range(2):
        potentialType.addPotential(f"site{index}", createSpringGrid(index))
    count = BODY_COUNT // 2
    positions = 25.0 * np.array(np.unravel_index(np.arange(count), (10, 10, 10))).T
    model = gb.Model()
    model.addBodies(potentialType, positions=positions)
    model.addBodies(createSpringType(), positions=positions)
    simulation = createSpringSimulation(model, platform, dynamics, interval)
    samples = computeTimeAverage(
        simulation, lambda s: computeObservable(np.subtract(*np.split(s.positions._value, 2))), 0.4, 40, 8
    )
    expected, error = computeSpringAverage(computeObservable)
    return Comparison.fromSamples(samples, expected, (edges[:-1] + edges[1:]) / 2, error)


def createWaveSimulation(platform, integrator, diffusion, particleDiffusion):
    """Return a Simulation of equally many bodies and particles in a 4 nm box, and a sine wave along x."""
    rng = np.random.default_rng(4)
    model = gb.Model(box=4, seed=4)
    model.addParticles(MASS, 2 * BODY_COUNT, diffusion=particleDiffusion, temperature=TEMPERATURE)
    body = gb.BodyType(MASS, INERTIA, diffusion, TEMPERATURE)
    model.addBodies(
        body,
        positions=rng.uniform(0, 4, (2 * BODY_COUNT, 3)),
        rotations=Rotation.random(2 * BODY_COUNT, 4).as_matrix(),
    )
    wave = np.sin(np.arange(64) * 2 * np.pi / 64).reshape(-1, 1, 1)
    return model.createSimulation(integrator, platform), wave


def computeSlabMask(x):
    return np.floor(x % 4 * 2)[:, None] == np.arange(8)


def getParticleState(simulation):
    state = simulation.context.getState(getPositions=True, getVelocities=True)
    return (get(asNumpy=True)._value[: 2 * BODY_COUNT] for get in (state.getPositions, state.getVelocities))


def measureDensityInDiffusionGradient(platform, dynamics):
    """Measure the density of bodies, then particles, in eight slabs, where diffusion varies fourfold."""
    integrator = createThermostat(dynamics, (0.02 if dynamics == "Brownian" else 0.2) / REFINEMENT)
    scale = 0.3 if dynamics == "Brownian" else 0.03
    simulation, wave = createWaveSimulation(platform, integrator, createCoupledDiffusion(scale, 0.3), scale)
    integrator.addDiffusionGrid(gb.Grid(1 + 0.6 * wave, [0, 0, 0], 4 / 64), boundary=gb.Boundary.Periodic)

    def computeObservable(state):
        return (
            8
            * np.c_[
                computeSlabMask(state.positions._value[:, 0]),
                computeSlabMask(next(getParticleState(simulation))[:, 0]),
            ]
        )

    return Comparison.fromSamples(
        computeTimeAverage(simulation, computeObservable, 0.12 / scale, 30, 1.2 / scale), 1.0
    )


def measureTemperatureProfile(platform):
    """Measure the kinetic temperature of bodies, then particles, in eight slabs at 150 to 450 K."""
    integrator = createThermostat("Langevin", 0.02)
    simulation, wave = createWaveSimulation(platform, integrator, createCoupledDiffusion(1e-3, 1e-2), 1e-3)
    integrator.setTemperatureGrid(gb.Grid(300 + 150 * wave, [0, 0, 0], 4 / 64), boundary=gb.Boundary.Periodic)

    def computeObservable(state):
        # The result stacks the kinetic temperature, x, and the bath temperature at x.
        points, velocities = getParticleState(simulation)
        x = np.c_[state.positions._value[:, 0], points[:, 0]]
        energies = np.c_[computeKineticEnergies(state).mean(axis=1), MASS * (velocities**2).mean(axis=1) / 2]
        return np.stack([2 * energies * TEMPERATURE / KT, x, 300 + 150 * np.sin(x * np.pi / 2)])

    measured, x, bath = computeTimeAverage(simulation, computeObservable, 0.1, 30 * REFINEMENT, 1)
    slabs = [(kind, computeSlabMask(x[:, kind])[:, slab]) for kind in range(2) for slab in range(8)]
    return Comparison(
        np.arange(16),
        np.array([measured[inside, kind].mean() for kind, inside in slabs]),
        np.array(
            [(measured - bath)[inside, kind].std(ddof=1) / np.sqrt(inside.sum()) for kind, inside in slabs]
        ),
        np.array([bath[inside, kind].mean() for kind, inside in slabs]),
    )


def simulateProteinInWater(platform, steps):
    """Simulate rigid villin in constrained water with PME, at 1 fs.

    Returns times, total energies, kinetic energies, and the largest change of a distance in the protein.
    """
    pdb = app.PDBFile(str(Path(app.__file__).parent / "data" / "test.pdb"))
    forceField = app.ForceField("amber14/protein.ff14SB.xml", "amber14/tip3p.xml")
    system = forceField.createSystem(
        pdb.topology, app.PME, 0.9, constraints=app.HBonds, ewaldErrorTolerance=1e-4, removeCMMotion=False
    )
    protein = [atom.index for atom in next(pdb.topology.chains()).atoms() if len(atom.residue) > 3]
    gb.makeRigid(system, pdb.positions, [protein])
    integrator = gb.RigidVerletIntegrator(1 * unit.femtosecond)
    integrator.setConstraintTolerance(1e-8)
    context = openmm.Context(
        system,
        integrator,
        openmm.Platform.getPlatform(platform),
        getPrecisionProperties(platform, "mixed") or {},
    )
    context.setPositions(pdb.positions)
    context.applyConstraints(1e-8)
    context.setVelocitiesToTemperature(TEMPERATURE, 1)
    integrator.step(steps // 10)
    rows = []
    for _ in range(20):
        integrator.step(steps // 20)
        state = context.getState(getEnergy=True, getPositions=True)
        kinetic = state.getKineticEnergy()._value
        rows.append([state.getTime()._value, kinetic + state.getPotentialEnergy()._value, kinetic])
    start, end = (np.array(p._value)[protein] for p in (pdb.positions, state.getPositions(asNumpy=True)))
    change = np.linalg.norm(end - end[::-1], axis=1) - np.linalg.norm(start - start[::-1], axis=1)
    return *np.array(rows).T, np.abs(change).max()
