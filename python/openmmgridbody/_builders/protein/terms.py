"""Adds the terms of the protein model to the data of a molecule or a mesh."""

import numpy as np
from openmm import unit

from ..._data.body_type_data import EnergyTerms, GridData, SiteSet
from ..._data.lattice import Lattice, computeExtent
from ..._util.units import NM, Array
from ..options import BuildSettings
from ..structure.molecule import Molecule
from ..surface import computeDistanceToMolecule
from . import contact, desolvation
from .potential import Charges, buildElectrostatics, chooseSmoothSpacing
from .sampling import Surface, clusterPoints
from .stickiness import computeStickiness, spreadStickiness

# In kJ/mol/nm^4. A softer core lets bound complexes slide, and a stiffer one needs shorter steps.
_PROTEIN_STIFFNESS = 2000.0
# In kJ/mol/nm^3. It is fitted to second virial coefficients.
_PROTEIN_ATTRACTION = 38.5
_MAX_FINE_NODES = 220**3
# In mol/L. Half of the counterions are bound at this ionic strength, so that none are without salt.
_HALF_BINDING_IONIC_STRENGTH = 1e-3


def addMoleculeTerms(
    data: EnergyTerms, molecule: Molecule, center: Array, lattice: Lattice, settings: BuildSettings
) -> None:
    """Add the terms of a molecule whose body frame starts at `center`. `data` has its volume on `lattice`."""
    from ..structure.charged_groups import findChargedGroups

    positions, isHeavy = molecule.atoms.positions - center, molecule.definesShape
    centers, radii = positions[isHeavy], molecule.radii[isHeavy]
    margin = contact.computeMargin(settings)
    extent = computeExtent(centers, radii.max() + margin)
    spacing = min(max(lattice.spacing / 2, float(np.cbrt(extent.prod() / _MAX_FINE_NODES))), lattice.spacing)
    fineLattice = Lattice.createAround(centers, radii.max() + margin + spacing, spacing)
    surface = Surface(fineLattice, computeDistanceToMolecule(fineLattice, centers, radii, margin))
    if not surface.distance.min() < 0:
        raise ValueError(
            f"{settings.name}: the molecule contains no node of a grid with a spacing of {spacing:.3g} nm. "
            "Pass a smaller spacing."
        )
    sites = contact.createSurfaceSites(surface, settings)
    atomStickiness = computeStickiness(molecule.atoms, molecule.radii)[isHeavy]
    stickiness = spreadStickiness(lattice, centers, radii, atomStickiness, margin)
    potential = contact.computeContactPotential(
        surface.resampleDistance(lattice),
        settings.getStiffness(_PROTEIN_STIFFNESS),
        settings.getAttraction(_PROTEIN_ATTRACTION) * stickiness,
        settings.attractionRange,
    )
    _addContact(data, surface, sites, lattice.createGridData(potential))

    groupPositions, groupCharges = findChargedGroups(molecule)
    groups = Charges(groupPositions - center, groupCharges)
    _addDesolvation(data, lattice, groups, settings)
    charges = Charges(positions, molecule.atoms.charges)
    if molecule.meanCharges is not None:
        counterions = _computeBoundCharges(groups.values, settings)
        charges = Charges(np.r_[positions, groups.positions], np.r_[molecule.meanCharges, counterions])
        groups = Charges(groups.positions, groups.values + counterions)
    if charges.values.any():
        _addElectrostatics(data, surface, sites, charges, groups, settings)


def addMeshTerms(data: EnergyTerms, surface: Surface, charge: float, settings: BuildSettings) -> None:
    """Add the terms of a solid with a uniform surface charge. `data` has its volume density."""
    sites = contact.createSurfaceSites(surface, settings)
    potential = contact.computeContactPotential(
        surface.distance, settings.getStiffness(), settings.getAttraction(), settings.attractionRange
    )
    _addContact(data, surface, sites, surface.lattice.createGridData(potential))
    # A smooth surface charge is not a set of hydrated ions, so it has no desolvation energy of its own.
    _addDesolvation(data, surface.lattice, Charges(np.zeros((0, 3)), np.zeros(0)), settings)
    if charge != 0:
        density = charge / sites.areas.sum()
        count = int(np.clip(sites.areas.sum() / chooseSmoothSpacing(settings) ** 2, 1, len(sites.areas)))
        centroids, areas, _ = clusterPoints(sites.positions, sites.areas, count)
        groups = Charges(surface.moveToDistance(centroids, -contact.SITE_DEPTH), density * areas)
        _addElectrostatics(
            data, surface, sites, Charges(sites.positions, density * sites.areas), groups, settings
        )


def _addContact(
    data: EnergyTerms, surface: Surface, sites: contact.SurfaceSites, potential: GridData
) -> None:
    positions, volumes = contact.createVolumeSites(surface, sites)
    data.effectiveSites["contact"] = SiteSet(unit.Quantity(positions, NM), volumes)
    data.potentials["contact"] = potential


def _addDesolvation(data: EnergyTerms, lattice: Lattice, groups: Charges, settings: BuildSettings) -> None:
    # The two directions are distinct energies, and the default pair rule takes their mean. Every type has
    # both parts, so that the rule weights all pairs equally.
    data.sites["desolvation"] = SiteSet(unit.Quantity(groups.positions, NM), 2 * groups.values**2)
    data.potentials["desolvation"] = lattice.createGridData(
        desolvation.computeDesolvationPotential(lattice, data.densities["contact"].values, settings)
    )


def _addElectrostatics(
    data: EnergyTerms,
    surface: Surface,
    sites: contact.SurfaceSites,
    charges: Charges,
    groups: Charges,
    settings: BuildSettings,
) -> None:
    data.effectiveSites["charge"], data.potentials["charge"], data.farField = buildElectrostatics(
        surface, sites, charges, groups, settings
    )


def _computeBoundCharges(groupCharges: Array, settings: BuildSettings) -> Array:
    """Compute the mean charge of the counterions on each group. They bind where the net charge is."""
    netCharge = groupCharges.sum()
    shares = np.maximum(groupCharges * np.sign(netCharge), 0)
    saturation = settings.ionicStrength / (settings.ionicStrength + _HALF_BINDING_IONIC_STRENGTH)
    return -settings.ionBinding * saturation * netCharge * shares / (shares.sum() or 1)
