#pragma once

#include "gridbody/GridBodyForce.h"
#include "openmm/Platform.h"

namespace GridBodyPlugin {

/** The result of PoseEvaluator::evaluate(). Vectors are in the lab frame. */
struct PoseEvaluation {
    /** The energy of each replica, in kJ/mol. */
    std::vector<double> energies;
    /** The force on each body, in kJ/mol/nm. Empty if only energies were requested. */
    std::vector<Vec3> forces;
    /** The torque on each body about its position, in kJ/mol. Empty if only energies were requested. */
    std::vector<Vec3> torques;
};

/**
 * Evaluates the body-body and body-fixed terms of a GridBodyForce at given poses, without a System.
 *
 * It uses the force's types, fixed potentials, interactions and global parameters, and ignores its bodies,
 * particle sets and exclusions. One call evaluates any number of replicas of one list of bodies, with the
 * same code as a Context on that platform.
 *
 * @code
 * PoseEvaluator evaluator(force, {0, 1}, Platform::getPlatformByName("CUDA"));
 * const std::vector<double> energies = evaluator.evaluate(positions, rotations, false).energies;
 * @endcode
 */
class PoseEvaluator {
public:
    /** The energy of a replica in which a force, torque or energy overflows, in kJ/mol. */
    static constexpr double SaturatedEnergy = 1e9;

    /**
     * Create an evaluator on a platform.
     *
     * @param force       the energy model, which is copied
     * @param bodyTypes   for each body of one replica, the index of its type in the force
     * @param properties  platform properties, as for a Context
     */
    PoseEvaluator(const GridBodyForce& force, const std::vector<int>& bodyTypes, OpenMM::Platform& platform,
                  const std::map<std::string, std::string>& properties = {});
    ~PoseEvaluator();

    /** Make the evaluation periodic. The rows are box vectors in nm, in OpenMM's reduced form. */
    void setPeriodicBox(const Matrix3& box);
    /** Set one of the force's global parameters. Each starts at its default value. */
    void setParameter(const std::string& name, double value);

    /**
     * Evaluate poses, replica by replica, with lab = rotation * body + position.
     *
     * @param positions      in nm; their number must be a multiple of the bodies in one replica
     * @param includeForces  If true, an overflow is an error. If false, it gives SaturatedEnergy.
     * @param allowOverflow  If true, an overflow gives SaturatedEnergy and zero forces, even with
     * includeForces.
     */
    PoseEvaluation evaluate(const std::vector<Vec3>& positions, const std::vector<Matrix3>& rotations,
                            bool includeForces = true, bool allowOverflow = false);

private:
    struct Impl;
    std::unique_ptr<Impl> impl;
};

} // namespace GridBodyPlugin
