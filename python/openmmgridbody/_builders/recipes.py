"""Assembles the data of a body type from a molecule or a mesh."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.body_type_data import BodyTypeData, EnergyTerms
from .._data.lattice import Lattice, computeExtent
from .._data.solvent import Solvent, isWaterViscosity
from .._util.compression import PathLike
from .._util.units import Array
from . import electrostatics, hydrodynamics, multilevel, surface
from .apbs import solvePoissonBoltzmann
from .hydropro import readHydropro
from .options import BuildSettings
from .protein import terms
from .protein.sampling import Surface
from .structure.molecule import MAX_ATOMS, Molecule

# In nm: the radius of any heavy atom with its hydration layer, and that layer on a coarse-grained bead.
_HYDRATED_RADIUS, _HYDRATION_THICKNESS = 0.30, 0.12
_MAX_SURFACE_NODES = 160**3
# Distances to a mesh cost more than distances to atoms.
_MAX_MESH_NODES = 100**3
# In nm. A larger body has coordinates in the wrong unit, or an outlying atom.
_MAX_BODY_SIZE = 1e5


class _Diffusion(NamedTuple):
    """A diffusion tensor about the origin, with the temperature and solvent for which it holds."""

    diffusion: Array
    temperature: float
    solvent: Solvent


def buildFromMolecule(molecule: Molecule, settings: BuildSettings) -> BodyTypeData:
    """Build the data of a body type whose origin is the molecule's center of mass."""
    atoms = molecule.atoms
    if not 0 < len(atoms) <= MAX_ATOMS or not atoms.masses.sum() > 0:
        raise ValueError(
            f"{settings.name}: {len(atoms)} atoms are left, with a mass of {atoms.masses.sum():g} Da; the "
            f"count must be from 1 to {MAX_ATOMS}, and the mass positive. {' '.join(molecule.notes)}"
        )
    _validateSize(atoms.positions, settings)
    center = np.average(atoms.positions, axis=0, weights=atoms.masses)
    positions, radii = atoms.positions - center, molecule.radii
    heavyPositions, heavyRadii = positions[molecule.definesShape], radii[molecule.definesShape]
    margin = surface.computeMargin(settings)
    spacing = settings.chooseSpacing(
        computeExtent(heavyPositions, heavyRadii.max() + margin), _MAX_SURFACE_NODES
    )
    lattice = Lattice.createAround(heavyPositions, heavyRadii.max() + margin + spacing, spacing)
    hydratedRadii = np.where(heavyRadii > 0.25, heavyRadii + _HYDRATION_THICKNESS, _HYDRATED_RADIUS)
    charges = atoms.charges if molecule.meanCharges is None else molecule.meanCharges
    with ThreadPoolExecutor(1) as pool:
        diffusionFuture = pool.submit(
            lambda: _computeDiffusion(
                hydrodynamics.sampleSphereSurface(heavyPositions, hydratedRadii), settings
            )
        )
        distance = surface.computeDistanceToMolecule(lattice, heavyPositions, heavyRadii, margin)
        data = _createCommonGrids(lattice, distance, positions, charges)
        if settings.usesProteinModel:
            terms.addMoleculeTerms(data, molecule, center, lattice, settings)
        else:
            chargeRadii = radii if molecule.givenRadii is None else molecule.givenRadii
            data.potentials["contact"] = surface.createContactPotential(lattice, distance, settings)
            _addGenericPotentials(data, positions, charges, chargeRadii, settings)
    return BodyTypeData(
        mass=atoms.masses.sum(),
        inertia=_computeInertia(positions, atoms.masses, radii),
        center=center,
        atoms=replace(atoms, positions=positions),
        notes=tuple(molecule.notes),
        **diffusionFuture.result()._asdict(),
        **vars(data),
    )


