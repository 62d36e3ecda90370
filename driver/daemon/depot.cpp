#include "daemon/depot.hpp"

#include "daemon/join_records.hpp"
#include "http/digest.hpp"
#include "http/files.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "process/random.hpp"
#include "store/joins.hpp"

#include <fcntl.h>

#include <set>

namespace testd {
namespace {

namespace fs = std::filesystem;

constexpr const char* uploads = "uploads";
constexpr const char* workspaces = "runs";
constexpr const char* secrets = "secrets";
constexpr const char* settings_of_uploads = "settings";

bool is_hash(std::string_view text) {
    return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

void require_hash(const std::string& text) {
    if (!is_hash(text)) throw UsageError("an upload is named by its SHA-256, in 64 lower-case hexadecimal digits");
}

std::vector<fs::path> paths_in(const fs::path& folder) {
    std::error_code absent;
    return {fs::directory_iterator(folder, absent), fs::directory_iterator()};
}

} // namespace

Depot::Depot(const std::string& store_path, std::uint64_t upload_quota)
    : root_(fs::weakly_canonical(fs::absolute(store_path)).string() + "-depot"), upload_quota_(upload_quota) {}

fs::path Depot::folder(const char* name) const { return private_folder(private_folder(root_) / name); }

void Depot::sweep(Store& store) {
    std::set<fs::path> needed;
    for (const auto id : open_submissions(store)) {
        needed.insert({root_ / workspaces / std::to_string(id), root_ / secrets / belongings_of(store, id).secrets});
    }
    for (const char* name : {uploads, workspaces, secrets}) {
        for (const auto& path : paths_in(root_ / name)) {
            if (!needed.contains(path) && !is_hash(path.filename().native())) remove_tree(path);
        }
    }
}

std::optional<Upload> Depot::find_upload(const std::string& hash) {
    require_hash(hash);
    const std::scoped_lock lock(eviction_);
    const auto path = root_ / uploads / hash;
    std::error_code absent;
    fs::last_write_time(path, fs::file_time_type::clock::now(), absent);
    return absent ? std::nullopt : std::optional(Upload{hash, fs::file_size(path)});
}

Fd Depot::open_upload(const std::string& hash) {
    if (!find_upload(hash)) throw HttpError(404, "there is no upload " + hash);
    return {open((root_ / uploads / hash).c_str(), O_RDONLY | O_CLOEXEC), "open an upload"};
}

std::optional<ArchivedFile> Depot::read_upload(const std::string& hash, const std::vector<fs::path>& places,
                                               std::uint64_t max_bytes) {
    if (!find_upload(hash)) throw UsageError("there is no upload " + hash);
    return read_from_archive(root_ / uploads / hash, places, max_bytes);
}

Upload Depot::add_upload(const std::string& hash, std::uint64_t bytes,
                         const std::function<void(const ByteSink&)>& read) {
    require_hash(hash);
    if (const auto most = std::min(max_archive_bytes, upload_quota_); bytes > most) {
        throw HttpError(413, fmt::format("an upload may have at most {} bytes, and this has {}", most, bytes));
    }
    Draft draft(folder(uploads) / hash);
    Sha256 digest;
    read([&](std::string_view part) {
        digest.add(part);
        draft.write(part);
    });
    if (const auto actual = digest.finish(); actual != hash) {
        throw UsageError(fmt::format("the SHA-256 of the upload is {}, not {}", actual, hash));
    }
    check_archive(draft.path());
    draft.publish();
    return {hash, bytes};
}

void Depot::evict_uploads(Store& store, const std::string& newest) {
    const std::scoped_lock lock(eviction_);
    std::set<std::string> spared{newest};
    for (const auto id : open_submissions(store)) spared.insert(belongings_of(store, id).upload);
    for (const auto id : open_joins(store)) spared.insert(read_listing(store, id).upload);
    std::multimap<fs::file_time_type, fs::path> by_use;
    std::uint64_t total = 0;
    for (const auto& path : paths_in(root_ / uploads)) {
        if (!is_hash(path.filename().native())) continue;
        total += fs::file_size(path);
        if (!spared.contains(path.filename())) by_use.emplace(fs::last_write_time(path), path);
    }
    for (auto oldest = by_use.begin(); oldest != by_use.end() && total > upload_quota_; ++oldest) {
        total -= fs::file_size(oldest->second);
        fs::remove(oldest->second);
        remove_tree(root_ / settings_of_uploads / oldest->second.filename());
    }
}

std::string Depot::unpack(RunId run, const std::string& hash, const std::string& origin) {
    const auto workspace = folder(workspaces) / std::to_string(run);
    remove_tree(workspace);
    unpack_archive(root_ / uploads / hash, private_folder(workspace), origin);
    return workspace;
}

void Depot::keep_settings(RunId run, const std::string& hash, std::string_view text) {
    Draft draft(private_folder(folder(settings_of_uploads) / hash) / std::to_string(run));
    draft.write(text);
    draft.publish();
}

std::string Depot::kept_settings(RunId run, const std::string& hash) const {
    return hash.empty() ? "" : read_file(root_ / settings_of_uploads / hash / std::to_string(run));
}

std::string Depot::keep_secrets(const std::vector<std::string>& environment) {
    if (environment.empty()) return "";
    auto name = random_hex();
    Draft draft(folder(secrets) / name);
    for (const auto& variable : environment) draft.write(variable + '\0');
    draft.publish();
    return name;
}

std::vector<std::string> Depot::take_secrets(const std::string& name) {
    if (name.empty()) return {};
    const auto path = root_ / secrets / name;
    auto text = read_file(path);
    if (text.empty()) throw std::runtime_error("the values of its --env variables are gone: submit it again");
    fs::remove(path);
    text.pop_back();
    const auto variables = split(text, '\0');
    return {variables.begin(), variables.end()};
}

void Depot::release(RunId run, const Belongings& belongings) {
    if (!belongings.secrets.empty()) remove_tree(root_ / secrets / belongings.secrets);
    if (!belongings.upload.empty()) remove_tree(root_ / workspaces / std::to_string(run));
}

Fd Depot::scratch_file() const { return make_unnamed_file(folder(uploads)); }

} // namespace testd
