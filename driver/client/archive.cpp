#include "client/archive.hpp"

#include "client/relocation.hpp"
#include "http/digest.hpp"
#include "http/files.hpp"
#include "http/http.hpp"
#include "model/error.hpp"
#include "model/text.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <cstring>
#include <map>

namespace testd {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t block_bytes = std::size_t{256} * 1024;

using Archive = std::unique_ptr<archive, int (*)(archive*)>;

const char* error_of(const Archive& handle) {
    const char* text = archive_error_string(handle.get());
    return text != nullptr ? text : "it is damaged";
}

class Quota {
public:
    void add(std::uint64_t bytes) {
        if (++entries_ > max_archive_entries) {
            throw UsageError(fmt::format("an upload may have at most {} files and folders", max_archive_entries));
        }
        if (bytes > max_unpacked_bytes - bytes_) {
            throw UsageError(fmt::format("an upload may have at most {} GiB, unpacked", max_unpacked_bytes >> 30U));
        }
        bytes_ += bytes;
    }

private:
    std::size_t entries_ = 0;
    std::uint64_t bytes_ = 0;
};

void read_blocks(const Fd& file, const std::string& name, const ByteSink& sink) {
    std::string block(block_bytes, '\0');
    for (off_t offset = 0;;) {
        const auto size = pread(file.get(), block.data(), block.size(), offset);
        if (size < 0) throw_errno("read " + name);
        if (size == 0) return;
        sink({block.data(), static_cast<std::size_t>(size)});
        offset += size;
    }
}

/// Sockets, pipes and devices are left out.
std::vector<fs::directory_entry> entries_under(const fs::path& folder) {
    std::vector<fs::directory_entry> entries;
    Quota quota;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
        const auto status = entry.symlink_status();
        if (fs::is_other(status)) continue;
        quota.add(fs::is_regular_file(status) ? entry.file_size() : 0);
        entries.push_back(entry);
    }
    std::ranges::sort(entries);
    return entries;
}

void pack_entry(const Archive& writer, const fs::path& folder, const fs::directory_entry& source) {
    const auto check = [&](bool written) {
        if (!written)
            throw std::runtime_error(fmt::format("cannot pack {}: {}", source.path().string(), error_of(writer)));
    };
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(entry.get(), source.path().lexically_relative(folder).c_str());
    archive_entry_set_mode(entry.get(), AE_IFDIR | 0755);
    const auto status = source.symlink_status();
    if (fs::is_symlink(status)) {
        auto target = fs::read_symlink(source);
        if (target.is_absolute() && stays_inside(target.lexically_relative(folder))) {
            target = target.lexically_relative(source.path().parent_path());
        }
        archive_entry_set_filetype(entry.get(), AE_IFLNK);
        archive_entry_set_symlink(entry.get(), target.c_str());
    } else if (fs::is_regular_file(status)) {
        const bool executable = (status.permissions() & fs::perms::owner_exec) != fs::perms::none;
        archive_entry_set_mode(entry.get(), AE_IFREG | (executable ? 0755 : 0644));
        archive_entry_set_size(entry.get(), static_cast<la_int64_t>(source.file_size()));
    }
    check(archive_write_header(writer.get(), entry.get()) == ARCHIVE_OK);
    if (!fs::is_regular_file(status)) return;

    const Fd file(open(source.path().c_str(), O_RDONLY | O_CLOEXEC), "read " + source.path().string());
    la_int64_t total = 0;
    read_blocks(file, source.path(), [&](std::string_view bytes) {
        check(archive_write_data(writer.get(), bytes.data(), bytes.size()) >= 0);
        total += std::ssize(bytes);
    });
    if (total != archive_entry_size(entry.get()))
        throw UsageError(source.path().string() + " changed while it was packed");
}

/// Reads an archive's entries, and refuses those that could not be unpacked safely.
class Reader {
public:
    explicit Reader(const fs::path& path)
        : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC), "read the upload"),
          reader_(archive_read_new(), archive_read_free) {
        archive_read_support_format_tar(reader_.get());
        archive_read_support_filter_zstd(reader_.get());
        if (archive_read_open_fd(reader_.get(), file_.get(), block_bytes) != ARCHIVE_OK) refuse();
    }

    /// Null at the end.
    archive_entry* next() {
        archive_entry* entry = nullptr;
        const int result = archive_read_next_header(reader_.get(), &entry);
        if (result == ARCHIVE_EOF) return nullptr;
        // A name that is not ASCII draws a warning, and keeps its bytes.
        if ((result != ARCHIVE_OK && result != ARCHIVE_WARN) || archive_entry_pathname(entry) == nullptr) refuse();
        const char* name = archive_entry_pathname(entry);
        const char* twin = archive_entry_hardlink(entry);
        if (!stays_inside(name) || (twin != nullptr && !stays_inside(twin))) {
            throw UsageError(fmt::format("the upload's entry {} leads out of its folder", name));
        }
        const auto type = archive_entry_filetype(entry);
        const bool is_link = twin != nullptr || (type == AE_IFLNK && archive_entry_symlink(entry) != nullptr);
        if (type != AE_IFREG && type != AE_IFDIR && !is_link) {
            throw UsageError(fmt::format("the upload's entry {} is not a file, a folder or a link", name));
        }
        quota_.add(static_cast<std::uint64_t>(archive_entry_size(entry)));
        return entry;
    }

    void read_data(const ByteSink& sink) {
        while (const auto size = archive_read_data(reader_.get(), block_.data(), block_.size())) {
            if (size < 0) refuse();
            sink({block_.data(), static_cast<std::size_t>(size)});
        }
    }

