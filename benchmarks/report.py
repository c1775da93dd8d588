"""Print the tables of docs/performance.md that `gridbody bench` does not.

Usage: report.py WORKLOADS TABLE... [--platform NAME]

WORKLOADS is a directory that make_workloads.py has filled. Each cell with a slash is linear / cubic.
"""

import argparse
import copy
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import openmm
from openmm import app
from scipy.ndimage import gaussian_filter

import openmmgridbody as gb
import systems
from openmmgridbody._cli.benchmark import measureStepTime

Row = list[object]
TEMPERATURE, STEP_SIZE = 295.0, 0.1


def measureSeconds(action: Callable[[], object], repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        action()
    return (time.perf_counter() - start) / repeats


def getUsedDeviceMemory() -> int:
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return int(subprocess.run(query, capture_output=True, check=True).stdout.split()[0])


class Report:
    """Each public method yields the rows of one table, the header first."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._directory: Path = options.workloads

    def _loadModel(self, name: str) -> gb.Model:
        return gb.ArbdProject(self._directory / f"{name}.bd").model

    def _createSimulation(
        self, model: gb.Model, integrator: openmm.Integrator = None, **properties: str
    ) -> app.Simulation:
        integrator = integrator or gb.RigidBrownianIntegrator(TEMPERATURE, STEP_SIZE)
        return model.createSimulation(integrator, self._options.platform, properties)

    def _measureStepTime(self, simulation: app.Simulation) -> float:
        return 1e6 * measureStepTime(simulation, self._options.seconds)

    def _timeInterpolations(self, model: gb.Model, simulation: app.Simulation | None = None) -> list[float]:
        simulation = simulation or self._createSimulation(model)
        times = []
        for method in (gb.GridBodyForce.Linear, gb.GridBodyForce.Cubic):
            model.force.setInterpolation(method)
            model.force.updateParametersInContext(simulation.context)
            times.append(self._measureStepTime(simulation))
        return times

    def _timeLangevinStep(self, model: gb.Model, stepSize: float) -> float:
        integrator = gb.RigidLangevinIntegrator(TEMPERATURE, stepSize)
        # The step sizes are those of the Brownian workloads, at which some particles are overdamped.
        integrator.setValidatesStepSize(False)
        return self._measureStepTime(self._createSimulation(model, integrator))

    def measureSettings(self) -> Iterator[Row]:
        yield ["Workload", "Mixed", "Langevin", "A tenth of the step", "Symmetric", "Energy", "Net"]
        for name in ("pair", "crowd-125", "crowd-4096", "bath", "dock", "field"):
            model = self._loadModel(name)
            simulation = self._createSimulation(model)
            base = self._measureStepTime(simulation)
            # Requesting derivatives evaluates the forces and fetches nothing.
            getState = simulation.context.getState
            forces, energy, noForces, noEnergy = (
                min(measureSeconds(partial(getState, groups=groups, **{kind: True}), 20) for _ in range(5))
                for groups in (-1, 0)
                for kind in ("getParameterDerivatives", "getEnergy")
            )
            mixed = self._measureStepTime(self._createSimulation(model, Precision="mixed"))
            langevin = [self._timeLangevinStep(model, size) / base for size in (STEP_SIZE, STEP_SIZE / 10)]
            model.force.setPairRule(gb.GridBodyForce.Symmetric)
            symmetric = self._measureStepTime(self._createSimulation(model))
            yield [
                name,
                mixed / base,
                *langevin,
                symmetric / base,
                f"{energy / forces:.2f} ({1e6 * energy:.0f} µs)",
                f"{(energy - noEnergy) / (forces - noForces):.2f} ({1e6 * (noEnergy - noForces):.0f} µs)",
            ]

    def measureScaling(self) -> Iterator[Row]:
        yield ["Bodies", "ns per body and step", "Device memory (MiB)"]
        for shape in ((5, 5, 5), (8, 8, 8), (16, 16, 16), (25, 25, 25), (32, 32, 32), (50, 50, 40)):
            model = systems.createCrowd(systems.loadProteins(self._directory), shape)
            simulation = self._createSimulation(model)
            times = [1000 * value / np.prod(shape) for value in self._timeInterpolations(model, simulation)]
            yield [np.prod(shape), times, getUsedDeviceMemory()]

    def measureUntunedSystems(self) -> Iterator[Row]:
        yield ["System", "µs per step"]
        for name, build in systems.UNTUNED.items():
            yield [name, self._timeInterpolations(build(self._directory))]

    def measureMixing(self) -> Iterator[Row]:
        yield ["Workload", "µs per step at first", "After 100,000 steps"]
        for name in ("crowd-512", "bath", "field"):
            simulation = self._createSimulation(self._loadModel(name))
            before = self._measureStepTime(simulation)
            simulation.integrator.step(100_000)
            yield [name, before, self._measureStepTime(simulation)]

    def measureSamples(self) -> Iterator[Row]:
        yield ["System", "Samples taken (M)", "Contributing (M)"]
        builders = {"crowd-4096": lambda _: self._loadModel("crowd-4096"), **systems.UNTUNED}
        for name, build in builders.items():
            if name == "200 types":
                continue
            model = build(self._directory)
            model.force.setInterpolation(gb.GridBodyForce.Linear)
            state = model.createSimulation(openmm.VerletIntegrator(1), "Reference").context.getState(
                getPositions=True
            )
            with tempfile.TemporaryDirectory() as directory:
                paths = [Path(directory) / "system.xml", Path(directory) / "state.xml"]
                for path, item in zip(paths, (model.system, state), strict=True):
                    path.write_text(openmm.XmlSerializer.serialize(item))
                counts = subprocess.run(
                    [self._options.counter, *paths], capture_output=True, check=True
                ).stdout
            yield [name, *(float(word) / 1e6 for word in counts.split())]

    def measureCoarsening(self) -> Iterator[Row]:
        yield ["Factor", "µs per step", "Error of forces", "Error of torques"]
        states = []
        for factor in (1, 2, 3):
            types = [
                systems.transformGrids(protein, partial(gb.Grid.coarsen, factor=factor))
                for protein in systems.loadProteins(self._directory)
            ]
            model = systems.createCrowd(types)
            simulation = self._createSimulation(model)
            state = gb.getBodyState(simulation.context)
            states.append(np.array([state.forces._value, state.torques._value]))
            errors = np.linalg.norm(states[-1] - states[0], axis=(1, 2)) / np.linalg.norm(
                states[0], axis=(1, 2)
            )
            yield [factor, self._timeInterpolations(model, simulation), *errors]

    def _createParticleModel(self, values: systems.Array, count: int) -> gb.Model:
        model = gb.Model()
        size = 0.2 * (len(values) - 1)
        positions = np.random.default_rng(0).uniform(1, size - 1, (count, 3))
        model.addParticles(1, positions=positions, weights={"key": 1}, friction=1000)
        model.force.addFixedPotential("key", gb.Grid(values, [0, 0, 0], 0.2))
        return model

    def _createBuiltInForce(self, values: systems.Array, count: int) -> openmm.Force:
        force = openmm.CustomCompoundBondForce(1, "field(x1, y1, z1)")
        table = openmm.Continuous3DFunction(
            *values.shape, values.T.ravel(), *[0, 0.2 * (len(values) - 1)] * 3
        )
        force.addTabulatedFunction("field", table)
        for index in range(count):
            force.addBond([index], [])
        return force

    def measureBuiltInForce(self) -> Iterator[Row]:
        yield ["Particles in a 128³ grid, cubic", "µs per step", "Built-in force", "Ratio"]
        count = 1_000_000 if self._options.platform == "CUDA" else 200_000
        values = gaussian_filter(np.random.default_rng(0).normal(size=(128,) * 3), 3)
        model = self._createParticleModel(values, count)
        pluginTime = self._measureStepTime(self._createSimulation(model))
        system = copy.deepcopy(model.system)
        system.removeForce(0)
        system.addForce(self._createBuiltInForce(values, count))
        platform = openmm.Platform.getPlatform(self._options.platform)
        simulation = app.Simulation(
            app.Topology(), system, openmm.BrownianIntegrator(TEMPERATURE, 1000, STEP_SIZE), platform
        )
        simulation.context.setPositions(model.positions)
        # A built-in integrator does not wait for the device, and a State without arrays does not either.
        steps = 3000 if self._options.platform == "CUDA" else 10
        simulation.integrator.step(1)
        fetch = partial(simulation.context.getState, getEnergy=True)
        fetch()
        peerTime = (
            1e6
            * (
                measureSeconds(partial(simulation.integrator.step, steps))
                + measureSeconds(fetch)
                - measureSeconds(fetch)
            )
            / steps
        )
        yield [count, pluginTime, peerTime, peerTime / pluginTime]

    def measureLargeGrid(self) -> Iterator[Row]:
        yield ["Particles in a 512³ grid", "µs per step", "Error of forces"]
        slopes = np.array([0.5, -0.25, 1.0])
        x, y, z = np.ogrid[:512, :512, :512]
        model = self._createParticleModel(0.2 * (slopes[0] * x + slopes[1] * y + slopes[2] * z), 1_000_000)
        simulation = self._createSimulation(model)
        forces = simulation.context.getState(getForces=True).getForces(asNumpy=True)._value
        yield [
            len(forces),
            self._timeInterpolations(model, simulation),
            np.linalg.norm(forces + slopes) / np.linalg.norm(forces),
        ]

    def measureSetup(self) -> Iterator[Row]:
        yield [
            "Workload",
            "File to first step (s)",
            "Of that, Context (s)",
            "getBodyState (ms)",
            "Update (ms)",
        ]
        for name in ("pair", "crowd-4096", "crowd-32768", "field"):
            start = time.perf_counter()
            model = self._loadModel(name)
            loaded = time.perf_counter()
            simulation = self._createSimulation(model)
            simulation.integrator.step(1)
            end = time.perf_counter()
            readTime = measureSeconds(partial(gb.getBodyState, simulation.context), 3)
            updateTime = measureSeconds(partial(model.force.updateParametersInContext, simulation.context), 3)
            yield [name, end - start, end - loaded, 1000 * readTime, 1000 * updateTime]

    def measureFiles(self) -> Iterator[Row]:
        import gridData

        yield ["Job", "Seconds", "Peer", "Ratio"]
        for name in ("lysozyme.elec.pot.dx", "landscape.dx"):
            path = str(self._directory / name)
            pluginTime, peerTime = (
                measureSeconds(partial(read, path)) for read in (gb.Grid.read, gridData.Grid)
            )
            yield [f"read {name}", pluginTime, peerTime, peerTime / pluginTime]
        for size in (32, 128):
            values = np.random.default_rng(0).normal(size=(size,) * 3)
            forces = self._createParticleModel(values, 1).force, self._createBuiltInForce(values, 1)
            for job, a, b in zip(("write", "read"), *map(timeXml, forces), strict=True):
                yield [f"{job} XML of {size}³", a, b, b / a]


TABLES = {
    "settings": Report.measureSettings,
    "scaling": Report.measureScaling,
    "untuned": Report.measureUntunedSystems,
    "mixed": Report.measureMixing,
    "samples": Report.measureSamples,
    "coarsening": Report.measureCoarsening,
    "built-in": Report.measureBuiltInForce,
    "large": Report.measureLargeGrid,
    "setup": Report.measureSetup,
    "files": Report.measureFiles,
}


def timeXml(force: openmm.Force) -> tuple[float, float]:
    xml = openmm.XmlSerializer.serialize(force)
    return measureSeconds(lambda: openmm.XmlSerializer.serialize(force)), measureSeconds(
        lambda: openmm.XmlSerializer.deserialize(xml)
    )


def formatCell(value: object) -> str:
    if isinstance(value, list):
        return " / ".join(map(formatCell, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return str(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", type=Path)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument("--platform", default="CUDA")
    parser.add_argument("--seconds", type=float, default=1.0, help="the duration of each timing")
    parser.add_argument("--counter", default="build/CountSamples", help="the program that counts samples")
    options = parser.parse_args()
    for table in options.tables:
        for index, row in enumerate(TABLES[table](Report(options))):
            print("| " + " | ".join(map(formatCell, row)) + " |", flush=True)
            if index == 0:
                print("|---" * len(row) + "|")
        print()


if __name__ == "__main__":
    main()
