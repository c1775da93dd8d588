// Bodies among atoms: attached particles, makeRigid(), and the OpenMM tools that must work on them.

#include "Scene.h"

using OpenMM::State;

namespace GridBodyPlugin {

BACKEND_SUITE(Atoms);

namespace {

/** Add two bodies whose attached particles have harmonic position restraints. */
void buildAttached(Scene& scene, int numAttached, bool constrained, double stiffness) {
    Random random(1);
    std::vector<Vec3> attached(numAttached);
    std::ranges::generate(attached, [&] { return random.drawPoint(0.6); });
    scene.force->addFrameBodies(scene.system, scene.force->addBodyType(createPlainType()), 2, constrained,
                                attached);
    auto* springs = new OpenMM::CustomExternalForce("k*((x-a)^2+(y-b)^2+(z-c)^2)");
    for (const char* name : {"a", "b", "c", "k"})
        springs->addPerParticleParameter(name);
    for (int index = 0; index < 2; index++) {
        const Body& body = scene.force->getBodyParameters(index);
        const Matrix3d rotation = random.drawRotation();
        for (size_t i = 0; i < body.particles.size(); i++) {
            const Vec3& point = body.coordinates[i];
            scene.positions.push_back(toVec3(rotation * toEigen(point)) + Vec3(0.3, index, 0));
            if (i >= 4)
                springs->addParticle(body.particles[i],
                                     {point[0], point[1], point[2], stiffness / numAttached});
        }
    }
    scene.system.addForce(springs);
}

/** Compute the largest change of a distance from the first particle of a body, or from the one before. */
double computeDeformation(const Scene& scene, const std::vector<Vec3>& positions) {
    double maxError = 0;
    for (int index = 0; index < scene.force->getNumBodies(); index++) {
        const Body& body = scene.force->getBodyParameters(index);
        for (size_t i = 1; i < body.particles.size(); i++)
            for (const size_t j : {size_t{0}, i - 1})
                maxError = std::max(
                    maxError,
                    std::abs(computeLength(positions[body.particles[i]] - positions[body.particles[j]]) -
                             computeLength(body.coordinates[i] - body.coordinates[j])));
    }
    return maxError;
}

/** Add a chain of twelve charged atoms with bonds, angles, torsions and two constraints. */
void buildChain(Scene& scene) {
    Random random(2);
    auto* bonds = new OpenMM::HarmonicBondForce();
    auto* angles = new OpenMM::HarmonicAngleForce();
    auto* torsions = new OpenMM::PeriodicTorsionForce();
    auto* nonbonded = new OpenMM::NonbondedForce();
    std::vector<std::pair<int, int>> pairs;
    for (int i = 0; i < 12; i++) {
        scene.addParticle(Vec3(0.12 * i, 0.08 * (i % 2), 0) + random.drawPoint(0.03), 10 + i);
        nonbonded->addParticle(i % 2 == 0 ? 0.1 : -0.1, 0.2, 0.3);
        if (i == 1 || i == 11)
            scene.system.addConstraint(i - 1, i, computeLength(scene.positions[i] - scene.positions[i - 1]));
        else if (i > 0)
            bonds->addBond(i - 1, i, 0.15, 5000);
        if (i > 0)
            pairs.emplace_back(i - 1, i);
        if (i > 1)
            angles->addAngle(i - 2, i - 1, i, 2, 100);
        if (i > 2)
            torsions->addTorsion(i - 3, i - 2, i - 1, i, 3, 0, 1);
    }
    nonbonded->createExceptionsFromBonds(pairs, 0.8, 0.5);
    for (OpenMM::Force* force : std::vector<OpenMM::Force*>{bonds, angles, torsions, nonbonded})
        scene.system.addForce(force);
}

double computeTotalEnergy(const OpenMM::Context& context) {
    const State state = context.getState(State::Energy);
    return state.getKineticEnergy() + state.getPotentialEnergy();
}

} // namespace

TEST_P(Atoms, AttachedParticles) {
    for (const int numAttached : {3, 2000}) {
        Scene scene;
        buildAttached(scene, numAttached, false, 2000);
        RigidVerletIntegrator integrator(0.001);
        const auto context = scene.createContext(GetParam(), integrator);
        const double start = computeTotalEnergy(*context);
        integrator.step(numAttached > 3 ? 200 : 3000);
        EXPECT_GT(context->getState(State::Energy).getKineticEnergy(), 0.05 * start);
        EXPECT_NEAR(computeTotalEnergy(*context) / start, 1, 1e-3);
        EXPECT_LT(computeDeformation(scene, getPositions(*context)),
                  GetParam().precision == "single" ? 2e-6 : 1e-12);
    }
}

TEST_P(Atoms, ConstrainedBodyTrajectory) {
    const auto run = [](bool constrained, bool chain) {
        Scene scene;
        if (chain) {
            buildChain(scene);
            makeRigid(scene.system, *scene.force, scene.positions, {{{0, 1, 2, 3, 4}}}, 1, constrained);
        } else
            buildAttached(scene, 5, constrained, 200);
        OpenMM::CompoundIntegrator integrator;
        integrator.addIntegrator(new RigidVerletIntegrator(0.0005));
        integrator.addIntegrator(new OpenMM::VerletIntegrator(0.0005));
        integrator.getIntegrator(1).setConstraintTolerance(1e-6);
        const auto context = scene.createContext(GetParam(), integrator);
        integrator.step(100);
        integrator.setCurrentIntegrator(constrained ? 1 : 0);
        integrator.step(200);
        std::vector<Vec3> displacements = subtractVectors(getPositions(*context), scene.positions);
        displacements.resize(12);
        return displacements;
    };
    for (const bool chain : {false, true})
        EXPECT_LT(computeRelativeError(run(true, chain), run(false, chain)), 0.01) << chain;
}

TEST_P(Atoms, MakeRigidTermRemoval) {
    Scene scene;
    buildChain(scene);
    const Result before = scene.evaluate(GetParam());
    const auto& bonds = dynamic_cast<OpenMM::HarmonicBondForce&>(scene.system.getForce(1));
    EXPECT_TRUE(isRejected([&] { makeRigid(scene.system, *scene.force, scene.positions, {{{1, 2, 3}}}); },
                           {"constraint"}));
    EXPECT_TRUE(
        isRejected([&] { makeRigid(scene.system, *scene.force, scene.positions, {{{2, 3, 4}}, {{5, 6}}}); },
                   {"Group 1", "linear"}));
    EXPECT_TRUE(isRejected([&] { makeRigid(scene.system, *scene.force, scene.positions, {{{5}}}); },
                           {"Group 0", "point-like"}));
    const std::vector<AtomGroup> tooMany(GridBodyForce::MaxTypes + 1);
    EXPECT_TRUE(isRejected([&] { makeRigid(scene.system, *scene.force, scene.positions, tooMany); },
                           {"2000001 body types", "limit"}));
    EXPECT_EQ(bonds.getNumBonds(), 9);
    makeRigid(scene.system, *scene.force, scene.positions, {{{0, 1, 2, 3, 4}}, {{5, 6, 7}}});
    EXPECT_EQ(bonds.getNumBonds(), 4);
    EXPECT_EQ(dynamic_cast<OpenMM::HarmonicAngleForce&>(scene.system.getForce(2)).getNumAngles(), 6);
    EXPECT_EQ(dynamic_cast<OpenMM::PeriodicTorsionForce&>(scene.system.getForce(3)).getNumTorsions(), 7);
    EXPECT_EQ(scene.system.getNumConstraints(), 1);

    RigidVerletIntegrator integrator(0.001);
    const auto context = scene.createContext(GetParam(), integrator);
    const BodyState state = getBodyState(*context);
    Vec3 force;
    Vec3 torque;
    for (int i = 0; i < 5; i++) {
        force += before.forces[i];
        torque += (scene.positions[i] - state.positions[0]).cross(before.forces[i]);
    }
    EXPECT_LT(computeRelativeError({state.forces[0], state.torques[0], evaluate(*context).forces[9]},
                                   {force, torque, before.forces[9]}),
              1e-4);
    EXPECT_EQ(integrator.getNumDegreesOfFreedom(), 12 + 12 - 1);
    OpenMM::VerletIntegrator builtInIntegrator(0.001);
    const auto builtInContext = scene.createContext(GetParam(), builtInIntegrator);
    EXPECT_TRUE(isRejected([&] { builtInIntegrator.step(1); }, {"Body 0", "constrained"}));
}

TEST_P(Atoms, RigidMinimization) {
    // The springs' minimum is zero, at the pose in which the body frame is the lab frame.
    for (const bool constrained : {false, true}) {
        Scene scene;
        buildAttached(scene, 6, constrained, 500);
        RigidLangevinIntegrator rigid(RoomTemperature, 0.01);
        OpenMM::VerletIntegrator builtInIntegrator(0.01);
        rigid.setBodyControl(1, {true, false, {}, {}});
        const auto context = scene.createContext(
            GetParam(), constrained ? static_cast<OpenMM::Integrator&>(builtInIntegrator) : rigid);
        OpenMM::LocalEnergyMinimizer::minimize(*context, 0.1);
        const BodyState state = getBodyState(*context);
        EXPECT_LT(computeDeformation(scene, getPositions(*context)), 1e-5);
        EXPECT_TRUE(toEigen(state.rotations[0]).isIdentity(0.01));
        EXPECT_LT(computeLength(state.positions[0]), 0.01);
        EXPECT_LT(computeLength(state.positions[1] - (constrained ? Vec3() : Vec3(0.3, 1, 0))), 0.01);
    }
}

TEST_P(Atoms, ConstrainedMinimization) {
    Scene scene;
    buildChain(scene);
    // A clash whose force no fixed-point sum could hold.
    scene.addParticle(scene.positions[2] + Vec3(0, 0, 0.02));
    dynamic_cast<OpenMM::NonbondedForce&>(scene.system.getForce(4)).addParticle(0, 0.2, 0.3);
    makeRigid(scene.system, *scene.force, scene.positions, {{{0, 1, 2, 3, 4}}});
    RigidLangevinIntegrator integrator(RoomTemperature, 0.001);
    const auto context = scene.createContext(GetParam(), integrator);
    OpenMM::LocalEnergyMinimizer::minimize(*context, 0.5);
    const std::vector<Vec3> end = getPositions(*context);
    EXPECT_LT(computeDeformation(scene, end), 1e-5);
    EXPECT_NEAR(computeLength(end[11] - end[10]), computeLength(scene.positions[11] - scene.positions[10]),
                1e-5);
    EXPECT_LT(computeLength(getBodyState(*context).forces[0]), 3);
    for (const int atom : {5, 6, 7, 8, 9, 12})
        EXPECT_LT(computeLength(evaluate(*context).forces[atom]), 3) << atom;
}

TEST_P(Atoms, BarostatIdealGasVolume) {
    Random random(3);
    Scene scene;
    scene.force->addBodyType(createPlainType());
    scene.scatterBodies(30, 3, random);
    scene.setBox(diagonalMatrix(6, 6, 6));
    const double bar = 0.0602214076;
    const double volume = 31 * RoomKT / (6 * bar);
    auto* barostat = new OpenMM::MonteCarloBarostat(6, RoomTemperature, 1);
    barostat->setRandomNumberSeed(1);
    scene.system.addForce(barostat);
    RigidLangevinIntegrator integrator(RoomTemperature, 0.01);
    const auto context = scene.createContext(GetParam(), integrator);
    integrator.step(600);
    Average average;
    for (int round = 0; round < 40; round++) {
        integrator.step(25);
        average.add(context->getState(0).getPeriodicBoxVolume());
    }
    EXPECT_TRUE(average.isNear(volume));
    EXPECT_LT(computeDeformation(scene, getPositions(*context)), 1e-5);

    const BodyState wrapped = getBodyState(*context, false, true);
    const State state = context->getState(State::Positions, true);
    EXPECT_LT(computeDeformation(scene, state.getPositions()), 1e-5);
    for (const Vec3& position : wrapped.positions)
        EXPECT_NEAR(position[0], std::cbrt(state.getPeriodicBoxVolume()) / 2,
                    std::cbrt(state.getPeriodicBoxVolume()) / 2 + 0.2);
    barostat->setScaleMoleculesAsRigid(false);
    RigidLangevinIntegrator other(RoomTemperature, 0.01);
    EXPECT_TRUE(isRejected([&] { scene.createContext(Backend::getReference(), other); },
                           {"setScaleMoleculesAsRigid"}));
}

TEST_P(Atoms, CMMotionRemover) {
    Random random(4);
    Scene scene;
    scene.force->addBodyType(createPlainType());
    scene.scatterBodies(2, 3, random);
    scene.system.addForce(new OpenMM::CMMotionRemover());
    RigidVerletIntegrator integrator(0.001);
    const auto context = scene.createContext(GetParam(), integrator);
    context->setVelocitiesToTemperature(RoomTemperature, 1);
    const BodyState before = getBodyState(*context);
    integrator.step(1);
    const BodyState after = getBodyState(*context);
    EXPECT_LT(computeLength(after.velocities[0] + after.velocities[1]), 1e-6);
    EXPECT_LT(computeRelativeError(after.angularVelocities, before.angularVelocities), 1e-3);
    EXPECT_EQ(integrator.getNumDegreesOfFreedom(), 9);
}

TEST_P(Atoms, CollectiveVariable) {
    Random random(5);
    Scene scene;
    buildMixture(scene, 4, 5, 0.6, random);
    Result expected = scene.evaluate(Backend::getReference());
    for (Vec3& force : expected.forces)
        force *= 0.02 * expected.energy;
    expected.energy *= 0.01 * expected.energy;
    auto* bias = new OpenMM::CustomCVForce("0.01*u^2");
    bias->addCollectiveVariable("u", new GridBodyForce(*scene.force));
    Scene outer;
    for (int i = 0; i < scene.system.getNumParticles(); i++)
        outer.addParticle(scene.positions[i], scene.system.getParticleMass(i));
    outer.system.addForce(bias);
    RigidLangevinIntegrator integrator(RoomTemperature, 0.002);
    const auto context = outer.createContext(GetParam(), integrator);
    EXPECT_TRUE(areEqualWithin(evaluate(*context), expected, GetParam().getTolerance()));
    integrator.step(20);
    EXPECT_EQ(getBodyState(*context).positions.size(), 4);
    EXPECT_LT(computeDeformation(scene, getPositions(*context)), 1e-5);
}

} // namespace GridBodyPlugin
