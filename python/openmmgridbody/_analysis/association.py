"""Association rates from Brownian dynamics of a pair."""

import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import openmm
from openmm import unit

from .. import _native
from .._bindings.platforms import selectPlatform
from .._core.body_type import BodyType, unwrapBodyType
from .._io.output_file import requireWritable
from .._util.atomic_write import openAtomicWriter
from .._util.compression import PathLike, openDecompressed
from .._util.units import NM, Array, Quantity, toCount, toPositive
from .curves import Curve
from .reaction_criterion import ReactionCriterion, unwrapCriterion

RATE_UNIT = unit.liter / (unit.mole * unit.second)

_PROGRESS_SECONDS = 0.25
_CHECKPOINT_SECONDS = 10
# Side chains from a complex already fit, so full attraction makes a funnel that free proteins lack.
# This factor is fitted to measured rates.
_PROTEIN_ATTRACTION_SCALE = 0.3


@dataclass(frozen=True)
class PairPoses:
    """Poses of the second body, with the first unrotated at the origin."""

    positions: Quantity
    """The N x 3 positions, in nm."""
    rotations: Array
    """The N x 3 x 3 rotation matrices, with lab = rotation @ body + position."""


@dataclass(frozen=True)
class AssociationRate:
    """The result of computeAssociationRate()."""

    rate: Quantity
    """The rate constant, in L/(mol s). If `isUpperBound`, it is a 95% upper bound."""
    error: Quantity
    """The standard error of `rate`, in L/(mol s). If `isUpperBound`, it equals `rate`."""
    isUpperBound: bool
    """Whether no trajectory reacted."""
    trajectoryCount: int
    """The number of trajectories that were started."""
    reactiveCount: int
    """The number of trajectories of which at least one branch reacted."""
    stepCount: int
    """The number of Brownian steps of all branches."""
    abandonedFraction: float
    """The fraction of the trajectories' weight that was abandoned at `maxStepCount`."""
    startRadius: Quantity
    """The distance between the centers at which trajectories start, in nm."""
    arrivalRate: Quantity
    """The rate of first arrival at `startRadius`, in L/(mol s)."""
    seed: int
    """The seed that reproduces this result."""
    rateByDistance: Curve = field(repr=False)
    """The rate in L/(mol s), against contact distances in nm that ascend from that of the criterion."""
    encounters: PairPoses = field(repr=False)
    """A random sample of the poses at the end of a reactive step."""
    encounterWeights: Array = field(repr=False)
    """The statistical weight of each encounter, normalized to a sum of 1."""
    paths: tuple[PairPoses, ...] = field(repr=False)
    """The first reactive paths to finish, each from its last start, with frames at uneven times."""


def computeAssociationRate(
    first: BodyType,
    second: BodyType,
    criterion: ReactionCriterion | None = None,
    relativeError: float = 0.1,
    trajectoryCount: int | None = None,
    hydrodynamics: bool = True,
    seed: int | None = None,
    platform: openmm.Platform | str | None = None,
    *,
    attractionScale: float | None = None,
    stepScale: float = 1.0,
    maxTrajectoryCount: int = 100_000_000,
    maxStepCount: int = 10_000_000,
    encounterCount: int = 1000,
    pathCount: int = 0,
    checkpoint: PathLike | None = None,
    properties: Mapping[str, str] | None = None,
    reportProgress: Callable[[AssociationRate], object] | None = None,
) -> AssociationRate:
    """Compute the diffusion-limited association rate of two types, by Brownian dynamics of one pair.

    Parameters
    ----------
    first, second
        The types of the two bodies.
    criterion
        The default is that of the complex from whose coordinates both types were built.
    relativeError
        Trajectories, which split as they approach the reaction, are started until the standard error is at
        most this fraction of the rate.
    trajectoryCount
        If it is given, this many trajectories run without splitting, and `relativeError` is ignored.
    hydrodynamics
        Whether the translations of the two bodies are coupled by the Rotne-Prager tensor.
    seed
        An integer from 0 to 2^32 - 1. The default is the checkpoint's, or else a random one.
    platform
        A Platform or its name. The default is the fastest available platform.
    attractionScale
        The factor on the negative values of the potentials under the key "contact". The default is
        0.3 for two molecules of the protein model, and otherwise 1.
    stepScale
        The factor on every time step, for checks of convergence.
    maxTrajectoryCount
        The number of trajectories after which sampling with splitting ends, with a RuntimeWarning.
    maxStepCount
        The number of steps after which a trajectory is abandoned, which counts as an escape.
    encounterCount, pathCount
        The largest numbers of encounter poses and of reactive paths to return.
    checkpoint
        A file that receives the state every 10 s, on an exception and at the end. If it exists, the run
        continues from it, and gives the result of an uninterrupted run.
    properties
        Platform properties, as for a Context.
    reportProgress
        It is called a few times per second with the result so far, which lacks the running trajectories.
    """
    name = "computeAssociationRate"
    types = unwrapBodyType(first), unwrapBodyType(second)
    options = _native.AssociationOptions()
    options.relativeError = toPositive(relativeError, unit.dimensionless, f"{name}: relativeError")
    if trajectoryCount is not None:
        options.trajectoryCount = toCount(trajectoryCount, f"{name}: trajectoryCount", 50)
        toPositive(trajectoryCount, None, f"{name}: trajectoryCount")
    options.hydrodynamics = bool(hydrodynamics)
    options.seed = -1 if seed is None else toCount(seed, f"{name}: seed", 32)
    if attractionScale is None:
        areProteins = all(t.atoms is not None and "contact" in t.effectiveSites for t in (first, second))
        attractionScale = _PROTEIN_ATTRACTION_SCALE if areProteins else 1
    options.attractionScale = toPositive(attractionScale, None, f"{name}: attractionScale", allowZero=True)
    options.stepScale = toPositive(stepScale, unit.dimensionless, f"{name}: stepScale")
    options.maxTrajectoryCount = toCount(maxTrajectoryCount, f"{name}: maxTrajectoryCount", 50)
    options.maxStepCount = toCount(maxStepCount, f"{name}: maxStepCount", 31)
    options.encounterCount = toCount(encounterCount, f"{name}: encounterCount", 31)
    options.pathCount = toCount(pathCount, f"{name}: pathCount", 31)
    if checkpoint is not None:
        requireWritable(Path(checkpoint))
    criterion = ReactionCriterion.fromComplex(first, second) if criterion is None else criterion
    sampler = _native.AssociationSampler(
        *types, unwrapCriterion(criterion), options, *selectPlatform(platform, properties)
    )
    label = f"{first.name} and {second.name}"

    def forwardProgress() -> None:
        if reportProgress is not None:
            reportProgress(_convertResult(sampler.getResult(), label))

    _runSampler(sampler, checkpoint, forwardProgress)
    result = _convertResult(sampler.getResult(), label)
    _warnIfIncomplete(result, options)
    return result


