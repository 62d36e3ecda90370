#include "host/changed_files.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace testd {

namespace fs = std::filesystem;

std::set<std::string> ChangedFiles::take(const std::string& root) {
    std::set<std::string> changed;
    std::error_code ignored;
    for (const auto& path : suspects(root)) {
        const fs::directory_entry top(path, ignored);
        look_at(top, changed);
        if (!fs::is_directory(top.symlink_status(ignored))) continue;
        for (fs::recursive_directory_iterator entry(path, ignored), end; entry != end; entry.increment(ignored))
            look_at(*entry, changed);
    }
    // A test may have removed the folder, and may make it again.
    if (watched_.empty()) notices_ = {};
    return changed;
}

std::set<std::string> ChangedFiles::suspects(const std::string& root) {
    constexpr std::size_t few_files = 50;
    std::set<std::string> paths;
    bool is_sure = static_cast<bool>(notices_);
    std::array<char, 4096> buffer{};
    for (ssize_t size = 0; is_sure && (size = read(notices_.get(), buffer.data(), buffer.size())) > 0;) {
        inotify_event event{};
        for (const char* at = buffer.data(); at < buffer.data() + size; at += sizeof event + event.len) {
            std::memcpy(&event, at, sizeof event);
            if (event.len > 0) paths.insert(watched_[event.wd] + "/" + (at + sizeof event));
            const bool is_root_gone = (event.mask & (IN_IGNORED | IN_MOVE_SELF)) != 0 && watched_[event.wd] == root;
            is_sure = is_sure && !is_root_gone && (event.mask & IN_Q_OVERFLOW) == 0;
        }
    }
    if (is_sure) return paths;
    watched_.clear();
    const int descriptor = seen_.size() > few_files ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1;
    notices_ = descriptor >= 0 ? Fd(descriptor, "watch " + root) : Fd();
    return {root};
}

void ChangedFiles::look_at(const fs::directory_entry& entry, std::set<std::string>& changed) {
    std::error_code ignored;
    const auto status = entry.symlink_status(ignored);
    if (fs::is_regular_file(status)) {
        const std::pair state(entry.last_write_time(ignored), entry.file_size(ignored));
        if (std::exchange(seen_[entry.path()], state) != state) changed.insert(entry.path());
    } else if (fs::is_directory(status) && notices_) {
        const int number = inotify_add_watch(notices_.get(), entry.path().c_str(),
                                             IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVED_TO | IN_MOVE_SELF);
        watched_[number] = entry.path();
        if (number < 0) notices_ = {};
    }
}

} // namespace testd