def buildFromMesh(
    path: PathLike, scale: float, density: float, charge: float, settings: BuildSettings
) -> BodyTypeData:
    """Build the data of a uniform solid. `scale` is the file's length unit in nm; `density` is in Da/nm^3."""
    # This module needs the optional extra "mesh".
    from . import meshes

    solid = meshes.readSolid(path)
    solid = solid._replace(vertices=scale * solid.vertices)
    if settings.usesApbs:
        raise ValueError(
            f"{settings.name}: electrostatics is 'apbs', which needs atoms; a mesh requires another model."
        )
    _validateSize(solid.vertices, settings)
    volume, center, inertia = solid.computeMoments()
    solid = solid._replace(vertices=solid.vertices - center)
    margin = surface.computeMargin(settings)
    spacing = settings.chooseSpacing(computeExtent(solid.vertices, margin), _MAX_MESH_NODES)
    lattice = Lattice.createAround(solid.vertices, margin + 2 * spacing, spacing)
    distance = solid.computeSignedDistances(lattice.computePositions().reshape(-1, 3)).reshape(lattice.shape)
    if not distance.min() < 0:
        raise ValueError(
            f"{settings.name}: the solid is {np.ptp(solid.vertices, axis=0)} nm across and contains no node "
            f"of a grid with a spacing of {spacing:.3g} nm. Check lengthUnit, or pass a smaller spacing."
        )
    points = solid.samplePoints(hydrodynamics.SURFACE_POINT_COUNT)
    charges = np.full(len(points), charge / len(points))
    data = _createCommonGrids(lattice, distance, points, charges)
    if settings.usesProteinModel:
        terms.addMeshTerms(data, Surface(lattice, distance), charge, settings)
    else:
        data.potentials["contact"] = surface.createContactPotential(lattice, distance, settings)
        _addGenericPotentials(data, points, charges, charges, settings)
    return BodyTypeData(
        mass=density * volume,
        inertia=density * inertia,
        center=center,
        **_computeDiffusion(points, settings)._asdict(),
        **vars(data),
    )


def _validateSize(points: Array, settings: BuildSettings) -> None:
    if not np.ptp(points, axis=0).max() <= _MAX_BODY_SIZE:
        raise ValueError(
            f"{settings.name}: the body is {np.ptp(points, axis=0)} nm across; its size must be finite and "
            f"at most {_MAX_BODY_SIZE:g} nm."
        )


def _computeInertia(positions: Array, masses: Array, radii: Array) -> Array:
    secondMoment = (positions.T * masses) @ positions
    inertia: Array = np.trace(secondMoment) * np.eye(3) - secondMoment
    sphereInertia = 0.4 * masses @ radii**2
    # Atoms count as points, as in OpenMM, unless they are collinear and the tensor would be singular.
    isCollinear = np.linalg.eigvalsh(inertia)[0] < 0.01 * sphereInertia
    return inertia + sphereInertia * np.eye(3) if isCollinear else inertia


def _computeDiffusion(surfacePoints: Array, settings: BuildSettings) -> _Diffusion:
    shellTensor = settings.kT * hydrodynamics.computeSurfaceMobility(surfacePoints, settings.viscosity)
    if settings.hydropro is None:
        return _Diffusion(shellTensor, settings.temperature, settings.solvent)
    tensor, temperature, viscosity = readHydropro(settings.hydropro)
    anisotropies = [matrix[3:, 3:] / np.trace(matrix[3:, 3:]) for matrix in (tensor, shellTensor)]
    if np.abs(anisotropies[0] - anisotropies[1]).max() > 0.03:
        raise ValueError(
            f"{settings.hydropro}: the diffusion tensor does not match this body's shape and orientation. "
            "Run HYDROPRO on the same coordinates."
        )
    # HYDROPRO gives the center of diffusion in a shifted frame, so that point comes from the shell model.
    tensor = hydrodynamics.translateTensor(tensor, -hydrodynamics.computeCenterOfDiffusion(shellTensor))
    solvent = settings.solvent
    if viscosity is not None and not solvent.hasWaterViscosity:
        tensor *= viscosity / solvent.viscosity
    elif viscosity is not None and not isWaterViscosity(viscosity, temperature):
        solvent = Solvent(solvent.ionicStrength, solvent.temperature, solvent.dielectric, viscosity)
    return _Diffusion(tensor, temperature, solvent)


def _createCommonGrids(lattice: Lattice, distance: Array, positions: Array, charges: Array) -> EnergyTerms:
    """Create the grids that both energy models have: the densities, and the signed distance."""
    data = EnergyTerms(
        densities={"contact": surface.createVolumeDensity(lattice, distance)},
        potentials={"distance": lattice.createGridData(distance)},
    )
    if charges.any():
        data.densities["charge"] = electrostatics.createChargeDensity(positions, charges, lattice.spacing)
    return data


def _addGenericPotentials(
    data: EnergyTerms, positions: Array, charges: Array, radii: Array, settings: BuildSettings
) -> None:
    """Add the grids whose sum is the generic model's electrostatic potential, if there are charges."""
    if not charges.any():
        return
    levels = multilevel.planLevels(positions, settings)
    if settings.usesApbs:
        lattices = [level.lattice for level in levels]
        potentials = solvePoissonBoltzmann(lattices, positions, charges, radii, settings)
    else:
        potentials = [
            electrostatics.computeScreenedPotential(
                level.lattice, positions, charges, settings, level.coreRadius
            )
            for level in levels
        ]
    # The force applies the keys "charge/N" wherever it applies "charge".
    for index, grid in enumerate(multilevel.decomposePotential(levels, potentials, positions)):
        data.potentials[f"charge/{index}" if index > 0 else "charge"] = grid
