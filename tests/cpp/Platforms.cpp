#include "Platforms.h"
#include <algorithm>
#include <filesystem>

using OpenMM::Platform;

namespace GridBodyPlugin {

std::unique_ptr<OpenMM::Context> Backend::createContext(const OpenMM::System& system,
                                                        OpenMM::Integrator& integrator) const {
    std::map<std::string, std::string> properties;
    if (!precision.empty())
        properties["Precision"] = precision;
    return std::make_unique<OpenMM::Context>(system, integrator, Platform::getPlatformByName(platform),
                                             properties);
}

const std::vector<Backend>& getAllBackends() {
    static const std::vector<Backend> backends = [] {
        Platform::loadPluginsFromDirectory(Platform::getDefaultPluginsDirectory());
        Platform::loadPluginsFromDirectory(std::filesystem::read_symlink("/proc/self/exe").parent_path() /
                                           "plugins");
        std::vector<Backend> found;
        for (int i = 0; i < Platform::getNumPlatforms(); i++) {
            const Platform& platform = Platform::getPlatform(i);
            const std::string& name = platform.getName();
            if (!platform.supportsKernels({"CalcGridBodyForce"}))
                continue;
            if (name == "Reference" || name == "CPU")
                found.push_back({name, ""});
            else if (!platform.getDevices().empty())
                for (const char* precision : {"single", "mixed", "double"})
                    found.push_back({name, precision});
        }
        return found;
    }();
    return backends;
}

std::vector<Backend> getOptimizedBackends() {
    std::vector<Backend> backends = getAllBackends();
    std::erase_if(backends, [](const Backend& backend) { return backend.platform == "Reference"; });
    return backends;
}

testing::AssertionResult isRejected(const std::function<void()>& action,
                                    const std::vector<std::string>& words) {
    [[maybe_unused]] const ScopedLeakCheckDisabler leakCheckDisabler;
    try {
        action();
    } catch (const OpenMM::OpenMMException& error) {
        for (const std::string& word : words)
            if (!std::string_view(error.what()).contains(word))
                return testing::AssertionFailure() << "'" << word << "' is not in: " << error.what();
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "nothing was thrown";
}

/** A platform that fails to load would otherwise pass, by running no tests. */
TEST(Platforms, RequiredPlatformsLoad) {
    const char* extra = std::getenv("GRIDBODY_REQUIRED_PLATFORMS");
    std::istringstream required(std::string("Reference CPU ") + (extra != nullptr ? extra : ""));
    for (std::string name; required >> name;)
        EXPECT_TRUE(std::ranges::contains(getAllBackends(), name, &Backend::platform)) << name;
}

} // namespace GridBodyPlugin

int main(int argc, char** argv) {
    testing::InitGoogleTest(&argc, argv);
    const int status = RUN_ALL_TESTS();
#ifdef __SANITIZE_ADDRESS__
    // Now, while OpenMM's registries still point to the proxies and platforms that they never free.
    __lsan_do_leak_check();
#endif
    return status;
}
