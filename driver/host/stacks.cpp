#include "host/stacks.hpp"

#include "model/text.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

constexpr std::size_t most_stack_bytes = std::size_t{32} * 1024;

/// Python's faulthandler prints each thread's frames as `  File "x.py", line 3 in f`, under a heading.
std::string python_frames(std::string_view log) {
    constexpr std::string_view heading = "(most recent call first):\n";
    auto start = log.rfind("Current thread 0x");
    if (start == std::string_view::npos) start = log.rfind(heading);
    if (start == std::string_view::npos) return "";
    std::string frames;
    for (const auto line : split(log.substr(start), '\n') | std::views::drop(1)) {
        const auto file = between(line, "  File \"", "\", line ");
        if (!file) break;
        // pytest's own frames are the same for every case.
        if (file->contains("/_pytest/") || file->contains("/pluggy/")) break;
        frames += fmt::format("{} at {}:{}\n", line.substr(line.rfind(" in ") + 4), *file,
                              between(line, "\", line ", " in ").value_or("0"));
    }
    return frames;
}

bool is_users(std::string_view file) {
    constexpr std::array others{
        "/usr/include/", "/usr/lib/",      "/usr/local/cuda",  "/usr/local/src/", "/usr/src/debug/",
        "/include/c++/", "/sysdeps/",      "/glibc",           "/libstdc++",      "/libgcc/",
        "/nptl/",        "/stdlib/",       "/googletest/",     "/gtest/",         "/catch2/",
        "/Catch2/",      "/doctest",       "/site-packages/",  "/dist-packages/", "/lib/python3",
        "/gputest/",     "/driver/probe/", "/assert/assert.c", "/libsanitizer/",  "/compiler-rt/"};
    return std::ranges::none_of(others, [&](std::string_view part) { return file.contains(part); });
}

} // namespace

StackReader::StackReader(pid_t process, pid_t thread)
    : output_(make_memory_file("")),
      helper_({.argv = {helper_path("gpu-testd-stack"), std::to_string(process), std::to_string(thread)}},
              {{output_.get(), STDOUT_FILENO}, {output_.get(), STDERR_FILENO}}) {}

std::optional<std::string> StackReader::poll() {
    helper_.update();
    if (!helper_.gone()) return std::nullopt;
    return helper_.exit().value_or(Exit{}).code == 0 ? read_all(output_) : "";
}

void add_stack(std::string_view native, Attempt& attempt) {
    attempt.stack = (python_frames(attempt.log) + std::string(native)).substr(0, most_stack_bytes);
    for (const auto frame : split(attempt.stack, '\n')) {
        const auto at = frame.rfind(" at /");
        const auto colon = frame.rfind(':');
        if (at == std::string_view::npos || colon == std::string_view::npos || colon < at) continue;
        const auto file = frame.substr(at + 4, colon - at - 4);
        if (!is_users(file)) continue;
        auto& kept = attempt.failures.kept;
        kept.insert(kept.begin(), {.file = std::string(file),
                                   .line = parse_number<int>(frame.substr(colon + 1)).value_or(0),
                                   .message = attempt.message});
        return;
    }
}

} // namespace testd