def _runSampler(
    sampler: _native.AssociationSampler, checkpoint: PathLike | None, reportProgress: Callable[[], None]
) -> None:
    def saveCheckpoint() -> None:
        if checkpoint is not None:
            with openAtomicWriter(checkpoint) as stream:
                stream.write(sampler.createCheckpoint())

    if checkpoint is not None and Path(checkpoint).exists():
        # runSweep() then records the file as an output, whose later changes do not invalidate a task.
        Path(checkpoint).open("ab").close()
        try:
            with openDecompressed(checkpoint) as stream:
                sampler.restoreCheckpoint(stream.read())
        except openmm.OpenMMException as error:
            raise ValueError(f"{checkpoint}: {error}") from None
    saveTime = time.monotonic()
    isConsistent = True
    try:
        while not sampler.advance(_PROGRESS_SECONDS):
            reportProgress()
            if time.monotonic() - saveTime > _CHECKPOINT_SECONDS:
                saveCheckpoint()
                saveTime = time.monotonic()
    except (openmm.OpenMMException, MemoryError):
        # The sampler may have stopped in the middle of a round.
        isConsistent = False
        raise
    finally:
        if isConsistent:
            saveCheckpoint()


def _convertResult(result: _native.AssociationRate, label: str) -> AssociationRate:
    def createPoses(positions: Array, rotations: Array) -> PairPoses:
        return PairPoses(unit.Quantity(positions.reshape(-1, 3), NM), rotations.reshape(-1, 3, 3))

    ends = np.cumsum(result.pathLengths)
    paths = map(
        createPoses, np.split(result.pathPositions, 3 * ends)[:-1], np.split(result.pathRotations, 9 * ends)
    )
    return AssociationRate(
        rate=unit.Quantity(result.rate, RATE_UNIT),
        error=unit.Quantity(result.error, RATE_UNIT),
        isUpperBound=result.isUpperBound,
        trajectoryCount=result.trajectoryCount,
        reactiveCount=result.reactiveCount,
        stepCount=result.stepCount,
        abandonedFraction=result.abandonedFraction,
        startRadius=result.startRadius * NM,
        arrivalRate=unit.Quantity(result.arrivalRate, RATE_UNIT),
        seed=result.seed,
        rateByDistance=Curve(
            label, "contact distance (nm)", "rate (1/(M s))", result.distances, result.rates, result.errors
        ),
        encounters=createPoses(result.encounterPositions, result.encounterRotations),
        encounterWeights=result.encounterWeights / (result.encounterWeights.sum() or 1),
        paths=tuple(paths),
    )


def _warnIfIncomplete(result: AssociationRate, options: _native.AssociationOptions) -> None:
    rate, error = (value.value_in_unit(RATE_UNIT) for value in (result.rate, result.error))
    messages = []
    if result.isUpperBound:
        messages.append(
            f"none of {result.trajectoryCount} trajectories reacted, so the rate is an upper bound"
        )
    elif options.trajectoryCount == 0 and error > options.relativeError * rate:
        messages.append(
            f"sampling ended after {result.trajectoryCount} trajectories with a relative error of "
            f"{error / rate:.2g}, which exceeds relativeError ({options.relativeError:g})"
        )
    # Every abandoned trajectory might have reacted.
    if result.abandonedFraction * result.arrivalRate.value_in_unit(RATE_UNIT) > error:
        messages.append(
            f"a fraction {result.abandonedFraction:.2g} of the trajectories was still running at "
            f"maxStepCount ({options.maxStepCount}), so the rate may be too low"
        )
    for message in messages:
        warnings.warn(f"computeAssociationRate: {message}.", RuntimeWarning, stacklevel=3)
