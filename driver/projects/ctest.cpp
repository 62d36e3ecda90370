#include "projects/ctest.hpp"

#include "frameworks/adapter.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "projects/cmake_wrappers.hpp"
#include "projects/launchers.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <set>

namespace testd {
namespace {

namespace fs = std::filesystem;

constexpr const char* test_file = "CTestTestfile.cmake";

class TemporaryFolder {
public:
    TemporaryFolder() : path_(fs::temp_directory_path() / "gpu-testd-XXXXXX") {
        if (mkdtemp(path_.data()) == nullptr) throw_errno("make " + path_);
    }
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    TemporaryFolder(TemporaryFolder&&) = delete;
    TemporaryFolder& operator=(TemporaryFolder&&) = delete;
    ~TemporaryFolder() {
        std::error_code ignored;
        fs::remove_all(path_, ignored);
    }

    [[nodiscard]] const std::string& path() const { return path_; }

private:
    std::string path_;
};

/// The one that configured the folder understands its files best.
std::string ctest_program(const std::string& folder, std::string_view cache) {
    std::string recorded(cmake_setting(cache, "CMAKE_CTEST_COMMAND"));
    if (access(recorded.c_str(), X_OK) == 0) return recorded;
    if (auto found = find_program("ctest", environment_variable("PATH"))) return std::move(*found);
    throw UsageError(fmt::format("{} is a CMake build folder, and there is no ctest on PATH to read it", folder));
}

/// CTest would leave out, with no word, the tests of a build that has several configurations and was told none of them.
void check_configuration(const std::string& folder, std::string_view cache, const std::string& wanted) {
    const auto generator = cmake_setting(cache, "CMAKE_GENERATOR");
    const auto known = cmake_setting(cache, "CMAKE_CONFIGURATION_TYPES");
    if (!generator.contains("Multi-Config") || (";" + lower_case(known) + ";").contains(";" + lower_case(wanted) + ";"))
        return;
    throw UsageError(fmt::format("{} has several configurations: give -C with one of {}", folder,
                                 fmt::join(split(known, ';'), ", ")));
}

void write_script(const std::string& path, const std::string& text) {
    write_all(Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR), "make " + path), text,
              "write " + path);
}

/// Has CTest print each command that it would run before or after the tests, as its variable and its words.
constexpr const char* print_custom_commands = R"cmake(
string(ASCII 31 gap)
foreach(moment CTEST_CUSTOM_PRE_TEST CTEST_CUSTOM_POST_TEST)
  foreach(command IN LISTS ${moment})
    separate_arguments(words UNIX_COMMAND "${command}")
    string(REPLACE ";" "${gap}" words "${words}")
    file(APPEND "${CMAKE_CURRENT_LIST_DIR}/commands" "${moment}${gap}${words}\n")
  endforeach()
  unset(${moment})
endforeach()
)cmake";

/// They become a fixture that every test requires, in their order.
void add_custom_commands(std::string_view lines, std::vector<BuildTest>& tests) {
    const std::vector<std::string> fixture{"CTEST_CUSTOM"};
    if (lines.empty() || tests.empty()) return;
    for (auto& test : tests) test.properties["FIXTURES_REQUIRED"].append_range(fixture);
    std::vector<std::string> earlier;
    for (const auto line : split(lines, '\n')) {
        const auto words = split(line, '\x1f') | std::ranges::to<std::vector<std::string>>();
        if (words.size() < 2) continue;
        BuildTest test{.name = fmt::to_string(fmt::join(words, " ")), .command = {words.begin() + 1, words.end()}};
        test.properties[words[0] == "CTEST_CUSTOM_PRE_TEST" ? "FIXTURES_SETUP" : "FIXTURES_CLEANUP"] = fixture;
        test.properties["DEPENDS"] = std::exchange(earlier, {test.name});
        tests.push_back(std::move(test));
    }
}

