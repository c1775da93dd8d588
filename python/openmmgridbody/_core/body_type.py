"""The properties that all bodies of one type share."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import openmm
from openmm import app, unit

from .. import _native
from .._builders import recipes
from .._builders.molecules import readMoleculeFile, readMoleculeFromTopology
from .._builders.options import BuildSettings
from .._builders.structure.molecule import SOLVENT
from .._data.atoms import Atoms
from .._data.body_type_data import BodyTypeData, FarField, SiteSet
from .._data.lattice import computeNodePositions
from .._data.solvent import Solvent, unwrapSolvent, wrapSolvent
from .._io.body_type_file import createDamagedFileError, readBodyType, writeBodyType
from .._util.compression import PathLike
from .._util.units import (
    DIFFUSION,
    ENERGY,
    INERTIA,
    NM,
    PS,
    Array,
    Quantity,
    broadcastToLength,
    stripUnit,
    toMatrix,
    toPerMole,
    toPositive,
    toScalar,
    toShape,
)
from .grid import Grid, unwrapGrid


class StructureWarning(UserWarning):
    """Reports what a builder excluded from a structure, or assumed about it."""


class BodyType:
    """The mass, inertia, diffusion tensor and grids of one kind of body.

    Everything is given in the body frame, whose origin is the center of mass and whose axes are
    arbitrary. A density holds an amount per node (not per volume), a potential holds energy per unit
    amount, and a density samples the potentials that have its key.

    Parameters
    ----------
    mass
        The mass, in daltons.
    inertia
        Three moments about the body's axes, or the 3 x 3 tensor, in dalton nm^2.
    diffusion
        The pair ``(translation, rotation)`` in nm^2/ps and 1/ps, each one number, three or 3 x 3; or the six
        diagonal elements; or the 6 x 6 tensor in nm and ps, with translation first.
    temperature
        The temperature at which the diffusion tensor holds, in kelvin. The mobility, diffusion/kT, is the
        same at other temperatures, unless the solvent has the viscosity of water.
    solvent
        The solvent for which the potentials and the diffusion tensor hold, or None.

    Attributes
    ----------
    name
        The label of the type in trajectories and plots.
    atoms
        The atoms of a type that was built from a structure, or else None.
    center
        The origin of the body frame in the coordinates of the source file, in nm. An unrotated body at this
        position coincides with the source.
    notes
        The builder's statements of what it excluded or assumed.
    """

    name: str = "body"
    atoms: Atoms | None = None
    center: Quantity = unit.Quantity(np.zeros(3), NM)
    notes: tuple[str, ...] = ()

    def __init__(
        self,
        mass: Quantity,
        inertia: Quantity,
        diffusion: Any,
        temperature: Quantity,
        solvent: Solvent | None = None,
    ) -> None:
        self._native = _native.BodyType(
            toScalar(mass, unit.dalton, "BodyType: mass"),
            toMatrix(inertia, INERTIA, "BodyType: inertia"),
            _toTensor(diffusion),
            toScalar(temperature, unit.kelvin, "BodyType: temperature"),
        )
        if solvent is not None:
            self._native.setSolvent(unwrapSolvent(solvent))

    @classmethod
    def fromStructure(
        cls,
        path: PathLike,
        chains: Sequence[str] | None = None,
        mutations: Sequence[str] = (),
        *,
        pH: float = 7.0,
        assembly: str | None = None,
        leaveOut: Collection[str] = SOLVENT,
        residueCharges: Mapping[str, Quantity] | None = None,
        **options: Any,
    ) -> Self:
        """Build a type from a PDB, mmCIF or PQR file, which may be gzipped.

        It interacts under the keys "contact", "charge" and "desolvation", and has its signed distance as the
        potential "distance". A StructureWarning and `notes` list what was excluded.

        Parameters
        ----------
        path
            The structure file.
        chains
            The IDs of the chains to use, such as ``["A", "B"]``. The default is all chains.
        mutations
            Point mutations, each with its chain, such as ``["A:R59A"]``.
        pH
            The pH, which determines the charges of residues. A PQR file has its own charges.
        assembly
            The name of a biological assembly to build, such as "1". The default is the atoms in the file.
        leaveOut
            The names of residues to exclude. The default is water, salts and crystallization additives.
        residueCharges
            Net charges in elementary charges that replace the assigned ones, by residue name or by
            "chain:number", such as ``{"LIG": -1, "A:301": 2}``.
        options
            The fields of BuildOptions, such as `ionicStrength` and `temperature`.
        """
        settings = BuildSettings(str(path), **options)
        molecule = readMoleculeFile(
            path,
            pH,
            assembly,
            leaveOut,
            residueCharges,
            chains=chains,
            mutations=mutations,
            titrates=settings.usesProteinModel,
        )
        return cls._fromData(recipes.buildFromMolecule(molecule, settings))._setNameAndWarn(path)

    @classmethod
    def fromTopology(
        cls,
        topology: app.Topology,
        system: openmm.System,
        positions: Quantity,
        atoms: Any = None,
        **options: Any,
    ) -> Self:
        """Build a type from a Topology and the masses and charges of its System, as fromStructure() does.

        `positions` holds all atoms, in nm. `atoms` lists the indices to use; the default is all except water,
        salts and additives. A molecule that a periodic boundary splits is unwrapped with the Topology's box
        vectors. The body frame is the default one of makeRigid(). `options` are the fields of BuildOptions.
        """
        settings = BuildSettings("BodyType.fromTopology", **options)
        molecule = readMoleculeFromTopology(topology, system, positions, atoms)
        return cls._fromData(recipes.buildFromMolecule(molecule, settings))._setNameAndWarn("molecule")

    @classmethod
    def fromMesh(
        cls, path: PathLike, lengthUnit: Any, density: Quantity, *, charge: Quantity = 0.0, **options: Any
    ) -> Self:
        """Build a uniform solid from an STL, OBJ or Gmsh file, with the same keys as fromStructure().

        Parameters
        ----------
        path
            The mesh file, which holds a closed surface or tetrahedra.
        lengthUnit
            The file's unit of length: a unit such as ``nanometer``, or a Quantity.
        density
            The mass density, with a unit such as ``gram/centimeter**3``.
        charge
            The net charge in elementary charges, which is spread uniformly over the surface.
        options
            The fields of BuildOptions.
        """
        settings = BuildSettings(str(path), **options)
        scale = toPositive(1.0 * lengthUnit, NM, f"{path}: lengthUnit")
        massPerVolume = toPerMole(density, unit.dalton / NM**3, f"{path}: density")
        netCharge = toScalar(charge, unit.elementary_charge, f"{path}: charge")
        data = recipes.buildFromMesh(path, scale, massPerVolume, netCharge, settings)
        return cls._fromData(data)._setNameAndWarn(path)

    def _setNameAndWarn(self, source: PathLike) -> Self:
        """Name a newly built type after its source, and issue its notes as a warning."""
        self.name = Path(Path(source).name.removesuffix(".gz")).stem
        if self.notes:
            warnings.warn(f"{source}: {' '.join(self.notes)}", StructureWarning, stacklevel=3)
        return self

    def save(self, path: PathLike) -> None:
        """Write the complete type to one file, whose conventional suffix is .npz."""
        writeBodyType(path, self._toData())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that save() wrote."""
        try:
            data = readBodyType(path)
            try:
                return cls._fromData(data)
            except (ValueError, openmm.OpenMMException) as error:
                raise createDamagedFileError(path, error) from None
        except MemoryError:
            raise MemoryError(f"{path}: there is not enough memory for the grids.") from None

    @classmethod
    def _fromData(cls, data: BodyTypeData) -> Self:
        bodyType = cls(data.mass, data.inertia, data.diffusion, data.temperature, data.solvent)
        bodyType.name, bodyType.notes, bodyType.atoms = data.name, data.notes, data.atoms
        bodyType.center = unit.Quantity(data.center, NM)
        for key, density in data.densities.items():
            bodyType.addDensity(key, Grid._fromData(density))
        for key, siteSet in data.sites.items():
            bodyType.addSites(key, *siteSet)
        for key, potential in data.potentials.items():
            bodyType.addPotential(key, Grid._fromData(potential))
        bodyType._addPairTerms(data.effectiveSites, data.farField)
        return bodyType

    def _addPairTerms(self, effectiveSites: Mapping[str, SiteSet], farField: FarField | None) -> None:
        for key, siteSet in effectiveSites.items():
            self.addEffectiveSites(key, *siteSet)
        if farField is not None:
            self.setFarField(farField)

    def _toData(self) -> BodyTypeData:
        return BodyTypeData(
            mass=self._native.getMass(),
            inertia=self.inertia.value_in_unit(INERTIA),
            diffusion=self.diffusion,
            temperature=self._native.getTemperature(),
            solvent=self.solvent,
            center=toShape(self.center, NM, "BodyType: center", (3,)),
            densities={key: grid._toData() for key, grid in self.densities.items()},
            potentials={key: grid._toData() for key, grid in self.potentials.items()},
            sites=self.sites,
            effectiveSites=self.effectiveSites,
            farField=self.farField,
            atoms=self.atoms,
            name=self.name,
            notes=self.notes,
        )

    @classmethod
    def _wrap(cls, native: _native.BodyType) -> Self:
        bodyType = cls.__new__(cls)
        bodyType._native = native
        return bodyType

    def addDensity(self, key: str, grid: Grid) -> None:
        """Add a density, which holds an amount per node. No other density or site set may have the key."""
        self._native.addDensity(key, unwrapGrid(grid))

    def addSites(self, key: str, positions: Quantity, weights: Quantity) -> None:
        """Add a density that is given as weighted points, such as partial charges.

        Parameters
        ----------
        key
            The sites sample the potentials with this key. No other density or site set may have it.
        positions
            The N x 3 body-frame positions, in nm.
        weights
            One amount for all sites, or one for each, in OpenMM's units.
        """
        self._native.addSites(key, _unwrapSites("BodyType.addSites", positions, weights))

    def addEffectiveSites(self, key: str, positions: Quantity, weights: Quantity) -> None:
        """Add sites that sample other bodies' potentials in place of the density with this key.

        Fixed potentials still act on the density, which must exist. The arguments are those of addSites().
        """
        self._native.addEffectiveSites(key, _unwrapSites("BodyType.addEffectiveSites", positions, weights))

    def setFarField(self, farField: FarField) -> None:
        """Set the analytic potential that is added to the grid under the key "charge"."""
        if not isinstance(farField, FarField):
            raise TypeError(
                f"BodyType.setFarField: farField must be a FarField, got {type(farField).__name__}."
            )
        self._native.setFarField(
            _native.FarField(
                _unwrapSites("FarField", *farField.sources),
                toScalar(
                    farField.coulombConstant,
                    ENERGY * NM / unit.elementary_charge**2,
                    "FarField: coulombConstant",
                ),
                toScalar(farField.screening, NM**-1, "FarField: screening"),
                toScalar(farField.cutoff, NM, "FarField: cutoff"),
            )
        )

    def addPotential(self, key: str, grid: Grid) -> None:
        """Add a potential, in kJ/mol per unit amount. No other potential may have the key."""
        self._native.addPotential(key, unwrapGrid(grid))

    @property
    def mass(self) -> Quantity:
        """The mass, in daltons."""
        return self._native.getMass() * unit.dalton

    @property
    def inertia(self) -> Quantity:
        """The 3 x 3 inertia tensor, in dalton nm^2."""
        return unit.Quantity(self._native.getInertia().reshape(3, 3), INERTIA)

    @property
    def diffusion(self) -> Array:
        """The 6 x 6 diffusion tensor in nm and ps, with translation first."""
        return self._native.getDiffusion().reshape(6, 6)

    @property
    def temperature(self) -> Quantity:
        """The temperature at which the diffusion tensor holds, in kelvin."""
        return self._native.getTemperature() * unit.kelvin

    @property
    def solvent(self) -> Solvent | None:
        """The solvent for which the type was built, or None."""
        return wrapSolvent(self._native.getSolvent()) if self._native.hasSolvent() else None

    @property
    def densities(self) -> dict[str, Grid]:
        """The density grids by key, in a new dictionary."""
        return self._getGrids(potentials=False)

    @property
    def sites(self) -> dict[str, SiteSet]:
        """Copies of the site sets by key, with positions in nm, in a new dictionary."""
        return self._getSiteSets(effective=False)

    @property
    def effectiveSites(self) -> dict[str, SiteSet]:
        """Copies of the effective sites by key, with positions in nm, in a new dictionary."""
        return self._getSiteSets(effective=True)

    @property
    def farField(self) -> FarField | None:
        """A copy of the far field, or None."""
        if not self._native.hasFarField():
            return None
        native = self._native.getFarField()
        return FarField(_wrapSites(native.sources), native.coulombConstant, native.screening, native.cutoff)

    @property
    def netCharge(self) -> Quantity:
        """The total amount under the key "charge", in elementary charges.

        For a structure file this is the mean charge at the pH, while `atoms` has the most probable state.
        """
        density, sites = self.densities.get("charge"), self.sites.get("charge")
        amounts = density.values if density is not None else sites.weights if sites is not None else 0.0
        return float(np.sum(amounts)) * unit.elementary_charge

    @property
    def potentials(self) -> dict[str, Grid]:
        """The potentials by key, in a new dictionary."""
        return self._getGrids(potentials=True)

    def computeTotalPotentials(self) -> dict[str, Grid]:
        """Return `potentials`, with the far field added at the nodes of the grid under "charge"."""
        potentials = self.potentials
        if "charge" in potentials and self._native.hasFarField():
            data = potentials["charge"]._toData()
            nodes = computeNodePositions(data.values.shape, data.origin, data.steps).reshape(-1, 3)
            farValues = self._native.getFarField().computePotential(nodes).reshape(data.values.shape)
            potentials["charge"] = Grid._fromData(data._replace(values=data.values + farValues))
        return potentials

    @property
    def frameMasses(self) -> Quantity:
        """The masses of the four frame particles that represent a body without atoms, in daltons."""
        return unit.Quantity(self._native.getFrameMasses(), unit.dalton)

    @property
    def frameCoordinates(self) -> Quantity:
        """The 4 x 3 body-frame coordinates of the frame particles, in nm. They give the type's inertia."""
        return unit.Quantity(self._native.getFrameCoordinates().reshape(4, 3), NM)

    def _getGrids(self, potentials: bool) -> dict[str, Grid]:
        keys = _native.listGridKeys(self._native, potentials)
        return {key: Grid._wrap(_native.getGridByKey(self._native, potentials, key)) for key in keys}

    def _getSiteSets(self, effective: bool) -> dict[str, SiteSet]:
        keys = _native.listSiteKeys(self._native, effective)
        return {key: _wrapSites(_native.getSiteSet(self._native, effective, key)) for key in keys}

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self.mass, self.inertia, self.diffusion, self.temperature, self.solvent
        attributes = {name: value for name, value in vars(self).items() if name != "_native"}
        attributes["_pairTerms"] = self.effectiveSites, self.farField
        return type(self), arguments, (self.densities | self.sites, self.potentials, attributes)

    def __setstate__(self, state: tuple[dict[str, Grid | SiteSet], dict[str, Grid], dict[str, Any]]) -> None:
        densities, potentials, attributes = state
        pairTerms = attributes.pop("_pairTerms", ({}, None))
        vars(self).update(attributes)
        for key, density in densities.items():
            if isinstance(density, SiteSet):
                self.addSites(key, *density)
            else:
                self.addDensity(key, density)
        for key, potential in potentials.items():
            self.addPotential(key, potential)
        self._addPairTerms(*pairTerms)

    def __repr__(self) -> str:
        # Sweep directories of version 0.2.0 identify types by this text, so it must not change.
        translation, rotation = np.diag(self.diffusion).reshape(2, 3).mean(axis=1)
        return (
            f"<BodyType {self.name!r} of {self._native.getMass():.6g} Da, diffusion {translation:.4g} "
            f"nm^2/ps and {rotation:.4g}/ps, densities {self.densities}, potentials {self.potentials}>"
        )


