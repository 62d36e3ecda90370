#include "report/export.hpp"

#include "model/json.hpp"
#include "model/text.hpp"
#include "report/junit.hpp"
#include "report/markdown.hpp"

#include <fmt/format.h>

#include <unordered_map>

namespace testd {
namespace {

/// An apostrophe keeps a spreadsheet from taking the text for a formula. Where its separator is not the comma, a cell
/// can also start after a semicolon, a tab or a line end.
std::string csv_text(std::string_view text) {
    if (text.empty()) return "";
    std::string cell = "\"";
    bool may_start = true;
    for (const char letter : printable(text)) {
        if (may_start && std::string_view("=+-@").contains(letter)) cell += '\'';
        may_start = std::string_view(";\t\n").contains(letter) || (may_start && (letter == ' ' || letter == '"'));
        cell.append(letter == '"' ? 2 : 1, letter);
    }
    return cell + '"';
}

std::string csv_place(const Attempt& attempt) {
    const auto place = [](const auto& site) { return fmt::format("{},{}", csv_text(site.file), site.line); };
    if (attempt.fault && !attempt.fault->file.empty()) return place(*attempt.fault);
    const auto& kept = attempt.failures.kept;
    return kept.empty() || kept.front().file.empty() ? "," : place(kept.front());
}

/// A row a case, or one for each of its measurements. Problems have rows too, so that no reader finds such a run clean.
void write_csv(std::ostream& out, const RunReport& report) {
    const auto& run = report.run;
    std::unordered_map<std::size_t, std::string_view> marks;
    for (const auto& failure : report.failures) marks[failure.index] = name_of(failure.mark);
    out << "run,suite,name,status,duration_s,message,file,line,standing,measurement,value,low,high,unit,"
           "quarantined\r\n";
    for (const auto& result : report.cases) {
        const auto& attempt = result.deciding_attempt();
        const auto start = fmt::format("{},{},{},{},{},{},{},{}", run.id, csv_text(result.suite), csv_text(result.name),
                                       name_of(result.status), to_seconds(attempt.duration), csv_text(result.message),
                                       csv_place(attempt), is_failure(result.status) ? marks[result.index] : "");
        if (attempt.measurements.empty()) out << fmt::format("{},,,,,,{}\r\n", start, result.quarantined);
        for (const auto& each : attempt.measurements) {
            out << fmt::format("{},{},{},{},{},{},{}\r\n", start, csv_text(each.name), each.value, each.low, each.high,
                               csv_text(each.unit), result.quarantined);
        }
    }
    for (const auto& problem : run.problems) {
        out << fmt::format("{},{},({} problem),problem,,{},,,,,,,,,\r\n", run.id, csv_text(problem.suite),
                           name_of(problem.kind), csv_text(problem.message));
    }
}

} // namespace

void write_export(std::ostream& out, const RunReport& report, ExportFormat format) {
    constexpr std::array writers{write_json, write_junit, write_csv, write_markdown};
    writers.at(static_cast<std::size_t>(format))(out, report);
}

} // namespace testd