/// CTest selects, so that the options mean just what they do there, and bring their fixtures along.
std::vector<BuildTest> ask_ctest(const std::string& folder, const Selection& selection) {
    const auto cache = read_file(folder + "/CMakeCache.txt");
    check_configuration(folder, cache, selection.entries.configuration);
    // Even to list, CTest overwrites the log of its last run in the folder where it starts.
    const TemporaryFolder start;
    write_script(start.path() + "/" + test_file, fmt::format("subdirs([==[{}]==])\n", folder));
    const auto custom =
        folder + (fs::exists(folder + "/CTestCustom.cmake") ? "/CTestCustom.cmake" : "/CTestCustom.ctest");
    write_script(start.path() + "/CTestCustom.cmake",
                 fmt::format("include([==[{}]==] OPTIONAL){}", custom, print_custom_commands));

    Command command{{ctest_program(folder, cache), "--show-only=json-v1"},
                    inherited_environment(selection.environment),
                    start.path()};
    const auto add = [&](const char* option, const std::string& value) {
        if (!value.empty()) command.argv.insert(command.argv.end(), {option, value});
    };
    const auto& choice = selection.entries;
    add("-R", choice.names);
    add("-E", choice.excluded_names);
    add("-C", choice.configuration);
    for (const auto& label : choice.labels) add("-L", label);
    for (const auto& label : choice.excluded_labels) add("-LE", label);
    auto tests = describe_tests(command, folder);
    add_custom_commands(read_file(start.path() + "/commands"), tests);
    return tests;
}

std::vector<Resource> resources_of(const std::string& folder) {
    const auto text = read_file(folder + "/" + test_file);
    const auto path = fs::path(folder) / between(text, "\nset(CTEST_RESOURCE_SPEC_FILE \"", "\"").value_or("");
    return fs::is_regular_file(path) ? read_resource_spec(path) : std::vector<Resource>{};
}

/// The project's limit for a test that has none.
std::optional<double> usual_timeout(const std::string& folder) {
    const auto settings = read_file(folder + "/DartConfiguration.tcl");
    const auto seconds = std::strtod(std::string(between(settings, "\nTimeOut:", "\n").value_or("")).c_str(), nullptr);
    return seconds > 0 ? std::optional(std::min(seconds, max_timeout_s)) : std::nullopt;
}

/// GPUs come from the scheduler. Of any other type a test gets the smallest that fit, and a lock on the type.
/// `lack` starts the reason of a test that finds none. If it is empty, such a test runs without.
void read_resource_groups(const BuildTest& test, std::vector<Resource> spec, const std::string& lack, Suite& suite) {
    constexpr int percent = 100;
    const auto is_gpu = [](const Resource& resource) { return resource.type == "gpus" || resource.type == "gpu"; };
    const auto listed_gpu = std::ranges::find_if(spec, is_gpu);
    const double capacity = listed_gpu != spec.end() ? std::max(1, listed_gpu->slots) : percent;
    std::ranges::stable_sort(spec, {}, &Resource::slots);
    const bool tells = !test.is("CHOOSES_CARD");

    auto& needs = suite.needs;
    for (const auto& [group, resources] : std::views::enumerate(test.resource_groups)) {
        const auto prefix = fmt::format("CTEST_RESOURCE_GROUP_{}", group);
        std::vector<std::string> types;
        for (const auto& wanted : resources) {
            auto variable = fmt::format("{}_{}", prefix, wanted.type);
            std::ranges::transform(variable, variable.begin(),
                                   [](unsigned char letter) { return std::toupper(letter); });
            const auto fit = std::ranges::find_if(spec, [&](const Resource& resource) {
                return resource.type == wanted.type && resource.slots >= wanted.slots;
            });
            if (is_gpu(wanted)) {
                ++needs.gpus;
                needs.gpu_share = std::max(needs.gpu_share, std::min(1.0, wanted.slots / capacity));
                if (tells) needs.gpu_variables.push_back({variable, wanted.slots});
            } else if (fit != spec.end()) {
                fit->slots -= wanted.slots;
                needs.locks.push_back("resource " + wanted.type);
                auto& given = suite.environment[variable];
                given = fmt::format("{}id:{},slots:{}", given ? *given + ";" : "", fit->id, wanted.slots);
            } else {
                if (!lack.empty()) suite.unrunnable = lack + wanted.type;
                continue;
            }
            if (!std::ranges::contains(types, wanted.type)) types.push_back(wanted.type);
        }
        if (!tells || types.empty()) continue;
        suite.environment[prefix] = fmt::to_string(fmt::join(types, ","));
        suite.environment["CTEST_RESOURCE_GROUP_COUNT"] = std::to_string(test.resource_groups.size());
    }
}

