#include "http/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace testd {

namespace fs = std::filesystem;

fs::path private_folder(const fs::path& path) {
    std::error_code ignored;
    fs::create_directories(path.parent_path(), ignored);
    if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) throw_errno("make the folder " + path.string());
    return path;
}

bool stays_inside(const fs::path& path) {
    return !path.empty() && path.is_relative() &&
           std::ranges::none_of(path, [](const auto& part) { return part == ".."; });
}

Fd make_unnamed_file(const fs::path& folder) {
    std::string path = folder / "gpu-testd.XXXXXX";
    Fd file(mkostemp(path.data(), O_CLOEXEC), "make a temporary file");
    unlink(path.c_str());
    return file;
}

void remove_tree(const fs::path& path) {
    std::error_code error;
    fs::remove_all(path, error);
    if (!error) return;
    chmod(path.c_str(), S_IRWXU);
    for (fs::recursive_directory_iterator at(path, error), end; at != end; at.increment(error)) {
        if (fs::is_directory(at->symlink_status(error))) chmod(at->path().c_str(), S_IRWXU);
    }
    fs::remove_all(path, error);
}

Draft::Draft(fs::path destination)
    : destination_(std::move(destination)), path_(destination_.string() + ".draft-XXXXXX"),
      file_(mkostemp(path_.data(), O_CLOEXEC), "write " + destination_.string()) {}

Draft::~Draft() { unlink(path_.c_str()); }

void Draft::write(std::string_view bytes) { write_all(file_, bytes, "write " + destination_.string()); }

void Draft::publish() {
    const auto action = "write " + destination_.string();
    if (fsync(file_.get()) != 0) throw_errno(action);
    if (link(path_.c_str(), destination_.c_str()) != 0 && errno != EEXIST) throw_errno(action);
    fsync(Fd(open(destination_.parent_path().c_str(), O_RDONLY | O_CLOEXEC), action).get());
}

} // namespace testd
