#include "Device.h"
#include "KernelSources.h"
#include "gridbody/internal/Errors.h"
#include <climits>

namespace GridBodyPlugin {

namespace {

class ReorderFlag : public OpenMM::ComputeContext::ReorderListener {
public:
    explicit ReorderFlag(std::shared_ptr<bool> flag) : flag(std::move(flag)) {}
    void execute() override { *flag = true; }

private:
    std::shared_ptr<bool> flag;
};

} // namespace

Device::Device(OpenMM::ComputeContext& context, Compiler compiler)
    : cc(context), compiler(std::move(compiler)) {
    cc.addReorderListener(new ReorderFlag(reordered));
}

const DeviceProgram& Device::compile(const std::vector<std::string>& files, Defines defines,
                                     const Defines& insertions) {
    DeviceProgram& result = programs[{files, defines, insertions}];
    if (!result.program) {
        std::string source;
        for (const std::string& file : files)
            source += getKernelSources().at(file);
        FlattenedSource flattened = flattenKernels(source);
        defines.insert(getKernelConstants().begin(), getKernelConstants().end());
        result = {compiler(cc.replaceStrings(flattened.source, insertions), defines),
                  std::move(flattened.kernels)};
    }
    return result;
}

void Device::requireWithinLimit(size_t bytes, const char* name) {
    // OpenMM counts the bytes of a transfer in an int.
    if (bytes > INT_MAX)
        throwException("GridBodyForce: the ", name, " need ", bytes >> 20,
                       " MiB on the device; the limit is 2047 MiB. ",
                       "Use coarser grids or single precision, or divide them among several forces.");
}

void Device::allocate(OpenMM::ComputeArray& array, size_t size, int elementSize, const char* name) const {
    size = std::max<size_t>(size, 1);
    requireWithinLimit(size * elementSize, name);
    try {
        if (!array.isInitialized())
            array.initialize(cc, size, elementSize, name);
        else if (array.getSize() != size)
            array.resize(size);
    } catch (const OpenMM::OpenMMException& error) {
        throwException(
            "GridBodyForce: the ", name, " need ", (size * elementSize >> 20) + 1,
            " MiB, which the device could not give. Free its memory, or use coarser grids, fewer replicas ",
            "or single precision. (", error.what(), ")");
    }
}

void Device::allocateZeros(OpenMM::ComputeArray& array, size_t size, int elementSize,
                           const char* name) const {
    allocate(array, size, elementSize, name);
    cc.clearBuffer(array);
}

std::vector<int> Device::findSlots() const {
    std::vector<int> slots(cc.getNumAtoms());
    for (int slot = 0; slot < cc.getNumAtoms(); slot++)
        slots[cc.getAtomIndex()[slot]] = slot;
    return slots;
}

} // namespace GridBodyPlugin
