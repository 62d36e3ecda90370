// The trace: what the processes of one child write down about the files, variables and functions that they use.
//
// It is a file in memory that each of them maps and appends to, so it is whole however they end.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <string_view>

namespace testd::trace {

/// Holds the path of the trace.
inline constexpr const char* trace_variable = "GPU_TESTD_TRACE";
inline constexpr const char* tracer_name = "libgpu-testd-tracer.so";

/// Only what is used of it takes memory.
inline constexpr std::size_t capacity = std::size_t{1} << 30U;

/// The folders of the project. The code in them is followed function by function.
using Roots = std::array<std::array<char, PATH_MAX>, 2>;

struct Header {
    std::uint64_t mark = 0x6563'6172'7464'7467; ///< A path can outlive its trace, and lead to another file.
    std::uint64_t used;                         ///< The bytes of entries that follow.
    std::uint64_t lost;                         ///< Not 0 if a process could not write all that it had to.
    Roots roots;
};

/// gpu_testd_pytest/tracing.py repeats the numbers that it uses.
enum class Kind : std::uint8_t {
    none,
    entered,       ///< first: a function. second: its caller, or 0
    case_start,    ///<
    case_resumed,  ///< After a shared fixture.
    outside,       ///< What follows belongs to no one case.
    outlived,      ///< The process was still there when its case ended.
    look,          ///< At a path. first: `state_of` it
    read,          ///< first: `state_of` the path. second: `stamp_of` it
    list,          ///< first and second: `Names` of the folder
    make,          ///< The path is made anew, so nothing that it held matters.
    write,         ///< To the path, which is not read.
    link,          ///< The text is a new symbolic link, a zero, and its target.
    program,       ///< As `read`, for one that is being started.
    object,        ///< As `read`, for machine code that is loaded.
    code,          ///< As `read`, for a file whose functions are reported as they are entered.
    library,       ///< A name that the loader is to search for.
    variable,      ///<
    all_variables, ///<
    listen,        ///< At the address that the text gives.
    connect,       ///<
    obstacle,      ///< The text says what the process did that cannot be followed.
    interpreter,   ///< The pytest plugin reports for this program what its interpreter does.
    unsteady_list, ///< Which cases there are depends on more than the inputs.
    refused,       ///< As `connect`, but nothing listened there.
    git_aside,     ///< What this program has asked of git so far was only to name a plugin's files.
};

// The flags of an entry.
inline constexpr std::uint8_t by_interpreter = 1; ///< Python itself made the call.
inline constexpr std::uint8_t for_all_cases = 2;  ///< A function that an import or a compiler used.
inline constexpr std::uint8_t for_later_cases = 4;

/// From `Kind::look` on, a time in nanoseconds and a text follow it.
struct Entry {
    std::uint16_t size; ///< With what follows, and a multiple of 8.
    Kind kind;
    std::uint8_t flags;
    std::uint32_t process; ///< Where a text follows, a number that only its forks share.
    std::uint64_t first;
    std::uint64_t second;
};

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
    hash = (hash ^ value) * 0x9e37'79b9'7f4a'7c15ULL;
    return hash ^ (hash >> 32U);
}

constexpr std::uint64_t hash_of(std::string_view text) {
    std::uint64_t hash = text.size() + 1;
    for (const char letter : text) hash = mix(hash, static_cast<unsigned char>(letter));
    return hash;
}

/// A function is known by its file's path, and by its address in that file or its line.
constexpr std::uint64_t function_id(std::string_view path, std::uint32_t place) {
    return (hash_of(path) << 32U) | place;
}

/// The low two bits of a state.
enum class Type : std::uint8_t { absent, folder, file, other };

constexpr Type type_of(std::uint64_t state) { return static_cast<Type>(state & 3U); }

/// What a look at a path can tell: what is there, where a link leads, and a file's size and permissions.
inline std::uint64_t state_of(const char* path, struct stat& status) {
    std::uint64_t detail = 0;
    bool exists = lstat(path, &status) == 0;
    if (exists && S_ISLNK(status.st_mode)) {
        std::array<char, 256> target{};
        if (readlink(path, target.data(), target.size() - 1) > 0) detail = hash_of(target.data());
        exists = stat(path, &status) == 0;
    }
    auto type = exists ? Type::other : Type::absent;
    if (exists && S_ISDIR(status.st_mode)) type = Type::folder;
    if (exists && S_ISREG(status.st_mode)) {
        type = Type::file;
        detail = mix(mix(detail, static_cast<std::uint64_t>(status.st_size)), status.st_mode & S_IRWXU);
    }
    return (detail << 2U) | static_cast<unsigned>(type);
}

/// It changes whenever the file does.
inline std::uint64_t stamp_of(const struct stat& status) {
    auto stamp = mix(status.st_dev, status.st_ino);
    for (const auto number :
         {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec})
        stamp = mix(stamp, static_cast<std::uint64_t>(number));
    return stamp;
}

/// The names in a folder, in any order.
struct Names {
    std::uint64_t all = 0;
    std::uint64_t importable = 0; ///< Those that Python could take for a module or a package.
};

inline Names names_in(const char* path) {
    Names names;
    DIR* folder = opendir(path);
    if (folder == nullptr) return names;
    while (const dirent* entry = readdir(folder)) {
        const std::string_view name = entry->d_name;
        // Python, pytest and two of its plugins make these in the first run.
        constexpr std::array caches{"__pycache__", ".pytest_cache", ".benchmarks", ".hypothesis"};
        if (std::ranges::contains(caches, name)) continue;
        names.all += hash_of(name);
        constexpr std::array endings{".py", ".pyc", ".so", ".pth", "-info"};
        if ((!name.contains('.') && entry->d_type != DT_REG) ||
            std::ranges::any_of(endings, [&](const char* ending) { return name.ends_with(ending); }))
            names.importable += hash_of(name);
    }
    closedir(folder);
    return names;
}

/// Whether the file is the project's own, and not part of an environment that was installed inside it.
constexpr bool is_own_code(std::string_view path, const Roots& roots) {
    if (path.contains("/site-packages/") || path.contains("/dist-packages/")) return false;
    return std::ranges::any_of(roots, [&](const auto& folder) {
        const std::string_view root = folder.data();
        auto rest = path;
        rest.remove_prefix(std::min(root.size(), path.size()));
        return !root.empty() && path.starts_with(root) && rest.starts_with('/') && !rest.contains("/.");
    });
}

/// The test framework's functions are entered by every case, so each is noted once, for all of them.
constexpr bool is_framework_function(std::string_view name) {
    for (const std::string_view start : {"_ZNK", "_ZN"}) {
        if (!name.starts_with(start)) continue;
        name.remove_prefix(start.size());
        return name.starts_with("7testing") || name.starts_with("5Catch") || name.starts_with("7doctest");
    }
    return false;
}

} // namespace testd::trace
