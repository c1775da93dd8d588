#pragma once

namespace GridBodyPlugin {

/** The solvent for which a body type's potentials and diffusion tensor were computed. */
struct Solvent {
    /** The ionic strength, in mol/L. */
    double ionicStrength = 0;
    /** The temperature, in kelvin. */
    double temperature = 0;
    /** The relative permittivity. */
    double dielectric = 0;
    /** The dynamic viscosity, in mPa s. */
    double viscosity = 0;
    /** Whether an integrator at another temperature uses the viscosity of water at that temperature. */
    bool hasWaterViscosity = false;
};

/**
 * Compute the viscosity of liquid water in mPa s, from a fit of Vogel's form that gives 1.002 at 20 C.
 *
 * @param temperature  in kelvin, from 253 (supercooled) to 643 (under pressure)
 */
double computeWaterViscosity(double temperature);

} // namespace GridBodyPlugin
