#include "projects/cmake_wrappers.hpp"

#include "model/text.hpp"

#include <filesystem>

namespace testd {
namespace {

using Words = std::vector<std::string>;

struct Script {
    std::string name;
    std::map<std::string, std::string> variables;
};

/// Of `cmake -DNAME=VALUE... -P SCRIPT`, in all of its spellings.
Script read_script(const Words& command) {
    Script script;
    for (std::size_t index = 1; index < command.size(); ++index) {
        const auto option = command[index].substr(0, 2);
        if (option != "-D" && option != "-P") return {};
        auto value = command[index].substr(command[index].starts_with(option + "=") ? 3 : 2);
        if (value.empty() && index + 1 < command.size()) value = command[++index];
        if (option == "-P") script.name = std::filesystem::path(value).filename();
        if (option == "-D")
            script.variables[value.substr(0, value.find_first_of(":="))] = value.substr(value.find('=') + 1);
    }
    return script;
}

/// Adds the items of a CMake list. A semicolon between square brackets divides nothing.
void add_list(std::string_view list, Words& words) {
    std::string item;
    int depth = 0;
    for (std::size_t index = 0; index <= list.size(); ++index) {
        if (index == list.size() || (list[index] == ';' && depth == 0)) {
            if (!item.empty()) words.push_back(std::exchange(item, {}));
            continue;
        }
        if (list.substr(index).starts_with("\\;")) ++index;
        depth += static_cast<int>(list[index] == '[') - static_cast<int>(list[index] == ']');
        item += list[index];
    }
}

bool is_true(const std::string& value) {
    const auto word = lower_case(value);
    return word == "on" || word == "1" || word == "true" || word == "yes" || word == "y";
}

/// CCCL's script can put compute-sanitizer around the binary, and is then left to do so.
bool asks_for_sanitizer(const Script& script, const BuildTest& test, const Selection& selection) {
    constexpr std::string_view variable = "CCCL_TEST_MODE";
    auto mode = inherited_environment(selection.environment)[std::string(variable)];
    for (const auto& assignment : test.list("ENVIRONMENT")) {
        if (assignment.starts_with(variable)) mode = assignment.substr(assignment.find('=') + 1);
    }
    if (script.variables.contains("MODE")) mode = script.variables.at("MODE");
    return !mode.empty() && mode != "none";
}

/// `cmake -E env NAME=VALUE... COMMAND`
Words inside_env(BuildTest& test) {
    auto word = test.command.begin() + 3;
    Words modifications;
    for (; word != test.command.end() && word->contains("=") && !word->starts_with('-'); ++word) {
        modifications.push_back(std::string(*word).insert(word->find('=') + 1, "set:"));
    }
    if (word != test.command.end() && *word == "--") ++word;
    if (word == test.command.end() || word->starts_with('-')) return {};
    auto& all = test.properties["ENVIRONMENT_MODIFICATION"];
    all.insert(all.end(), modifications.begin(), modifications.end());
    return {word, test.command.end()};
}

/// Empty if the command is no wrapper that is known.
Words inside(BuildTest& test, const Selection& selection) {
    const auto& command = test.command;
    if (command.size() < 3 || std::filesystem::path(command.front()).filename() != "cmake") return {};
    if (command[1] == "-E" && command[2] == "env") return inside_env(test);

    auto script = read_script(command);
    auto& variables = script.variables;
    Words inner;
    if (script.name == "run_gpu_test.cmake" && variables.contains("command_to_run")) {
        add_list(variables["command_to_run"], inner);
        add_list(variables["command_args"], inner);
        // That script's one job is to choose the card.
        test.properties["CHOOSES_CARD"] = {"true"};
    } else if (script.name == "LaunchTest.cmake" && variables.contains("TEST_FILTER")) {
        // gtest_discover_tests has this one in CMake 4.4.0 to 4.4.3.
        add_list(variables["TEST_EXECUTOR"], inner);
        inner.insert(inner.end(), {variables["TEST_EXECUTABLE"], "--gtest_filter=" + variables["TEST_FILTER"],
                                   "--gtest_also_run_disabled_tests"});
        add_list(variables["TEST_EXTRA_ARGS"], inner);
    } else if (script.name == "run_test.cmake" && variables.contains("TEST") && variables.contains("CCCL_SOURCE_DIR") &&
               !asks_for_sanitizer(script, test, selection)) {
        add_list(variables["TEST"], inner);
        add_list(variables["ARGS"], inner);
        if (is_true(variables["ALLOW_RUNNING_NO_TESTS"])) inner.emplace_back("--allow-running-no-tests");
    }
    return inner;
}

} // namespace

bool unwrap(BuildTest& test, const Selection& selection) {
    bool unwrapped = false;
    for (auto inner = inside(test, selection); !inner.empty(); inner = inside(test, selection)) {
        test.command = std::move(inner);
        unwrapped = true;
    }
    return unwrapped;
}

} // namespace testd
