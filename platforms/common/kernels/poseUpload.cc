// The driver for poses that come from the host.

KERNEL void loadPoses(int firstHead, int bodyCount, GLOBAL const Affine* uploadedPoses, PoseOutput output) {
    clearInactiveHeads(output.bins, firstHead);
    for (int index = GLOBAL_ID; index < bodyCount; index += GLOBAL_SIZE)
        publishPose(output, firstHead, index, uploadedPoses[index]);
}
