# Run as a script: writes OUTPUT, which defines getKernelSources() for the files in SOURCES.

set(entries "")
foreach(path IN LISTS SOURCES)
    cmake_path(GET path STEM name)
    file(READ ${path} text)
    string(APPEND entries "        {\"${name}\", R\"kernel(${text})kernel\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"device/KernelSources.h\"
#include <map>

const std::map<std::string, std::string>& GridBodyPlugin::getKernelSources() {
    static const std::map<std::string, std::string> sources{
${entries}    };
    return sources;
}
")
