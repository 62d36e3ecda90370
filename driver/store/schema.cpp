#include "store/schema.hpp"

#include "process/fd.hpp"
#include "process/random.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <thread>

namespace testd {
namespace {

constexpr std::int64_t application_id = 0x47505444; // "GPTD"

void create_file(const std::filesystem::path& path) {
    std::error_code error;
    std::filesystem::create_directories(path.parent_path(), error);
    if (error) throw std::system_error(error, "cannot make the folder of the store " + path.string());
    // An existing file is not opened, since closing it would drop this process's locks on it.
    const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor >= 0 || errno != EEXIST) const Fd file(descriptor, "make the store " + path.string());
}

/// 0 if the file is still empty.
std::size_t format_of(Database& database, const std::string& path, std::size_t newest) {
    auto row = database.query("SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
                              "FROM pragma_application_id, pragma_user_version");
    row.next();
    const auto owner = row.integer();
    const auto version = row.count();
    if (owner == 0 && version == 0 && row.integer() == 0) return 0;
    if (owner != application_id) {
        throw StoreError(fmt::format("{} is another program's database, not a gpu-testd store", path), SQLITE_NOTADB);
    }
    if (version > newest) {
        throw StoreError(fmt::format("the store {} has format {}, and this gpu-testd reads up to {}: upgrade it", path,
                                     version, newest),
                         SQLITE_NOTADB);
    }
    return version;
}

void choose_journal(Database& database, const std::string& path) {
    struct statfs file_system{};
    const bool local = statfs(path.c_str(), &file_system) == 0 && supports_write_ahead_log(file_system.f_type);
    // Every run rewrites the same few hundred pages, which a longer log copies back less often.
    // SQLite does not wait for the lock that a change of journal needs.
    constexpr int max_tries = 1000;
    for (int tries = 1;; ++tries) {
        try {
            database.run_script(local ? "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 4000; "
                                        "PRAGMA journal_size_limit = 33554432; "
                                        "PRAGMA journal_mode = WAL"
                                      : "PRAGMA journal_mode = DELETE");
            return;
        } catch (const StoreError& error) {
            if (error.code != SQLITE_BUSY || tries == max_tries) throw;
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
        }
    }
}

} // namespace

Database open_database(const std::string& path, Migrations steps) {
    // An absolute path cannot be taken for one of SQLite's special names.
    const auto absolute = std::filesystem::absolute(path).string();
    create_file(absolute);
    Database database(absolute);
    const auto found = format_of(database, absolute, steps.size());
    if (found == 0) {
        // SQLite gives its side files the mode of this one.
        if (std::filesystem::is_regular_file(absolute)) chmod(absolute.c_str(), S_IRUSR | S_IWUSR);
        // This lets `prune` give space back without a second copy of the store. It must precede the first table.
        database.run_script("PRAGMA auto_vacuum = INCREMENTAL");
    }
    if (access(absolute.c_str(), W_OK) == 0) choose_journal(database, absolute);
    for (auto format = found; format < steps.size(); ++format) {
        Transaction transaction(database, Transaction::Mode::write);
        // Another process may have come first.
        if (format_of(database, absolute, steps.size()) != format) continue;
        if (format == found && found > 0) {
            // A connection that is writing cannot be copied from.
            Database reader(absolute);
            copy_database(reader, fmt::format("{}.format-{}", absolute, format));
        }
        database.run_script(fmt::format("{}; PRAGMA application_id = {}; PRAGMA user_version = {}", steps[format],
                                        application_id, format + 1));
        transaction.commit();
    }
    return database;
}

void copy_database(Database& database, const std::string& path) {
    const auto partial = fmt::format("{}.{:.8}.partial", std::filesystem::absolute(path).string(), random_hex());
    try {
        create_file(partial);
        {
            Database copy(partial);
            database.copy_to(copy);
            // One plain file, which can be read from anywhere.
            copy.run_script("PRAGMA journal_mode = DELETE");
        }
        std::filesystem::rename(partial, path);
    } catch (...) {
        std::error_code ignored;
        std::filesystem::remove(partial, ignored);
        throw;
    }
}

bool supports_write_ahead_log(std::int64_t file_system_type) {
    constexpr std::int64_t xfs = 0x58465342;
    constexpr std::int64_t zfs = 0x2fc12fc1;
    constexpr auto local = std::to_array<std::int64_t>(
        {EXT4_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC, xfs, zfs});
    return std::ranges::contains(local, file_system_type);
}

} // namespace testd
