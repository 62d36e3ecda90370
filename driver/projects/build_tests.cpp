#include "projects/build_tests.hpp"

#include "frameworks/executable.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "projects/launchers.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <set>

namespace testd {
namespace {

using Json = nlohmann::json;

std::string as_text(const Json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

BuildTest read_test(const Json& json) {
    BuildTest test{.name = json.at("name"),
                   .command = json.value("command", std::vector<std::string>{}),
                   .is_discovered = !json.contains("backtrace")};
    for (const auto& property : json.value("properties", Json::array())) {
        const auto& value = property.at("value");
        auto& words = test.properties[property.at("name")];
        if (property.at("name") == "TIMEOUT_AFTER_MATCH") {
            words = value.at("regex");
            test.properties["LIMIT_AFTER_MATCH"] = {as_text(value.at("timeout"))};
            continue;
        }
        for (const auto& item : value.is_array() ? value : Json::array({value})) words.push_back(as_text(item));
        if (property.at("name") != "RESOURCE_GROUPS") continue;
        for (const auto& group : value) {
            auto& resources = test.resource_groups.emplace_back();
            for (const auto& need : group.at("requirements"))
                resources.push_back({need.at(".type"), "", need.at("slots")});
        }
    }
    return test;
}

/// One of ENVIRONMENT_MODIFICATION: NAME=OPERATION:VALUE. `value` is what the variable holds so far.
std::optional<std::string> modified(const std::optional<std::string>& value, std::string_view operation,
                                    const std::string& operand, const BuildTest& test) {
    if (operation == "set") return operand;
    if (operation == "unset") return std::nullopt;
    const auto kind = operation.substr(0, operation.rfind('_'));
    const bool appends = operation.ends_with("_append");
    if ((!appends && !operation.ends_with("_prepend")) ||
        (kind != "string" && kind != "path_list" && kind != "cmake_list")) {
        throw UsageError(fmt::format("test {} changes its environment in an unknown way: {}", test.name, operation));
    }
    if (!value || value->empty()) return operand;
    const std::string_view list_separator = kind == "path_list" ? ":" : ";";
    const auto separator = kind == "string" ? "" : list_separator;
    return fmt::format("{}{}{}", appends ? *value : operand, separator, appends ? operand : *value);
}

void read_environment(const BuildTest& test, const Selection& selection, Suite& suite) {
    for (const auto& assignment : test.list("ENVIRONMENT")) {
        const auto equals = assignment.find('=');
        suite.environment[assignment.substr(0, equals)] =
            equals != std::string::npos ? std::optional(assignment.substr(equals + 1)) : std::nullopt;
    }
    const auto& modifications = test.list("ENVIRONMENT_MODIFICATION");
    if (modifications.empty()) return;
    const auto inherited = inherited_environment(selection.environment);
    const auto assigned = suite.environment;
    const auto value_in = [&](const auto& changes, const std::string& name) -> std::optional<std::string> {
        if (changes.contains(name)) return changes.at(name);
        return inherited.contains(name) ? std::optional(inherited.at(name)) : std::nullopt;
    };
    for (const auto& modification : modifications) {
        const auto name = modification.substr(0, modification.find('='));
        const auto operation = between(modification, "=", ":").value_or("");
        const auto operand = modification.substr(std::min(name.size() + operation.size() + 2, modification.size()));
        suite.environment[name] = operation == "reset"
                                      ? value_in(assigned, name)
                                      : modified(value_in(suite.environment, name), operation, operand, test);
    }
}

std::vector<Pattern> patterns_of(const std::vector<std::string>& sources) {
    std::vector<Pattern> patterns;
    for (const auto& source : sources) {
        if (!source.empty()) patterns.emplace_back(source);
    }
    return patterns;
}

} // namespace

const std::vector<std::string>& BuildTest::list(std::string_view property) const {
    static const std::vector<std::string> none;
    const auto found = properties.find(property);
    return found != properties.end() ? found->second : none;
}

std::string BuildTest::value(std::string_view property) const {
    return list(property).empty() ? "" : list(property).front();
}

std::vector<BuildTest> read_description(std::string_view out) try {
    // The project's own scripts may print before it.
    const auto json = Json::parse(out.starts_with('{') ? out : out.substr(std::min(out.find("\n{\n"), out.size())));
    std::vector<BuildTest> tests;
    for (const auto& test : json.at("tests")) tests.push_back(read_test(test));
    return tests;
} catch (const Json::exception& error) {
    throw UsageError(error.what());
}

std::vector<BuildTest> describe_tests(const Command& command, const std::string& folder) {
    // Discovery can start every binary of the project.
    constexpr auto limit = std::chrono::minutes(30);
    const auto refuse = [&](std::string_view why) {
        return UsageError(fmt::format("cannot read the tests of {}: {}", folder, why));
    };
    const auto& program = command.argv.front();
    const auto captured = capture(command, limit);
    if (!captured) throw refuse(program + " did not end");
    if (!captured->exit.clean()) {
        constexpr std::size_t lines_shown = 12;
        throw refuse(
            fmt::format("{} {}: {}", program, captured->exit.describe(), last_lines(captured->err, lines_shown)));
    }
    try {
        return read_description(captured->out);
    } catch (const UsageError& error) {
        throw refuse(captured->err.empty() ? error.what() : trim(captured->err));
    }
}

std::vector<Resource> read_resource_spec(const std::string& path) {
    try {
        std::vector<Resource> resources;
        const auto json = Json::parse(read_file(path));
        for (const auto& [type, instances] : json.at("local").at(0).items()) {
            for (const auto& instance : instances)
                resources.push_back({type, instance.at("id"), instance.value("slots", 1)});
        }
        return resources;
    } catch (const Json::exception& error) {
        throw UsageError(fmt::format("{} is no resource specification: {}", path, error.what()));
    }
}

std::vector<Property> properties_of(const BuildTest& test) {
    std::vector<Property> properties;
    for (const auto& text : test.list("MEASUREMENT")) {
        const auto json = Json::parse(text, nullptr, false);
        if (json.is_object()) properties.push_back({json.value("measurement", ""), json.value("value", "")});
    }
    return properties;
}

void separate_launcher(BuildTest& test, const std::string& folder) {
    constexpr std::array whole{"PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION", "TIMEOUT_AFTER_MATCH",
                               "FIXTURES_SETUP"};
    const bool is_judged_whole = test.is("WILL_FAIL") || test.value("PROTOCOL") == "tap" ||
                                 std::ranges::any_of(whole, [&](const char* name) { return !test.list(name).empty(); });
    if (!is_judged_whole)
        test.launcher = take_launcher(test.command, std::filesystem::path(folder) / test.value("WORKING_DIRECTORY"));
}

Suite suite_of(const BuildTest& test, const std::string& folder, const Selection& selection) {
    namespace fs = std::filesystem;
    Suite suite{.name = test.name,
                .path = folder,
                .directory = test.value("WORKING_DIRECTORY").empty()
                                 ? fs::path(folder)
                                 : folder / fs::path(test.value("WORKING_DIRECTORY")),
                .project_path = folder,
                .disabled = test.is("DISABLED") ? "disabled" : "",
                .may_run_whole = true};
    read_environment(test, selection, suite);
    suite.attached_files = test.list("ATTACHED_FILES");
    suite.attached_on_failure = test.list("ATTACHED_FILES_ON_FAIL");
    if (!test.command.empty()) {
        const auto& program = test.command.front();
        // CTest has found its own programs, so this is one inside a wrapper, which would look with the test's PATH.
        const auto own_path = suite.environment.contains("PATH") ? suite.environment["PATH"] : std::nullopt;
        const auto on_path = program.contains("/")
                                 ? std::nullopt
                                 : find_program(program, own_path.value_or(environment_variable("PATH")));
        suite.path = on_path.value_or((fs::path(suite.directory) / program).string());
        suite.args.assign(test.command.begin() + 1, test.command.end());
    }
    if (suite.disabled.empty() && (test.command.empty() || access(suite.path.c_str(), X_OK) != 0)) {
        suite.unrunnable = "its program was not found: build it first";
    } else if (Executable(suite.path).is_bare_script()) {
        suite.args.insert(suite.args.begin(), std::exchange(suite.path, "/bin/sh"));
    }
    if (!test.value("TIMEOUT").empty()) {
        const auto timeout = std::strtod(test.value("TIMEOUT").c_str(), nullptr);
        suite.limit = {timeout > 0 ? std::min(timeout, max_timeout_s) : max_timeout_s, true, true};
    }
    auto& rules = suite.rules;
    rules = {.must_fail = test.is("WILL_FAIL"),
             .skip_code = parse_number<int>(test.value("SKIP_RETURN_CODE")),
             .exit_77_skips = false,
             .skip_outranks_patterns = test.is("KNOWS_SKIPS")};
    try {
        rules.pass_patterns = patterns_of(test.list("PASS_REGULAR_EXPRESSION"));
        rules.fail_patterns = patterns_of(test.list("FAIL_REGULAR_EXPRESSION"));
        rules.skip_patterns = patterns_of(test.list("SKIP_REGULAR_EXPRESSION"));
        rules.timer_patterns = patterns_of(test.list("TIMEOUT_AFTER_MATCH"));
        rules.limit_after_match = from_seconds(std::strtod(test.value("LIMIT_AFTER_MATCH").c_str(), nullptr));
    } catch (const UsageError& error) {
        suite.unrunnable = fmt::format("it has a {}", error.what());
    }
    suite.needs.own_host = test.is("RUN_SERIAL");
    suite.needs.processors = std::max<std::size_t>(1, parse_number<std::size_t>(test.value("PROCESSORS")).value_or(1));
    suite.needs.locks = test.list("RESOURCE_LOCK");
    for (const auto& file : test.list("REQUIRED_FILES")) suite.needs.files.push_back(fs::path(suite.directory) / file);
    suite.ties = {test.list("DEPENDS"), test.list("FIXTURES_SETUP"), test.list("FIXTURES_REQUIRED"),
                  test.list("FIXTURES_CLEANUP")};
    return suite;
}

void make_names_unique(std::vector<Suite>& suites) {
    std::set<std::string> taken;
    std::map<std::string, int> copies;
    for (auto& suite : suites) {
        const auto name = suite.name;
        while (!taken.insert(suite.name).second) suite.name = fmt::format("{} ({})", name, ++copies[name] + 1);
    }
}

Chooser::Chooser(const EntryChoice& choice)
    : names_(patterns_of({choice.names})), excluded_names_(patterns_of({choice.excluded_names})),
      labels_(patterns_of(choice.labels)), excluded_labels_(patterns_of(choice.excluded_labels)) {}

bool Chooser::chooses(const std::string& name, const std::vector<std::string>& labels) const {
    const auto matches_a_label = [&](const Pattern& pattern) {
        return std::ranges::any_of(labels, [&](const std::string& label) { return pattern.found_in(label); });
    };
    return (names_.empty() || first_found(names_, name) != nullptr) && first_found(excluded_names_, name) == nullptr &&
           std::ranges::all_of(labels_, matches_a_label) &&
           (excluded_labels_.empty() || !std::ranges::all_of(excluded_labels_, matches_a_label));
}

} // namespace testd
