#include "gridbody/internal/sampling/PairMobility.h"
#include <numbers>

namespace GridBodyPlugin {

namespace {

/** Converts mPa s to kJ/mol ps/nm^3. */
constexpr double ViscosityFactor = 602.214076;
/** The limit on the coupling, as a fraction of the smallest relative diffusion coefficient. */
constexpr double MaxReductionFraction = 0.98;

/** Compute kT / (6 pi viscosity), which is a body's diffusion coefficient times its Stokes radius. */
double computeStokesProduct(const BodyType& type, const PairMobility::Body& body, double temperature) {
    if (type.hasSolvent())
        return Boltzmann * temperature /
               (6 * std::numbers::pi * ViscosityFactor * type.getSolvent().viscosity);
    return body.meanTranslation * std::sqrt(0.75 * body.meanTranslation / body.meanRotation);
}

} // namespace

PairMobility::Body::Body(const BodyType& type, double temperature) {
    const Matrix6d tensor = toEigen(type.getDiffusion()) * temperature / type.getTemperature() *
                            type.computeMobilityFactor(temperature);
    const Matrix3d rotational = tensor.bottomRightCorner<3, 3>();
    const Matrix3d mixed = tensor.topRightCorner<3, 3>();
    // The block that couples translation to rotation is symmetric about the center of diffusion.
    const Matrix3d skew = mixed - mixed.transpose();
    center = (rotational.trace() * Matrix3d::Identity() - rotational).inverse() *
             Vector3d(skew(2, 1), skew(0, 2), skew(1, 0));
    rotation = computeSquareRoot(rotational);
    const Matrix3d originCoupling = mixed * rotation.inverse();
    coupling = originCoupling - createCrossMatrix(center) * rotation;
    translation = tensor.topLeftCorner<3, 3>() - originCoupling * originCoupling.transpose();
    meanTranslation = (translation.trace() + coupling.squaredNorm()) / 3;
    meanRotation = rotational.trace() / 3;
}

PairMobility::PairMobility(const BodyType& first, const BodyType& second, double temperature,
                           bool hydrodynamics)
    : bodies{Body(first, temperature), Body(second, temperature)} {
    if (!hydrodynamics)
        return;
    const int source = !first.hasSolvent() && second.hasSolvent() ? 1 : 0;
    const double product = computeStokesProduct(source == 0 ? first : second, bodies[source], temperature);
    couplingStrength = 1.5 * product;
    contactDistance = 0;
    double minTranslation = 0;
    for (const Body& body : bodies) {
        contactDistance += product / body.meanTranslation;
        squaredRadii += std::pow(product / body.meanTranslation, 2);
        minTranslation += EigenDecomposition(body.translation).values[0];
    }
    // The coupling of two spheres could make the tensor of very anisotropic bodies indefinite.
    couplingStrength *= std::min(MaxReductionFraction * minTranslation / computeReduction(0).first, 1.0);
}

} // namespace GridBodyPlugin