std::string unescaped(std::string_view spec) {
    std::string name;
    for (std::size_t index = 0; index < spec.size(); ++index) {
        name += spec[spec[index] == '\\' && index + 1 < spec.size() ? ++index : index];
    }
    return name;
}

/// If a framework's discovery made the test, returns its case's name, and leaves the arguments that all its cases
/// share.
std::optional<std::string> take_case(BuildTest& test, std::string_view framework) {
    auto& command = test.command;
    const auto selector = command[1];
    const auto value = selector.substr(selector.find('=') + 1);
    std::optional<std::string> name;
    if (framework == "gtest" && selector.starts_with("--gtest_filter=") &&
        value.find_first_of("*?:") == std::string::npos) {
        name = value;
        // GoogleTest's own report tells of a skip.
        if (std::erase(test.properties["SKIP_REGULAR_EXPRESSION"], R"(\[  SKIPPED \])") > 0)
            test.properties["KNOWS_SKIPS"] = {"true"};
    } else if (framework == "doctest" && selector.starts_with("--test-case=") && test.name.contains(unescaped(value))) {
        name = unescaped(value);
    } else if (framework.starts_with("catch2") && test.name.contains(trim(unescaped(selector)))) {
        name = unescaped(selector);
    }
    if (!name) return std::nullopt;
    command.erase(command.begin() + 1);
    // A report file for each case would keep them apart.
    std::erase_if(command, [](const std::string& word) {
        constexpr std::array report_options{"--gtest_output=", "--out=", "--out ", "--reporter "};
        return word.empty() ||
               std::ranges::any_of(report_options, [&](const char* option) { return word.starts_with(option); });
    });
    // Discovery may have taken hidden cases too.
    if (framework.starts_with("catch2")) command.emplace_back("*");
    if (framework == "catch2" && test.value("SKIP_RETURN_CODE") == "4") test.properties["KNOWS_SKIPS"] = {"true"};
    return name;
}

/// A test that only has a program list its cases, or print its help.
bool asks_for_no_cases(const BuildTest& test) {
    return std::ranges::any_of(test.command, [](std::string_view word) {
        return word == "--help" || word.starts_with("--list-") || word.starts_with("--gtest_list_tests") ||
               word.starts_with("--benchmark_list_tests");
    });
}

/// Equal for the entries that can share a child.
std::string batch_key(BuildTest test) {
    for (const auto* own : {"DISABLED", "LABELS", "COST", "DEF_SOURCE_LINE", "MEASUREMENT"}) test.properties.erase(own);
    return fmt::format("{} {} {}", test.launcher, test.command, test.properties);
}

class SuiteMaker {
public:
    SuiteMaker(const std::string& folder, const Selection& selection, bool generates_spec)
        : folder_(folder), selection_(&selection), spec_(resources_of(folder)), timeout_s_(usual_timeout(folder)) {
        if (!spec_.empty()) lack_ = "the resource specification has too few ";
        if (generates_spec) lack_ = "a generated resource specification is not read, and it needs ";
    }

