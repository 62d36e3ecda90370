#include "daemon/submission.hpp"

#include "http/files.hpp"
#include "model/service_fields.hpp"
#include "projects/manifest.hpp"

namespace testd {
namespace {

namespace fs = std::filesystem;

/// The file that the request names, or else the first that a target is or holds, or else the one at the top.
void find_uploaded_settings(Selection& selection, Depot& depot, const std::string& upload) {
    auto& settings = selection.settings;
    const auto named = settings.file;
    std::vector<fs::path> places{named};
    if (named.empty()) {
        places = {std::from_range, selection.targets | std::views::transform(manifest_path)};
        places.emplace_back(manifest_name);
    }
    const auto found = depot.read_upload(upload, places, max_manifest_bytes);
    if (!found && !named.empty()) throw UsageError(fmt::format("the upload has no file {}", named));
    if (!found) return;
    settings.file = found->path;
    settings.text = found->contents + '\n';
}

} // namespace

Submission settle_submission(std::string_view json, Depot& depot, const SettingsApplier& apply_settings) {
    const auto sent = decode<Submission>(json, OtherKeys::refused);
    const auto object = Json::parse(json);
    const auto& own = sent.request.selection;
    Submission settled{.request = {.selection = {.targets = own.targets,
                                                 .args = own.args,
                                                 .directory = own.directory,
                                                 .settings = own.settings,
                                                 .rerun_failed = own.rerun_failed}},
                       .upload = sent.upload,
                       .preset = sent.preset};
    auto& selection = settled.request.selection;
    if (sent.upload.empty() && own.directory.empty()) selection.directory = fs::current_path();
    const bool names_file = object.contains(Json::json_pointer("/settings/file"));
    if (sent.upload.empty()) {
        if (!names_file) selection.settings.file = find_settings(selection);
    } else if (own.settings.text.empty() && (!names_file || !own.settings.file.empty())) {
        find_uploaded_settings(selection, depot, sent.upload);
    }

    // Any other option is simply overwritten below. These two look at this host, and could fail for nothing.
    std::set<std::string> given;
    for (const auto* name : {"env", "preset"}) {
        if (object.contains(name)) given.insert(name);
    }
    apply_settings(settled, given);
    // An upload has no source to build. Its run reads the file from its own copy.
    if (!sent.upload.empty()) selection.builds = false;
    selection.settings.text.clear();

    const auto implied = selection;
    codec::Reader::read(object, settled);
    if (selection.targets.empty()) selection.targets = implied.targets;
    if (selection.directory.empty()) selection.directory = implied.directory;
    return settled;
}

} // namespace testd
