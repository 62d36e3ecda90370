#include "projects/targets.hpp"

#include "frameworks/adapter.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "projects/build_tests.hpp"
#include "projects/ctest.hpp"
#include "projects/launchers.hpp"
#include "projects/manifest.hpp"
#include "projects/meson.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <filesystem>
#include <set>

namespace testd {
namespace {

namespace fs = std::filesystem;

enum class Kind : std::uint8_t { executable, pytest, ctest, meson, manifest };

struct Target {
    Kind kind;
    fs::path path;
};

void check_selection(const Selection& selection) {
    require(!selection.targets.empty(), "no target was given");
    require(selection.shard.index >= 1 && selection.shard.index <= selection.shard.count,
            "a shard is I/N, with I from 1 to N");
    for (const auto& words : {selection.targets, selection.args, {selection.directory}}) {
        for (const auto& word : words) require(!word.contains('\0'), "a path or argument holds a NUL");
    }
    std::error_code ignored;
    require(fs::path(selection.directory).is_absolute() && fs::is_directory(selection.directory, ignored),
            fmt::format("the working directory {} is not the absolute path of a folder", selection.directory));
    for (const auto& assignment : std::array{selection.environment, selection.variables} | std::views::join) {
        require(assignment.contains("=") && !assignment.starts_with('='), "a variable is given as NAME=VALUE");
    }
    read_launcher(selection.launcher);
    const auto frameworks = framework_names();
    require(selection.framework.empty() || std::ranges::contains(frameworks, selection.framework),
            fmt::format("unknown framework {}: use one of {}", selection.framework, fmt::join(frameworks, ", ")));
}

bool is_pytest_module(const fs::path& file) {
    const auto stem = file.stem().string();
    return file.extension() == ".py" && (stem.starts_with("test_") || stem.ends_with("_test"));
}

/// Run as a script, such a file would pass without running any.
bool only_defines_tests(const fs::path& file) {
    const auto text = "\n" + read_file(file);
    const bool has_tests = text.contains("\ndef test") || text.contains("\nasync def test") ||
                           text.contains("\nclass Test") || text.contains("TestCase):");
    return has_tests && !text.contains("__main__") && !text.contains(".main(") && !text.contains("\ntest");
}

bool configures_pytest(const fs::path& folder) {
    const auto has = [&](const char* name, std::string_view section) {
        std::error_code ignored;
        return fs::is_regular_file(folder / name, ignored) && read_file(folder / name).contains(section);
    };
    return has("pytest.ini", "") || has(".pytest.ini", "") || has("pytest.toml", "") || has(".pytest.toml", "") ||
           has("pyproject.toml", "[tool.pytest") || has("tox.ini", "[pytest]") || has("setup.cfg", "[tool:pytest]");
}

bool is_pytest_folder(const fs::path& folder) {
    std::error_code ignored;
    for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, ignored), end;
         entry != end; entry.increment(ignored)) {
        const auto name = entry->path().filename().string();
        if (is_pytest_module(name) || name == "conftest.py") return true;
        if (name.starts_with('.')) entry.disable_recursion_pending();
    }
    return false;
}

Target find_folder(const fs::path& path, const std::string& word, bool takes_manifest) {
    const auto folder = fs::canonical(path);
    if (is_ctest_folder(folder)) return {Kind::ctest, folder};
    if (is_meson_folder(folder)) return {Kind::meson, folder};
    if (takes_manifest && fs::exists(folder / manifest_name) && !read_manifest(folder / manifest_name).suites.empty())
        return {Kind::manifest, folder / manifest_name};
    require(!fs::exists(folder / "CMakeCache.txt"),
            fmt::format("{} is a CMake build folder with no tests: it needs enable_testing()", word));
    require(configures_pytest(folder) || is_pytest_folder(folder),
            fmt::format(
                "{} is a folder with no tests: name a CTest or Meson build folder, or one with pytest files or a {}",
                word, manifest_name));
    return {Kind::pytest, folder};
}

