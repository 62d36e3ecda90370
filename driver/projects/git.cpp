#include "projects/git.hpp"

#include "model/text.hpp"
#include "process/child.hpp"
#include "process/environment.hpp"
#include "projects/building.hpp"

namespace testd {
namespace {

/// Nothing if it fails.
std::optional<std::string> git_output(const std::string& folder, std::vector<std::string> args) {
    args.insert(args.begin(), {"git", "--no-optional-locks"});
    return output_of({std::move(args), current_environment(), folder}, std::chrono::seconds(10));
}

/// The lines that it prints, or nothing if it fails.
std::optional<std::vector<std::string>> git(const std::string& folder, std::vector<std::string> args) {
    const auto output = git_output(folder, std::move(args));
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

/// One record of `rev-list --header`: the id, and then the commit as git stores it.
Commit read_commit(std::string_view record) {
    const auto head = record.substr(0, record.find("\n\n"));
    Commit commit{.id = std::string(first_line(head).substr(0, head.find(' ')))};
    for (const auto line : split(head, '\n')) {
        if (line.starts_with("parent ")) commit.parents.emplace_back(line.substr(line.find(' ') + 1));
        if (!line.starts_with("committer ")) continue;
        const auto seconds = between(line.substr(line.rfind('>') + 1), " ", " ").value_or("");
        commit.time = Timestamp(std::chrono::seconds(parse_number<std::uint32_t>(seconds).value_or(0)));
    }
    return commit;
}

} // namespace

std::filesystem::path checkout_around(std::filesystem::path path) {
    std::error_code ignored;
    for (; path.has_relative_path(); path = path.parent_path()) {
        if (std::filesystem::exists(path / ".git", ignored)) return path;
    }
    return {};
}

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
    for (const auto& place : {folder, target}) {
        if (const auto checkout = checkout_around(place); !checkout.empty()) return name(checkout);
    }
    return folder.has_relative_path() ? name(folder) : "default";
}

Revision revision_of(const RunRequest& request) {
    std::vector<std::string> folders{request.selection.directory};
    const auto target = std::filesystem::path(request.selection.directory) / request.selection.targets.front();
    std::error_code ignored;
    const auto folder = std::filesystem::is_directory(target, ignored) ? target : target.parent_path();
    if (!std::filesystem::equivalent(folder, request.selection.directory, ignored)) folders.push_back(folder);
    auto revision = find_revision(folders);
    revision.commits = ancestry_of(revision, request.filing.commit);
    revision.can_build = !revision.folder.empty() && can_build(request.selection);
    return revision;
}

Revision find_revision(const std::vector<std::string>& folders) {
    for (const auto& folder : folders) {
        const auto lines = git(folder, {"rev-parse", "--show-toplevel", "HEAD", "--abbrev-ref", "HEAD"});
        if (lines && lines->size() == 3)
            return {lines->front(), lines->at(1), lines->back() == "HEAD" ? branch_in_ci() : lines->back()};
    }
    return {};
}

std::vector<Commit> ancestry_of(const Revision& revision, const std::string& commit) {
    if (revision.folder.empty() || commit.starts_with('-')) return {};
    // Unlike --parents, --header shows the parents that a shallow clone has cut off.
    const auto start = (commit.empty() ? revision.commit : commit) + "^{commit}";
    const auto output =
        git_output(revision.folder, {"rev-list", "--header", "-n", std::to_string(ancestry_depth), start, "--"});
    if (!output) return {};
    return split(*output, '\0') | std::views::transform(read_commit) | std::ranges::to<std::vector>();
}

void file_under(Provenance& provenance, const Revision& revision, const Filing& filing) {
    provenance.commit = filing.commit.empty() ? revision.commit : filing.commit;
    provenance.branch = filing.branch.empty() ? revision.branch : filing.branch;
    provenance.checkout = revision.folder;
    provenance.can_build = revision.can_build;
    provenance.commits = revision.commits;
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
    return history.value_or(std::vector<std::string>{});
}

} // namespace testd
