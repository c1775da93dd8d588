#include "CudaCompiler.h"
#include "device/KernelSources.h"
#include "gridbody/internal/Errors.h"
#include <cstring>

namespace GridBodyPlugin {

namespace {

void check(CUresult result, const char* action, const std::string& kernel) {
    if (result != CUDA_SUCCESS)
        throwException("Error ", action, " kernel ", kernel, ": ",
                       OpenMM::CudaContext::getErrorString(result));
}

class UncappedKernel : public OpenMM::ComputeKernelImpl {
public:
    UncappedKernel(OpenMM::CudaContext& context, CUfunction function, std::string name)
        : context(context), function(function), name(std::move(name)) {
        check(cuFuncSetCacheConfig(function, CU_FUNC_CACHE_PREFER_L1), "configuring", this->name);
        // Enough shared memory for a full load of small blocks; the rest is cache.
        check(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 40),
              "configuring", this->name);
    }

    std::string getName() const override { return name; }

    int getMaxBlockSize() const override {
        int size = 0;
        check(cuFuncGetAttribute(&size, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function), "querying", name);
        return size;
    }

    void execute(int threads, int blockSize) override {
        if (blockSize < 0)
            blockSize = OpenMM::ComputeContext::ThreadBlockSize;
        pointers.resize(arguments.size());
        for (size_t i = 0; i < arguments.size(); i++) {
            Argument& argument = arguments[i];
            pointers[i] = argument.array != nullptr ? static_cast<void*>(&argument.array->getDevicePointer())
                                                    : argument.bytes.data();
        }
        check(cuLaunchKernel(function, (threads + blockSize - 1) / blockSize, 1, 1, blockSize, 1, 1, 0,
                             context.getCurrentStream(), pointers.data(), nullptr),
              "launching", name);
    }

protected:
    void addEmptyArg() override { arguments.emplace_back(); }
    void addArrayArg(OpenMM::ArrayInterface& value) override {
        arguments.emplace_back().array = &context.unwrap(value);
    }
    void addPrimitiveArg(const void* value, int size) override {
        addEmptyArg();
        setPrimitiveArg(getIntSize(arguments) - 1, value, size);
    }
    void setArrayArg(int index, OpenMM::ArrayInterface& value) override {
        arguments.at(index).array = &context.unwrap(value);
    }
    void setPrimitiveArg(int index, const void* value, int size) override {
        Argument& argument = arguments.at(index);
        argument.array = nullptr;
        argument.bytes.resize(size);
        std::memcpy(argument.bytes.data(), value, size);
    }

private:
    struct Argument {
        OpenMM::CudaArray* array = nullptr;
        std::vector<char> bytes;
    };

    OpenMM::CudaContext& context;
    CUfunction function;
    std::string name;
    std::vector<Argument> arguments;
    std::vector<void*> pointers;
};

class UncappedProgram : public OpenMM::ComputeProgramImpl {
public:
    UncappedProgram(OpenMM::CudaContext& context, CUmodule module) : context(context), module(module) {}

    OpenMM::ComputeKernel createKernel(const std::string& name) override {
        return std::make_shared<UncappedKernel>(context, context.getKernel(module, name), name);
    }

private:
    OpenMM::CudaContext& context;
    CUmodule module;
};

} // namespace

Compiler createCudaCompiler(OpenMM::CudaContext& context) {
    return [&context](const std::string& source, const Defines& defines) {
        return std::make_shared<UncappedProgram>(
            context, context.createModule(getKernelSources().at("vectors") + source, defines));
    };
}

} // namespace GridBodyPlugin
