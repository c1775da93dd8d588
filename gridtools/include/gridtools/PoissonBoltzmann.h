#pragma once

#include "gridbody/Matrix.h"
#include <vector>

namespace GridBodyPlugin {

/** The media and the range of a PoissonBoltzmannSolution. */
struct PoissonBoltzmannSettings {
    /** The relative permittivity inside the surface. */
    double interiorDielectric = 4;
    /** The relative permittivity outside the surface. */
    double solventDielectric = 80;
    /** The inverse Debye length of a 1:1 salt, in 1/nm. */
    double screening = 0;
    /** The distance from the surface within which there are no ions, in nm. */
    double ionRadius = 0.2;
    /** kT, in kJ/mol. */
    double thermalEnergy = 2.437;
    /** Whether the ions' charge density follows sinh(potential / kT) or its linearization. */
    bool isNonlinear = false;
    /** The distance beyond the lattice's faces up to which the potential can be evaluated, in nm. */
    double extent = 0;
};

/**
 * The electrostatic potential outside a charged body in unbounded salt water. With u = potential / kT, it
 * solves
 *
 *     div(dielectric grad u) - solventDielectric screening^2 sinh(u) = -charge density / (epsilon_0 kT),
 *
 * without the second term where ions are excluded. The relative error of the decay stays below 1% up to 14
 * Debye lengths from the body. Inside the surface, the values are a bounded extension of those outside, and
 * not the physical potential. A spacing above the Debye length does not resolve the ions' layer.
 */
class PoissonBoltzmannSolution {
public:
    /**
     * Solve the equation, in time and memory that are linear in the numbers of nodes and charges.
     *
     * @param origin           the position of the first node of a cubic lattice that contains the body, in nm
     * @param spacing          of the lattice, in nm
     * @param shape            the number of nodes along each axis
     * @param surfaceDistance  at each node in nm, negative inside, with the last axis running fastest. It
     *                         may be capped at any magnitude above ionRadius + spacing.
     * @param positions        of the charges, within the lattice, in nm
     * @param charges          in elementary charges
     */
    PoissonBoltzmannSolution(const Vec3& origin, double spacing, const std::array<int, 3>& shape,
                             const std::vector<double>& surfaceDistance, const std::vector<Vec3>& positions,
                             const std::vector<double>& charges, const PoissonBoltzmannSettings& settings);
    /** Interpolate the potential, in kJ/mol/e, at points in nm. */
    std::vector<double> sample(const std::vector<Vec3>& points) const;
    /** Interpolate the potential, in kJ/mol/e, at each node of a cubic lattice. The last axis runs fastest.
     */
    std::vector<double> resample(const Vec3& origin, double spacing, const std::array<int, 3>& shape) const;
    /** Get the total number of conjugate-gradient iterations. */
    int getIterationCount() const { return iterationCount; }

private:
    void validatePoint(const char* name, const Vec3& point) const;

    Vec3 lowerBound, upperBound;
    std::array<std::vector<double>, 3> coordinates;
    std::vector<float> potential;
    int iterationCount = 0;
};

} // namespace GridBodyPlugin
