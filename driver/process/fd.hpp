// File descriptors with an owner, and the few kinds that children are given.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace testd {

class Fd {
public:
    Fd() = default;

    /// Takes the result of the system call that `action` describes, and throws if it failed.
    Fd(int descriptor, std::string_view action);

    Fd(Fd&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
    Fd& operator=(Fd&& other) noexcept {
        std::swap(descriptor_, other.descriptor_);
        return *this;
    }
    Fd(const Fd&) = delete;
    Fd& operator=(const Fd&) = delete;
    ~Fd();

    /// -1 when empty, which `poll` ignores.
    [[nodiscard]] int get() const { return descriptor_; }
    explicit operator bool() const { return descriptor_ >= 0; }

private:
    int descriptor_ = -1;
};

/// The two ends of a pipe or a socket. Ours does not block; the child's does.
struct Ends {
    Fd ours;
    Fd theirs;
};

Ends make_pipe();
Ends make_socket_pair(int type);

/// Sends the bytes, and with them copies of the descriptors. Returns whether all went.
bool send_descriptors(const Fd& socket, std::string_view bytes, const std::vector<int>& descriptors);

/// `max_reads` reads of `read_size` bytes empty a full pipe or socket. A reader stops there, so that a child that keeps
/// writing cannot starve the others.
inline constexpr std::size_t read_size = 65536;
inline constexpr int max_reads = 32;

/// A file in memory, which leaves nothing behind however the process ends.
Fd make_memory_file(std::string_view contents);

/// A path by which any descendant of this process can open the file.
std::string path_for_children(const Fd& file);

/// All of a regular file, from its start.
std::string read_all(const Fd& file);

/// All of the file, or nothing if it cannot be read.
std::string read_file(const std::string& path);

void write_all(const Fd& file, std::string_view bytes, std::string_view action);

[[noreturn]] void throw_errno(std::string_view action);

} // namespace testd
