"""The seeds and integrator settings of replicas."""

import copy

import numpy as np
import openmm

from .. import _native


def deriveSeed(seed: int, *indices: int) -> int:
    """Derive an independent seed for the copy with `indices`. It is never 0, which requests a random seed."""
    return int(np.random.SeedSequence(seed % 2**64, spawn_key=indices).generate_state(1)[0] % (2**31 - 1) + 1)


def copyForReplica(integrator: openmm.Integrator, replica: int) -> openmm.Integrator:
    """Copy `integrator` with a seed for `replica`. Replica 0 keeps the seed, and so matches a single run."""
    result = copy.deepcopy(integrator)
    isCompound = isinstance(result, openmm.CompoundIntegrator)
    for part in map(result.getIntegrator, range(result.getNumIntegrators())) if isCompound else [result]:
        if replica > 0 and hasattr(part, "getRandomNumberSeed") and part.getRandomNumberSeed() != 0:
            part.setRandomNumberSeed(deriveSeed(part.getRandomNumberSeed(), replica))
    return result


def replicateSettings(integrator: openmm.Integrator, count: int, bodyCount: int, particleCount: int) -> None:
    """Apply the pins, loads and diffusion grids of the first replica to all `count` replicas."""
    _native.replicateIntegratorSettings(integrator, count, bodyCount, particleCount)
