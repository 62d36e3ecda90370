#include "cli/upload.hpp"

#include "http/files.hpp"
#include "model/error.hpp"
#include "projects/ctest.hpp"
#include "projects/git.hpp"
#include "projects/manifest.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

namespace fs = std::filesystem;

/// A path may be given from the working folder, or from the upload's.
std::string within(const fs::path& folder, const std::string& given) {
    const auto absolute = fs::absolute(given).lexically_normal();
    std::error_code ignored;
    // The last part stays as it is: a program may go by the name of its link.
    const auto from_here =
        (fs::weakly_canonical(absolute.parent_path(), ignored) / absolute.filename()).lexically_relative(folder);
    for (const auto& path :
         {from_here, fs::weakly_canonical(absolute, ignored).lexically_relative(folder), fs::path(given)}) {
        if (stays_inside(path) && fs::exists(folder / path, ignored)) return path;
    }
    throw UsageError(fmt::format("{} is not in the uploaded folder {}", given, folder.string()));
}

} // namespace

std::vector<std::string> upload_targets(const Selection& selection, const std::string& upload) {
    return {settings_of(selection).suites.empty() ? fs::absolute(upload).string() : selection.settings.file};
}

fs::path move_into_upload(Submission& submission, const std::string& upload) {
    auto& request = submission.request;
    std::error_code error;
    const auto folder = fs::canonical(upload, error);
    if (error || !fs::is_directory(folder)) throw UsageError("--upload takes a folder, which " + upload + " is not");
    if (request.selection.targets.empty()) request.selection.targets = upload_targets(request.selection, folder);
    const auto revision = find_revision({request.selection.directory, folder});
    request.filing.project = project_of(request);
    if (request.filing.commit.empty()) request.filing.commit = revision.commit;
    if (request.filing.branch.empty()) request.filing.branch = revision.branch;
    request.filing.modified = is_modified(revision);
    submission.commits = ancestry_of(revision, request.filing.commit);
    auto& settings = request.selection.settings;
    settings.upload_folder = folder;
    // An empty text would send the daemon to look for the file.
    if (!settings.file.empty()) settings.text = read_file(settings.file) + '\n';
    for (auto& target : request.selection.targets) {
        const bool is_settings = !settings.file.empty() && fs::equivalent(target, settings.file, error);
        target = is_settings ? fs::path(settings.file).filename().string() : within(folder, target);
    }
    for (auto* file : {&request.selection.shard.durations, &request.policy.suppressions}) {
        if (!file->empty()) *file = within(folder, *file);
    }
    // CMake's lists of tests spell the folder as it was reached then, which may have been through a link.
    const auto cache = read_file(folder / "CMakeCache.txt");
    const auto origin = cmake_setting(cache, "CMAKE_CACHEFILE_DIR");
    request.selection.directory = origin.empty() ? folder.native() : origin;
    return folder;
}

} // namespace testd
