#include "gridbody/BodyType.h"
#include "gridbody/internal/BodyShape.h"
#include "gridbody/internal/GridChecks.h"

namespace GridBodyPlugin {

namespace {

/** Tensors copied from another program's output are symmetric and consistent to this relative tolerance. */
constexpr double TensorTolerance = 1e-4;

std::string formatList(const Eigen::VectorXd& values) {
    return formatMessage(values.transpose().format(Eigen::IOFormat(6, Eigen::DontAlignCols, ", ")));
}

/** Check a tensor, after scaling it to a unit diagonal so that the units of its blocks do not matter. */
void requireSymmetricPositive(const char* name, const Eigen::MatrixXd& tensor) {
    if (!tensor.allFinite() || tensor.diagonal().minCoeff() <= 0)
        throwException(
            "BodyType: the ", name, " tensor has the diagonal (", formatList(tensor.diagonal()),
            "); the diagonal must be positive and every element finite. Point-like and linear bodies ",
            "are not supported: use particles for them.");
    const Eigen::VectorXd scale = tensor.diagonal().cwiseSqrt().cwiseInverse();
    const Eigen::MatrixXd scaled = scale.asDiagonal() * tensor * scale.asDiagonal();
    Eigen::Index i = 0;
    Eigen::Index j = 0;
    if ((scaled - scaled.transpose()).cwiseAbs().maxCoeff(&i, &j) > TensorTolerance)
        throwException("BodyType: the ", name, " tensor has ", tensor(i, j), " at (", i, ", ", j, ") and ",
                       tensor(j, i), " at (", j, ", ", i, "), but must be symmetric.");
    if (EigenDecomposition(scaled).values[0] <= 1e-12)
        throwException("BodyType: the ", name, " tensor has the eigenvalues (",
                       formatList(EigenDecomposition(tensor).values), "), but must be positive definite.");
}

void requireUnusedKey(bool isUsed, const char* role, const std::string& key) {
    if (isUsed)
        throwException("BodyType: a ", role, " with the key '", key,
                       "' already exists; a key may appear once as a density and once as a potential.");
}

} // namespace

BodyType::BodyType(double mass, const Matrix3& inertia, const Matrix6& diffusion, double temperature)
    : mass(mass), inertia(inertia), diffusion(diffusion), temperature(temperature) {
    requirePositive("BodyType: mass", mass);
    requirePositive("BodyType: temperature", temperature);
    requireSymmetricPositive("inertia", toEigen(inertia));
    requireSymmetricPositive("diffusion", toEigen(diffusion));
    buildFrame();
}

const Solvent& BodyType::getSolvent() const {
    if (!solvent)
        throwException("BodyType.getSolvent: the type has no solvent.");
    return *solvent;
}

void BodyType::setSolvent(const Solvent& value) {
    requireNonNegative("Solvent: ionicStrength", value.ionicStrength);
    requirePositive("Solvent: temperature", value.temperature);
    requirePositive("Solvent: dielectric", value.dielectric);
    requirePositive("Solvent: viscosity", value.viscosity);
    solvent = value;
}

double BodyType::computeMobilityFactor(double bathTemperature) const {
    if (!solvent || !solvent->hasWaterViscosity || bathTemperature == 0)
        return 1;
    return computeWaterViscosity(temperature) / computeWaterViscosity(bathTemperature);
}

void BodyType::addDensity(const std::string& key, const Grid& grid) {
    requireUnusedKey(densities.contains(key) || sites.contains(key), "density", key);
    densities.emplace(key, grid);
}

void BodyType::addSites(const std::string& key, const SiteSet& siteSet) {
    requireUnusedKey(densities.contains(key) || sites.contains(key), "density", key);
    sites.emplace(key, siteSet);
}

void BodyType::addEffectiveSites(const std::string& key, const SiteSet& siteSet) {
    if (!densities.contains(key) && !sites.contains(key))
        throwException("BodyType.addEffectiveSites: key is '", key,
                       "', but must be the key of one of the type's densities or site sets.");
    if (!effectiveSites.emplace(key, siteSet).second)
        throwException("BodyType.addEffectiveSites: effective sites with the key '", key,
                       "' already exist; a key may have one set.");
}

const FarField& BodyType::getFarField() const {
    if (!farField)
        throwException("BodyType.getFarField: the type has no far field.");
    return *farField;
}

void BodyType::setFarField(const FarField& value) {
    requirePositive("FarField: the number of sources", value.sources.getNumSites());
    requirePositive("FarField: coulombConstant", value.coulombConstant);
    requireNonNegative("FarField: screening", value.screening);
    if (!(value.cutoff > FarField::CoreRadius))
        throwException("FarField: cutoff is ", value.cutoff, ", but must exceed ", FarField::CoreRadius,
                       " nm.");
    farField = value;
}

void BodyType::addPotential(const std::string& key, const Grid& grid) {
    requireUnit(formatMessage("BodyType: potential '", key, "'"), grid);
    requireUnusedKey(potentials.contains(key), "potential", key);
    potentials.emplace(key, grid);
}

void BodyType::buildFrame() {
    const EigenDecomposition principal(toEigen(inertia));
    const Vector3d moments = principal.values;
    if (moments[0] + moments[1] < moments[2] * (1 - TensorTolerance))
        throwException("BodyType: the principal moments of inertia are (", formatList(moments),
                       "); in a real body none exceeds the sum of the other two.");
    if (moments[0] < 2 * MinMomentRatio * moments[2])
        throwException("BodyType: the principal moments of inertia are (", formatList(moments),
                       "); the smallest must be ", 2 * MinMomentRatio,
                       " of the largest or more. Linear bodies are not supported.");

    // The sums of m x^2 along the principal axes, largest first. A flat body gets a minimal thickness.
    Vector3d secondMoments = Vector3d::Constant(moments.sum() / 2) - moments;
    secondMoments[1] = std::max(secondMoments[1], moments[0] / 2);
    secondMoments[2] = std::max(secondMoments[2], 1e-9 * secondMoments[0]);

    // Two particles lie along the first axis, a third off them along the second, and a fourth off those
    // along the third. Masses proportional to the second moments keep the tetrahedron close to regular for
    // rods and disks too, so that rounding and constraints cannot flatten or mirror it.
    const double scale = mass / (secondMoments.sum() + secondMoments[0]);
    frameMasses = {scale * secondMoments[0], scale * secondMoments[0], scale * secondMoments[1],
                   scale * secondMoments[2]};
    std::array<Vector3d, 4> points;
    points.fill(Vector3d::Zero());
    double partialMass = frameMasses[0];
    for (int axis = 0; axis < 3; axis++) {
        const double addedMass = frameMasses[axis + 1];
        const double totalMass = partialMass + addedMass;
        const double distance = std::sqrt(secondMoments[axis] * totalMass / (partialMass * addedMass));
        for (int i = 0; i <= axis; i++)
            points[i][axis] = -distance * addedMass / totalMass;
        points[axis + 1][axis] = distance * partialMass / totalMass;
        partialMass = totalMass;
    }
    for (const Vector3d& point : points)
        frameCoordinates.push_back(toVec3(principal.vectors * point));
}

} // namespace GridBodyPlugin
