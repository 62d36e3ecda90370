// The daemon's folder beside its store: uploads with their settings, runs' folders, and the secrets of queued runs.
#pragma once

#include "client/archive.hpp"
#include "http/http.hpp"
#include "process/fd.hpp"
#include "store/service.hpp"

#include <filesystem>
#include <mutex>

namespace testd {

/// Every method may be called from any thread.
class Depot {
public:
    Depot(const std::string& store_path, std::uint64_t upload_quota);

    /// Removes what a daemon that died has left behind.
    void sweep(Store& store);

    /// Finding it makes it the last to be evicted. Throws UsageError if `hash` is not a SHA-256.
    std::optional<Upload> find_upload(const std::string& hash);

    /// Throws HttpError if it is gone.
    Fd open_upload(const std::string& hash);

    /// As `read_from_archive`. Throws UsageError if there is no such upload.
    std::optional<ArchivedFile> read_upload(const std::string& hash, const std::vector<std::filesystem::path>& places,
                                            std::uint64_t max_bytes);

    /// Throws UsageError unless the bytes are a sound archive with that hash.
    Upload add_upload(const std::string& hash, std::uint64_t bytes, const std::function<void(const ByteSink&)>& read);

    /// Brings the uploads within their quota, the least recently used first. It spares `newest`, and those of open
    /// runs.
    void evict_uploads(Store& store, const std::string& newest);

    /// A fresh copy for this run alone, which lasts until `release`.
    std::string unpack(RunId run, const std::string& hash, const std::string& origin);

    /// Keeps the text of the settings that came with a run of that upload, until the upload is evicted.
    void keep_settings(RunId run, const std::string& hash, std::string_view text);

    /// Empty if it was not kept.
    [[nodiscard]] std::string kept_settings(RunId run, const std::string& hash) const;

    /// Writes a queued run's variables to a private file, so that they stay out of the store and its backups. Returns
    /// the file's name, or an empty one if there are none.
    std::string keep_secrets(const std::vector<std::string>& environment);

    /// Reads that file, and removes it.
    std::vector<std::string> take_secrets(const std::string& name);

    /// Removes whatever is left of a run's folder and secrets.
    void release(RunId run, const Belongings& belongings);

    /// It has no name, so it leaves nothing behind.
    [[nodiscard]] Fd scratch_file() const;

private:
    [[nodiscard]] std::filesystem::path folder(const char* name) const;

    std::filesystem::path root_;
    std::uint64_t upload_quota_;
    std::mutex eviction_;
};

} // namespace testd
