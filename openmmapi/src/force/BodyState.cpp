#include "gridbody/BodyState.h"
#include "gridbody/internal/force/BodyList.h"
#include "openmm/State.h"

namespace GridBodyPlugin {

BodyState getBodyState(OpenMM::Context& context, bool getForces, bool enforcePeriodicBox, int groups) {
    using OpenMM::State;
    const BodyList list(findForceModels(getContextImpl(context)));
    const State state = context.getState(
        State::Positions | State::Velocities | (getForces ? State::Forces : 0), enforcePeriodicBox, groups);
    const std::vector<Vec3>& positions = state.getPositions();

    BodyState result;
    for (const BodyList::Entry& body : list.bodies) {
        const BodyShape& shape = *list.kinds[body.kind].shape;
        const BodyFit fit = shape.fit(*body.particles, positions);
        const Vector3d position = shape.getPosition(fit);
        result.positions.push_back(toVec3(position));
        result.rotations.push_back(toRows(shape.getRotation(fit)));

        // These are the rates of change of the fit, which holds for a flexible body too.
        const Wrench momentum = shape.gather(fit, *body.particles, state.getVelocities(), true);
        const Vector3d angularVelocity =
            fit.axes * (fit.stiffness.inverse() * (fit.axes.transpose() * momentum.torque));
        result.angularVelocities.push_back(toVec3(angularVelocity));
        result.velocities.push_back(
            toVec3(momentum.force / shape.mass + angularVelocity.cross(position - fit.center)));

        if (getForces) {
            Vec3 force;
            Vec3 torque;
            for (const int particle : *body.particles) {
                force += state.getForces()[particle];
                torque += (positions[particle] - toVec3(position)).cross(state.getForces()[particle]);
            }
            result.forces.push_back(force);
            result.torques.push_back(torque);
        }
    }
    return result;
}

} // namespace GridBodyPlugin
