#include "gridbody/internal/dynamics/BodyUnwrapping.h"
#include "gridbody/internal/PeriodicImages.h"

namespace GridBodyPlugin {

std::optional<int> unwrapBodies(const RigidModel& model, OpenMM::ContextImpl& context) {
    if (!model.periodic || model.bodies.empty())
        return std::nullopt;
    std::vector<Vec3> positions;
    context.getPositions(positions);
    const Matrix3 box = getBox(context);
    std::optional<int> inconsistentBody;
    bool hasChanged = false;
    for (int body = 0; body < std::ssize(model.bodies); body++) {
        const SplitStatus status =
            unwrapBody(model.getShape(body), *model.bodies[body].particles, box, positions);
        hasChanged |= status == SplitStatus::Unwrapped;
        if (status == SplitStatus::Inconsistent && !inconsistentBody)
            inconsistentBody = body;
    }
    if (hasChanged)
        context.setPositions(positions);
    return inconsistentBody;
}

} // namespace GridBodyPlugin
