#include "gridbody/MakeRigid.h"
#include "OpenMM.h"
#include "gridbody/internal/Errors.h"
#include "gridbody/internal/FrameSites.h"
#include "gridbody/internal/PeriodicImages.h"
#include "gridbody/internal/force/SystemQueries.h"

using OpenMM::SerializationNode;
using OpenMM::System;

namespace GridBodyPlugin {

namespace {

/** A validated group with its shape and pose. */
struct PreparedGroup {
    Body body;
    BodyShape shape;
    BodyFit fit;
    /** A type with the atoms' mass and their inertia about their center of mass. */
    BodyType atomsType;
};

BodyType createTypeWithFriction(const BodyShape& shape, double friction) {
    // The reference temperature is arbitrary, because only the mobility is used.
    constexpr double Temperature = 300;
    Matrix6 diffusion{};
    Eigen::Map<Matrix6d> tensor(diffusion.data());
    tensor.topLeftCorner<3, 3>() = Matrix3d::Identity() / shape.mass;
    tensor.bottomRightCorner<3, 3>() = shape.getInertia().inverse();
    tensor *= Boltzmann * Temperature / friction;
    return {shape.mass, toRows(shape.getInertia()), diffusion, Temperature};
}

/** Find the group of each particle, or -1. */
std::vector<int> findGroups(const System& system, const GridBodyForce& force,
                            const std::vector<AtomGroup>& groups) {
    std::vector<int> groupIndices(system.getNumParticles(), -1);
    for (int index = 0; index < std::ssize(groups); index++)
        for (const int atom : groups[index].atoms) {
            requireIndex(atom, groupIndices.size(), "Group ", index, ": an atom");
            if (groupIndices[atom] >= 0)
                throwException("Atom ", atom, " is listed in group ", groupIndices[atom],
                               " and again in group ", index, "; rigid bodies cannot share atoms.");
            groupIndices[atom] = index;
        }
    for (int body = 0; body < force.getNumBodies(); body++)
        for (const int atom : force.getBodyParameters(body).particles)
            if (atom < system.getNumParticles() && groupIndices[atom] >= 0)
                throwException("Atom ", atom, " is in group ", groupIndices[atom], " and already in body ",
                               body, "; rigid bodies cannot share atoms.");
    for (const auto& [a, b, distance] : listConstraints(system))
        if (groupIndices[a] != groupIndices[b])
            throwException("Group ", std::max(groupIndices[a], groupIndices[b]),
                           ": a constraint connects the group to an external atom (atoms ", a, " and ", b,
                           "); put both in the group, or use a bond.");
    return groupIndices;
}

PreparedGroup prepareGroup(int index, const AtomGroup& group, const System& system,
                           std::vector<Vec3>& positions, double friction) {
    const std::string name = formatMessage("Group ", index);
    if (!group.coordinates.empty() && group.coordinates.size() != group.atoms.size())
        throwException(name, " has ", group.atoms.size(), " atoms and ", group.coordinates.size(),
                       " coordinates; there must be one for each atom.");
    Body body{group.type, group.atoms, group.coordinates, BodyMakeup::RigidAtoms};
    std::optional<Matrix3> box;
    if (isPeriodic(system)) {
        Matrix3& vectors = box.emplace();
        system.getDefaultPeriodicBoxVectors(vectors[0], vectors[1], vectors[2]);
    }
    if (box && group.coordinates.empty())
        unwrapAtWidestGap(group.atoms, *box, positions);
    std::vector<double> masses;
    for (const int atom : group.atoms) {
        masses.push_back(system.getParticleMass(atom));
        if (group.coordinates.empty())
            body.coordinates.push_back(positions[atom]);
    }
    if (group.coordinates.empty() || group.type < 0) {
        const Vec3 center = toVec3(BodyShape(masses, body.coordinates, name).center);
        for (Vec3& point : body.coordinates)
            point -= center;
    }
    const BodyShape shape(masses, body.coordinates, name);
    if (box)
        unwrapBody(shape, group.atoms, *box, positions);
    return {body, shape, shape.fit(group.atoms, positions), createTypeWithFriction(shape, friction)};
}

/** Throw if a bond within a group is stretched as only a periodic boundary would stretch it. */
void validateBondLengths(const System& system, const std::vector<int>& groupIndices,
                         const std::vector<Vec3>& positions) {
    auto bonds = listConstraints(system);
    for (int i = 0; i < system.getNumForces(); i++) {
        const auto* force = dynamic_cast<const OpenMM::HarmonicBondForce*>(&system.getForce(i));
        for (int bond = 0; force != nullptr && bond < force->getNumBonds(); bond++) {
            auto& [a, b, length] = bonds.emplace_back();
            double stiffness = 0;
            force->getBondParameters(bond, a, b, length, stiffness);
            // A weak bond is a restraint, which may have any length. Covalent ones exceed 1e5 kJ/mol/nm^2.
            if (stiffness < 1e3)
                bonds.pop_back();
        }
    }
    for (const auto& [a, b, length] : bonds) {
        if (groupIndices.at(a) < 0 || groupIndices[a] != groupIndices.at(b))
            continue;
        if (const double distance = toEigen(positions[a] - positions[b]).norm(); distance > 2 * length + 1.5)
            throwException("Group ", groupIndices[a], ": atoms ", a, " and ", b, " are ", distance,
                           " nm apart, and their bond length is ", length,
                           " nm. If the group is split across a ",
                           "periodic boundary, unwrap its positions or give the System that box.");
    }
}

/**
 * Return whether a serialized bond, angle or torsion has all its atoms (p1, p2, ...; a1 to b4) in one group.
 */
bool isInternal(const SerializationNode& term, const std::vector<int>& groupIndices) {
    std::set<int> groups;
    for (const auto& [name, value] : term.getProperties())
        if (name.size() == 2 && std::string_view("pab").contains(name[0]) && std::isdigit(name[1]) != 0)
            groups.insert(groupIndices.at(std::stoi(value)));
    return groups.size() == 1 && *groups.begin() >= 0;
}

/** Remove a force's terms within groups. OpenMM has no method for that, so the serialized form is edited. */
template <class Bonded>
void removeInternalTerms(OpenMM::Force& force, const std::vector<int>& groupIndices) {
    if (typeid(force) != typeid(Bonded))
        return;
    const auto& proxy = OpenMM::SerializationProxy::getProxy(typeid(Bonded));
    SerializationNode root;
    proxy.serialize(&force, root);
    for (SerializationNode& list : root.getChildren())
        std::erase_if(list.getChildren(),
                      [&](const SerializationNode& term) { return isInternal(term, groupIndices); });
    const std::unique_ptr<Bonded> rebuilt(static_cast<Bonded*>(proxy.deserialize(root)));
    static_cast<Bonded&>(force) = *rebuilt;
}

void excludeInternalExceptions(OpenMM::NonbondedForce& force, const std::vector<int>& groupIndices) {
    for (int i = 0; i < force.getNumExceptions(); i++) {
        int a = 0;
        int b = 0;
        double chargeProduct = 0;
        double sigma = 0;
        double epsilon = 0;
        force.getExceptionParameters(i, a, b, chargeProduct, sigma, epsilon);
        if (groupIndices.at(a) >= 0 && groupIndices[a] == groupIndices.at(b))
            force.setExceptionParameters(i, a, b, 0, sigma, 0);
    }
}

void removeInternalInteractions(System& system, const std::vector<int>& groupIndices) {
    // Removing from the end is fast, so the remaining constraints are moved to the front first.
    int keptCount = 0;
    for (const auto& [a, b, distance] : listConstraints(system))
        if (groupIndices[a] < 0)
            system.setConstraintParameters(keptCount++, a, b, distance);
    while (system.getNumConstraints() > keptCount)
        system.removeConstraint(system.getNumConstraints() - 1);

    using namespace OpenMM;
    for (int i = 0; i < system.getNumForces(); i++) {
        for (const auto remove :
             {removeInternalTerms<HarmonicBondForce>, removeInternalTerms<HarmonicAngleForce>,
              removeInternalTerms<PeriodicTorsionForce>, removeInternalTerms<RBTorsionForce>,
              removeInternalTerms<CMAPTorsionForce>, removeInternalTerms<CustomBondForce>,
              removeInternalTerms<CustomAngleForce>, removeInternalTerms<CustomTorsionForce>})
            remove(system.getForce(i), groupIndices);
        if (auto* nonbonded = dynamic_cast<NonbondedForce*>(&system.getForce(i)))
            excludeInternalExceptions(*nonbonded, groupIndices);
    }
}

/** Throw if a force needs parameters for every particle, and has none that mean "no interaction". */
void validateForcesForFrames(const System& system) {
    using namespace OpenMM;
    for (int i = 0; i < system.getNumForces(); i++) {
        const Force& force = system.getForce(i);
        for (const std::type_info* kind :
             {&typeid(CustomNonbondedForce), &typeid(CustomGBForce), &typeid(GBSAOBCForce),
              &typeid(CustomManyParticleForce), &typeid(GayBerneForce)})
            if (typeid(force) == *kind)
                throwException("Force ", i, " (", force.getName(),
                               ") does not support the frame particles of ",
                               "constrained bodies. Use a rigid integrator, or add the force afterward.");
    }
}

/** Throw if the force's limits would be exceeded. Its own check comes after the System is modified. */
void validateForceCapacity(const GridBodyForce& force, const std::vector<AtomGroup>& groups) {
    const auto numTypes = force.getNumBodyTypes() + std::ranges::count_if(groups, [](const AtomGroup& group) {
                              return group.type < 0;
                          });
    if (numTypes > GridBodyForce::MaxTypes)
        throwException("makeRigid: the force would have ", numTypes, " body types; the limit is ",
                       GridBodyForce::MaxTypes, ". Let groups share types.");
    if (const size_t numBodies = force.getNumBodies() + groups.size(); numBodies > GridBodyForce::MaxBodies)
        throwException("makeRigid: the force would have ", numBodies, " bodies; the limit is ",
                       GridBodyForce::MaxBodies, ".");
}

/** Move a body's mass to four new, constrained particles, and make its atoms their virtual sites. */
void attachToFrame(PreparedGroup& group, System& system, std::vector<Vec3>& positions) {
    const std::vector<int> frame = addFrameParticles(system, group.atomsType, true);
    std::vector<Vec3> frameCoordinates = group.atomsType.getFrameCoordinates();
    for (Vec3& point : frameCoordinates) {
        positions.push_back(toVec3(group.fit.center + group.shape.getRotation(group.fit) * toEigen(point)));
        point += toVec3(group.shape.center);
        for (int i = 0; i < system.getNumForces(); i++)
            if (auto* nonbonded = dynamic_cast<OpenMM::NonbondedForce*>(&system.getForce(i)))
                nonbonded->addParticle(0, 1, 0);
    }
    Body& body = group.body;
    for (size_t i = 0; i < body.particles.size(); i++)
        if (!system.isVirtualSite(body.particles[i]))
            attachVirtualSite(system, body.particles[i], body.coordinates[i], frame, frameCoordinates);
    body.particles.insert(body.particles.begin(), frame.begin(), frame.end());
    body.coordinates.insert(body.coordinates.begin(), frameCoordinates.begin(), frameCoordinates.end());
}

} // namespace

int makeRigid(System& system, GridBodyForce& force, std::vector<Vec3>& positions,
              const std::vector<AtomGroup>& groups, double friction, bool constrained) {
    requirePositive("makeRigid: the friction", friction);
    if (std::ssize(positions) != system.getNumParticles())
        throwException("makeRigid: there are ", positions.size(), " positions; the System has ",
                       system.getNumParticles(), " particles.");
    validateForceCapacity(force, groups);
    if (constrained)
        validateForcesForFrames(system);
    const std::vector<int> groupIndices = findGroups(system, force, groups);
    std::vector<Vec3> unwrapped = positions;
    std::vector<PreparedGroup> prepared;
    for (int index = 0; index < std::ssize(groups); index++) {
        if (groups[index].type != -1)
            requireIndex(groups[index].type, force.getNumBodyTypes(), "Group ", index, ": the type");
        prepared.push_back(prepareGroup(index, groups[index], system, unwrapped, friction));
    }
    validateBondLengths(system, groupIndices, unwrapped);

    positions = std::move(unwrapped);
    removeInternalInteractions(system, groupIndices);
    const int first = force.getNumBodies();
    for (PreparedGroup& group : prepared) {
        if (group.body.type < 0)
            group.body.type = force.addBodyType(group.atomsType);
        if (constrained)
            attachToFrame(group, system, positions);
        force.addBody(group.body);
    }
    return first;
}

} // namespace GridBodyPlugin
