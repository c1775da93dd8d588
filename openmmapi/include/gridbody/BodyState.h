#pragma once

#include "gridbody/Matrix.h"
#include "openmm/Context.h"
#include <vector>

namespace GridBodyPlugin {

/**
 * The state of a Context's bodies, with one element per body, all in the lab frame.
 *
 * Bodies are numbered through the System's GridBodyForces in order. A body that several forces list is
 * counted where it first appears.
 */
struct BodyState {
    /** The position of each body frame's origin, in nm: lab = rotation * body + position. */
    std::vector<Vec3> positions;
    /** The rotation from each body frame to the lab frame. */
    std::vector<Matrix3> rotations;
    /** The velocity of the body frame's origin, in nm/ps. */
    std::vector<Vec3> velocities;
    /** The angular velocity of each body, in radians/ps. */
    std::vector<Vec3> angularVelocities;
    /** The sum of all forces on the body's particles, in kJ/mol/nm. */
    std::vector<Vec3> forces;
    /** The torque on each body about its position, in kJ/mol. */
    std::vector<Vec3> torques;
};

/**
 * Get the state of every body.
 *
 * @param getForces           if false, forces are not evaluated, and forces and torques are empty
 * @param enforcePeriodicBox  move each molecule into the periodic box, as Context::getState() does
 * @param groups              the force groups to include, as bit flags
 */
BodyState getBodyState(OpenMM::Context& context, bool getForces = true, bool enforcePeriodicBox = false,
                       int groups = -1);

} // namespace GridBodyPlugin
