"""The energy of single bodies and particles of a GridBodyForce at trial poses."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.grid import Boundary, Grid
from .._core.parameters import FixedPotentialParameters, ParticleSetParameters
from .._util.cells import findPairs
from .._util.units import NM, Array, Indices
from .obstacles import Obstacle
from .probes import DensityProbe, ForceSettings, PointProbe, evaluateExpression
from .shapes import BodyMembers, Poses, getCornerPositions, getNodePositions

# A body's potential is cut off beyond the last node at which a particle's energy exceeds this, in kJ/mol.
_NEGLIGIBLE_ENERGY = 2.5
# The displacement for finite differences, in nm.
_DISPLACEMENT = 1e-3
# The chunk size limits the memory of the list of particle-body pairs.
_POINTS_PER_CHUNK = 2**16


class PlacedBodies(NamedTuple):
    """The potentials and poses of the bodies of one type."""

    potentials: Mapping[str, Grid]
    poses: Poses


class _PotentialSampler:
    """A potential that particles sample: a fixed one, or that of all bodies of one type."""

    def __init__(
        self,
        potential: FixedPotentialParameters,
        settings: ForceSettings,
        poses: Poses | None = None,
        cutoff: float = np.inf,
    ) -> None:
        self._probe = PointProbe(potential, settings if poses is None else settings._replace(box=None))
        self._poses, self._cutoff, self._box = poses, cutoff, settings.box

    def sampleValues(self, points: Array, interiorOnly: bool) -> tuple[Indices, Array]:
        """Return rows of `points` and their values. A row appears once for each body in range."""
        rows: Indices = np.arange(len(points))
        if self._poses is not None:
            rows, bodies, offsets = findPairs(points, self._poses.positions, self._cutoff, self._box)
            points = np.einsum("ni,nij->nj", offsets, self._poses.rotations[bodies])
        if interiorOnly:
            interior = self._probe.findInteriorRows(points)
            rows, points = rows[interior], points[interior]
        return rows, self._probe.sampleValues(points)


class _Membership:
    """A one-to-many map from owners to entries, such as from particles to the entries of a particle set."""

    def __init__(self, owners: Indices, ownerCount: int) -> None:
        from scipy import sparse

        entries = np.arange(len(owners))
        self.matrix = sparse.csr_array((np.ones(len(owners)), (owners, entries)), (ownerCount, len(owners)))

    def findEntries(self, owners: Indices) -> tuple[Indices, Indices]:
        """Return the row of `owners` and the entry for each match."""
        matches = self.matrix[owners].tocoo()
        return matches.row, matches.col


@dataclass
class ParticleTerm:
    """All particle sets that have one key and expression, concatenated."""

    key: str
    expression: str | None
    particles: Indices
    weights: Array
    parameters: dict[str, Array]
    membership: _Membership

    def tabulateParameters(self, particles: Indices) -> Array:
        """Return a row for each particle, with its weight and its parameters, or zeros if it has none."""
        table: Array = self.membership.matrix[particles] @ np.column_stack(
            [self.weights, *self.parameters.values()]
        )
        return table


def mergeParticleSets(sets: Sequence[ParticleSetParameters], particleCount: int) -> list[ParticleTerm]:
    groups = defaultdict(list)
    for particleSet in sets:
        groups[particleSet.key, particleSet.expression, tuple(particleSet.parameters)].append(particleSet)
    return [
        ParticleTerm(
            key,
            expression,
            particles := np.concatenate([member.particles for member in members]),
            np.concatenate([member.weights for member in members]),
            {name: np.concatenate([member.parameters[name] for member in members]) for name in names},
            _Membership(particles, particleCount),
        )
        for (key, expression, names), members in groups.items()
    ]


class ParticleEnergy:
    """The particle-fixed terms and, for the bodies that are given, the particle-body terms."""

    def __init__(
        self,
        terms: Sequence[ParticleTerm],
        obstacles: Sequence[Obstacle],
        bodies: Sequence[PlacedBodies],
        settings: ForceSettings,
    ) -> None:
        self._settings = settings
        termSamplers = [(term, list(self._createSamplers(term, obstacles, bodies))) for term in terms]
        self._terms = [(term, samplers) for term, samplers in termSamplers if samplers]
        self.particles: Indices = np.concatenate([np.empty(0, int), *(t.particles for t, _ in self._terms)])
        """The indices of the particles whose energy can differ from zero."""

    def _createSamplers(
        self, term: ParticleTerm, obstacles: Sequence[Obstacle], bodies: Sequence[PlacedBodies]
    ) -> Iterator[_PotentialSampler]:
        for obstacle in obstacles:
            if obstacle.potential.key == term.key and obstacle.potential.types is None:
                yield _PotentialSampler(obstacle.potential, self._settings)
        for potentials, poses in bodies:
            if term.key in potentials and (cutoff := _computeCutoff(potentials[term.key], term)) > 0:
                bodyFrameArguments = (term.key, potentials[term.key], 1.0, (Boundary.Zero,) * 3, None, None)
                yield _PotentialSampler(
                    FixedPotentialParameters(*bodyFrameArguments), self._settings, poses, cutoff
                )

    def computeEnergies(self, particles: Indices, points: Array) -> Array:
        energies = np.zeros(len(particles))
        for start in range(0, len(particles), _POINTS_PER_CHUNK):
            for term, samplers in self._terms:
                rows, entries = term.membership.findEntries(particles[start : start + _POINTS_PER_CHUNK])
                for sampler in samplers:
                    matches, values = sampler.sampleValues(points[start + rows], term.expression is not None)
                    if term.expression is not None and len(values) > 0:
                        parameters = {
                            name: array[entries[matches]] for name, array in term.parameters.items()
                        }
                        values = evaluateExpression(term.expression, values, parameters, self._settings)
                    np.add.at(energies, start + rows[matches], term.weights[entries[matches]] * values)
        return energies

    def evaluatePoses(self, particles: Indices, poses: Poses, getForces: bool) -> Array:
        """Return rows like those of DensityProbe.evaluatePoses()."""
        results = np.zeros((len(particles), 7 if getForces else 1))
        results[:, 0] = self.computeEnergies(particles, poses.positions)
        for axis in range(3 if getForces else 0):
            displaced = self.computeEnergies(particles, poses.positions + _DISPLACEMENT * np.eye(3)[axis])
            results[:, 1 + axis] = (results[:, 0] - displaced) / _DISPLACEMENT
        return results


def _computeCutoff(grid: Grid, term: ParticleTerm) -> float:
    """Return the distance from a body's center within which its potential affects the term, or 0."""
    if term.expression is None:
        isSignificant = np.abs(grid.values) * np.abs(term.weights).max(initial=0) > _NEGLIGIBLE_ENERGY
        points = getNodePositions(grid, np.argwhere(isSignificant))
    else:
        points = getCornerPositions(grid)
    radii = np.linalg.norm(points, axis=1) + np.linalg.norm(grid.steps.value_in_unit(NM))
    return float(radii.max(initial=0))