def _unwrapSites(name: str, positions: Quantity, weights: Quantity) -> _native.SiteSet:
    points = toShape(positions, NM, f"{name}: positions", (-1, 3))
    return _native.SiteSet(points, broadcastToLength(weights, None, f"{name}: weights", len(points)))


def _wrapSites(native: _native.SiteSet) -> SiteSet:
    return SiteSet(unit.Quantity(native.getPositions().reshape(-1, 3), NM), native.getWeights())


def _toTensor(diffusion: Any) -> Array:
    name = "BodyType: diffusion"
    if unit.is_quantity(diffusion):
        raise TypeError(
            f"{name} has the single unit {diffusion.unit}. Pass (translation, rotation), each with its unit."
        )
    length = len(diffusion) if hasattr(diffusion, "__len__") else 1
    if length == 6 and np.ndim(stripUnit(diffusion[0], None, name)) == 0:
        diffusion, length = (diffusion[:3], diffusion[3:]), 2
    if length == 2:
        tensor = np.zeros((6, 6))
        tensor[:3, :3] = toMatrix(diffusion[0], DIFFUSION, f"{name} (translation)")
        tensor[3:, 3:] = toMatrix(_removeRadians(diffusion[1]), PS**-1, f"{name} (rotation)")
        return tensor
    tensor = stripUnit(diffusion, None, name)
    if tensor.shape != (6, 6):
        raise ValueError(
            f"{name} has the shape {tensor.shape}; it must be (translation, rotation), 6, or 6 x 6."
        )
    return tensor


def _removeRadians(rate: Any) -> Any:
    """Convert rotational diffusion that is given in angle^2/time to plain numbers in 1/ps."""
    if unit.is_quantity(rate) and rate.unit.is_compatible(unit.radian**2 / PS):
        return rate.value_in_unit(unit.radian**2 / PS)
    return [_removeRadians(item) for item in rate] if isinstance(rate, list | tuple) else rate


def unwrapBodyType(bodyType: BodyType) -> _native.BodyType:
    """Return the extension's object. Raise TypeError if `bodyType` is not a BodyType."""
    if not isinstance(bodyType, BodyType):
        raise TypeError(f"The body type is a {type(bodyType).__name__}; it must be a BodyType.")
    return bodyType._native
