// Independence and reproducibility of noise across restarts.

#include "Scene.h"

using OpenMM::State;

namespace GridBodyPlugin {

BACKEND_SUITE(NoiseReuse);

namespace {

constexpr int ParticleCount = 400;
constexpr int RestartData = State::Positions | State::Velocities | State::IntegratorParameters;

/** Free diffusion of one body and many particles, whose displacements are the noise itself. */
struct FreeRun {
    FreeRun(const Backend& backend, int seed) {
        scene.addBody(scene.force->addBodyType(createPlainType()), {});
        for (int i = 0; i < ParticleCount; i++)
            scene.addParticle({});
        integrator.setRandomNumberSeed(seed);
        context = scene.createContext(backend, integrator);
    }

    std::vector<Vec3> measureDisplacements() {
        const std::vector<Vec3> start = getPositions(*context);
        integrator.step(3);
        return subtractVectors(getPositions(*context), start);
    }

    Scene scene;
    RigidBrownianIntegrator integrator{RoomTemperature, 0.01};
    std::unique_ptr<OpenMM::Context> context;
};

testing::AssertionResult areUncorrelated(const std::vector<Vec3>& first, const std::vector<Vec3>& second) {
    if (computeLength(first[0] - second[0]) < 1e-5)
        return testing::AssertionFailure() << "the body repeated its displacement";
    Average product;
    for (size_t i = 4; i < first.size(); i++)
        product.add(first[i].dot(second[i]));
    return product.isNear(0);
}

} // namespace

TEST_P(NoiseReuse, UnseededRestart) {
    FreeRun source(GetParam(), 0);
    source.measureDisplacements();
    FreeRun restarted(GetParam(), 0);
    restarted.context->setState(source.context->getState(RestartData));
    EXPECT_TRUE(areUncorrelated(source.measureDisplacements(), restarted.measureDisplacements()));
}

TEST_P(NoiseReuse, StepCountReset) {
    for (const int seed : {0, 5}) {
        FreeRun run(GetParam(), seed);
        const State start = run.context->getState(RestartData);
        std::vector<std::vector<Vec3>> samples{run.measureDisplacements()};
        for (int repeat = 0; repeat < 4; repeat++) {
            if (repeat % 2 == 0)
                run.context->setState(start);
            else
                run.context->setStepCount(0);
            const std::vector<Vec3> latest = run.measureDisplacements();
            for (const std::vector<Vec3>& earlier : samples)
                EXPECT_TRUE(areUncorrelated(earlier, latest)) << seed << " " << repeat;
            samples.push_back(latest);
        }
    }
}

TEST_P(NoiseReuse, RestartAfterStepCountReset) {
    for (const int stepsAfterReset : {0, 2}) {
        FreeRun run(GetParam(), 5);
        run.integrator.step(4);
        run.context->setStepCount(0);
        run.integrator.step(stepsAfterReset);
        std::stringstream checkpoint;
        run.context->createCheckpoint(checkpoint);
        const State state = run.context->getState(RestartData);
        const std::vector<Vec3> expected = run.measureDisplacements();

        FreeRun fromState(GetParam(), 5);
        fromState.context->setState(state);
        EXPECT_LT(computeRelativeError(fromState.measureDisplacements(), expected),
                  GetParam().getTolerance());
        FreeRun fromCheckpoint(GetParam(), 0);
        fromCheckpoint.integrator.step(9);
        fromCheckpoint.context->loadCheckpoint(checkpoint);
        EXPECT_EQ(fromCheckpoint.measureDisplacements(), expected);
    }
}

TEST_P(NoiseReuse, CompoundIntegrator) {
    const FreeRun run(GetParam(), 5);
    OpenMM::CompoundIntegrator compound;
    for (int i = 0; i < 2; i++)
        compound.addIntegrator(OpenMM::XmlSerializer::clone(run.integrator));
    const auto context = run.scene.createContext(GetParam(), compound);
    const State start = context->getState(State::Positions);
    compound.step(3);
    const std::vector<Vec3> first = subtractVectors(getPositions(*context), run.scene.positions);
    context->setState(start);
    compound.setCurrentIntegrator(1);
    compound.step(3);
    EXPECT_TRUE(areUncorrelated(first, subtractVectors(getPositions(*context), run.scene.positions)));
}

} // namespace GridBodyPlugin
