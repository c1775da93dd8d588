#include "gridbody/internal/sampling/WalkerEnsemble.h"
#include "gridbody/internal/Errors.h"
#include "openmm/internal/OSRngSeed.h"
#include <istream>
#include <ostream>

namespace GridBodyPlugin {

namespace {

/** Converts nm^3/ps to L/(mol s). */
constexpr double MolarRateFactor = 6.02214076e11;
/** A walker is resampled when its weight differs from the target by more than this factor. */
constexpr double WeightTolerance = 2;
/** The number of trajectories that reach the last level for each walker that reaches a lower one. */
constexpr double SplittingThreshold = 3;
/** The smallest ratio of the target weights of adjacent levels, which applies until a level is reached. */
constexpr double MinTargetRatio = 0.4;
constexpr int MaxCopyCount = 16;
/** Splitting pauses when the number of walkers exceeds this multiple of the batch size. */
constexpr size_t MaxBatchMultiple = 16;
/** A batch is the trajectories so far over this divisor, and at least the full size over it. */
constexpr size_t BatchGrowthDivisor = 4;
/** With fewer reactive trajectories, the standard error is too uncertain to end the sampling. */
constexpr long long MinReactiveCount = 30;
/** Sampling ends after this many trajectories if none has reacted or the rate is below NegligibleRate. */
constexpr long long MaxUnreactiveCount = 20000;
/** In L/(mol s). */
constexpr double NegligibleRate = 1;

template <class Value>
void writeValues(std::ostream& stream, const std::vector<Value>& values) {
    const uint64_t count = values.size();
    stream.write(reinterpret_cast<const char*>(&count), sizeof(count));
    stream.write(reinterpret_cast<const char*>(values.data()),
                 static_cast<std::streamsize>(count * sizeof(Value)));
}

template <class Value>
Value readValue(std::istream& stream) {
    Value value{};
    if (!stream.read(reinterpret_cast<char*>(&value), sizeof(value)))
        throwException("AssociationSampler: the checkpoint is truncated.");
    return value;
}

template <class Value>
void readValues(std::istream& stream, std::vector<Value>& values) {
    values.clear();
    for (auto count = readValue<uint64_t>(stream); count > 0; count--)
        values.push_back(readValue<Value>(stream));
}

/** Append the poses of the second body's frame in the first's. */
void appendPoses(const PairMobility& mobility, const std::vector<Walker>& walkers,
                 std::vector<Vec3>& positions, std::vector<Matrix3>& rotations) {
    for (const Walker& walker : walkers) {
        const Matrix3d rotation =
            Eigen::Quaternionf(walker.rotation.data()).cast<double>().normalized().toRotationMatrix();
        positions.push_back(toVec3(Eigen::Vector3f(walker.position.data()).cast<double>() +
                                   mobility.bodies[0].center - rotation * mobility.bodies[1].center));
        rotations.push_back(toRows(rotation));
    }
}

} // namespace

WalkerEnsemble::WalkerEnsemble(std::shared_ptr<const AssociationPlan> plan, const AssociationOptions& options)
    : plan(std::move(plan)), options(options) {
    totals.seed = options.seed >= 0 ? options.seed : static_cast<uint32_t>(osrngseed());
}

RandomSequence WalkerEnsemble::createSequence(const Walker& walker, NoiseStream stream) const {
    return {static_cast<uint32_t>(totals.seed), walker.id, static_cast<uint32_t>(walker.stepCount),
            std::to_underlying(stream)};
}

void WalkerEnsemble::placeOnStartSphere(Walker& walker) const {
    const Vector3d position =
        plan->startRadius * createSequence(walker, NoiseStream::WalkerDirection).drawDirection();
    const Eigen::Quaterniond rotation = createSequence(walker, NoiseStream::WalkerRotation).drawRotation();
    Eigen::Vector3f::Map(walker.position.data()) = position.cast<float>();
    Eigen::Vector4f::Map(walker.rotation.data()) = rotation.coeffs().cast<float>();
}

std::pair<double, double> WalkerEnsemble::estimateProbability(int level) const {
    const auto count = static_cast<double>(std::max(totals.trajectoryCount, 1LL));
    const double mean = totals.scores[level] / count;
    const double variance = std::max(totals.squaredScores[level] / count - mean * mean, 0.0);
    return {mean, count > 1 ? std::sqrt(variance / (count - 1)) : mean};
}

double WalkerEnsemble::computeUpperBound() const {
    // No success in N trials bounds the probability by 3 / N. It is also below that of every higher level.
    double bound = std::min(3 / static_cast<double>(std::max(totals.trajectoryCount, 1LL)), 1.0);
    for (int level = 0; level < LevelCount; level++)
        if (const auto [mean, error] = estimateProbability(level); mean > 0)
            bound = std::min(bound, mean + 4 * error);
    return bound;
}

bool WalkerEnsemble::needsTrajectories() const {
    if (options.trajectoryCount > 0)
        return true;
    const auto [mean, error] = estimateProbability(0);
    if (totals.trajectoryCount >= MaxUnreactiveCount &&
        (mean + 4 * error) * plan->arrivalRate * MolarRateFactor < NegligibleRate)
        return false;
    return totals.reactiveCount < MinReactiveCount || error > options.relativeError * mean;
}

void WalkerEnsemble::startTrajectories(size_t batchSize) {
    const long long limit =
        options.trajectoryCount > 0 ? options.trajectoryCount : options.maxTrajectoryCount;
    // The error is known only with a delay, so a batch that is large at first would overshoot a loose target.
    if (options.trajectoryCount == 0)
        batchSize = std::clamp<size_t>(totals.trajectoryCount / BatchGrowthDivisor,
                                       batchSize / BatchGrowthDivisor, batchSize);
    while (walkers.size() < batchSize && totals.trajectoryCount < limit) {
        if (freeSlots.empty()) {
            freeSlots.push_back(static_cast<int>(slots.size()));
            slots.emplace_back();
        }
        Walker& walker = walkers.emplace_back();
        walker.id = totals.nextId++;
        walker.slot = freeSlots.back();
        freeSlots.pop_back();
        slots[walker.slot] = {.walkerCount = 1};
        totals.trajectoryCount++;
        placeOnStartSphere(walker);
        histories.push_back(std::ssize(pathLengths) < options.pathCount ? std::make_shared<Frame>(walker)
                                                                        : nullptr);
    }
}

void WalkerEnsemble::addScores(Walker& walker) {
    // Kernels may compare in single precision, so the levels are rounded in the same way.
    while (walker.level > 0 && walker.minCoordinate <= static_cast<float>(plan->levels[walker.level - 1])) {
        double& score = slots[walker.slot].scores[--walker.level];
        totals.reactiveCount += walker.level == 0 && score == 0 ? 1 : 0;
        totals.scores[walker.level] += walker.weight;
        totals.squaredScores[walker.level] += (2 * score + walker.weight) * walker.weight;
        score += walker.weight;
    }
}

void WalkerEnsemble::recordReaction(const Walker& walker, const History& history) {
    // Reservoir sampling.
    const auto index =
        static_cast<size_t>(static_cast<double>(++totals.reactionCount) *
                            createSequence(walker, NoiseStream::WalkerEncounter).drawUniform());
    if (std::ssize(encounters) < options.encounterCount)
        encounters.push_back(walker);
    else if (index < encounters.size())
        encounters[index] = walker;
    // Other branches of the same trajectory would repeat most of the path.
    if (!history || slots[walker.slot].scores[0] != walker.weight)
        return;
    const auto start = std::ssize(pathFrames);
    for (const Frame* frame = history.get(); frame != nullptr; frame = frame->previous.get())
        pathFrames.push_back(frame->state);
    std::reverse(pathFrames.begin() + start, pathFrames.end());
    pathLengths.push_back(static_cast<int>(std::ssize(pathFrames) - start));
}

bool WalkerEnsemble::updateWalker(Walker& walker, History& history) {
    const double distance = Eigen::Vector3f(walker.position.data()).norm();
    if (!std::isfinite(distance))
        throwException(
            "computeAssociationRate: a force between the types is not finite. Cap their potentials.");
    addScores(walker);
    if (std::ssize(pathLengths) >= options.pathCount)
        history = nullptr;
    // The interval between frames grows with the path's length, which bounds its memory.
    if (history && (walker.level < history->state.level ||
                    walker.stepCount - history->state.stepCount > walker.stepCount / 64))
        history = std::make_shared<Frame>(walker, history);
    if (walker.level == 0) {
        recordReaction(walker, history);
        return false;
    }
    if (walker.stepCount >= options.maxStepCount) {
        totals.abandonedWeight += walker.weight;
        return false;
    }
    if (distance < plan->escapeRadius)
        return true;
    if (createSequence(walker, NoiseStream::WalkerReturn).drawUniform() >=
        plan->getReturnProbability(distance))
        return false;
    placeOnStartSphere(walker);
    if (history)
        history = std::make_shared<Frame>(walker);
    return true;
}

void WalkerEnsemble::updateTargetWeights() {
    targetWeights.fill(1);
    if (options.trajectoryCount > 0 || totals.scores.back() == 0)
        return;
    for (int level = LevelCount - 1; level >= 0; level--)
        targetWeights[level] = std::clamp(SplittingThreshold * totals.scores[level] / totals.scores.back(),
                                          MinTargetRatio * targetWeights[level + 1], 1.0);
}

int WalkerEnsemble::resampleWalker(Walker& walker, bool maySplit) const {
    const auto& levels = plan->levels;
    const double target = targetWeights[std::ranges::lower_bound(levels, walker.coordinate) - levels.begin()];
    int copyCount = 1;
    if (walker.weight > WeightTolerance * target && maySplit) {
        copyCount = static_cast<int>(std::min<double>(walker.weight / target, MaxCopyCount));
        walker.weight /= static_cast<float>(copyCount);
    } else if (walker.weight < target / WeightTolerance) {
        if (createSequence(walker, NoiseStream::WalkerRoulette).drawUniform() * target >= walker.weight)
            return 0;
        walker.weight = static_cast<float>(target);
    }
    const auto countLevelsBelow = [&](double weight) {
        return std::ranges::lower_bound(targetWeights, weight) - targetWeights.begin();
    };
    const auto lower = maySplit ? countLevelsBelow(walker.weight / WeightTolerance) : 0;
    const auto upper = countLevelsBelow(walker.weight * WeightTolerance);
    walker.lowerBound = lower > 0 ? static_cast<float>(levels[lower - 1]) : 0;
    walker.upperBound = upper > 0 && upper <= LevelCount ? static_cast<float>(levels[upper - 1]) : INFINITY;
    return copyCount;
}

bool WalkerEnsemble::runRound(AdvanceWalkersKernel& kernel) {
    const size_t batchSize = kernel.getBatchSize();
    // Every trajectory that starts also finishes, because omitting the long ones would bias the rate.
    if (needsTrajectories())
        startTrajectories(batchSize);
    if (walkers.empty())
        return false;
    for (const Walker& walker : walkers)
        totals.stepCount -= walker.stepCount;
    kernel.execute(walkers, static_cast<int>(totals.seed));

    updateTargetWeights();
    const size_t count = walkers.size();
    size_t keptCount = 0;
    for (size_t i = 0; i < count; i++) {
        Walker walker = walkers[i];
        History history = std::move(histories[i]);
        totals.stepCount += walker.stepCount;
        const bool maySplit = walkers.size() < MaxBatchMultiple * batchSize;
        const int copyCount = updateWalker(walker, history) ? resampleWalker(walker, maySplit) : 0;
        slots[walker.slot].walkerCount += copyCount - 1;
        if (slots[walker.slot].walkerCount == 0)
            freeSlots.push_back(walker.slot);
        for (int copy = 1; copy < copyCount; copy++) {
            walkers.emplace_back(walker).id = totals.nextId++;
            histories.push_back(history);
        }
        if (copyCount > 0) {
            walkers[keptCount] = walker;
            histories[keptCount++] = std::move(history);
        }
    }
    const auto eraseFinished = [&](auto& values) {
        values.erase(values.begin() + keptCount, values.begin() + count);
    };
    eraseFinished(walkers);
    eraseFinished(histories);
    return true;
}

AssociationRate WalkerEnsemble::getResult() const {
    AssociationRate result;
    result.startRadius = plan->startRadius;
    result.arrivalRate = plan->arrivalRate * MolarRateFactor;
    for (int level = 0; level < LevelCount; level++) {
        const auto [mean, error] = estimateProbability(level);
        result.distances.push_back(plan->levels[level]);
        result.rates.push_back(mean * result.arrivalRate);
        result.errors.push_back(error * result.arrivalRate);
    }
    result.isUpperBound = totals.reactiveCount == 0;
    result.rate = result.isUpperBound ? computeUpperBound() * result.arrivalRate : result.rates[0];
    result.error = result.isUpperBound ? result.rate : result.errors[0];
    result.trajectoryCount = totals.trajectoryCount;
    result.reactiveCount = totals.reactiveCount;
    result.stepCount = totals.stepCount;
    result.abandonedFraction =
        totals.abandonedWeight / static_cast<double>(std::max(totals.trajectoryCount, 1LL));
    result.seed = totals.seed;
    appendPoses(plan->mobility, encounters, result.encounterPositions, result.encounterRotations);
    for (const Walker& walker : encounters)
        result.encounterWeights.push_back(walker.weight);
    appendPoses(plan->mobility, pathFrames, result.pathPositions, result.pathRotations);
    result.pathLengths = pathLengths;
    return result;
}

void WalkerEnsemble::save(std::ostream& stream) const {
    stream.write(reinterpret_cast<const char*>(&totals), sizeof(totals));
    for (const auto* values : {&walkers, &encounters, &pathFrames})
        writeValues(stream, *values);
    writeValues(stream, slots);
    writeValues(stream, freeSlots);
    writeValues(stream, pathLengths);
}

void WalkerEnsemble::load(std::istream& stream) {
    totals = readValue<Totals>(stream);
    if (options.seed >= 0 && totals.seed != options.seed)
        throwException("AssociationSampler: seed is ", options.seed,
                       ", but must equal the checkpoint's seed ", totals.seed, ".");
    if (options.trajectoryCount > 0 && totals.trajectoryCount > options.trajectoryCount)
        throwException("AssociationSampler: trajectoryCount is ", options.trajectoryCount,
                       ", but must be at least the checkpoint's ", totals.trajectoryCount, ".");
    for (auto* values : {&walkers, &encounters, &pathFrames})
        readValues(stream, *values);
    readValues(stream, slots);
    readValues(stream, freeSlots);
    readValues(stream, pathLengths);
    histories.assign(walkers.size(), nullptr);
}

} // namespace GridBodyPlugin
