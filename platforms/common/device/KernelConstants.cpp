#include "KernelConstants.h"
#include "TiledSites.h"
#include "gridbody/FarField.h"
#include "gridbody/internal/Errors.h"
#include "gridbody/internal/dynamics/StabilityMonitor.h"
#include "gridbody/internal/sampling/AssociationPlan.h"

namespace GridBodyPlugin {

namespace {

static_assert(TiledSites::TileSize == Lanes);

template <class Value>
std::string formatConstant(Value value) {
    if constexpr (std::is_floating_point_v<Value>)
        return formatMessage(std::showpoint, value, "f");
    else
        return std::to_string(static_cast<int>(value));
}

/** Format a constant of the energy, which must keep its digits in double precision. */
std::string formatReal(double value) {
    return formatMessage("((real)", value, ")");
}

} // namespace

const Defines& getKernelConstants() {
    static const Defines constants{
        {"LANES", formatConstant(Lanes)},
        {"TORQUE_WORD", formatConstant(TorqueWord)},
        {"SIZE_WORD", formatConstant(SizeWord)},
        {"WRENCH_WORDS", formatConstant(WrenchWords)},
        {"FORCE_LIMIT", formatConstant(ForceLimit)},
        {"SEARCH_TASKS_PER_BODY", formatConstant(SearchTasksPerBody)},
        {"LONG_LIST_CLASS_COUNT", formatConstant(LongListClassCount)},
        {"KEY_HAS_SITES", formatConstant(KeyHasSites)},
        {"KEY_HAS_POTENTIAL", formatConstant(KeyHasPotential)},
        {"KEY_IS_ONE_WAY", formatConstant(KeyIsOneWay)},
        {"KEY_IS_SYMMETRIC", formatConstant(KeyIsSymmetric)},
        {"FAR_CORE_RADIUS", formatReal(FarField::CoreRadius)},
        {"FAR_SWITCH_START", formatReal(FarField::SwitchStart)},
        {"OUTPUT_TO_CONTEXT", formatConstant(ParticleOutput::ToContext)},
        {"OUTPUT_BY_PROBE", formatConstant(ParticleOutput::ByProbe)},
        {"STAGE_COMPLETE_STEP", formatConstant(StepStage::CompleteStep)},
        {"STAGE_KICK", formatConstant(StepStage::Kick)},
        {"STAGE_PROPOSE", formatConstant(StepStage::Propose)},
        {"STAGE_ACCEPT", formatConstant(StepStage::Accept)},
        {"STAGE_UPDATE_POSES_ONLY", formatConstant(StepStage::UpdatePosesOnly)},
        {"STREAM_TRANSLATION", formatConstant(NoiseStream::BodyTranslation)},
        {"STREAM_ROTATION", formatConstant(NoiseStream::BodyRotation)},
        {"STREAM_PARTICLE", formatConstant(NoiseStream::Particle)},
        {"STREAM_WALKER_TRANSLATION", formatConstant(NoiseStream::WalkerTranslation)},
        {"MAX_CONTACT_COUNT", formatConstant(ReactionCriterion::MaxContactCount)},
        {"MAX_DRIFT_ENERGY", formatConstant(AssociationPlan::MaxDriftEnergy)},
        {"GAP_FIELD_SIZE", formatConstant(GapField::Size)},
        {"DRIFT_RECORD_THRESHOLD", formatConstant(DriftRecordThreshold)},
        {"DRIFT_JUMP_THRESHOLD", formatConstant(DriftJumpThreshold)},
        {"MAX_SQUARED_DRIFT", formatConstant(MaxSquaredDrift)},
        {"MAX_REVERSAL_COUNT", formatConstant(MaxReversalCount)},
        {"STIFFNESS_SAMPLE_COUNT", formatConstant(StiffnessSampleCount)}};
    return constants;
}

} // namespace GridBodyPlugin
