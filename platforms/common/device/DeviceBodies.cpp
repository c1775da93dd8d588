#include "DeviceBodies.h"

namespace GridBodyPlugin {

namespace {

constexpr size_t MaxParticlesPerThread = 16;

} // namespace

void DeviceBodies::upload(const Device& device, const std::vector<const BodyShape*>& shapes,
                          const std::vector<Entry>& entries) {
    Records shapeRecords(device, "Shape");
    Records offsetRecords(device, "mixed4");
    std::vector<int> firstOffsets{0};
    teamSize = 1;
    onlyFourParticles = true;
    for (const BodyShape* shape : shapes) {
        shapeRecords.addVector(shape->moments, shape->mass)
            .addAffine(shape->axes)
            .addVector(-shape->axes.transpose() * shape->center);
        for (size_t i = 0; i < shape->offsets.size(); i++)
            offsetRecords.addVector(shape->offsets[i], shape->masses[i]);
        firstOffsets.push_back(firstOffsets.back() + getIntSize(shape->offsets));
        onlyFourParticles = onlyFourParticles && shape->offsets.size() == 4;
        if (shape->offsets.size() > MaxParticlesPerThread)
            teamSize = Lanes;
    }
    std::vector<OpenMM::mm_int4> bodies;
    particles.clear();
    for (const Entry& entry : entries) {
        bodies.emplace_back(getIntSize(particles), getIntSize(*entry.particles), firstOffsets[entry.shape],
                            entry.shape);
        particles.insert(particles.end(), entry.particles->begin(), entry.particles->end());
    }
    bodyCount = getIntSize(bodies);
    shapeRecords.upload(shapeArray, "shapes");
    offsetRecords.upload(offsetArray, "offsets");
    device.upload(bodyArray, bodies, "bodies");
    updateSlots(device, device.findSlots());
}

void DeviceBodies::updateSlots(const Device& device, const std::vector<int>& particleSlots) {
    std::vector<int> slots(particles.size());
    for (size_t i = 0; i < slots.size(); i++)
        slots[i] = particleSlots[particles[i]];
    device.upload(slotArray, slots, "slots");
}

Defines DeviceBodies::getDefines() const {
    Defines defines{{"TEAM_SIZE", std::to_string(teamSize)}};
    if (onlyFourParticles)
        defines["ONLY_FOUR_PARTICLES"] = "1";
    return defines;
}

void DeviceBodies::bindTables(DeviceKernel& kernel) {
    kernel.bind("Bodies", bodyCount, bodyArray, slotArray, offsetArray, shapeArray);
}

void DeviceBodies::launch(DeviceKernel& kernel) const {
    kernel.launch(bodyCount * teamSize, Lanes);
}

} // namespace GridBodyPlugin
