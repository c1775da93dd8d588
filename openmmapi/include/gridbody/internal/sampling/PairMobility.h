#pragma once

#include "gridbody/BodyType.h"
#include "gridbody/internal/Algebra.h"

namespace GridBodyPlugin {

/**
 * The diffusion tensor of a pair of bodies. Each body is described about its center of diffusion, and the
 * coupling has no divergence, so a Brownian step needs no drift besides that of the forces.
 */
struct PairMobility {
    /**
     * The factors of one body's tensor, in its own frame. Standard normal noise e rotates it by
     * `rotation * e` and moves it by `coupling * e`. The rest of its translation has the tensor
     * `translation`.
     */
    struct Body {
        Body(const BodyType& type, double temperature);

        Vector3d center;
        Matrix3d rotation, coupling, translation;
        /** The means of the translational and of the rotational eigenvalues. */
        double meanTranslation, meanRotation;
    };

    PairMobility(const BodyType& first, const BodyType& second, double temperature, bool hydrodynamics);

    /**
     * Compute what the Rotne-Prager coupling subtracts from the relative diffusion coefficient, along and
     * across the line of centers. Within contactDistance it continues as a polynomial without divergence.
     */
    std::pair<double, double> computeReduction(double distance) const {
        const double outer = std::max(distance, contactDistance);
        const double oseen = couplingStrength / outer;
        const double dipole = oseen * squaredRadii / (3 * outer * outer);
        const double along = 2 * (oseen - dipole);
        const double across = oseen + dipole;
        const double increase = (along - across) * (1 - distance * distance / (outer * outer));
        return {along + increase, across + 2 * increase};
    }
    double getMeanTranslation() const { return bodies[0].meanTranslation + bodies[1].meanTranslation; }

    std::array<Body, 2> bodies;
    /** kT / (4 pi viscosity), or 0 without hydrodynamics. */
    double couplingStrength = 0;
    /** The sum of the Stokes radii, and that of their squares. */
    double contactDistance = 1, squaredRadii = 0;
};

} // namespace GridBodyPlugin
