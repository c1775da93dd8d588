#pragma once

#include "GridSampler.h"
#include "gridbody/internal/Errors.h"
#include "gridbody/internal/force/ForceKernels.h"

namespace GridBodyPlugin {

inline bool isWithinForceLimit(const Vector3d& vector) {
    return (vector.array().abs() < ForceLimit).all();
}

// NOLINTNEXTLINE(misc-multiple-inheritance): both bases are plain records.
struct PosedBody : BodyPose, BodyLoad {
    const EnergyModel::Type* type = nullptr;
};

/** The input of one evaluation on the host, and the sums that its terms add to. */
class ForceAccumulator {
public:
    /** The particles that sample potentials. The evaluation adds to their forces. */
    struct Particles {
        std::span<const Vec3> positions;
        std::span<Vec3> forces;
    };

    /** Start an evaluation with zero sums. `box` is used only if the model is periodic. */
    ForceAccumulator(const EnergyModel& model, std::span<const BodyPose> poses, Particles particles,
                     const Matrix3& box, const std::map<std::string, double>& parameters);

    Vector3d findNearestImage(const Vector3d& delta) const { return cell ? cell->wrap(delta) : delta; }

    /** Add a particle's unscaled energy and scaled gradient to its force. Returns false on overflow. */
    bool addParticleTerm(int particle, const Sample& total) {
        particles.forces[particle] -= toVec3(total.gradient);
        return toEigen(particles.positions[particle]).allFinite() && isWithinForceLimit(total.gradient) &&
               std::abs(total.value) < ForceLimit;
    }
    /** Add to the derivatives with respect to the model's derivativeNames. */
    void addDerivatives(const std::vector<double>& values, double scale);
    /** Mark the bodies that overflowed, and add the derivatives with respect to the scales of keys. */
    void finishSums();
    EnergyBreakdown getBreakdown() const;

    const Particles particles;
    const std::optional<Matrix3> box;
    const EnergyModel::Images images;
    const std::map<std::string, double>& parameters;
    /** The scale and the unscaled energy of each key. */
    const std::vector<double> scales;
    std::vector<double> keyEnergies;
    std::vector<PosedBody> bodies;
    std::vector<double> derivatives;

private:
    const EnergyModel& model;
    std::optional<PeriodicCell> cell;
};

} // namespace GridBodyPlugin
