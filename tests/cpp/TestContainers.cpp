// Bodies with OpenMM's thermostats, barostats and container forces, and across periodic boundaries.

#include "Scene.h"

namespace GridBodyPlugin {

BACKEND_SUITE(Containers);

namespace {

const Matrix3 TriclinicBox{Vec3(6, 0, 0), Vec3(1, 5, 0), Vec3(-2, 1.5, 7)};

std::vector<Vec3> wrapEachParticle(std::vector<Vec3> positions, const Matrix3& box = TriclinicBox) {
    for (Vec3& position : positions)
        for (int axis = 2; axis >= 0; axis--)
            position -= box[axis] * std::floor(position[axis] / box[axis][axis]);
    return positions;
}

/** Add two bodies that interact across the boundary, in a System that a NonbondedForce makes periodic. */
void buildPeriodicPair(Scene& scene) {
    Random random(1);
    scene.force->addBodyType(random.drawType({"key"}));
    scene.addBody(0, {0.1, 0, 0}, random.drawRotation());
    scene.addBody(0, {5.6, 0.1, 0}, random.drawRotation());
    scene.system.setDefaultPeriodicBoxVectors(TriclinicBox[0], TriclinicBox[1], TriclinicBox[2]);
    auto* nonbonded = new OpenMM::NonbondedForce();
    nonbonded->setNonbondedMethod(OpenMM::NonbondedForce::CutoffPeriodic);
    for (int i = 0; i < scene.system.getNumParticles(); i++)
        nonbonded->addParticle(0, 0.1, 1e-15);
    scene.system.addForce(nonbonded);
}

OpenMM::Force* createContainer(bool isAtm, OpenMM::Force* inner, int particleCount) {
    if (!isAtm) {
        auto* container = new OpenMM::CustomCVForce("energy");
        container->addCollectiveVariable("energy", inner);
        return container;
    }
    auto* container = new OpenMM::ATMForce("u0");
    for (int i = 0; i < particleCount; i++)
        container->addParticle();
    container->addForce(inner);
    return container;
}

void nestForce(Scene& scene, bool isAtm) {
    scene.force = new GridBodyForce(*scene.force);
    scene.system.removeForce(0);
    scene.system.addForce(createContainer(isAtm, scene.force, scene.system.getNumParticles()));
}

} // namespace

TEST_P(Containers, NestedForceTrajectory) {
    const auto run = [&](const Scene& scene, const Backend& backend) {
        RigidBrownianIntegrator integrator(RoomTemperature, 0.002);
        integrator.setRandomNumberSeed(1);
        const auto context = scene.createContext(backend, integrator);
        integrator.step(10);
        return subtractVectors(getPositions(*context), scene.positions);
    };
    for (const bool isAtm : {false, true}) {
        Scene scene;
        buildPeriodicPair(scene);
        const std::vector<Vec3> expected = run(scene, Backend::getReference());
        nestForce(scene, isAtm);
        EXPECT_TRUE(isRejected([&] { run(scene, GetParam()); }, {"setUsesPeriodicBoundaryConditions"}));
        scene.force->setUsesPeriodicBoundaryConditions(true);
        // In single precision, positions near 5.6 nm resolve a displacement of 0.01 nm to 5e-5.
        EXPECT_LT(computeRelativeError(run(scene, GetParam()), expected), GetParam().isDouble() ? 1e-6 : 1e-3)
            << isAtm;
    }
}

TEST_P(Containers, NestedFrameConstraints) {
    for (const bool isAtm : {false, true})
        for (const bool constrained : {false, true}) {
            Scene scene;
            scene.addBody(scene.force->addBodyType(createPlainType()), {}, Matrix3d::Identity(), constrained);
            nestForce(scene, isAtm);
            OpenMM::LangevinMiddleIntegrator integrator(RoomTemperature, 1, 0.01);
            const auto createContext = [&] { scene.createContext(GetParam(), integrator); };
            EXPECT_EQ(static_cast<bool>(isRejected(createContext, {"Body 0", "constrained=True"})),
                      !constrained);
        }
}

TEST_P(Containers, AndersenThermostat) {
    for (const bool constrained : {false, true}) {
        Scene scene;
        scene.addBody(scene.force->addBodyType(createPlainType()), {}, Matrix3d::Identity(), constrained);
        scene.system.addForce(new OpenMM::AndersenThermostat(RoomTemperature, 10));
        RigidVerletIntegrator integrator(0.01);
        const auto createContext = [&] { scene.createContext(GetParam(), integrator); };
        EXPECT_EQ(static_cast<bool>(isRejected(createContext, {"AndersenThermostat"})), !constrained);
    }
}

TEST_P(Containers, BrownianIdealGasPressure) {
    Random random(2);
    Scene scene;
    scene.force->addBodyType(createPlainType());
    scene.scatterBodies(7, 2, random);
    scene.addParticle({});
    scene.setBox(diagonalMatrix(5, 5, 5));
    auto* barostat = new OpenMM::MonteCarloBarostat(1, RoomTemperature, 0);
    scene.system.addForce(barostat);
    RigidBrownianIntegrator integrator(RoomTemperature, 0.01);
    const auto context = scene.createContext(GetParam(), integrator);
    constexpr double BarPerEnergyDensity = 1e25 / 6.02214076e23;
    for (const double temperature : {RoomTemperature, 2 * RoomTemperature}) {
        integrator.setTemperature(temperature);
        integrator.step(temperature == RoomTemperature ? 0 : 3);
        EXPECT_NEAR(barostat->computeCurrentPressure(*context) / BarPerEnergyDensity,
                    8 * Boltzmann * temperature / 125, 1e-5);
    }
}

TEST_P(Containers, SplitBodies) {
    Scene scene;
    buildPeriodicPair(scene);
    const Result expected = scene.evaluate(Backend::getReference());
    scene.positions = wrapEachParticle(scene.positions);
    RigidBrownianIntegrator integrator(RoomTemperature, 0.002);
    EXPECT_TRUE(areEqualWithin(evaluate(*scene.createContext(GetParam(), integrator)), expected,
                               GetParam().isDouble() ? 1e-6 : 1e-3));
    EXPECT_TRUE(isRejected([&] { scene.evaluate(GetParam()); }, {"Body 0", "split"}));
}

TEST(ContainerSetup, MakeRigidUnwrapsGroups) {
    Random random(3);
    std::vector<Vec3> complete(200);
    std::ranges::generate(complete, [&] { return random.drawPoint(1.5); });
    const auto computeInertia = [&](std::vector<Vec3> positions, bool isPeriodic) {
        Scene scene;
        AtomGroup group;
        for (const Vec3& position : positions)
            group.atoms.push_back(scene.addParticle(position));
        for (int i = 1; i < 200; i++)
            scene.system.addConstraint(i - 1, i, computeLength(complete[i] - complete[i - 1]));
        if (isPeriodic)
            scene.setBox(TriclinicBox);
        makeRigid(scene.system, *scene.force, positions, {group});
        return toEigen(scene.force->getBodyType(0).getInertia());
    };
    const Matrix3d expected = computeInertia(complete, false);
    EXPECT_TRUE(computeInertia(complete, true).isApprox(expected));
    EXPECT_TRUE(computeInertia(wrapEachParticle(complete), true).isApprox(expected));
    EXPECT_TRUE(
        isRejected([&] { computeInertia(wrapEachParticle(complete), false); }, {"Group 0", "periodic"}));
}

TEST(ContainerSetup, UnwrappingInTruncatedOctahedron) {
    const Matrix3 box{Vec3(6, 0, 0), Vec3(2, std::sqrt(32), 0), Vec3(-2, std::sqrt(8), std::sqrt(24))};
    Random random(4);
    for (const Vec3& center : {Vec3(3, 0, 0), Vec3(0, 0, 0), Vec3(1, 0, 0), Vec3(5, 3, 0)}) {
        std::vector<Vec3> complete;
        while (complete.size() < 400)
            if (const Vec3 offset = random.drawPoint(1.6); computeLength(offset) < 1.6)
                complete.push_back(center + offset);
        std::vector<Vec3> positions = wrapEachParticle(complete, box);
        Scene scene;
        scene.setBox(box);
        AtomGroup group;
        for (const Vec3& position : positions)
            group.atoms.push_back(scene.addParticle(position));
        makeRigid(scene.system, *scene.force, positions, {group});
        const std::vector<Vec3> shifts = subtractVectors(positions, complete);
        const auto hasFirstShift = [&](const Vec3& shift) { return computeLength(shift - shifts[0]) < 1e-9; };
        EXPECT_TRUE(std::ranges::all_of(shifts, hasFirstShift)) << center;
    }
}

TEST(ContainerSetup, UnsupportedNesting) {
    Scene scene;
    scene.addBody(scene.force->addBodyType(createPlainType()), {});
    OpenMM::CustomIntegrator custom(0.01);
    custom.addComputePerDof("x", "x + v*dt");
    EXPECT_TRUE(isRejected([&] { scene.createContext(Backend::getReference(), custom); }, {"no constraint"}));

    auto* inner = createContainer(false, new GridBodyForce(*scene.force), 4);
    scene.system.removeForce(0);
    scene.system.addForce(createContainer(false, inner, 4));
    RigidBrownianIntegrator integrator(RoomTemperature, 0.01);
    EXPECT_TRUE(
        isRejected([&] { scene.createContext(Backend::getReference(), integrator); }, {"one level deep"}));
}

} // namespace GridBodyPlugin
