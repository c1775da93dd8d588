// Counter-based noise: the same numbers as host/Noise.h, to rounding.

DEVICE real toUniform(unsigned int bits) {
    return ((real)bits + 0.5f) * (real)(1.0 / 0x100000000);
}

DEVICE real computeNormalRadius(unsigned int bits) {
    // The fast logarithm can be slightly positive just below 1.
    return SQRT(fmax(-2 * LOG(toUniform(bits)), (real)0));
}

DEVICE real computeNormalAngle(unsigned int bits) {
    return (real)6.283185307179586 * (toUniform(bits) - 0.5f);
}

/** Draw three standard normal numbers from Philox4x32-10. */
DEVICE mixed3 drawNormalNoise(int seed, int epoch, mm_long step, int index, int stream) {
    unsigned int c0 = (unsigned int)step, c1 = (unsigned int)(step >> 32), c2 = index, c3 = stream;
    unsigned int key0 = seed, key1 = epoch;
    UNROLL
    for (int i = 0; i < 10; i++) {
        const mm_ulong a = (mm_ulong)0xD2511F53u * c0, b = (mm_ulong)0xCD9E8D57u * c2;
        c0 = (unsigned int)(b >> 32) ^ c1 ^ key0;
        c1 = (unsigned int)b;
        c2 = (unsigned int)(a >> 32) ^ c3 ^ key1;
        c3 = (unsigned int)a;
        key0 += 0x9E3779B9u;
        key1 += 0xBB67AE85u;
    }
    const real radius = computeNormalRadius(c0), angle = computeNormalAngle(c1);
    return make_mixed3(radius * COS(angle), radius * SIN(angle),
                       computeNormalRadius(c2) * COS(computeNormalAngle(c3)));
}
