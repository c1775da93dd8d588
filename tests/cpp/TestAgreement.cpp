// Compares the optimized kernels with Reference, at the size limits of tiles, warps, blocks and lists.

#include "Scene.h"

namespace GridBodyPlugin {

COMPARISON_SUITE(Agreement);

namespace {

constexpr std::array Counts{1, 2, 31, 33, 255, 256, 257, 2048};

/** Compare a backend with Reference, and check that a second evaluation is bit-identical. */
testing::AssertionResult matchesReference(Scene& scene, const Backend& backend) {
    scene.roundPositions();
    OpenMM::VerletIntegrator integrator(0.001);
    const auto context = scene.createContext(backend, integrator);
    const Result first = evaluate(*context);
    const Result second = evaluate(*context);
    if (first.energy != second.energy || first.forces != second.forces)
        return testing::AssertionFailure() << "two evaluations differ";
    return areEqualWithin(first, scene.evaluate(Backend::getReference()), backend.getTolerance());
}

/**
 * Linear interpolation has a force that jumps between cells, and rounding decides the cell of a point at a
 * face. On grids of noise the jump is as large as the force, so many samples need a smooth grid.
 */
BodyType createSmoothType(Random& random) {
    BodyType type = createPlainType();
    type.addDensity("a", tabulateGrid({7, 6, 5}, random.drawSteps(0.15),
                                      [](Vec3 p) { return computeLength(p) < 0.45 ? 1 + p[0] : 0; }));
    type.addPotential("a", tabulateGrid({71, 70, 69}, random.drawSteps(0.04), [](Vec3 p) {
                          return std::pow(std::max(0.0, 1 - p.dot(p) / 1.2), 2) * (2 + p[1]);
                      }));
    return type;
}

} // namespace

TEST_P(Agreement, BodyCounts) {
    for (const int count : Counts) {
        Random random(count);
        Scene scene;
        const double range = 0.5 * std::cbrt(count);
        buildMixture(scene, count, 3, range, random);
        if (count > 200 && count != 256)
            scene.setBox({Vec3(2 * range, 0, 0), Vec3(0.7, 2 * range, 0), Vec3(-1, 1.5, 2 * range)});
        EXPECT_TRUE(matchesReference(scene, GetParam())) << count;
    }
}

TEST_P(Agreement, BodyCountsLinearOneWay) {
    for (const int count : Counts) {
        Random random(count);
        Scene scene;
        scene.force->setInterpolation(GridBodyForce::Linear);
        scene.force->setPairRule(GridBodyForce::OneWay);
        scene.force->addBodyType(createSmoothType(random));
        scene.scatterBodies(count, 0.5 * std::cbrt(count), random);
        scene.scatterParticles("a", count, 0.5 * std::cbrt(count), random);
        EXPECT_TRUE(matchesReference(scene, GetParam())) << count;
    }
}

TEST_P(Agreement, ParticleCounts) {
    for (const int count : Counts) {
        Random random(count);
        Scene scene;
        buildMixture(scene, 6, count, 1.2, random);
        scene.scatterParticles("b", count / 2, 1.2, random);
        for (int i = 0; i < count; i += 3)
            scene.force->addParticleExclusion(i % 6, 24 + i);
        if (count % 2 == 0)
            scene.setBox(diagonalMatrix(4.5, 5, 9));
        EXPECT_TRUE(matchesReference(scene, GetParam())) << count;
    }
}

TEST_P(Agreement, GridShapes) {
    using Shape = std::array<int, 3>;
    for (const auto method : {GridBodyForce::Linear, GridBodyForce::Cubic})
        for (const Shape& shape :
             {Shape{1, 1, 1}, {2, 1, 3}, {1, 31, 1}, {4, 4, 2}, {3, 11, 1}, {13, 9, 11}}) {
            Random random(shape[0] + shape[1]);
            BodyType type = createPlainType();
            type.addDensity("key", random.drawGrid(shape, random.drawSteps(0.4)));
            type.addPotential("key", random.drawGrid(shape, random.drawSteps(0.5)));
            Scene scene;
            scene.force->setInterpolation(method);
            scene.force->addBodyType(type);
            scene.force->addFixedPotential({"key", random.drawGrid(shape, random.drawSteps(0.5))});
            scene.scatterBodies(3, 0.3, random);
            scene.scatterParticles("key", 9, 0.6, random);
            EXPECT_TRUE(matchesReference(scene, GetParam()))
                << shape[0] << " " << shape[1] << " " << shape[2];
        }
}

TEST_P(Agreement, SparseGridCulling) {
    // A large potential, whose clearance map is coarse, with few non-zero nodes.
    Random random(1);
    const Grid sparse = tabulateGrid({120, 110, 100}, random.drawSteps(0.05), [&](Vec3) {
        return random.drawUniform(0, 1) < 2e-4 ? random.drawUniform(1, 2) : 0;
    });
    BodyType type = createPlainType();
    type.addDensity("key", random.drawGrid({20, 20, 20}, random.drawSteps(0.05)));
    type.addPotential("key", sparse);
    Scene scene;
    scene.force->addBodyType(type);
    scene.force->addFixedPotential({"key", sparse});
    scene.scatterBodies(6, 2, random);
    EXPECT_TRUE(matchesReference(scene, GetParam()));
}

TEST_P(Agreement, CubicBoundaries) {
    for (int seed = 0; seed < 3; seed++) {
        Random random(seed);
        Scene scene;
        buildMixture(scene, 12, 100, 3, random);
        FixedPotential potential("a", random.drawGrid({5, 6, 2}, random.drawSteps(0.5)));
        for (int axis = 0; axis < 3; axis++)
            potential.boundary[axis] = static_cast<Boundary>((axis + seed) % 3);
        potential.cellCenter = Vec3(1, 0, -1);
        scene.force->addFixedPotential(potential);
        scene.setBox(diagonalMatrix(5, 6, 7));
        EXPECT_TRUE(matchesReference(scene, GetParam()));
    }
}

TEST_P(Agreement, NeighborListOverflow) {
    // Every body is near hundreds of others. The first evaluation finds the lists too short, and the
    // second has longer ones.
    Random random(2);
    BodyType type = createPlainType();
    type.addDensity("key", random.drawGrid({2, 1, 2}, random.drawSteps(0.2)));
    type.addPotential("key", random.drawGrid({7, 7, 7}, random.drawSteps(0.3)));
    Scene scene;
    scene.force->addBodyType(type);
    scene.scatterBodies(300, 1.5, random);
    for (int i = 0; i < 100; i++)
        scene.force->addBodyExclusion(i % 7, 299 - i);
    EXPECT_TRUE(matchesReference(scene, GetParam()));
}

TEST_P(Agreement, OversizedBodies) {
    Random random(5);
    Scene scene;
    buildMixture(scene, 300, 1500, 6, random);
    BodyType oversized = createPlainType();
    oversized.addDensity("a", random.drawGrid({12, 12, 12}, random.drawSteps(0.3)));
    oversized.addPotential("a", random.drawGrid({12, 12, 12}, random.drawSteps(0.3), 2));
    const int type = scene.force->addBodyType(oversized);
    for (const double x : {-2.0, 1.0, 5.0})
        scene.addBody(type, {x, 0, 0}, random.drawRotation());
    EXPECT_TRUE(matchesReference(scene, GetParam()));
    scene.setBox(diagonalMatrix(14, 15, 16));
    EXPECT_TRUE(matchesReference(scene, GetParam()));
}

TEST_P(Agreement, MergedFixedTerms) {
    Random random(6);
    const Matrix3 steps = random.drawSteps(0.15);
    const Grid field = random.drawGrid({12, 12, 12}, random.drawSteps(0.3));
    BodyType type = createPlainType();
    Scene scene;
    for (const std::string key : {"a", "b", "c", "d"}) {
        type.addDensity(key, random.drawGrid({6, 6, key == "c" ? 5 : 6}, steps));
        scene.force->addFixedPotential({key, field, random.drawUniform(-2, 2)});
    }
    scene.force->addBodyType(type);
    scene.scatterBodies(5, 1, random);
    EXPECT_TRUE(matchesReference(scene, GetParam()));
}

TEST(Cpu, VectorWidthsAndThreadCounts) {
    Random random(7);
    Scene scene;
    buildMixture(scene, 60, 3000, 2, random);
    const auto run = [&](const char* platform, const char* threads) {
        RigidBrownianIntegrator integrator(RoomTemperature, 0.001);
        integrator.setRandomNumberSeed(1);
        std::map<std::string, std::string> properties;
        if (threads != nullptr)
            properties["Threads"] = threads;
        OpenMM::Context context(scene.system, integrator, OpenMM::Platform::getPlatformByName(platform),
                                properties);
        context.setPositions(scene.positions);
        integrator.step(2);
        return subtractVectors(getPositions(context), scene.positions);
    };
    for (const char* name : {"scalar", "portable", "avx2", "avx512"}) {
        setenv("GRIDBODY_CPU_VECTORS", name, 1);
        if (name[0] == 'a' && isRejected([&] { run("CPU", "1"); }, {"on this processor"}))
            continue;
        EXPECT_EQ(run("CPU", "1"), run("CPU", "3")) << name;
        EXPECT_LT(computeRelativeError(run("CPU", "2"), run("Reference", nullptr)), 1e-5) << name;
    }
    unsetenv("GRIDBODY_CPU_VECTORS");
}

TEST_P(Agreement, NeighborListRebuild) {
    Random random(3);
    Scene scene;
    buildMixture(scene, 300, 1100, 5, random);
    scene.setBox(diagonalMatrix(10, 10, 10));
    OpenMM::VerletIntegrator integrator(0.001);
    const auto context = scene.createContext(GetParam(), integrator);
    evaluate(*context);
    std::reverse(scene.positions.begin() + 1200, scene.positions.end());
    for (size_t body = 0; body < 300; body++) {
        const Vec3 displacement = random.drawPoint(5);
        for (size_t i = 0; i < 4; i++)
            scene.positions[4 * body + i] += displacement;
    }
    scene.roundPositions();
    scene.setBox(diagonalMatrix(7, 12, 9));
    context->setPeriodicBoxVectors({7, 0, 0}, {0, 12, 0}, {0, 0, 9});
    context->setPositions(scene.positions);
    EXPECT_TRUE(areEqualWithin(evaluate(*context), scene.evaluate(Backend::getReference()),
                               GetParam().getTolerance()));
}

TEST_P(Agreement, GridEdges) {
    // On the first and last nodes, where the values end, and one float step to either side of each.
    for (const auto method : {GridBodyForce::Linear, GridBodyForce::Cubic}) {
        Random random(4);
        std::vector<double> coordinates{0.1};
        for (const float edge : {-1.0F, -0.75F, -0.5F, 0.5F, 0.75F, 1.0F})
            coordinates.insert(coordinates.end(),
                               {std::nextafter(edge, -9.0F), edge, std::nextafter(edge, 9.0F)});
        Scene scene;
        scene.force->setInterpolation(method);
        scene.force->addFixedPotential({"key", tabulateGrid({5, 5, 5}, diagonalMatrix(0.25, 0.25, 0.25),
                                                            [&](Vec3) { return random.drawUniform(1, 2); })});
        ParticleSet set;
        set.key = "key";
        for (const double x : coordinates)
            for (const double y : coordinates)
                for (const double z : coordinates)
                    set.particles.push_back(scene.addParticle({x, y, z}));
        set.weights.assign(set.particles.size(), 1);
        scene.force->addParticleSet(set);

        const Result result = scene.evaluate(GetParam());
        const Result expected = scene.evaluate(Backend::getReference());
        EXPECT_NEAR(result.energy / expected.energy, 1, GetParam().getTolerance());
        for (const Vec3& force : result.forces)
            ASSERT_LT(computeLength(force), 20);
        // The linear force jumps at a node, where single precision cannot tell the sides apart.
        if (method == GridBodyForce::Cubic || GetParam().isDouble()) {
            EXPECT_TRUE(areEqualWithin(result, expected, GetParam().getTolerance()));
        }
    }
}

} // namespace GridBodyPlugin
