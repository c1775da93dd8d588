// The kinetic energy of all particles. OpenMM's own sum uses one block, which is slow for large Systems.

KERNEL void sumKineticEnergy(GLOBAL const mixed4* velm, int count, GLOBAL mixed* parts, int partCount) {
    LOCAL LaneScratch scratch;
    for (int part = GROUP_ID; part < partCount; part += NUM_GROUPS) {
        mixed sum = 0;
        for (int slot = part * LANES + LOCAL_ID; slot < count; slot += partCount * LANES) {
            const mixed4 v = velm[slot];
            sum += v.w != 0 ? (v.x * v.x + v.y * v.y + v.z * v.z) / v.w : 0;
        }
        sum = sumLanes(sum, &scratch);
        if (LOCAL_ID == 0)
            parts[part] = sum / 2;
    }
}
