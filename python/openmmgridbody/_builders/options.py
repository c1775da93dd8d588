"""The settings that all builders share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from openmm import unit

from .._data.solvent import MOLAR_VISCOSITY, Solvent
from .._util.compression import PathLike
from .._util.units import BOLTZMANN, ENERGY, NM, Quantity, toPerMole, toPositive

_COULOMB = 138.935458
# In kJ/mol/nm^4 and kJ/mol/nm^3.
_GENERIC_STIFFNESS, _GENERIC_ATTRACTION = 1000.0, 10.0
_MIN_DEFAULT_SPACING = 0.2
_DEBYE_LENGTHS_IN_CUTOFF = 4
# In nm. The default cutoff exceeds the maximum only below 1e-9 M, which is less salt than pure water has.
_MIN_DEFAULT_CUTOFF, _MAX_DEFAULT_CUTOFF = 2, 1e5


@dataclass(frozen=True)
class BuildOptions:
    """The keywords that BodyType.fromStructure(), fromTopology() and fromMesh() have in common.

    The first four make up the type's Solvent. Plain numbers are in the units that each field states.
    """

    ionicStrength: Quantity = 0.15
    """The ionic strength, in mol/L."""
    temperature: Quantity = 293.15
    """The temperature, in kelvin."""
    viscosity: Quantity = None
    """The viscosity, with a unit. The default is that of water at the integrator's temperature."""
    dielectric: float | None = None
    """The relative permittivity. The default is that of water at `temperature`."""
    electrostatics: str = "poisson-boltzmann"
    """The energy model. The default is the protein model. "screened" and "apbs" give the generic model, with
    a Debye-Huckel potential or one from APBS."""
    cutoff: Quantity = None
    """The distance from the charges at which their potential ends, in nm. The default is seven Debye
    lengths, or four in the generic model, which has no default without salt."""
    stiffness: Quantity = None
    """The pressure per depth of an overlap, in kJ/mol/nm^4. The default is 2000 for a molecule in the
    protein model, and otherwise 1000."""
    attraction: Quantity = None
    """The depth of the well at the surface per volume of a partner, in kJ/mol/nm^3. For a molecule in the
    protein model it is that of the stickiest residues, with a default of 38.5. Otherwise the default
    is 10."""
    attractionRange: Quantity = 0.5
    """The distance from the surface at which the attraction ends, in nm."""
    spacing: Quantity = None
    """The grid spacing, in nm. The default is 0.2 nm, or more for a body that would need too many nodes."""
    hydropro: PathLike | None = None
    """A result file of HYDROPRO for the same coordinates, whose diffusion tensor is then used."""
    distanceRange: Quantity = 1.0
    """The minimum distance from the surface that the potential "distance" covers, in nm. A ContactPotential
    needs its largest radius plus its width."""
    ionBinding: float = 0.37
    """The fraction of the net charge that bound counterions neutralize in the protein model. It applies to
    charges that follow from the pH, and not to those of a PQR file, a Topology or a mesh."""


class BuildSettings:
    """Validated BuildOptions in OpenMM's units. `name` is the prefix of error messages."""

    def __init__(self, name: str, **keywords: Any) -> None:
        options = BuildOptions(**keywords)
        self.name = name
        self.hydropro = options.hydropro
        try:
            self.solvent = Solvent(
                options.ionicStrength, options.temperature, options.dielectric, options.viscosity
            )
        except (TypeError, ValueError) as error:
            raise type(error)(f"{name}: {error}") from None
        self.ionicStrength: float = self.solvent.ionicStrength.value_in_unit(unit.molar)
        self.temperature: float = self.solvent.temperature.value_in_unit(unit.kelvin)
        self.kT = BOLTZMANN * self.temperature
        self.viscosity = toPerMole(self.solvent.viscosity, MOLAR_VISCOSITY, "viscosity")
        self.dielectric = self.solvent.dielectric
        self.coulomb = _COULOMB / self.dielectric
        # This is the inverse Debye length. One mol/L is 0.602 per cubic nm.
        self.screening = float(np.sqrt(8 * np.pi * self.coulomb / self.kT * 0.602214076 * self.ionicStrength))
        if options.electrostatics not in ("poisson-boltzmann", "screened", "apbs"):
            raise ValueError(
                f"{name}: electrostatics is {options.electrostatics!r}; it must be 'poisson-boltzmann', "
                "'screened' or 'apbs'."
            )
        self.usesApbs = options.electrostatics == "apbs"
        self.usesProteinModel = options.electrostatics == "poisson-boltzmann"
        self.ionBinding = toPositive(
            options.ionBinding, unit.dimensionless, f"{name}: ionBinding", allowZero=True
        )
        if self.ionBinding >= 1:
            raise ValueError(f"{name}: ionBinding is {self.ionBinding}; it must be less than 1.")
        self.cutoff = None if options.cutoff is None else toPositive(options.cutoff, NM, f"{name}: cutoff")
        self.distanceRange = toPositive(options.distanceRange, NM, f"{name}: distanceRange")
        self._stiffness, self._attraction = options.stiffness, options.attraction
        if options.stiffness is not None:
            self._stiffness = toPositive(options.stiffness, ENERGY / NM**4, f"{name}: stiffness")
        if options.attraction is not None:
            self._attraction = toPositive(
                options.attraction, ENERGY / NM**3, f"{name}: attraction", allowZero=True
            )
        self.attractionRange = toPositive(options.attractionRange, NM, f"{name}: attractionRange")
        self._spacing = (
            None if options.spacing is None else toPositive(options.spacing, NM, f"{name}: spacing")
        )
        self.nominalSpacing = self._spacing or _MIN_DEFAULT_SPACING

    def getStiffness(self, default: float = _GENERIC_STIFFNESS) -> float:
        return default if self._stiffness is None else self._stiffness

    def getAttraction(self, default: float = _GENERIC_ATTRACTION) -> float:
        return default if self._attraction is None else self._attraction

    def chooseCutoff(self) -> float:
        """Return the cutoff of a charged body's potential in the generic model, in nm."""
        if self.cutoff is not None:
            return self.cutoff
        if self.screening * _MAX_DEFAULT_CUTOFF < _DEBYE_LENGTHS_IN_CUTOFF:
            raise ValueError(
                f"{self.name}: ionicStrength is {self.ionicStrength:g} M, so the potential of the charges is "
                "unscreened and no grid can contain it. Give a larger ionicStrength, or a cutoff at which to "
                "truncate the potential."
            )
        return max(_DEBYE_LENGTHS_IN_CUTOFF / self.screening, _MIN_DEFAULT_CUTOFF)

    def chooseSpacing(self, extent: Any, maxNodeCount: float) -> float:
        """Return the spacing in nm of a lattice over a box whose edge lengths are `extent`."""
        return self._spacing or max(_MIN_DEFAULT_SPACING, float(np.cbrt(np.prod(extent) / maxNodeCount)))
