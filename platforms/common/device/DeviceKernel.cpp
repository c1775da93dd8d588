#include "DeviceKernel.h"
#include "gridbody/internal/Errors.h"
#include <algorithm>

namespace GridBodyPlugin {

DeviceKernel::DeviceKernel(OpenMM::ComputeKernel kernel, KernelSignature signature)
    : kernel(std::move(kernel)), signature(std::move(signature)), isBound(this->signature.parameters.size()),
      unboundCount(isBound.size()) {
    for (size_t i = 0; i < unboundCount; i++)
        this->kernel->addArg();
}

int DeviceKernel::findGroup(std::string_view name, int argumentCount) const {
    const auto group = std::ranges::find(signature.groups, name, &KernelSignature::Group::name);
    if (group == signature.groups.end())
        return -1;
    if (group->count != argumentCount)
        throwException("Kernel ", kernel->getName(), ": ", name, " has ", group->count, " fields, got ",
                       argumentCount, " arguments.");
    return group->first;
}

void DeviceKernel::markBound(int index, size_t size) {
    if (isBound[index])
        return;
    const Declaration& parameter = signature.parameters[index];
    const size_t scalarSize = parameter.type == "mm_long" ? 8 : 4;
    if (size != (parameter.isPointer ? 0 : scalarSize))
        throwException("Kernel ", kernel->getName(), ": the argument for ", parameter.name,
                       " does not have its type.");
    isBound[index] = true;
    unboundCount--;
}

void DeviceKernel::launch(int threadCount, int blockSize) {
    if (unboundCount > 0)
        throwException("Kernel ", kernel->getName(), ": parameter ",
                       signature.parameters[std::ranges::find(isBound, false) - isBound.begin()].name,
                       " is unbound.");
    if (threadCount > 0)
        kernel->execute(threadCount, blockSize);
}

} // namespace GridBodyPlugin
