#include "projects/git.hpp"

#include "model/error.hpp"
#include "model/text.hpp"
#include "process/child.hpp"
#include "process/environment.hpp"

#include <filesystem>

namespace testd {
namespace {

/// The lines that it prints, or nothing if it fails.
std::optional<std::vector<std::string>> git(const std::string& folder, std::vector<std::string> args) {
    args.insert(args.begin(), {"git", "--no-optional-locks"});
    const auto output = output_of({std::move(args), current_environment(), folder}, std::chrono::seconds(10));
    if (!output) return std::nullopt;
    const auto lines = split(*output, '\n');
    return std::vector<std::string>(lines.begin(), lines.end());
}

/// CI systems check a commit out with no branch, and name the branch in a variable.
std::string branch_in_ci() {
    for (const char* variable : {"GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME"}) {
        if (auto name = environment_variable(variable); !name.empty()) return name;
    }
    return "";
}

} // namespace

std::string project_of(const RunRequest& request) {
    namespace fs = std::filesystem;
    if (!request.filing.project.empty()) return request.filing.project;
    std::error_code ignored;
    const auto folder = fs::weakly_canonical(fs::current_path(ignored) / request.selection.directory / ".", ignored);
    const auto name = [](const fs::path& path) {
        return (path.has_filename() ? path : path.parent_path()).filename().string();
    };
    const auto target =
        request.selection.targets.empty() ? folder : (folder / request.selection.targets.front()).lexically_normal();
    for (auto place : {folder, target}) {
        for (; place.has_relative_path(); place = place.parent_path()) {
            if (fs::exists(place / ".git", ignored)) return name(place);
        }
    }
    return folder.has_relative_path() ? name(folder) : "default";
}

Revision revision_of(const RunRequest& request) {
    std::vector<std::string> folders{request.selection.directory};
    const auto target = std::filesystem::path(request.selection.directory) / request.selection.targets.front();
    std::error_code ignored;
    const auto folder = std::filesystem::is_directory(target, ignored) ? target : target.parent_path();
    if (!std::filesystem::equivalent(folder, request.selection.directory, ignored)) folders.push_back(folder);
    return find_revision(folders);
}

Revision find_revision(const std::vector<std::string>& folders) {
    for (const auto& folder : folders) {
        const auto lines = git(folder, {"rev-parse", "HEAD", "--abbrev-ref", "HEAD"});
        if (lines && lines->size() == 2)
            return {folder, lines->front(), lines->back() == "HEAD" ? branch_in_ci() : lines->back()};
    }
    return {};
}

bool is_modified(const Revision& revision) {
    return !revision.folder.empty() && !git(revision.folder, {"diff", "--quiet", "HEAD", "--"});
}

std::vector<std::string> merge_base_history(const Revision& revision, const std::string& branch) {
    const auto base = revision.folder.empty() || branch.starts_with('-')
                          ? std::nullopt
                          : git(revision.folder, {"merge-base", "HEAD", branch});
    const auto history =
        base && !base->empty()
            ? git(revision.folder, {"rev-list", "--first-parent", "--max-count=100", base->front(), "--"})
            : std::nullopt;
    if (!history || history->empty()) {
        throw UsageError("git finds no merge base of HEAD and " + branch +
                         ": run in a checkout that has that branch and its history");
    }
    return *history;
}

} // namespace testd
