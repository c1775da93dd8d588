#include "Scene.h"
#include "platforms/host/Noise.h"

namespace GridBodyPlugin {

BACKEND_SUITE(Brownian);
COMPARISON_SUITE(BrownianAgreement);

namespace {

/** Express a type in axes that are rotated by `rotation`. */
BodyType createRotatedType(const BodyType& type, const Matrix3d& rotation) {
    Matrix6d blockRotation = Matrix6d::Zero();
    blockRotation.topLeftCorner<3, 3>() = blockRotation.bottomRightCorner<3, 3>() = rotation;
    Matrix6 diffusion{};
    Eigen::Map<Matrix6d>(diffusion.data()) =
        blockRotation * toEigen(type.getDiffusion()) * blockRotation.transpose();
    BodyType result(type.getMass(), toRows(rotation * toEigen(type.getInertia()) * rotation.transpose()),
                    diffusion, type.getTemperature());
    const auto rotateGrid = [&](const Grid& grid) {
        return Grid(grid.getValues(), grid.getShape(), toVec3(rotation * toEigen(grid.getOrigin())),
                    toRows(toEigen(grid.getSteps()) * rotation.transpose()));
    };
    for (const auto& [key, grid] : type.getDensities())
        result.addDensity(key, rotateGrid(grid));
    for (const auto& [key, grid] : type.getPotentials())
        result.addPotential(key, rotateGrid(grid));
    return result;
}

std::vector<Vec3> computeFinalPositions(const Scene& scene, const Backend& backend, int steps) {
    RigidBrownianIntegrator integrator(RoomTemperature, 0.002);
    integrator.setRandomNumberSeed(7);
    const auto context = scene.createContext(backend, integrator);
    integrator.step(steps);
    return getPositions(*context);
}

} // namespace

TEST(Noise, PhiloxKnownAnswers) {
    using Words = std::array<uint32_t, 4>;
    EXPECT_EQ(computePhilox({0, 0, 0, 0}, {0, 0}), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
    EXPECT_EQ(computePhilox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}),
              (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST_P(Brownian, BodyDiffusionTensor) {
    Random random(1);
    Scene scene;
    scene.force->addBodyType(createPlainType());
    scene.scatterBodies(2000, 3, random);
    // At twice the type's temperature the mobility is the same, so diffusion is twice as fast.
    const double time = 0.05;
    RigidBrownianIntegrator integrator(2 * RoomTemperature, time / 5);
    integrator.setRandomNumberSeed(1);
    const auto context = scene.createContext(GetParam(), integrator);
    std::array<std::array<Average, 6>, 6> covariance;
    for (int round = 0; round < 10; round++) {
        const BodyState before = getBodyState(*context, false);
        integrator.step(5);
        const BodyState after = getBodyState(*context, false);
        for (size_t body = 0; body < before.positions.size(); body++) {
            const Matrix3d toBody = toEigen(before.rotations[body]).transpose();
            const Eigen::AngleAxisd rotation(toBody * toEigen(after.rotations[body]));
            Vector6d displacement;
            displacement << toBody * toEigen(after.positions[body] - before.positions[body]),
                rotation.angle() * rotation.axis();
            for (int i = 0; i < 36; i++)
                covariance[i / 6][i % 6].add(displacement[i / 6] * displacement[i % 6] / (2 * time));
        }
    }
    for (int i = 0; i < 36; i++)
        EXPECT_TRUE(covariance[i / 6][i % 6].isNear(2 * createPlainType().getDiffusion()[i]))
            << i / 6 << " " << i % 6;
}

TEST_P(Brownian, ParticleDiffusionAndDrift) {
    Scene scene;
    ParticleDiffusion particleDiffusion{{}, {}, RoomTemperature};
    auto* externalForce = new OpenMM::CustomExternalForce("-20*x");
    scene.system.addForce(externalForce);
    for (int i = 0; i < 6000; i++) {
        externalForce->addParticle(scene.addParticle({}, i == 1 ? 0 : 10));
        if (i % 2 == 0) {
            particleDiffusion.particles.push_back(i);
            particleDiffusion.coefficients.push_back(0.02);
        }
    }
    scene.force->addParticleDiffusion(particleDiffusion);
    RigidBrownianIntegrator integrator(RoomTemperature, 0.1);
    integrator.setRandomNumberSeed(2);
    integrator.setFriction(5);
    const auto context = scene.createContext(GetParam(), integrator);
    integrator.step(10);
    EXPECT_NEAR(context->getTime(), 1, 1e-12);
    const std::vector<Vec3> end = getPositions(*context);
    EXPECT_EQ(end[1], Vec3());
    for (int kind = 0; kind < 2; kind++) {
        Average drift;
        Average variance;
        for (size_t i = 2 + kind; i < end.size(); i += 2) {
            drift.add(end[i][0]);
            variance.add((end[i][1] * end[i][1] + end[i][2] * end[i][2]) / 4);
        }
        const double diffusion = kind == 0 ? 0.02 : RoomKT / (10 * 5);
        EXPECT_TRUE(drift.isNear(20 * diffusion / RoomKT));
        EXPECT_TRUE(variance.isNear(diffusion));
    }
}

TEST_P(Brownian, DipoleAlignment) {
    const double strength = 2;
    const double rotationalDiffusion = 1;
    BodyType type(100, diagonalMatrix(8, 11, 14), diagonalMatrix({1e-4, 1e-4, 1e-4}, {1, 1.2, 0.8}),
                  RoomTemperature);
    type.addDensity("charge", Grid({-1, 1}, {1, 1, 2}, {0, 0, -0.5}, diagonalMatrix(1, 1, 1)));
    Random random(3);
    Scene scene;
    scene.force->addBodyType(type);
    scene.force->addFixedPotential({"charge", tabulateGrid({9, 9, 9}, diagonalMatrix(1, 1, 1), [&](Vec3 p) {
                                        return -strength * RoomKT * p[0];
                                    })});
    scene.scatterBodies(200, 0.5, random);
    const double stepSize = 0.01 / rotationalDiffusion;
    RigidBrownianIntegrator integrator(RoomTemperature, stepSize);
    integrator.setRandomNumberSeed(3);
    const auto context = scene.createContext(GetParam(), integrator);
    integrator.step(200);
    // The bodies are independent, so each one's time average is one sample.
    std::vector<double> means(200);
    for (int round = 0; round < 40; round++) {
        integrator.step(15);
        const BodyState state = getBodyState(*context, false);
        for (size_t body = 0; body < means.size(); body++)
            means[body] += state.rotations[body][0][2] / 40;
    }
    Average alignment;
    for (const double mean : means)
        alignment.add(mean);
    EXPECT_TRUE(alignment.isNear(1 / std::tanh(strength) - 1 / strength, rotationalDiffusion * stepSize));
}

TEST_P(BrownianAgreement, Trajectory) {
    Random random(4);
    Scene scene;
    buildMixture(scene, 5, 10, 1, random);
    scene.addAtomBody(0, {}, 50, 0, random);
    scene.roundPositions();
    EXPECT_LT(
        computeRelativeError(
            subtractVectors(computeFinalPositions(scene, GetParam(), 10), scene.positions),
            subtractVectors(computeFinalPositions(scene, Backend::getReference(), 10), scene.positions)),
        GetParam().getTolerance());
}

TEST_P(Brownian, BodyFrameInvariance) {
    Random random(5);
    const BodyType type = random.drawType({"key"});
    const Grid field = random.drawGrid({9, 9, 9}, random.drawSteps(0.4));
    const std::array rotations{random.drawRotation(), random.drawRotation()};
    const auto run = [&](const Matrix3d& rotation) {
        Scene scene;
        scene.force->addBodyType(createRotatedType(type, rotation));
        scene.force->addFixedPotential({"key", field});
        scene.addBody(0, {}, rotations[0] * rotation.transpose());
        scene.addBody(0, {0.5, 0.1, 0}, rotations[1] * rotation.transpose());
        RigidBrownianIntegrator integrator(RoomTemperature, 0.02);
        integrator.setRandomNumberSeed(5);
        const auto context = scene.createContext(GetParam(), integrator);
        integrator.step(50);
        const BodyState state = getBodyState(*context);
        std::vector<Vec3> displacements = subtractVectors(state.positions, {{}, {0.5, 0.1, 0}});
        for (size_t body = 0; body < 2; body++)
            for (const Vec3& row : toRows(toEigen(state.rotations[body]) * rotation - rotations[body]))
                displacements.push_back(row);
        return displacements;
    };
    EXPECT_LT(computeRelativeError(run(random.drawRotation()), run(Matrix3d::Identity())),
              GetParam().getTolerance());
}

TEST_P(Brownian, ConstraintsAndVirtualSites) {
    Scene scene;
    scene.addBody(scene.force->addBodyType(createPlainType()), {}, Matrix3d::Identity(), true);
    const int a = scene.addParticle({1, 0, 0});
    const int b = scene.addParticle({1.3, 0, 0});
    const int site = scene.addParticle({}, 0);
    scene.system.addConstraint(a, b, 0.3);
    scene.system.setVirtualSite(site, new OpenMM::TwoParticleAverageSite(0, a, 0.5, 0.5));
    const std::vector<Vec3> end = computeFinalPositions(scene, GetParam(), 50);
    EXPECT_GT(computeLength(end[a] - scene.positions[a]), 0.02);
    EXPECT_NEAR(computeLength(end[a] - end[b]), 0.3, 1e-5);
    EXPECT_LT(computeLength(end[site] - (end[0] + end[a]) / 2), 1e-6);
}

} // namespace GridBodyPlugin
