#pragma once

#include "gridbody/GridBodyForce.h"

namespace GridBodyPlugin {

/** Atoms of a System that are to become one body. */
struct AtomGroup {
    /** The indices of the atoms in the System. */
    std::vector<int> atoms;
    /** The index of the group's type in the force, or -1 for a new type without grids. */
    int type = -1;
    /**
     * The atoms' positions in the type's body frame, in nm. If empty, the body frame has the axes of the lab
     * frame and its origin at the atoms' center of mass.
     */
    std::vector<Vec3> coordinates{};
};

/**
 * Convert groups of atoms to rigid bodies of a force, and return the index of the first.
 *
 * Constraints, bonds, angles and torsions that lie within one body are removed, and its NonbondedForce
 * exceptions become plain exclusions. The energy changes by a constant. Everything else stays as it is, and
 * if a group is rejected, nothing changes.
 *
 * @param positions    the positions of all the System's particles, in nm
 * @param friction     in 1/ps. A new type has the drag that this friction on each atom would give.
 * @param constrained  for built-in integrators: append four constrained frame particles per body to the
 *                     System and to `positions`, and make the atoms virtual sites of them
 */
int makeRigid(OpenMM::System& system, GridBodyForce& force, std::vector<Vec3>& positions,
              const std::vector<AtomGroup>& groups, double friction = 1, bool constrained = false);

} // namespace GridBodyPlugin
