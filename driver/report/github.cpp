#include "report/github.hpp"

#include "model/text.hpp"
#include "process/environment.hpp"
#include "report/history.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <map>

namespace testd {
namespace {

namespace fs = std::filesystem;

/// GitHub shows no more of a step's.
constexpr std::size_t most_annotations = 10;

std::string escape(std::string_view text, std::string_view special) {
    constexpr std::size_t most_bytes = 4000;
    std::string escaped;
    for (const char letter : printable(trim(text.substr(0, most_bytes)))) {
        escaped += special.contains(letter) ? fmt::format("%{:02X}", static_cast<int>(letter)) : std::string(1, letter);
    }
    return escaped;
}

std::string property(std::string_view text) { return escape(text, "%\n:,"); }

std::string annotation(std::string_view level, std::string_view place, std::string_view title,
                       std::string_view message) {
    return fmt::format("::{} {}title={}::{}\n", level, place, property(title), escape(message, "%\n"));
}

/// A compiler names a file from its build folder, and perhaps on another machine. This finds the longest end of that
/// name that the workspace has.
std::string file_in(const fs::path& workspace, const std::string& file) {
    constexpr std::size_t most_bytes = 4096;
    const auto path = fs::path(file.substr(0, most_bytes)).lexically_normal().relative_path();
    for (auto start = path.begin(); start != path.end(); ++start) {
        if (*start == "..") continue;
        fs::path end;
        for (auto part = start; part != path.end(); ++part) end /= *part;
        if (std::error_code ignored; fs::is_regular_file(workspace / end, ignored)) return end;
    }
    return file;
}

std::string place_of(const MarkedFailure& marked, const std::string& workspace) {
    const auto place = [&](const auto& site) {
        return fmt::format("file={},line={},", property(file_in(workspace, site.file)), std::max(site.line, 1));
    };
    if (marked.fault && !marked.fault->file.empty()) return place(*marked.fault);
    return marked.failure && !marked.failure->file.empty() ? place(*marked.failure) : "";
}

} // namespace

bool in_github_actions() { return environment_variable("GITHUB_ACTIONS") == "true"; }

std::string render_annotations(const RunReport& report, const std::string& workspace) {
    const auto& run = report.run;
    std::string text;
    if (run.status != RunStatus::passed && run.status != RunStatus::failed)
        text += annotation("error", "", fmt::format("Run {}", name_of(run.status)), run.message);
    const auto problems = first_few(run.problems, report.failures.empty() ? most_annotations : most_annotations / 2);
    for (const auto& problem : problems) {
        text += annotation("error", "", fmt::format("{}: {} problem", problem.suite, name_of(problem.kind)),
                           problem.message);
    }

    std::map<std::string, std::size_t> counts;
    auto causes = most_pressing_first(report.failures);
    std::erase_if(causes, [&](const MarkedFailure& each) { return counts[each.cause]++ > 0; });
    for (const auto& each : first_few(causes, most_annotations - problems.size())) {
        const auto others = counts[each.cause] - 1;
        const auto title = fmt::format("{}{} {} ({})", each.name, others > 0 ? fmt::format(" and {} more", others) : "",
                                       name_of(each.status), name_of(each.mark));
        const auto result = std::ranges::find(report.cases, each.index, &CaseResult::index);
        text += annotation(run.request.policy.fails_on(each.status) && !each.quarantined ? "error" : "warning",
                           place_of(each, workspace), title,
                           result != report.cases.end() ? explain(*result) : each.message);
    }
    return text;
}

std::string without_workflow_commands(std::string_view text) {
    std::string safe;
    // The runner trims any of Unicode's spaces, so only a visible ASCII character is sure to begin a line.
    bool line_begun = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        safe += text[at];
        const auto rest = text.substr(at);
        if ((!line_begun && rest.starts_with("::")) || rest.starts_with("##[")) safe += ' ';
        const auto byte = static_cast<unsigned char>(text[at]);
        line_begun = byte != '\n' && (line_begun || (byte > ' ' && byte < 0x7f));
    }
    return safe;
}

} // namespace testd
