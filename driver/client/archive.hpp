// A build folder as a tar archive under zstd.
#pragma once

#include "process/fd.hpp"

#include <cstdint>
#include <filesystem>
#include <optional>

namespace testd {

inline constexpr std::uint64_t max_archive_bytes = std::uint64_t{4} << 30U;
inline constexpr std::uint64_t max_unpacked_bytes = std::uint64_t{16} << 30U;
inline constexpr std::size_t max_archive_entries = 200'000;

struct Packed {
    Fd file; ///< It has no name, so it leaves nothing behind.
    std::string hash;
};

/// The same files give the same archive, whatever their times and owners. Throws UsageError.
Packed pack_folder(const std::filesystem::path& folder);

/// Throws UsageError for an archive that is damaged, passes a limit, or has an entry outside its folder.
void check_archive(const std::filesystem::path& archive);

struct ArchivedFile {
    std::filesystem::path path;
    std::string contents;
};

/// The first of `places` that the archive has. Throws UsageError if that is a link, or has more than `max_bytes`.
std::optional<ArchivedFile> read_from_archive(const std::filesystem::path& archive,
                                              const std::vector<std::filesystem::path>& places,
                                              std::uint64_t max_bytes);

/// Into an empty folder, with the same checks. CTest's lists of tests name the folder that the build was made in: where
/// they say `origin`, they come to say `folder`.
void unpack_archive(const std::filesystem::path& archive, const std::filesystem::path& folder,
                    const std::string& origin);

} // namespace testd