class BodyEnergy:
    """The body-fixed terms of bodies, and the particle-fixed terms of the attached particles."""

    def __init__(
        self,
        probes: Mapping[int, DensityProbe],
        typeIndices: Indices,
        particleEnergy: ParticleEnergy,
        members: BodyMembers,
    ) -> None:
        self._probes, self._typeIndices, self._particleEnergy = probes, typeIndices, particleEnergy
        rows = np.flatnonzero(np.isin(members.particles, particleEnergy.particles))
        self._particles, self._coordinates = members.particles[rows], members.coordinates[rows]
        self._membership = _Membership(members.bodies[rows], len(typeIndices))
        self.bodies: Indices = np.union1d(
            np.flatnonzero(np.isin(typeIndices, list(probes))), members.bodies[rows]
        ).astype(int)
        """The indices of the bodies whose energy can differ from zero."""

    def evaluatePoses(self, bodies: Indices, poses: Poses, getForces: bool) -> Array:
        """Return rows like those of DensityProbe.evaluatePoses()."""
        results = np.zeros((len(bodies), 7 if getForces else 1))
        for typeIndex, probe in self._probes.items():
            rows: Indices = np.flatnonzero(self._typeIndices[bodies] == typeIndex)
            results[rows] = probe.evaluatePoses(*poses.selectRows(rows), getForces)
        if len(self._particles) > 0:
            rows, entries = self._membership.findEntries(bodies)
            positions, rotations = poses.selectRows(rows)
            offsets = np.einsum("nij,nj->ni", rotations, self._coordinates[entries])
            terms = self._particleEnergy.evaluatePoses(
                self._particles[entries], Poses(positions + offsets, rotations), getForces
            )
            if getForces:
                terms[:, 4:] = np.cross(offsets, terms[:, 1:4])
            np.add.at(results, rows, terms)
        return results
