// Cooperation among the 32 threads ("lanes") of a block. On CUDA they are a warp. Elsewhere they go through
// local memory, so every lane of the block must reach each call.

#define UNROLL _Pragma("unroll")

typedef struct {
    mixed numbers[LANES];
    int votes[LANES];
    mm_long words[LANES][WRENCH_WORDS];
} LaneScratch;

#ifdef __CUDA_ARCH__

#define SYNC_LANES __syncwarp();
#define BLOCKS_PER_UNIT(count) __launch_bounds__(LANES, count)
#define ATOMIC_EXCHANGE(address, value) atomicExch(address, value)
#define ATOMIC_MIN(address, value) atomicMin(address, value)
#define ATOMIC_INCREMENT(address) atomicAdd(address, 1)

/** Return one bit for each lane whose vote is true. */
DEVICE unsigned int collectVotes(bool vote, LaneScratch* scratch) {
    return __ballot_sync(0xffffffff, vote);
}

template <class Number>
DEVICE Number sumLanes(Number value, LaneScratch* scratch) {
    UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(0xffffffff, value, distance);
    return value;
}

DEVICE real findLaneMaximum(real value, LaneScratch* scratch) {
    UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        value = fmax(value, __shfl_xor_sync(0xffffffff, value, distance));
    return value;
}

/** Sum eight words over the lanes. Lane n receives the total of word n % 8. */
DEVICE mm_long sumEachOfEight(mm_long* words, LaneScratch* scratch) {
    // Each exchange halves the words that a lane holds.
    UNROLL
    for (int distance = 4; distance > 0; distance /= 2) {
        const bool isUpper = (LOCAL_ID & distance) != 0;
        UNROLL
        for (int i = 0; i < distance; i++)
            words[i] = (isUpper ? words[i + distance] : words[i]) +
                       __shfl_xor_sync(0xffffffff, isUpper ? words[i] : words[i + distance], distance);
    }
    words[0] += __shfl_xor_sync(0xffffffff, words[0], 8);
    return words[0] + __shfl_xor_sync(0xffffffff, words[0], 16);
}

DEVICE real readLane(real value, int lane, LaneScratch* scratch) {
    return __shfl_sync(0xffffffff, value, lane);
}

DEVICE int readLaneInt(int value, int lane, LaneScratch* scratch) {
    return __shfl_sync(0xffffffff, value, lane);
}

DEVICE int findLowestBit(unsigned int bits) {
    return __ffs(bits) - 1;
}

DEVICE int countBits(unsigned int bits) {
    return __popc(bits);
}

#else

#define SYNC_LANES SYNC_THREADS
#define BLOCKS_PER_UNIT(count)
#define ATOMIC_EXCHANGE(address, value) atomic_xchg(address, value)
#define ATOMIC_MIN(address, value) atomic_min(address, value)
#define ATOMIC_INCREMENT(address) atomic_inc(address)

DEVICE unsigned int collectVotes(bool vote, LOCAL_ARG LaneScratch* scratch) {
    scratch->votes[LOCAL_ID] = vote ? 1 : 0;
    SYNC_LANES
    unsigned int bits = 0;
    for (int lane = 0; lane < LANES; lane++)
        bits |= (unsigned int)scratch->votes[lane] << lane;
    SYNC_LANES
    return bits;
}

DEVICE mixed sumLanes(mixed value, LOCAL_ARG LaneScratch* scratch) {
    scratch->numbers[LOCAL_ID] = value;
    SYNC_LANES
    mixed sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += scratch->numbers[lane];
    SYNC_LANES
    return sum;
}

DEVICE real findLaneMaximum(real value, LOCAL_ARG LaneScratch* scratch) {
    scratch->numbers[LOCAL_ID] = value;
    SYNC_LANES
    for (int lane = 0; lane < LANES; lane++)
        value = fmax(value, (real)scratch->numbers[lane]);
    SYNC_LANES
    return value;
}

DEVICE mm_long sumEachOfEight(mm_long* words, LOCAL_ARG LaneScratch* scratch) {
    for (int i = 0; i < 8; i++)
        scratch->words[LOCAL_ID][i] = words[i];
    SYNC_LANES
    mm_long sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += scratch->words[lane][LOCAL_ID % 8];
    SYNC_LANES
    return sum;
}

DEVICE real readLane(real value, int lane, LOCAL_ARG LaneScratch* scratch) {
    scratch->numbers[LOCAL_ID] = value;
    SYNC_LANES
    value = scratch->numbers[lane];
    SYNC_LANES
    return value;
}

DEVICE int readLaneInt(int value, int lane, LOCAL_ARG LaneScratch* scratch) {
    scratch->votes[LOCAL_ID] = value;
    SYNC_LANES
    value = scratch->votes[lane];
    SYNC_LANES
    return value;
}

DEVICE int findLowestBit(unsigned int bits) {
    return 31 - clz(bits & (0u - bits));
}

DEVICE int countBits(unsigned int bits) {
    return popcount(bits);
}

#endif

DEVICE real3 sumLanes3(real3 v, LOCAL_ARG LaneScratch* scratch) {
    const real x = sumLanes(v.x, scratch);
    const real y = sumLanes(v.y, scratch);
    const real z = sumLanes(v.z, scratch);
    return make_real3(x, y, z);
}
