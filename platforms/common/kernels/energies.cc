// Sums of the energies of work units and probes.

typedef struct {
    int count;
    GLOBAL const real* values;
    GLOBAL const int* keys;
    /** The global parameters, which include one factor for each key and sum. */
    GLOBAL const real* factors;
} EnergyTable;

typedef struct {
    int firstFactor;
    /** A further range of values, which are added without a factor. */
    int firstExtra, extraCount;
    /** The layout of OpenMM's buffer. */
    int stride, column;
    GLOBAL mixed* buffer;
} EnergySum;

/** Add energies, each times the factor of its key, to one of OpenMM's buffers, always in the same order. */
KERNEL void sumEnergies(EnergySum launch, EnergyTable energies) {
    mixed sum = 0;
    for (int i = GLOBAL_ID; i < energies.count; i += GLOBAL_SIZE)
        sum += energies.values[i] * energies.factors[launch.firstFactor + energies.keys[i]];
    for (int i = GLOBAL_ID; i < launch.extraCount; i += GLOBAL_SIZE)
        sum += energies.values[launch.firstExtra + i];
    launch.buffer[GLOBAL_ID * launch.stride + launch.column] += sum;
}
