#include "client/relocation.hpp"

#include "http/files.hpp"
#include "model/text.hpp"
#include "projects/ctest.hpp"

#include <fcntl.h>
#include <sys/file.h>

namespace testd {
namespace {

namespace fs = std::filesystem;

/// Its two lines are the build and the source folder that the lists name now. CMake's cache keeps the first ones, so
/// CMake still refuses to build here.
constexpr const char* note_name = ".gpu-testd-moved";

void replace_file(const fs::path& path, std::string_view text) {
    const auto draft = path.string() + ".gpu-testd-new";
    write_all(Fd(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644), "write " + draft), text,
              "write " + draft);
    fs::rename(draft, path);
}

} // namespace

bool may_list_tests(const fs::path& file, std::uint64_t bytes) {
    return file.extension() == ".cmake" && bytes <= std::uint64_t{256} << 20U;
}

/// "/a/build-2" does not lie in "/a/build", nor does "/src/a/build".
std::string relocated(std::string_view text, std::string_view origin, std::string_view folder) {
    std::string result;
    for (std::size_t found = 0; (found = text.find(origin)) != std::string_view::npos;) {
        const auto rest = text.substr(found + origin.size());
        result.append(text.substr(0, found));
        const bool whole = (result.empty() || std::string_view("/\"' \t\n(;:=[,").contains({&result.back(), 1})) &&
                           (rest.empty() || std::string_view("/\"' \r\n);:]").contains(rest.substr(0, 1)));
        result.append(whole ? folder : origin);
        text = rest;
    }
    return result.append(text);
}

std::string adopt_copied_build(const fs::path& folder) {
    const auto cache = read_file(folder / "CMakeCache.txt");
    if (cache.empty()) return "";
    // Several hosts of one machine may share the copy.
    const Fd lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open " + folder.string());
    flock(lock.get(), LOCK_EX);
    const auto note = read_file(folder / note_name);
    const auto places = split(note, '\n');
    const fs::path build(places.size() == 2 ? places[0] : cmake_setting(cache, "CMAKE_CACHEFILE_DIR"));
    const fs::path source(places.size() == 2 ? places[1] : cmake_setting(cache, "CMAKE_HOME_DIRECTORY"));
    std::error_code ignored;
    if (!build.has_relative_path() || fs::equivalent(build, folder, ignored)) return "";

    const auto here = fs::canonical(folder);
    const auto inside = build.lexically_relative(source);
    const auto source_here =
        (here / source.lexically_relative(build) / "CMakeLists.txt").lexically_normal().parent_path();
    const bool has_source = source.has_relative_path() && stays_inside(inside) &&
                            fs::exists(source_here / "CMakeLists.txt", ignored) &&
                            fs::equivalent(source_here / inside, here, ignored);
    const auto& [from, to] = has_source ? std::tie(source, source_here) : std::tie(build, here);
    for (const auto& entry : std::vector<fs::directory_entry>(fs::recursive_directory_iterator(here), {})) {
        if (entry.is_symlink() || !entry.is_regular_file() || !may_list_tests(entry.path(), entry.file_size()))
            continue;
        const auto text = read_file(entry.path());
        if (const auto changed = relocated(text, from.native(), to.native()); changed != text)
            replace_file(entry.path(), changed);
    }
    replace_file(here / note_name, here.string() + "\n" + (has_source ? source_here : source).string() + "\n");
    return build;
}

} // namespace testd
