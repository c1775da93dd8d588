#include "KernelDeclarations.h"
#include <ranges>

namespace GridBodyPlugin {

namespace {

constexpr std::string_view Whitespace = " \n";

std::string_view trimWhitespace(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(Whitespace), text.size()));
    return text.substr(0, text.find_last_not_of(Whitespace) + 1);
}

/** Declarations contain block comments only. */
std::string removeBlockComments(std::string_view source) {
    std::string result;
    for (size_t start = 0; (start = source.find("/*")) != std::string_view::npos;) {
        result += source.substr(0, start);
        source.remove_prefix(source.find("*/", start) + 2);
    }
    return result += source;
}

/** Parse `TYPE* name[length]`. The type is empty in the later declarators of a list. */
Declaration parseDeclarator(std::string_view text) {
    Declaration declaration;
    text = trimWhitespace(text);
    if (const size_t bracket = text.find('['); bracket != std::string_view::npos) {
        declaration.arrayLength = text.substr(bracket + 1, text.size() - bracket - 2);
        text = text.substr(0, bracket);
    }
    const size_t nameStart = text.find_last_of(" \n*") + 1;
    declaration.name = text.substr(nameStart);
    declaration.isPointer = text.contains('*');
    declaration.type = trimWhitespace(text.substr(0, std::min(nameStart, text.find('*'))));
    return declaration;
}

void appendDeclarators(std::string_view list, std::vector<Declaration>& declarations) {
    for (const auto text : std::views::split(trimWhitespace(list), ',')) {
        Declaration declaration = parseDeclarator(std::string_view(text));
        if (declaration.type.empty())
            declaration.type = declarations.back().type;
        declarations.push_back(std::move(declaration));
    }
}

/** Append the scalars and buffers of a parameter to a signature, and return the initializer of its value. */
std::string flattenParameter(const StructTable& structs, const Declaration& parameter,
                             KernelSignature& signature) {
    if (parameter.isPointer || !structs.contains(parameter.type))
        return signature.parameters.emplace_back(parameter).name;
    const size_t group = signature.groups.size();
    signature.groups.push_back({parameter.type, static_cast<int>(signature.parameters.size()), 0});
    std::string initializer;
    for (Declaration field : structs.at(parameter.type)) {
        field.name = parameter.name + "_" + field.name;
        initializer += (initializer.empty() ? "{" : ", ") + flattenParameter(structs, field, signature);
    }
    signature.groups[group].count =
        static_cast<int>(signature.parameters.size()) - signature.groups[group].first;
    return initializer + "}";
}

} // namespace

StructTable parseStructs(const std::string& source) {
    constexpr std::string_view Keyword = "typedef struct {";
    const std::string text = removeBlockComments(source);
    StructTable structs;
    for (size_t start = 0; (start = text.find(Keyword, start)) != std::string::npos;) {
        start += Keyword.size();
        const size_t end = text.find('}', start);
        const std::string name(trimWhitespace(text.substr(end + 1, text.find(';', end) - end - 1)));
        std::vector<Declaration>& fields = structs[name] = {};
        for (const auto statement : std::views::split(std::string_view(text).substr(start, end - start), ';'))
            appendDeclarators(std::string_view(statement), fields);
    }
    return structs;
}

FlattenedSource flattenKernels(const std::string& source) {
    const StructTable structs = parseStructs(source);
    FlattenedSource result;
    size_t copiedEnd = 0;
    for (size_t start = 0; (start = source.find("\nKERNEL ", copiedEnd)) != std::string::npos;) {
        const size_t body = source.find('{', start);
        const size_t listStart = source.rfind('(', body) + 1;
        const size_t nameStart = source.find_last_of(Whitespace, listStart - 1) + 1;
        KernelSignature& signature = result.kernels[source.substr(nameStart, listStart - 1 - nameStart)];
        std::vector<Declaration> parameters;
        appendDeclarators(std::string_view(source).substr(listStart, source.rfind(')', body) - listStart),
                          parameters);

        std::string prologue;
        for (const Declaration& parameter : parameters) {
            const std::string value = flattenParameter(structs, parameter, signature);
            if (value == parameter.name)
                signature.groups.push_back({value, static_cast<int>(signature.parameters.size()) - 1, 1});
            else
                prologue += "\n    const " + parameter.type + " " + parameter.name + " = " + value + ";";
        }
        std::string list;
        for (const Declaration& parameter : signature.parameters)
            list += (list.empty() ? "" : ", ") + parameter.type +
                    (parameter.isPointer ? "* RESTRICT " : " ") + parameter.name;
        result.source.append(source, copiedEnd, listStart - copiedEnd)
            .append(list)
            .append(") {")
            .append(prologue);
        copiedEnd = body + 1;
    }
    result.source.append(source, copiedEnd);
    return result;
}

} // namespace GridBodyPlugin
