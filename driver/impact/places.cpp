#include "impact/places.hpp"

#include "model/text.hpp"
#include "projects/git.hpp"

#include <cstring>
#include <filesystem>

namespace testd {
namespace {

namespace fs = std::filesystem;

std::string real_folder(const fs::path& path) {
    std::error_code ignored;
    const auto real = fs::canonical(path, ignored);
    const auto folder = fs::is_directory(real, ignored) ? real : real.parent_path();
    return folder.has_relative_path() ? folder.string() : "";
}

std::string checkout_of(const Selection& selection) {
    auto start = real_folder(selection.directory);
    if (!selection.settings.upload_folder.empty()) return start;
    if (const auto checkout = checkout_around(start); !checkout.empty()) return checkout;
    return selection.settings.file.empty() ? start : real_folder(selection.settings.file);
}

bool continues_name(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '-' || letter == '.';
}

} // namespace

ProjectRoots::ProjectRoots(const Suite& suite, const Selection& selection)
    : roots_{checkout_of(selection), real_folder(suite.project_path.empty() ? suite.path : suite.project_path)} {
    // A program that is installed is no part of the project.
    if (lies_in(roots_[1], roots_[0]) || roots_[1].starts_with("/usr/") || roots_[1] == "/bin") roots_[1].clear();
    if (lies_in(roots_[0], roots_[1])) roots_[0] = std::exchange(roots_[1], {});
}

std::string ProjectRoots::portable(std::string_view text) const {
    std::string result(text);
    for (const auto [number, root] : std::views::enumerate(roots_)) {
        std::string replaced;
        std::size_t copied = 0;
        for (std::size_t from = 0; !root.empty();) {
            const void* found = memmem(result.data() + from, result.size() - from, root.data(), root.size());
            if (found == nullptr) break;
            const auto start = static_cast<std::size_t>(static_cast<const char*>(found) - result.data());
            from = start + root.size();
            if (from < result.size() && continues_name(result[from])) continue;
            replaced.append(result, copied, start - copied).append({mark, static_cast<char>('0' + number)});
            copied = from;
        }
        if (copied > 0) result = replaced.append(result, copied);
    }
    return result;
}

std::string ProjectRoots::local(std::string_view path) const {
    std::string result;
    for (std::size_t index = 0; index < path.size(); ++index) {
        const bool is_root = path[index] == mark && index + 1 < path.size();
        result += is_root ? std::string_view(roots_.at(path[++index] == '0' ? 0 : 1)) : path.substr(index, 1);
    }
    return result;
}

std::string ProjectRoots::shown(std::string_view path) const {
    auto whole = local(path);
    if (!lies_in(whole, roots_[0])) return whole;
    return whole == roots_[0] ? "." : whole.substr(roots_[0].size() + 1);
}

} // namespace testd
