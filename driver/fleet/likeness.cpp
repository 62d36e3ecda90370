#include "fleet/likeness.hpp"

#include "impact/digest.hpp"
#include "model/text.hpp"

#include <fmt/ranges.h>

#include <filesystem>
#include <fstream>
#include <set>

namespace testd {
namespace {

namespace fs = std::filesystem;

class Contents {
public:
    /// What tells the suite's program from another build of it. The system's own programs may differ between hosts.
    Digest of_suite(const Suite& suite, const fs::path& directory) {
        const fs::path path = suite.path.substr(0, suite.path.find("::"));
        const auto project = folder_of(suite.project_path).lexically_normal();
        const auto belongs = [&](const fs::path& file) {
            return lies_in(file.native(), project.native()) || lies_in(file.native(), directory.native());
        };
        Digest digest = project.empty() || belongs(path) ? of(path, is_test_module) : 0;
        for (const auto& arg : suite.args) {
            const auto file = (fs::path(suite.directory) / arg).lexically_normal();
            const auto extension = file.extension();
            if ((extension == ".py" || extension == ".sh") && belongs(file)) digest += of(file, is_test_module);
        }
        return digest;
    }

    /// Of a file; or of those below a folder that `chooses` takes, in any order.
    Digest of(const fs::path& path, bool (*chooses)(const std::string&)) {
        const auto [entry, is_new] = known_.try_emplace({path, chooses == is_library});
        if (!is_new) return entry->second;
        std::error_code error;
        if (!fs::is_directory(path, error)) return entry->second = of_file(path);
        for (fs::recursive_directory_iterator at(path, fs::directory_options::skip_permission_denied, error), end;
             at != end; at.increment(error)) {
            const auto name = at->path().filename().string();
            if (name.starts_with('.') || (at->is_directory(error) && fs::exists(at->path() / "pyvenv.cfg", error))) {
                at.disable_recursion_pending();
            } else if (chooses(name) && !at->is_symlink(error)) {
                entry->second += of_file(at->path());
            }
        }
        return entry->second;
    }

    static bool is_library(const std::string& name) { return name.ends_with(".so") || name.contains(".so."); }

    static bool is_test_module(const std::string& name) {
        return name == "conftest.py" || name.ends_with("_test.py") ||
               (name.starts_with("test_") && name.ends_with(".py"));
    }

private:
    static fs::path folder_of(const fs::path& path) {
        std::error_code ignored;
        return fs::is_directory(path, ignored) ? path : path.parent_path();
    }

    static Digest of_file(const fs::path& path) {
        std::error_code ignored;
        if (!fs::is_regular_file(path, ignored)) return 0;
        std::ifstream file(path, std::ios::binary);
        std::string part(std::size_t{1} << 18U, '\0');
        Digest digest = 0;
        while (file.read(part.data(), std::ssize(part)).gcount() > 0)
            digest = digest_of({part.data(), static_cast<std::size_t>(file.gcount())}, digest);
        return digest;
    }

    std::map<std::pair<fs::path, bool>, Digest> known_;
};

/// The host's own folder becomes ".".
std::string spell_words(const std::vector<std::string>& words, const std::string& directory) {
    auto text = fmt::to_string(fmt::join(words, " "));
    for (std::size_t found = 0; directory.size() > 1 && (found = text.find(directory)) != std::string::npos;)
        text.replace(found, directory.size(), ".");
    return text;
}

using CaseNames = std::set<std::pair<std::string_view, std::string_view>>;

CaseNames names_in(const Plan& plan) {
    CaseNames names;
    for (const auto& planned : plan.suites) {
        for (const auto& each : planned.cases) names.emplace(planned.suite.name, each.name);
    }
    return names;
}

void name_missing(std::vector<std::string>& found, const CaseNames& these, const CaseNames& from,
                  std::string_view who) {
    std::vector<CaseNames::value_type> missing;
    std::ranges::set_difference(these, from, std::back_inserter(missing));
    if (missing.empty()) return;
    found.push_back(fmt::format("only {} has {} of {}{}", who, missing.front().second, missing.front().first,
                                missing.size() > 1 ? ", and " + count_of(missing.size() - 1, "more case") : ""));
}

} // namespace

std::vector<Trait> traits_of(const RunRequest& request, const std::string& commit, const Plan& plan) {
    const auto& [selection, policy, filing, placement] = request;
    const auto words = [&](const std::vector<std::string>& all) { return spell_words(all, selection.directory); };
    const auto on = [](bool is_given) { return is_given ? "given" : ""; };
    std::vector<Trait> traits{
        {"the commit", commit},
        {"--filter", words(selection.filters)},
        {"--exclude", words(selection.excludes)},
        {"what follows --", words(selection.args)},
        {"--launcher", words({selection.launcher})},
        {"--changed", on(selection.changed)},
        {"--whole-units", on(selection.whole_units)},
        {"--expect-fault", words(policy.expected_faults)},
        {"--isolate", std::string(name_of(policy.isolation))},
        {"--split", on(policy.split)},
        {"--repeat", std::to_string(policy.repeat)},
        {"--retries", std::to_string(policy.most_retries())},
        {"--timeout", policy.timeout_s ? fmt::to_string(*policy.timeout_s) : ""},
        {"--fail-fast", on(policy.fail_fast)},
        {"--allow-flaky", on(policy.allow_flaky)},
        {"--sanitize", std::string(policy.sanitizer ? name_of(*policy.sanitizer) : "")},
        {"--baseline", policy.baseline},
    };
    Contents contents;
    std::set<std::string> builds;
    const auto spell = [](Digest digest) { return fmt::format("{:016x}", digest); };
    for (const auto& planned : plan.suites) {
        const auto& suite = planned.suite;
        traits.push_back({"the build of " + suite.name, spell(contents.of_suite(suite, selection.directory))});
        std::error_code ignored;
        if (fs::is_directory(suite.project_path, ignored)) builds.insert(suite.project_path);
    }
    Digest libraries = 0;
    for (const auto& folder : builds) libraries += contents.of(folder, Contents::is_library);
    traits.push_back({"the build of the shared libraries", spell(libraries)});
    return traits;
}

std::vector<std::string> differences(const Proposal& run, const Proposal& host) {
    constexpr std::size_t most = 6;
    std::vector<std::string> found;
    std::map<std::string_view, std::string_view> theirs;
    for (const auto& [name, value] : run.traits) theirs[name] = value;
    const auto shown = [](std::string_view value) { return value.empty() ? "not given" : value.substr(0, 200); };
    for (const auto& [name, value] : host.traits) {
        const auto other = theirs.find(name);
        // A copy of a build need not lie in a checkout.
        if (other == theirs.end() || (name == "the commit" && (value.empty() || other->second.empty()))) continue;
        if (other->second != value && found.size() < most)
            found.push_back(fmt::format("{} is {} here, and {} in the run", name, shown(value), shown(other->second)));
    }
    const auto of_run = names_in(run.plan);
    const auto of_host = names_in(host.plan);
    name_missing(found, of_host, of_run, "this host");
    name_missing(found, of_run, of_host, "the run");
    return found;
}

} // namespace testd
