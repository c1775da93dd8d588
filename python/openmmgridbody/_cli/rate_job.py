"""The task of gridbody rate: one mutant at one ionic strength, from the files to the rate."""

import functools
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from .._analysis.association import RATE_UNIT, AssociationRate, computeAssociationRate
from .._analysis.reaction_criterion import ReactionCriterion
from .._builders.structure.mutations import parseMutations
from .._core.body_type import BodyType, StructureWarning
from .._workflows.pair_poses import writePairPoses
from .._workflows.sweeps import Task


@dataclass(frozen=True)
class Partner:
    """The arguments of BodyType.fromStructure()."""

    path: Path
    chains: tuple[str, ...] | None
    mutations: tuple[str, ...] = ()
    buildOptions: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True)
class RateCondition:
    """The parameters of a task."""

    label: str
    mutations: tuple[str, ...]
    bound: tuple[Partner, ...]
    simulated: tuple[Partner, ...]
    """The wild type of each partner: its unbound structure, or else the one in `bound`."""
    contacts: tuple[tuple[str, str], ...]
    contactDistance: float | None
    minContactCount: int | None
    samplerOptions: dict[str, Any]


@dataclass(frozen=True)
class RateOutcome:
    """The result of a task."""

    result: AssociationRate
    criterion: ReactionCriterion
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


@functools.lru_cache(maxsize=16)
def _buildType(partner: Partner) -> BodyType:
    keywords: dict[str, Any] = dict(partner.buildOptions)
    return BodyType.fromStructure(
        partner.path, chains=partner.chains, mutations=partner.mutations, **keywords
    )


def buildTypes(partners: tuple[Partner, ...]) -> list[BodyType]:
    """Build the types concurrently, or return them from a cache."""
    with warnings.catch_warnings(action="ignore", category=StructureWarning), ThreadPoolExecutor() as pool:
        return list(pool.map(_buildType, partners))


def applyMutations(partners: tuple[Partner, ...], mutations: tuple[str, ...]) -> tuple[Partner, ...]:
    """Give each mutation to the partner that has its residue."""
    wildTypes = buildTypes(partners)
    assigned: list[list[str]] = [[], []]
    for mutation in parseMutations("--mutations", mutations):
        isOwner = [
            bodyType.atoms is not None
            and np.any(
                (bodyType.atoms.residueIds == mutation.residueId)
                & (mutation.chainId is None or bodyType.atoms.chainIds == mutation.chainId)
            )
            for bodyType in wildTypes
        ]
        if sum(isOwner) != 1:
            location = "both partners" if any(isOwner) else "neither partner"
            raise ValueError(
                f"--mutations: the residue of {mutation.text!r} is in {location}; "
                "its chain and number must identify a residue of one."
            )
        assigned[int(isOwner[1])].append(mutation.text)
    return tuple(
        replace(partner, mutations=tuple(texts)) for partner, texts in zip(partners, assigned, strict=True)
    )


def _createCriterion(condition: RateCondition) -> ReactionCriterion:
    """Create the criterion of the wild type, which also applies to its mutants."""
    first, second = buildTypes(condition.simulated)
    if condition.contacts:
        criterion = ReactionCriterion.fromAtoms(first, second, condition.contacts, condition.contactDistance)
    else:
        bound = buildTypes(condition.bound)
        criterion = ReactionCriterion.fromComplex(
            *bound,
            unboundFirst=None if first is bound[0] else first,
            unboundSecond=None if second is bound[1] else second,
        )
    return ReactionCriterion(
        criterion.firstPoints,
        criterion.secondPoints,
        criterion.distance if condition.contactDistance is None else condition.contactDistance,
        criterion.minContactCount if condition.minContactCount is None else condition.minContactCount,
    )


def formatRate(result: AssociationRate) -> str:
    rate, error = (value.value_in_unit(RATE_UNIT) for value in (result.rate, result.error))
    return f"< {rate:.2e}" if result.isUpperBound else f"{rate:.2e} +- {error:.1e}"


def runRateTask(task: Task) -> RateOutcome:
    condition: RateCondition = task.parameters
    assert task.folder is not None
    # The task's own directory is new for each attempt.
    checkpoint = task.folder.with_name(f"{task.seed}.checkpoint")
    progressBar = tqdm(
        desc=condition.label, unit=" trajectories", unit_scale=True, leave=False, file=sys.stderr
    )

    def showProgress(result: AssociationRate) -> None:
        progressBar.set_postfix_str(f"{formatRate(result)} /(M s)", refresh=False)
        progressBar.update(result.trajectoryCount - progressBar.n)

    with progressBar:
        criterion = _createCriterion(condition)
        first, second = buildTypes(applyMutations(condition.simulated, condition.mutations))
        with warnings.catch_warnings(record=True, action="always") as caught:
            result = computeAssociationRate(
                first,
                second,
                criterion,
                seed=task.seed,
                checkpoint=checkpoint,
                reportProgress=showProgress,
                **condition.samplerOptions,
            )
    if len(result.encounterWeights) > 0:
        writePairPoses(task.folder / "encounters.dcd", first, second, result.encounters)
        np.savetxt(task.folder / "encounter-weights.txt", result.encounterWeights, "%.6g")
    for index, path in enumerate(result.paths):
        writePairPoses(task.folder / f"path-{index}.dcd", first, second, path)
    checkpoint.unlink()
    notes = (
        f"{name} partner: {note}" for name, t in (("First", first), ("Second", second)) for note in t.notes
    )
    return RateOutcome(result, criterion, tuple(notes), tuple(str(entry.message) for entry in caught))
