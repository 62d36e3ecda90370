// The tests of a build folder, as `ctest --show-only=json-v1` describes them. Meson's are put in the same form.
#pragma once

#include "model/request.hpp"
#include "model/suite.hpp"
#include "process/child.hpp"

namespace testd {

struct Resource {
    std::string type;
    std::string id; ///< Empty in a test's requirement.
    int slots = 1;
};

struct BuildTest {
    std::string name;
    std::vector<std::string> command;  ///< Empty if its program was not found.
    std::vector<std::string> launcher; ///< Once it has been taken out of `command`.
    std::map<std::string, std::vector<std::string>, std::less<>> properties; ///< A single value is a list of one.
    std::vector<std::vector<Resource>> resource_groups;
    bool is_discovered = false; ///< No `add_test` in the project's own files made it.

    [[nodiscard]] const std::vector<std::string>& list(std::string_view property) const;
    [[nodiscard]] std::string value(std::string_view property) const;
    [[nodiscard]] bool is(std::string_view property) const { return value(property) == "true"; }
};

/// Throws UsageError.
std::vector<BuildTest> read_description(std::string_view out);

/// Runs a command that prints the description. Throws UsageError, with `folder` in the message.
std::vector<BuildTest> describe_tests(const Command& command, const std::string& folder);

/// The resources in a file of CTest's. Throws UsageError.
std::vector<Resource> read_resource_spec(const std::string& path);

/// What the properties that CTest and Meson share come to. `folder` is the build folder.
Suite suite_of(const BuildTest& test, const std::string& folder, const Selection& selection);

/// Numbers the later ones of suites that share a name.
void make_names_unique(std::vector<Suite>& suites);

/// Whether -R, -E, -L and -LE leave it in, by CTest's rules.
class Chooser {
public:
    explicit Chooser(const EntryChoice& choice);
    [[nodiscard]] bool chooses(const std::string& name, const std::vector<std::string>& labels) const;

private:
    std::vector<Pattern> names_;
    std::vector<Pattern> excluded_names_;
    std::vector<Pattern> labels_;
    std::vector<Pattern> excluded_labels_;
};

/// From its MEASUREMENT.
std::vector<Property> properties_of(const BuildTest& test);

/// Rules that judge the output or the exit code of a whole command need its launcher left in it.
void separate_launcher(BuildTest& test, const std::string& folder);

} // namespace testd