/// With an upload, the name of the file of settings stands for the text that came with the request.
bool is_uploaded_settings(const fs::path& path, const Selection& selection) {
    const auto& settings = selection.settings;
    return !settings.text.empty() && !settings.file.empty() &&
           path == fs::path(selection.directory) / fs::path(settings.file).filename();
}

Target find_target(const std::string& word, const Selection& selection, bool takes_manifest) {
    if (const auto path = fs::path(selection.directory) / word; takes_manifest && is_uploaded_settings(path, selection))
        return {Kind::manifest, path};
    // pytest takes FILE::NAME.
    const auto node_start = word.contains(".py::") ? word.find(".py::") + 3 : word.size();
    const auto path = fs::path(selection.directory) / word.substr(0, node_start);
    std::error_code error;
    const auto status = fs::status(path, error);
    require(!error, fmt::format("cannot read {}: {}", word, error.message()));
    if (fs::is_directory(status) && std::ranges::contains(selection.args, "--pyargs"))
        return {Kind::pytest, fs::canonical(path)};
    if (fs::is_directory(status)) return find_folder(path, word, takes_manifest);

    // The last part stays as it is: a program may go by the name of its link.
    const auto file = fs::canonical(path.parent_path()) / path.filename();
    if (takes_manifest && lower_case(file.extension().string()) == ".toml") return {Kind::manifest, file};
    const bool is_executable = fs::is_regular_file(status) && access(file.c_str(), X_OK) == 0;
    const bool looks_like_pytest = file.extension() == ".py" && (!is_executable || is_pytest_module(file) ||
                                                                 node_start < word.size() || only_defines_tests(file));
    if (selection.framework.empty() ? looks_like_pytest : selection.framework == "pytest") {
        return {Kind::pytest, file.string() + word.substr(node_start)};
    }
    require(is_executable, fmt::format("{} is not executable", word));
    return {Kind::executable, file};
}

/// A manifest's suite is a request for one target.
Selection selection_for(const ManifestSuite& declared, Selection selection) {
    const auto& settings = declared.settings;
    selection.directory = settings.directory;
    selection.args.insert(selection.args.begin(), settings.args.begin(), settings.args.end());
    if (selection.launcher.empty()) selection.launcher = declared.launcher;
    if (selection.python.empty()) selection.python = settings.python;
    if (!settings.framework.empty()) selection.framework = settings.framework;
    selection.entries.labels.clear();
    selection.entries.excluded_labels.clear();
    return selection;
}

Target find_declared(const ManifestSuite& declared, const Selection& selection) try {
    require(!declared.is_absent, declared.settings.path + " is not in the uploaded folder");
    require(fs::is_directory(declared.settings.directory), declared.settings.directory + " is no folder");
    return find_target(declared.settings.path, selection_for(declared, selection), false);
} catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", declared.place, error.what()));
}

bool chooses_entries(const EntryChoice& choice) {
    return !choice.names.empty() || !choice.excluded_names.empty() || !choice.labels.empty() ||
           !choice.excluded_labels.empty();
}

std::vector<Target> find_targets(const Selection& selection) {
    check_selection(selection);
    std::vector<Target> targets;
    std::set<fs::path> paths;
    for (const auto& word : selection.targets) {
        auto target = find_target(word, selection, true);
        if (paths.insert(target.path).second) targets.push_back(std::move(target));
    }
    require(selection.entries.setup.empty() ||
                std::ranges::any_of(targets, [](const Target& target) { return target.kind >= Kind::meson; }),
            "--setup names a test set-up of a Meson build folder");
    require(!chooses_entries(selection.entries) ||
                std::ranges::any_of(targets, [](const Target& target) { return target.kind >= Kind::ctest; }),
            "-R, -E, -L and -LE choose among the tests of a build folder or a manifest: for cases, use --filter");
    return targets;
}