    void add(BuildTest test) {
        const bool was_wrapped = unwrap(test, *selection_);
        separate_launcher(test, folder_);
        const auto name = test.name;
        const bool disabled = test.is("DISABLED");
        const bool has_role = !test.list("FIXTURES_SETUP").empty() || !test.list("FIXTURES_CLEANUP").empty();
        const bool stays_whole = has_role || asks_for_no_cases(test) || test.is("WILL_FAIL") ||
                                 !test.list("PASS_REGULAR_EXPRESSION").empty() ||
                                 !test.list("TIMEOUT_AFTER_MATCH").empty() || needs_console(test);
        const bool may_be_case =
            test.is_discovered && !stays_whole && selection_->framework != "plain" && test.command.size() > 1;
        const auto case_name = may_be_case ? take_case(test, framework_of(test.command.front())) : std::nullopt;

        auto index = suites_.size();
        if (case_name) {
            // A binary can be discovered twice, and a child runs each case once.
            const auto key = batch_key(test);
            index =
                batches_.try_emplace(fmt::format("{} {}", key, discoveries_[{key, *case_name}]++), index).first->second;
            test.name = fs::path(test.command.front()).filename();
            test.properties.erase("DISABLED");
        }
        if (index == suites_.size()) {
            auto& suite = suites_.emplace_back(suite_of(test, folder_, *selection_));
            read_resource_groups(test, spec_, lack_, suite);
            if (!suite.limit && timeout_s_) suite.limit = {.seconds = *timeout_s_, .covers_unit = true};
            suite.environment.emplace("CTEST_INTERACTIVE_DEBUG_MODE", "1");
            if (const auto& chosen = selection_->entries.configuration; !chosen.empty())
                suite.environment.emplace("CMAKE_CONFIG_TYPE", chosen);
            suite.may_run_whole = !case_name;
            if (!case_name) suite.properties = properties_of(test);
            suite.framework = stays_whole ? "plain" : selection_->framework;
            put_under_launcher(test.launcher, suite);
            // To CTest, a wrapper exits with an error whatever its binary died of.
            suite.rules.signal_is_failure = was_wrapped && suite.rules.judge_whole();
            if (!has_role) suite.args.insert(suite.args.end(), selection_->args.begin(), selection_->args.end());
        }
        if (case_name) suites_[index].entries.push_back({name, *case_name, disabled, properties_of(test)});
        suite_of_test_.emplace(name, index);
    }

    std::vector<Suite> finish() && {
        make_names_unique(suites_);
        for (auto& suite : suites_) {
            std::set<std::string> earlier;
            for (const auto& test : suite.ties.after) {
                const auto found = suite_of_test_.find(test);
                if (found != suite_of_test_.end()) earlier.insert(suites_[found->second].name);
            }
            suite.ties.after.assign(earlier.begin(), earlier.end());
        }
        return std::move(suites_);
    }

private:
    /// A fail pattern is written for what the framework prints, and these two have one reporter, which would be ours.
    bool needs_console(const BuildTest& test) {
        if (test.list("FAIL_REGULAR_EXPRESSION").empty() || test.command.empty()) return false;
        const auto framework = framework_of(test.command.front());
        return framework == "doctest" || framework == "catch2-v2";
    }

    std::string_view framework_of(const std::string& program) {
        const auto [entry, is_new] = frameworks_.try_emplace(program);
        if (is_new) entry->second = recognise(Executable(program));
        return entry->second;
    }

    std::string folder_;
    const Selection* selection_;
    std::vector<Resource> spec_;
    std::string lack_;
    std::optional<double> timeout_s_;
    std::vector<Suite> suites_;
    std::map<std::pair<std::string, std::string>, std::size_t> discoveries_; ///< How often each case of a batch came.
    std::map<std::string, std::size_t> batches_;
    std::unordered_map<std::string, std::size_t> suite_of_test_;
    std::unordered_map<std::string, std::string_view> frameworks_;
};

} // namespace

std::string_view cmake_setting(std::string_view cache, std::string_view name) {
    const auto type_and_value = between(cache, fmt::format("\n{}:", name), "\n").value_or("");
    return trim(between(type_and_value, "=", "\n").value_or(""));
}

bool is_ctest_folder(const std::string& folder) { return fs::exists(fs::path(folder) / test_file); }

std::vector<Suite> read_ctest_folder(const std::string& folder, const Selection& selection) {
    auto tests = ask_ctest(folder, selection);
    SuiteMaker maker(folder, selection, std::ranges::any_of(tests, [](const BuildTest& test) {
                         return !test.list("GENERATED_RESOURCE_SPEC_FILE").empty();
                     }));
    for (auto& test : tests) maker.add(std::move(test));
    return std::move(maker).finish();
}

} // namespace testd
