"""The solvent for which a body type is built."""

from dataclasses import dataclass

import numpy as np
from openmm import unit

from .. import _native
from .._util.units import NM, PS, Quantity, toPerMole, toPositive

MOLAR_VISCOSITY = unit.dalton / NM / PS
_PASCAL_SECOND = unit.pascal * unit.second
_MIN_TEMPERATURE, _MAX_TEMPERATURE = 273, 374


@dataclass(frozen=True, init=False)
class Solvent:
    """The ionic strength, temperature, dielectric constant and viscosity of an aqueous solution.

    The types in one force that have a solvent must have the same one.

    Parameters
    ----------
    ionicStrength
        The ionic strength, in mol/L if it is a plain number.
    temperature
        The temperature, in kelvin if it is a plain number.
    dielectric
        The relative permittivity. The default is that of water at the temperature.
    viscosity
        The dynamic viscosity, as a Quantity such as ``1e-3*pascal*second``. The default is the viscosity of
        water, which then follows the integrator's temperature.

    Attributes
    ----------
    hasWaterViscosity
        This is True if no viscosity was given.
    """

    ionicStrength: Quantity
    temperature: Quantity
    dielectric: float
    viscosity: Quantity
    hasWaterViscosity: bool

    def __init__(
        self,
        ionicStrength: Quantity = 0.15,
        temperature: Quantity = 293.15,
        dielectric: float | None = None,
        viscosity: Quantity = None,
    ) -> None:
        native = _native.Solvent()
        native.ionicStrength = toPositive(ionicStrength, unit.molar, "ionicStrength", allowZero=True)
        native.temperature = kelvins = toPositive(temperature, unit.kelvin, "temperature")
        if (viscosity is None or dielectric is None) and not _MIN_TEMPERATURE <= kelvins <= _MAX_TEMPERATURE:
            raise ValueError(
                f"temperature is {kelvins} K; outside {_MIN_TEMPERATURE} to {_MAX_TEMPERATURE} K, where "
                "water is liquid, give the viscosity and the dielectric constant."
            )
        dielectric = _computeWaterDielectric(kelvins) if dielectric is None else dielectric
        native.dielectric = toPositive(dielectric, unit.dimensionless, "dielectric")
        native.hasWaterViscosity = viscosity is None
        native.viscosity = (
            _native.computeWaterViscosity(kelvins)
            if viscosity is None
            else 1e3
            * toPerMole(viscosity, MOLAR_VISCOSITY, "viscosity")
            / toPerMole(1 * _PASCAL_SECOND, MOLAR_VISCOSITY, "")
        )
        vars(self).update(vars(wrapSolvent(native)))


def isWaterViscosity(viscosity: Quantity, temperature: float) -> bool:
    """Return whether a viscosity is that of water at a temperature in kelvin, to the usual two digits."""
    if not _MIN_TEMPERATURE <= temperature <= _MAX_TEMPERATURE:
        return False
    return bool(abs(viscosity / Solvent(temperature=temperature).viscosity - 1) < 0.03)


def wrapSolvent(native: _native.Solvent) -> Solvent:
    """Convert the extension's solvent, whose viscosity is in mPa s, to a Solvent."""
    solvent = Solvent.__new__(Solvent)
    vars(solvent).update(
        ionicStrength=native.ionicStrength * unit.molar,
        temperature=native.temperature * unit.kelvin,
        dielectric=native.dielectric,
        viscosity=native.viscosity / 1e3 * _PASCAL_SECOND,
        hasWaterViscosity=native.hasWaterViscosity,
    )
    return solvent


def unwrapSolvent(solvent: Solvent) -> _native.Solvent:
    """Convert a Solvent to the extension's solvent."""
    native = _native.Solvent()
    native.ionicStrength = solvent.ionicStrength.value_in_unit(unit.molar)
    native.temperature = solvent.temperature.value_in_unit(unit.kelvin)
    native.dielectric = solvent.dielectric
    native.viscosity = 1e3 * solvent.viscosity.value_in_unit(_PASCAL_SECOND)
    native.hasWaterViscosity = solvent.hasWaterViscosity
    return native


def _computeWaterDielectric(temperature: float) -> float:
    """Evaluate a cubic fit, which gives 80.1 at 20 C."""
    return float(np.polyval([-1.410e-6, 9.398e-4, -0.40008, 87.740], temperature - 273.15))
