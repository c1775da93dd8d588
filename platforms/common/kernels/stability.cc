// The kernels' part of the detection of unstable Brownian steps, which StabilityMonitor.h describes.

/** The latest scaled drift of a body or particle that exceeded DRIFT_RECORD_THRESHOLD, in the lab frame. */
typedef struct {
    float drift[6];
    unsigned int tick;
    int reversalCount;
} DriftRecord;

/** What the host reads after a batch of steps. */
typedef struct {
    /** The first step at which something could not be moved, and the lowest such body and particle. */
    mm_long failedStep;
    int failedBody, failedParticle;
    /** The rest is an InstabilityReport. */
    mm_ulong squaredDrift;
    int eventCount, hasOscillation, isBody, index;
    float stiffnesses[STIFFNESS_SAMPLE_COUNT];
} StepStatus;

typedef struct {
    GLOBAL DriftRecord *bodyRecords, *particleRecords;
    GLOBAL StepStatus* status;
} StabilityTables;

typedef struct {
    unsigned int tick, maxAge;
    int isContinuous;
    StabilityTables tables;
} DriftHistory;

DEVICE void addDrift(DriftHistory history, bool isBody, int index, mixed3 translation, mixed3 rotation) {
    GLOBAL DriftRecord* record =
        (isBody ? history.tables.bodyRecords : history.tables.particleRecords) + index;
    const float drift[6] = {(float)translation.x, (float)translation.y, (float)translation.z,
                            (float)rotation.x,    (float)rotation.y,    (float)rotation.z};
    float square = 0, previousSquare = 0, product = 0;
    UNROLL
    for (int i = 0; i < 6; i++) {
        const float previous = record->drift[i];
        square += drift[i] * drift[i];
        previousSquare += previous * previous;
        product += drift[i] * previous;
        record->drift[i] = drift[i];
    }
    const bool hasPrevious = history.tick - record->tick <= history.maxAge;
    const float stiffness = hasPrevious ? 1 - product / previousSquare : sqrt(square / 2);
    const int reversalCount = hasPrevious ? max(record->reversalCount + (stiffness > 1 ? 1 : -2), 0) : 0;
    record->tick = history.tick;
    record->reversalCount = reversalCount;

    const bool isUnstable =
        hasPrevious ? stiffness > 2 : history.isContinuous && square > DRIFT_JUMP_THRESHOLD;
    if (!isUnstable && reversalCount <= MAX_REVERSAL_COUNT)
        return;
    GLOBAL StepStatus* status = history.tables.status;
    // The count only selects the first events, so it stops before it can overflow.
    if (status->eventCount < STIFFNESS_SAMPLE_COUNT) {
        const int event = ATOMIC_INCREMENT(&status->eventCount);
        if (event == 0) {
            status->isBody = isBody;
            status->index = index;
        }
        if (event < STIFFNESS_SAMPLE_COUNT)
            status->stiffnesses[event] = stiffness;
    }
    ATOMIC_ADD(&status->squaredDrift, (mm_ulong)fmin(square, (float)MAX_SQUARED_DRIFT));
    if (reversalCount > MAX_REVERSAL_COUNT)
        status->hasOscillation = 1;
}
