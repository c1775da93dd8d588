"""Decides whether the state of a Simulation continues the trajectory in a pose file.

Checkpoints and States carry no identifier of their run. A state at the step of a stored frame must equal that
frame. Any other state must have the run's step size and box, and be no further from the preceding frame than
its bodies can move in the time between them.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import openmm
from openmm import app

from .._core.integrators import RigidBrownianIntegrator
from .._io.poses import PoseFile, RunInfo, computeDisplacements
from .._modeling.simulation import Simulation, parseSeed
from .._util.units import NM, PS, Array
from .type_info import findTypeMismatch, readTypeInfo

_FALSE_REJECTION_PROBABILITY = 1e-7
_FALSE_ACCEPTANCE_PROBABILITY = 1e-3
# Allows for anisotropic bodies, which have fewer than three effective degrees of freedom.
_SAFETY_FACTOR = 1.5
_MAX_WINDOW_COUNT = 16
_BAROSTATS = (
    openmm.MonteCarloBarostat,
    openmm.MonteCarloAnisotropicBarostat,
    openmm.MonteCarloMembraneBarostat,
    openmm.MonteCarloFlexibleBarostat,
)


@dataclass(frozen=True)
class RunSettings:
    """The settings of a Simulation that are compared with a pose file."""

    info: RunInfo
    stepSize: float | None
    """The step size in ps, or None if it is variable."""
    isOverdamped: bool
    hasBarostat: bool
    configuredSeed: int
    """The seed of the integrator, or 0 if it has none."""
    loadedSeed: int | None

    @classmethod
    def fromSimulation(cls, simulation: app.Simulation) -> Self:
        integrator, system = simulation.integrator, simulation.system
        configuredSeed = integrator.getRandomNumberSeed() if hasattr(integrator, "getRandomNumberSeed") else 0
        state = openmm.XmlSerializer.serialize(simulation.context.getState(getIntegratorParameters=True))
        defaultBox = [list(edge.value_in_unit(NM)) for edge in system.getDefaultPeriodicBoxVectors()]
        isVariable = hasattr(integrator, "getErrorTolerance") or isinstance(
            integrator, openmm.CompoundIntegrator
        )
        return cls(
            RunInfo(readTypeInfo(simulation), parseSeed(state) or configuredSeed or None, defaultBox),
            None if isVariable else integrator.getStepSize().value_in_unit(PS),
            isinstance(integrator, RigidBrownianIntegrator),
            any(isinstance(force, _BAROSTATS) for force in system.getForces()),
            configuredSeed,
            simulation.loadedSeed if isinstance(simulation, Simulation) else None,
        )


class ContinuityError(ValueError):
    """The message is the reason why a state does not continue a file."""


def isSameFrame(stored: Any, current: Any) -> bool:
    """Return whether two frames are equal within the single-precision rounding of the file and of a GPU."""
    return bool(
        stored["step"] == current["step"]
        and np.allclose(stored["box"], current["box"], 1e-6, 1e-6)
        and np.allclose(stored["positions"], current["positions"], 2e-6, 1e-4)
        and (_computeSquareMotion(stored, current)[1] < 1e-4).all()
    )


def checkContinuity(stored: PoseFile, current: Any, settings: RunSettings) -> bool:
    """Raise ContinuityError unless the frame `current` can belong to the run that wrote `stored`.

    Return whether the state is known to be a restart of that run from after its start. Only such a run may
    replace the file's later frames; any other must reproduce them.
    """
    if mismatch := findTypeMismatch(stored.info.types, settings.info.types):
        raise ContinuityError(mismatch)
    records = stored.records
    index = int(np.searchsorted(records["step"], current["step"], "right")) - 1
    if index < 0:
        return False
    reference = records[index]
    _checkBox(stored, reference, current, settings)
    _checkTime(records, index, current, settings.stepSize)
    stepGap = int(current["step"] - reference["step"])
    if stepGap == 0:
        if not isSameFrame(reference, current):
            raise ContinuityError(f"the poses at step {current['step']} differ from the file's")
        isIdentified = True
    else:
        isDistinguished = _checkMotion(records, index, current, settings)
        seed = stored.info.seed
        isIdentified = isDistinguished or (
            seed is not None and seed in (settings.info.seed, settings.loadedSeed)
        )
        recordGaps = np.diff(records["step"][max(index - 2, 0) : index + 2])
        if not isIdentified and stepGap > recordGaps.max(initial=0) > 0:
            raise ContinuityError(
                f"the state has a different noise sequence and is {stepGap} steps past the frame at step "
                f"{reference['step']}, so it is indistinguishable from another run"
            )
    hasOtherSeed = settings.configuredSeed not in (0, stored.info.seed)
    return isIdentified and not hasOtherSeed and bool(current["step"] > records[0]["step"])


def _checkBox(stored: PoseFile, reference: Any, current: Any, settings: RunSettings) -> None:
    old, new = reference["box"], current["box"]
    if settings.hasBarostat and old.any() and reference["step"] != current["step"]:
        if stored.info.defaultBox is None:
            return
        old, new = np.array(stored.info.defaultBox), np.array(settings.info.defaultBox)
    if not np.allclose(old, new, 1e-6, 1e-6):
        raise ContinuityError(f"the box is {new.tolist()} nm and the file's is {old.tolist()} nm")


def _checkTime(records: Any, index: int, current: Any, stepSize: float | None) -> None:
    if stepSize is None:
        return

    def hasStepSize(first: Any, second: Any) -> bool:
        stepCount = int(second["step"] - first["step"])
        # Each step adds to the time, with a rounding error.
        tolerance = (stepCount + 1) * (1e-6 * stepSize + 1e-15 * abs(second["time"]))
        return bool(abs(second["time"] - first["time"] - stepCount * stepSize) <= tolerance)

    end = min(index + 1, len(records) - 1)
    first, second = records[max(end - 1, 0)], records[end]
    if first["step"] < second["step"] and not hasStepSize(first, second):
        storedSize = (second["time"] - first["time"]) / (second["step"] - first["step"])
        raise ContinuityError(f"the step size is {stepSize:.9g} ps and the file's is {storedSize:.9g} ps")
    reference = records[index]
    if not hasStepSize(reference, current):
        raise ContinuityError(
            f"the time is {current['time']:.9g} ps, which is inconsistent with steps of {stepSize:.9g} ps "
            f"from the "
            f"file's {reference['time']:.9g} ps at step {reference['step']}"
        )


def _computeSquareMotion(first: Any, second: Any) -> Array:
    """Return the squared displacements (nm^2) and rotation angles (rad^2), as an array of 2 x bodies."""
    positions, boxes = (np.array([first[name], second[name]], float) for name in ("positions", "box"))
    displacements = computeDisplacements(positions, boxes if boxes.any(axis=(1, 2)).all() else None)[0]
    cosines = np.abs((first["quaternions"].astype(float) * second["quaternions"]).sum(axis=-1))
    return np.array([(displacements**2).sum(axis=-1), (2 * np.arccos(np.minimum(cosines, 1))) ** 2])


def _estimateSquareMotion(records: Any, index: int, duration: float, settings: RunSettings) -> Array:
    """Return the larger of free diffusion and the stored motion near `index`, which includes any drift."""
    types = settings.info.types
    assert types.properties is not None
    traces = np.array([np.reshape(entry["diffusion"], (2, 3)).sum(axis=1) for entry in types.properties])
    # The lower bound covers the rounding of single precision.
    expected = np.asarray(np.maximum(2 * duration * traces[types.indices].T, [[1e-8], [1e-5]]), np.float64)
    times, last = records["time"], min(index + 1, len(records) - 1)
    lag = min(
        last, max(1, last - int(np.searchsorted(times[: last + 1], times[last] - duration, "right")) + 1)
    )
    measured = []
    for end in range(last, lag - 1, -lag)[:_MAX_WINDOW_COUNT] if lag > 0 else []:
        if (span := times[end] - times[end - lag]) > 0:
            # Drift grows as the square of the time. Only overdamped motion must decrease with it.
            ratio = duration / span
            scale = ratio**2 if ratio > 1 else ratio if settings.isOverdamped else 1
            measured.append(scale * _computeSquareMotion(records[end - lag], records[end]))
    if measured:
        mean = np.mean(measured, axis=0)
        expected = np.where((mean.sum(axis=1) > expected.sum(axis=1))[:, None], mean, expected)
    return expected


def _checkMotion(records: Any, index: int, current: Any, settings: RunSettings) -> bool:
    """Reject improbably large motion since `records[index]`, with a chi-squared test.

    Return whether it is also improbably small for an independent run from the same starting poses.
    """
    from scipy.special import chdtr, chdtri

    reference = records[index]
    expected = _estimateSquareMotion(records, index, abs(current["time"] - reference["time"]), settings)
    observed = _computeSquareMotion(reference, current).mean(axis=1)
    # Satterthwaite's approximation for a sum of chi-squared variables with unequal scales.
    degreesOfFreedom = 3 * expected.sum(axis=1) ** 2 / (expected**2).sum(axis=1)
    limits = (
        _SAFETY_FACTOR
        * chdtri(degreesOfFreedom, _FALSE_REJECTION_PROBABILITY)
        / degreesOfFreedom
        * expected.mean(axis=1)
    )
    for value, limit, unitName in zip(observed, limits, ("nm", "rad"), strict=True):
        if not value <= limit:
            raise ContinuityError(
                f"the bodies are {np.sqrt(value):.3g} {unitName} (RMS) from the frame at step "
                f"{reference['step']}, and can have moved at most {np.sqrt(limit):.3g} {unitName}"
            )
    # Two runs from one start are twice as far apart, in the mean square, as each is from that start. Drift
    # is common to both, so only the part that diffusion explains counts.
    elapsed = abs(reference["time"] - records[0]["time"])
    spread = np.minimum(
        _computeSquareMotion(records[0], reference).mean(axis=1),
        _estimateSquareMotion(records[:1], 0, elapsed, settings).mean(axis=1),
    )
    # The mean square angle of a uniformly random rotation is pi^2/3 + 2.
    independent = np.minimum(2 * spread + expected.mean(axis=1), [np.inf, np.pi**2 / 3 + 2])
    statistics = degreesOfFreedom * observed / independent
    probabilities = chdtr([*degreesOfFreedom, degreesOfFreedom.sum()], [*statistics, statistics.sum()])
    return bool(index > 0 and probabilities.min() < _FALSE_ACCEPTANCE_PROBABILITY)