/// Of any target but a manifest.
std::vector<Suite> suites_of(const Target& target, const Selection& selection) {
    require(selection.launcher.empty() || target.kind < Kind::ctest,
            "the tests of a build folder name their own launcher: in CMake, set TEST_LAUNCHER");
    if (target.kind == Kind::ctest) return read_ctest_folder(target.path, selection);
    if (target.kind == Kind::meson) return read_meson_folder(target.path, selection);
    const auto path = target.path.string();
    const bool is_pytest = target.kind == Kind::pytest;
    Suite suite{.name = is_pytest ? fs::path(path.substr(0, path.find("::"))).filename() : target.path.filename(),
                .path = path,
                .args = selection.args,
                .directory = selection.directory,
                .framework = is_pytest ? "pytest" : selection.framework,
                .python = selection.python,
                .is_bare = is_pytest && target.path == fs::canonical(selection.directory)};
    put_under_launcher(read_launcher(selection.launcher), suite);
    return {suite};
}

void apply_settings(const ManifestSuite& declared, Suite& suite) {
    const auto& settings = declared.settings;
    suite.needs.locks.append_range(settings.needs.locks);
    suite.needs.pool = declared.place;
    suite.needs.pool_size = declared.jobs;
    for (const auto& [name, value] : settings.environment) suite.environment[name] = value;
    if (settings.limit) suite.limit = settings.limit;
    suite.split = settings.split;
    suite.isolated = settings.isolated;
    suite.expectations = settings.expectations;
    suite.needs.gpus = std::max(suite.needs.gpus, settings.needs.gpus);
    suite.needs.gpu_memory = settings.needs.gpu_memory;
    suite.needs.own_card = settings.needs.own_card;
}

/// Keeps apart the names and the fixtures of several targets. Each group is named as its path is from `directory`.
std::vector<Suite> join(std::vector<std::pair<fs::path, std::vector<Suite>>> groups, const std::string& directory) {
    std::unordered_map<std::string, int> uses;
    for (const auto& [path, suites] : groups) {
        for (const auto& suite : suites) ++uses[suite.name];
    }
    std::vector<Suite> all;
    for (auto& [path, suites] : groups) {
        const auto label = path.lexically_proximate(directory).string();
        const auto file_name = path.filename().string();
        const auto rename = [&](std::string& name) {
            if (uses[name] > 1) name = name == file_name ? label : fmt::format("{}/{}", label, name);
        };
        for (auto& suite : suites) {
            rename(suite.name);
            std::ranges::for_each(suite.ties.after, rename);
            for (auto* fixtures : {&suite.ties.sets_up, &suite.ties.fixtures, &suite.ties.cleans_up}) {
                for (auto& fixture : *fixtures) fixture = fmt::format("{} {}", label, fixture);
            }
            all.push_back(std::move(suite));
        }
    }
    make_names_unique(all);
    return all;
}

std::vector<Suite> declared_suites(const ManifestSuite& declared, const Target& target, const Selection& selection) {
    auto suites = suites_of(target, selection);
    for (auto& suite : suites) {
        apply_settings(declared, suite);
        const auto& name = declared.settings.name;
        if (target.kind < Kind::ctest && !name.empty()) suite.name = name;
    }
    return suites;
}

/// A target that the settings declare, or that lies in a folder of pytest's that they declare, runs as declared.
std::vector<Suite> named_suites(const Target& target, const Manifest& settings, const Selection& selection) {
    const auto path = target.path.string();
    const fs::path file = path.contains(".py::") ? path.substr(0, path.find(".py::") + 3) : path;
    const auto declared = std::ranges::find_if(settings.suites, [&](const ManifestSuite& each) {
        std::error_code ignored;
        const fs::path own = each.settings.path;
        const auto place = fs::is_directory(own, ignored)
                               ? fs::weakly_canonical(own, ignored)
                               : fs::weakly_canonical(own.parent_path(), ignored) / own.filename();
        return place == file || (target.kind == Kind::pytest && lies_in(file.native(), place.native()));
    });
    if (declared == settings.suites.end()) return suites_of(target, selection);
    auto own = selection_for(*declared, selection);
    own.entries = selection.entries;
    return declared_suites(*declared, target, own);
}

Manifest manifest_at(const fs::path& path, const Selection& selection) {
    auto manifest = is_uploaded_settings(path, selection) ? settings_of(selection) : read_manifest(path);
    require(!manifest.suites.empty(), fmt::format("{} has no [[suite]]", path.string()));
    return manifest;
}

