#include "fleet/spool.hpp"

#include "process/fd.hpp"
#include "process/random.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>

namespace testd {
namespace {

namespace fs = std::filesystem;

/// Over a network, a file's new length can show before its new bytes. The hash tells when they are all there.
struct Header {
    std::uint64_t size;
    std::uint64_t hash;
};

std::uint64_t hash_of(std::string_view message) { return std::hash<std::string_view>{}(message); }

void write_to(const fs::path& path, int flags, std::string_view bytes) {
    const auto action = "write " + path.string();
    write_all(Fd(open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, S_IRUSR | S_IWUSR), action), bytes, action);
}

std::string read_part(const Fd& file, std::uint64_t offset, std::uint64_t size) {
    std::string bytes(size, '\0');
    const auto got = pread(file.get(), bytes.data(), size, static_cast<off_t>(offset));
    bytes.resize(got > 0 ? static_cast<std::size_t>(got) : 0);
    return bytes;
}

} // namespace

void Channel::create() const { write_to(path_, O_CREAT | O_TRUNC, ""); }

void Channel::add(std::string_view message) {
    const Header header{message.size(), hash_of(message)};
    unwritten_.append(reinterpret_cast<const char*>(&header), sizeof header).append(message);
}

void Channel::flush() {
    if (!unwritten_.empty()) write_to(path_, O_APPEND, std::exchange(unwritten_, {}));
}

bool Channel::receive(const std::function<void(std::string_view)>& take) {
    const int descriptor = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 && (errno == ENOENT || errno == ESTALE)) return false;
    const Fd file(descriptor, "read " + path_.string());
    struct stat status{};
    if (fstat(file.get(), &status) != 0) return false;

    const auto end = static_cast<std::uint64_t>(status.st_size);
    while (offset_ + sizeof(Header) < end) {
        Header header{};
        const auto raw = read_part(file, offset_, sizeof header);
        std::memcpy(&header, raw.data(), raw.size());
        if (header.size > end - offset_ - sizeof header) break;
        const auto message = read_part(file, offset_ + sizeof header, header.size);
        if (message.empty() || hash_of(message) != header.hash) break;
        offset_ += sizeof header + header.size;
        take(message);
    }
    return true;
}

OwnedSpool::OwnedSpool(const fs::path& parent) : Spool(parent / (".gpu-testd-" + random_hex().substr(0, 12))) {
    if (mkdir(folder().c_str(), S_IRWXU) != 0) {
        throw_errno(fmt::format("make a folder for Slurm's tasks in {} (GPU_TESTD_SPOOL names another place)",
                                parent.string()));
    }
}

OwnedSpool::~OwnedSpool() {
    // A task that is just starting can still add its log.
    constexpr int tries = 3;
    std::error_code error;
    for (int tried = 0; tried < tries && (tried == 0 || error); ++tried) fs::remove_all(folder(), error);
}

void OwnedSpool::write(const fs::path& file, std::string_view contents) const {
    write_to(folder() / file, O_CREAT | O_TRUNC, contents);
}

} // namespace testd
