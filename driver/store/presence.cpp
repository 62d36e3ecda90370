#include "store/presence.hpp"

#include "model/text.hpp"
#include "process/fd.hpp"
#include "process/random.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <map>
#include <mutex>

namespace testd {
namespace {

struct OpenFolder {
    explicit OpenFolder(const std::string& path) {
        const int descriptor = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (descriptor < 0) return;
        file = Fd(descriptor, "open " + path);
        struct stat status{};
        if (fstat(descriptor, &status) != 0) return;
        name =
            fmt::format("{}/{}/{}/", trim(read_file("/proc/sys/kernel/random/boot_id")), status.st_dev, status.st_ino);
    }

    Fd file;
    std::string name; ///< Unique among all folders of all hosts. Empty if it could not be opened.
};

struct flock lock_of_byte(off_t offset, short type) {
    return {.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1, .l_pid = 0};
}

} // namespace

std::string show_presence(const std::string& folder) {
    static const auto offset = parse_number<off_t>(random_hex().substr(0, 14), 16).value_or(0);
    static std::mutex mutex;
    static std::map<std::string, Fd> held;
    OpenFolder opened(folder);
    auto lock = lock_of_byte(offset, F_RDLCK);
    if (opened.name.empty() || fcntl(opened.file.get(), F_OFD_SETLK, &lock) != 0) return "";
    const std::scoped_lock guard(mutex);
    held[opened.name] = std::move(opened.file);
    return opened.name + std::to_string(offset);
}

bool is_absent(const std::string& folder, const std::string& lock) {
    const OpenFolder opened(folder);
    if (opened.name.empty() || !lock.starts_with(opened.name)) return false;
    auto other = lock_of_byte(parse_number<off_t>(lock.substr(opened.name.size())).value_or(0), F_WRLCK);
    return fcntl(opened.file.get(), F_OFD_GETLK, &other) == 0 && other.l_type == F_UNLCK;
}

} // namespace testd