std::vector<Suite> manifest_suites(const fs::path& path, const Selection& selection) {
    const Chooser chooser(selection.entries);
    const Chooser label_chooser(
        {.labels = selection.entries.labels, .excluded_labels = selection.entries.excluded_labels});
    auto manifest = manifest_at(path, selection);
    const auto quarantine = std::make_shared<const Quarantine>(std::move(manifest.quarantine));
    std::vector<std::pair<fs::path, std::vector<Suite>>> groups;
    for (const auto& declared : manifest.suites) {
        const auto& settings = declared.settings;
        auto name = settings.name.empty() ? fs::path(settings.path).filename().string() : settings.name;
        if (name == ".") name = fs::path(settings.path).parent_path().filename();
        // In a build folder, -R and -E choose among its own tests.
        const bool is_build = is_ctest_folder(settings.path) || is_meson_folder(settings.path);
        if (!(is_build ? label_chooser : chooser).chooses(name, declared.labels)) continue;
        const auto target = find_declared(declared, selection);
        auto suites = declared_suites(declared, target, selection_for(declared, selection));
        for (auto& suite : suites) {
            if (!is_build && !name.empty()) suite.name = name;
            suite.project_path = path;
            suite.quarantine = quarantine;
        }
        groups.emplace_back(target.path, std::move(suites));
    }
    return join(std::move(groups),
                is_uploaded_settings(path, selection) ? selection.directory : path.parent_path().string());
}

} // namespace

std::vector<std::string> implied_targets(const Selection& selection) {
    if (!settings_of(selection).suites.empty()) return {selection.settings.file};
    const bool is_pytest = configures_pytest(selection.directory) || std::ranges::contains(selection.args, "--pyargs");
    return is_pytest ? std::vector<std::string>{"."} : std::vector<std::string>{};
}

void check_targets(const Selection& selection) {
    const Chooser patterns_are_well_formed(selection.entries);
    settings_of(selection);
    for (const auto& [kind, path] : find_targets(selection)) {
        if (kind == Kind::manifest) manifest_at(path, selection);
        if (kind != Kind::pytest) continue;
        const auto program = selection.python.empty() ? "pytest" : selection.python;
        const bool is_path = program.contains('/');
        require(is_path ? access((fs::path(selection.directory) / program).c_str(), X_OK) == 0
                        : find_program(program, inherited_environment(selection.environment)["PATH"]).has_value(),
                fmt::format("{} needs {}, and {}", path.string(), program,
                            is_path ? "that is no program" : "there is none on PATH"));
    }
}

std::vector<Suite> resolve_targets(const Selection& selection) {
    std::vector<std::pair<fs::path, std::vector<Suite>>> groups;
    std::optional<std::size_t> pytest_group;
    auto settings = settings_of(selection);
    const auto quarantine = std::make_shared<const Quarantine>(std::move(settings.quarantine));
    for (const auto& target : find_targets(selection)) {
        // One pytest takes them all, so that their imports are paid for once.
        if (target.kind == Kind::pytest && pytest_group) {
            auto& suite = groups[*pytest_group].second.front();
            suite.name = "pytest";
            suite.is_bare = false;
            suite.args.insert(suite.args.end() - std::ssize(selection.args), target.path);
            continue;
        }
        if (target.kind == Kind::pytest) pytest_group = groups.size();
        groups.emplace_back(target.path, target.kind == Kind::manifest ? manifest_suites(target.path, selection)
                                                                       : named_suites(target, settings, selection));
        for (auto& suite : groups.back().second) {
            if (!suite.quarantine) suite.quarantine = quarantine;
        }
    }
    const bool has_suites = std::ranges::any_of(groups, [](const auto& group) { return !group.second.empty(); });
    for (const auto& [path, suites] : groups) {
        require(!suites.empty() || !has_suites || chooses_entries(selection.entries),
                fmt::format("{} has no tests", path.string()));
    }
    return join(std::move(groups), selection.directory);
}

} // namespace testd
