#pragma once

#include "gridbody/SiteSet.h"

namespace GridBodyPlugin {

/**
 * The analytic part of a body's electrostatic potential, which is added to its grid under the key "charge".
 *
 * A source of charge q contributes q * coulombConstant * exp(-screening * r) / r. Within CoreRadius, r is
 * replaced by (CoreRadius^2 + r^2) / (2 CoreRadius). From SwitchStart * cutoff to the cutoff, a cubic
 * switching function takes the term to zero. Energy and force are continuous everywhere.
 */
struct FarField {
    /** The distance from a source within which its potential is smoothed, in nm. */
    static constexpr double CoreRadius = 0.3;
    /** The fraction of the cutoff at which the switching function starts. */
    static constexpr double SwitchStart = 0.8;

    FarField(SiteSet sources, double coulombConstant, double screening, double cutoff)
        : sources(std::move(sources)), coulombConstant(coulombConstant), screening(screening),
          cutoff(cutoff) {}

    /** Compute the potential, in kJ/mol/e, at body-frame points in nm. */
    std::vector<double> computePotential(const std::vector<Vec3>& points) const;

    /** The body-frame positions in nm, and the charges in elementary charges. */
    SiteSet sources;
    /** 1 / (4 pi epsilon) of the solvent, in kJ/mol nm/e^2. */
    double coulombConstant;
    /** The inverse Debye length, in 1/nm. */
    double screening;
    /** The distance from a source at which its potential ends, in nm. It may be infinite. */
    double cutoff;
};

} // namespace GridBodyPlugin
