#include "projects/presets.hpp"

#include "model/error.hpp"
#include "model/text.hpp"
#include "process/environment.hpp"
#include "process/fd.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <set>

namespace testd {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int most_depth = 64;

void check_depth(int depth) {
    if (depth > most_depth) throw UsageError("the presets refer to each other in a circle");
}

Json as_list(const Json& value) { return value.is_array() ? value : Json::array({value}); }

/// Adds what `own` lacks.
void inherit(Json& own, const Json& parent) { // NOLINT(misc-no-recursion)
    for (const auto& [key, value] : parent.items()) {
        if (!own.contains(key)) {
            own[key] = value;
        } else if (own[key].is_object() && value.is_object()) {
            inherit(own[key], value);
        }
    }
}

class Presets {
public:
    explicit Presets(fs::path source) : source_(std::move(source)) {
        for (const auto* name : {"CMakeUserPresets.json", "CMakePresets.json"}) {
            if (fs::exists(source_ / name)) read(source_ / name);
        }
        if (files_.empty()) throw UsageError("--preset needs a CMakePresets.json in " + source_.string());
    }

    /// With all that it inherits.
    // NOLINTNEXTLINE(misc-no-recursion)
    [[nodiscard]] Json find(const char* kind, const std::string& name, int depth = 0) const {
        check_depth(depth);
        const auto all = presets_.value(kind, Json::object());
        if (!all.contains(name)) {
            std::vector<std::string> names;
            for (const auto& each : all.items()) names.push_back(each.key());
            throw UsageError(fmt::format("{} has no {}: it has {}", kind, name,
                                         names.empty() ? "none" : fmt::to_string(fmt::join(names, ", "))));
        }
        auto preset = all[name];
        for (const auto& parent : as_list(preset.value("inherits", Json::array())))
            inherit(preset, find(kind, parent, depth + 1));
        return preset;
    }

    // NOLINTNEXTLINE(misc-no-recursion)
    [[nodiscard]] std::string expand(std::string_view text, const Json& preset, int depth = 0) const {
        check_depth(depth);
        const auto environment = preset.value("environment", Json::object());
        const std::map<std::string, std::string> macros{{"sourceDir", source_},
                                                        {"sourceParentDir", source_.parent_path()},
                                                        {"sourceDirName", source_.filename()},
                                                        {"presetName", preset.value("name", "")},
                                                        {"generator", preset.value("generator", "")},
                                                        {"fileDir", preset.value("fileDir", "")},
                                                        {"hostSystemName", "Linux"},
                                                        {"dollar", "$"},
                                                        {"pathListSep", ":"}};
        std::string expanded;
        while (!text.empty()) {
            const auto open = text.find('{');
            const auto kind = text.substr(0, open);
            if (!text.contains('}') || (kind != "$" && kind != "$env" && kind != "$penv")) {
                expanded += text.front();
                text.remove_prefix(1);
                continue;
            }
            const std::string name(between(text, "{", "}").value_or(""));
            text.remove_prefix(open + name.size() + 2);
            if (kind == "$" && !macros.contains(name))
                throw UsageError(fmt::format("the macro ${{{}}} of a preset is unknown", name));
            const bool is_own = kind == "$env" && environment.value(name, Json()).is_string();
            if (kind == "$") expanded += macros.at(name);
            if (kind != "$")
                expanded += is_own ? expand(environment[name].get<std::string>(), preset, depth + 1)
                                   : inherited_environment({})[name];
        }
        return expanded;
    }

private:
    void read(const fs::path& file) { // NOLINT(misc-no-recursion)
        if (!files_.insert(fs::weakly_canonical(file)).second) return;
        const auto json = Json::parse(read_file(file), nullptr, false);
        if (!json.is_object()) throw UsageError(file.string() + " is no JSON object");
        const Json place{{"fileDir", file.parent_path()}};
        for (const auto* kind : {"configurePresets", "testPresets"}) {
            for (auto preset : json.value(kind, Json::array())) {
                inherit(preset, place);
                presets_[kind][preset.at("name").get<std::string>()] = preset;
            }
        }
        for (const std::string other : json.value("include", Json::array()))
            read(file.parent_path() / expand(other, place));
    }

    fs::path source_;
    std::set<fs::path> files_;
    Json presets_ = Json::object();
};

} // namespace

TestPreset read_test_preset(const std::string& source_folder, const std::string& name) try {
    const Presets presets(source_folder);
    auto test = presets.find("testPresets", name);
    const auto configure = presets.find("configurePresets", test.value("configurePreset", ""));
    if (test.value("inheritConfigureEnvironment", true))
        inherit(test, {{"environment", configure.value("environment", Json::object())}});
    inherit(test, {{"generator", configure.value("generator", "")}});

    const auto at = [&](const char* path) { return test.value(Json::json_pointer(path), Json()); };
    for (const auto* path : {"/filter/include/index", "/filter/include/useUnion", "/filter/exclude/fixtures",
                             "/overwriteConfigurationFile", "/execution/resourceSpecFile"}) {
        if (!at(path).is_null() && at(path) != false)
            throw UsageError(fmt::format("the preset {} has {}, which gpu-testd cannot honour", name, path + 1));
    }
    TestPreset preset{.build_folder =
                          fs::path(source_folder) / presets.expand(configure.value("binaryDir", ""), configure)};
    const auto environment = test.value("environment", Json::object());
    for (const auto& [variable, value] : environment.items()) {
        if (!value.is_null())
            preset.variables.push_back(variable + "=" + presets.expand(value.get<std::string>(), test));
    }
    const auto set = [&](const char* option, const Json& value) {
        Setting setting{.name = option, .place = "the preset " + name};
        if (value.is_boolean()) setting.truth = value;
        if (value.is_string() || value.is_number())
            setting.values = {value.is_string() ? presets.expand(value.get<std::string>(), test) : value.dump()};
        const bool is_blank = value.is_string() && value.get<std::string>().empty();
        if (!value.is_null() && value != 0 && !is_blank) preset.settings.push_back(std::move(setting));
    };
    constexpr std::array<std::array<const char*, 2>, 8> options{{{"build-config", "/configuration"},
                                                                 {"tests-regex", "/filter/include/name"},
                                                                 {"label-regex", "/filter/include/label"},
                                                                 {"exclude-regex", "/filter/exclude/name"},
                                                                 {"label-exclude", "/filter/exclude/label"},
                                                                 {"jobs", "/execution/jobs"},
                                                                 {"timeout", "/execution/timeout"},
                                                                 {"fail-fast", "/execution/stopOnFailure"}}};
    for (const auto& [option, path] : options) set(option, at(path));
    // `after-timeout` could only turn a run green.
    if (at("/execution/repeat/mode") == "until-fail") set("repeat", at("/execution/repeat/count"));
    if (at("/execution/repeat/mode") == "until-pass" && at("/execution/repeat/count") > 1) {
        set("retries", at("/execution/repeat/count").get<int>() - 1);
        set("allow-flaky", true);
    }
    return preset;
} catch (const Json::exception& error) {
    throw UsageError(fmt::format("cannot read the preset {}: {}", name, error.what()));
}

} // namespace testd
