#include "report/markdown.hpp"

#include "analysis/comparison.hpp"
#include "analysis/history.hpp"
#include "model/text.hpp"
#include "report/history.hpp"

#include <fmt/ranges.h>

namespace testd {
namespace {

constexpr std::size_t most_rows = 100;
constexpr std::size_t most_explained = 20;
constexpr std::size_t most_block_bytes = 4000;

std::string cell(std::string_view text) { return escape_markdown(headline_of(text)); }

/// No line of the text can end it.
std::string code_block(std::string_view text) {
    const auto safe = printable(trim(text.substr(0, most_block_bytes)));
    std::string fence = "```";
    while (safe.contains(fence)) fence += fence;
    return fmt::format("{0}text\n{1}\n{0}\n", fence, safe);
}

void write_rest(std::ostream& out, std::size_t count, std::size_t shown) {
    if (count > shown) out << fmt::format("\nand {} more\n", count - shown);
}

void write_head(std::ostream& out, const Run& run) {
    const auto& provenance = run.provenance;
    out << "## " << escape_markdown(trim(render_conclusion(run, Colour::off))) << "\n\n";
    std::vector<std::string> facts;
    for (const auto& fact : {provenance.project, provenance.branch, provenance.commit.substr(0, 8),
                             provenance.gpus.empty() ? "" : provenance.gpus.front().name}) {
        if (!fact.empty()) facts.push_back(cell(fact));
    }
    out << fmt::format("Of {}.\n", fmt::join(facts, ", "));
    if (!run.message.empty()) out << '\n' << code_block(run.message);
    for (const auto& remark : first_few(run.remarks, most_explained)) out << '\n' << cell(remark) << '\n';
    write_rest(out, run.remarks.size(), most_explained);
}

void write_failures(std::ostream& out, const RunReport& report) {
    const auto failures = most_pressing_first(report.failures);
    if (failures.empty()) return;
    out << "\n| status | suite | case | history | message |\n|---|---|---|---|---|\n";
    for (const auto& each : first_few(failures, most_rows)) {
        out << fmt::format("| {}{} | {} | {} | {} | {} |\n", name_of(each.status),
                           each.quarantined ? ", quarantined" : "", cell(each.suite), cell(each.name),
                           cell(describe_mark(each)), cell(each.message));
    }
    write_rest(out, failures.size(), most_rows);
    for (const auto& each : first_few(failures, most_explained)) {
        const auto result = std::ranges::find(report.cases, each.index, &CaseResult::index);
        if (result != report.cases.end())
            out << fmt::format(
                "\n### {}\n\n{}", cell(each.name),
                code_block(explain(*result) + (each.bisect.empty() ? "" : "find the commit: " + each.bisect)));
    }
}

void write_problems(std::ostream& out, const std::vector<Problem>& problems) {
    for (const auto& problem : first_few(problems, most_explained)) {
        out << fmt::format("\n### Problem of {} ({})\n\n{}", cell(problem.suite), name_of(problem.kind),
                           code_block(problem.message));
    }
    write_rest(out, problems.size(), most_explained);
}

void write_cached(std::ostream& out, const std::vector<CaseResult>& results) {
    std::map<std::string, std::size_t> counts;
    for (const auto& result : results | std::views::filter(is_cached)) ++counts[name_voucher(result)];
    if (counts.empty()) return;
    out << "\n| cached cases | passed with the same inputs in |\n|--:|---|\n";
    for (const auto& [voucher, count] : counts | std::views::take(most_rows))
        out << fmt::format("| {} | {} |\n", count, cell(voucher));
    write_rest(out, counts.size(), most_rows);
}

void write_benchmarks(std::ostream& out, const std::vector<CaseResult>& results) {
    std::size_t count = 0;
    for (const auto& result : results) {
        for (const auto& time : result.deciding_attempt().measurements) {
            if (!time.headline || ++count > most_rows) continue;
            if (count == 1) out << "\n| suite | benchmark | time |\n|---|---|--:|\n";
            out << fmt::format("| {} | {} | {} |\n", cell(result.suite), cell(compared_name(result.name, time)),
                               cell(format_quantity(time.value, time.unit)));
        }
    }
    write_rest(out, count, most_rows);
}

} // namespace

std::string escape_markdown(std::string_view text) {
    const auto line = printable_line(text);
    const auto in_word = [&](std::size_t at) {
        return at < line.size() && std::isalnum(static_cast<unsigned char>(line[at])) != 0;
    };
    std::string escaped;
    for (std::size_t at = 0; at < line.size(); ++at) {
        const char letter = line[at];
        const bool inert =
            (letter == '_' && in_word(at - 1) && in_word(at + 1)) || (letter == ':' && line[at + 1] == ' ');
        // An entity is never markup. Nor, with an invisible space after it, is a mention or a reference.
        escaped += !inert && std::string_view("\\`*_[]<>|&~$!:@#").contains(letter)
                       ? fmt::format("&#{};", static_cast<int>(letter))
                       : std::string(1, letter);
        if (letter == '@' || letter == '#') escaped += "&#8203;";
    }
    return escaped;
}

void write_markdown(std::ostream& out, const RunReport& report) {
    write_head(out, report.run);
    write_failures(out, report);
    write_problems(out, report.run.problems);
    write_benchmarks(out, report.cases);
    write_cached(out, report.cases);
}

} // namespace testd