private:
    [[noreturn]] void refuse() const {
        throw UsageError(fmt::format("the upload is not a tar archive under zstd: {}", error_of(reader_)));
    }

    Fd file_;
    Archive reader_;
    Quota quota_;
    std::string block_ = std::string(block_bytes, '\0');
};

} // namespace

Packed pack_folder(const fs::path& folder) {
    Packed packed{.file = make_unnamed_file(fs::temp_directory_path())};
    const Archive writer(archive_write_new(), archive_write_free);
    archive_write_set_format_gnutar(writer.get());
    archive_write_add_filter_zstd(writer.get());
    archive_write_set_bytes_in_last_block(writer.get(), 1);
    archive_write_open_fd(writer.get(), packed.file.get());
    try {
        for (const auto& entry : entries_under(folder)) pack_entry(writer, folder, entry);
    } catch (const fs::filesystem_error& error) {
        const auto& path = error.path1().empty() ? folder : error.path1();
        throw UsageError(fmt::format("cannot read {}: {}", path.string(), error.code().message()));
    }
    if (archive_write_close(writer.get()) != ARCHIVE_OK) {
        throw std::runtime_error(fmt::format("cannot pack {}: {}", folder.string(), error_of(writer)));
    }
    Sha256 hash;
    read_blocks(packed.file, "the archive", [&](std::string_view bytes) { hash.add(bytes); });
    packed.hash = hash.finish();
    return packed;
}

void check_archive(const fs::path& archive) {
    for (Reader reader(archive); reader.next() != nullptr;) {}
}

std::optional<ArchivedFile> read_from_archive(const fs::path& archive, const std::vector<fs::path>& places,
                                              std::uint64_t max_bytes) {
    std::map<fs::path, std::size_t> ranks;
    for (const auto& place : places) ranks.try_emplace(place.lexically_normal(), ranks.size());
    std::optional<ArchivedFile> found;
    bool is_readable = true;
    Reader reader(archive);
    for (auto best = ranks.size(); best > 0;) {
        auto* entry = reader.next();
        if (entry == nullptr) break;
        const auto place = ranks.find(fs::path(archive_entry_pathname(entry)).lexically_normal());
        if (place == ranks.end() || place->second >= best) continue;
        best = place->second;
        auto& contents = found.emplace(place->first).contents;
        is_readable = archive_entry_filetype(entry) == AE_IFREG && archive_entry_hardlink(entry) == nullptr &&
                      std::cmp_less_equal(archive_entry_size(entry), max_bytes);
        if (is_readable) reader.read_data([&](std::string_view bytes) { contents += bytes; });
    }
    if (found && !is_readable) {
        throw UsageError(fmt::format("the upload's {} must be a plain file of at most {} MiB", found->path.string(),
                                     max_bytes >> 20U));
    }
    return found;
}

// The library's own writer changes the umask and the working folder, which the daemon's threads share.
void unpack_archive(const fs::path& archive, const fs::path& folder, const std::string& origin) {
    // Symbolic links are made last, when every folder is a real one, so nothing is ever written through one.
    std::vector<std::pair<fs::path, fs::path>> links;
    Reader reader(archive);
    while (auto* entry = reader.next()) {
        const auto path = (folder / archive_entry_pathname(entry)).lexically_normal();
        const auto type = archive_entry_filetype(entry);
        fs::create_directories(type == AE_IFDIR ? path : path.parent_path());
        if (const char* twin = archive_entry_hardlink(entry)) {
            fs::create_hard_link(folder / twin, path);
        } else if (type == AE_IFLNK) {
            links.emplace_back(archive_entry_symlink(entry), path);
        } else if (type == AE_IFREG) {
            const auto action = fmt::format("unpack {}", archive_entry_pathname(entry));
            const mode_t mode = (archive_entry_perm(entry) & S_IXUSR) != 0 ? 0755 : 0644;
            const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), action);
            if (origin.size() > 1 && may_list_tests(path, static_cast<std::uint64_t>(archive_entry_size(entry)))) {
                std::string text;
                reader.read_data([&](std::string_view bytes) { text += bytes; });
                write_all(file, relocated(text, origin, folder.native()), action);
            } else {
                reader.read_data([&](std::string_view bytes) { write_all(file, bytes, action); });
            }
        }
    }
    for (const auto& [target, path] : links) fs::create_symlink(target, path);
}

} // namespace testd
