#include "process/fd.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <system_error>

namespace testd {
namespace {

Ends own_ends(int result, const std::array<int, 2>& ends, std::string_view action) {
    if (result != 0) throw_errno(action);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    return {.ours = Fd(ends[0], action), .theirs = Fd(ends[1], action)};
}

} // namespace

Fd::Fd(int descriptor, std::string_view action) : descriptor_(descriptor) {
    if (descriptor < 0) throw_errno(action);
}

Fd::~Fd() {
    if (descriptor_ >= 0) close(descriptor_);
}

Ends make_pipe() {
    std::array<int, 2> ends{};
    const int result = pipe2(ends.data(), O_CLOEXEC);
    return own_ends(result, ends, "make a pipe");
}

Ends make_socket_pair(int type) {
    std::array<int, 2> ends{};
    const int result = socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data());
    return own_ends(result, ends, "make a socket pair");
}

bool send_descriptors(const Fd& socket, std::string_view bytes, const std::vector<int>& descriptors) {
    const auto size = descriptors.size() * sizeof(int);
    std::vector<cmsghdr> control((CMSG_SPACE(size) / sizeof(cmsghdr)) + 1);
    control.front() = {.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(&control[1], descriptors.data(), size);
    iovec part{.iov_base = const_cast<char*>(bytes.data()), .iov_len = bytes.size()};
    const msghdr message{
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = CMSG_SPACE(size)};
    return std::cmp_equal(TEMP_FAILURE_RETRY(sendmsg(socket.get(), &message, MSG_NOSIGNAL)), bytes.size());
}

Fd make_memory_file(std::string_view contents) {
    Fd file(memfd_create("gpu-testd", MFD_CLOEXEC), "make a file in memory");
    write_all(file, contents, "fill a file in memory");
    return file;
}

std::string path_for_children(const Fd& file) {
    // /proc may belong to another namespace of ids than this process does.
    return "/proc/" + std::filesystem::read_symlink("/proc/self").string() + "/fd/" + std::to_string(file.get());
}

std::string read_all(const Fd& file) {
    std::string contents;
    std::array<char, 16384> chunk{};
    while (true) {
        const auto size = pread(file.get(), chunk.data(), chunk.size(), static_cast<off_t>(contents.size()));
        if (size <= 0) return contents;
        contents.append(chunk.data(), static_cast<std::size_t>(size));
    }
}

std::string read_file(const std::string& path) {
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    return descriptor < 0 ? std::string() : read_all(Fd(descriptor, "read " + path));
}

void write_all(const Fd& file, std::string_view bytes, std::string_view action) {
    while (!bytes.empty()) {
        const auto size = TEMP_FAILURE_RETRY(write(file.get(), bytes.data(), bytes.size()));
        if (size < 0) throw_errno(action);
        bytes.remove_prefix(static_cast<std::size_t>(size));
    }
}

void throw_errno(std::string_view action) {
    throw std::system_error(errno, std::generic_category(), "cannot " + std::string(action));
}

} // namespace testd
