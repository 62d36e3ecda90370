#include "frameworks/gtest_report.hpp"

#include "model/text.hpp"

#include <fmt/format.h>
#include <pugixml.hpp>

namespace testd {
namespace {

/// In the report a message starts with a line of its own, "file:line".
Failure read_part(const pugi::xml_node& part) {
    const std::string_view text = part.attribute("message").value();
    const auto place = first_line(text);
    const auto colon = place.rfind(':');
    const auto line = parse_number<int>(place.substr(colon + 1));
    return parse_gtest_failure(line ? place.substr(0, colon) : "", line.value_or(0), text.substr(place.size()));
}

bool is_disabled(std::string_view name) { return name.starts_with("DISABLED_") || name.contains("/DISABLED_"); }

GtestReport::Entry read_entry(std::string_view suite, const pugi::xml_node& node) {
    const std::string_view name = node.attribute("name").value();
    // A case that the environment kept from starting looks passed, but for its time: the epoch, in the local zone.
    const std::string_view timestamp = node.attribute("timestamp").value();
    GtestReport::Entry entry{.name = fmt::format("{}.{}", suite, name),
                             .disabled = is_disabled(suite) || is_disabled(name),
                             .started = !timestamp.starts_with("1970") && !timestamp.starts_with("1969")};
    for (const auto& failure : node.children("failure")) entry.failures.add(read_part(failure));
    for (const auto& property : node.child("properties").children("property"))
        entry.properties.push_back({property.attribute("name").value(), property.attribute("value").value()});
    if (std::string_view(node.attribute("result").value()) == "skipped" || !node.child("skipped").empty()) {
        entry.skip_reason = read_part(node.child("skipped")).message;
    }
    return entry;
}

/// "  a\n    Which is: 1\n  b", where a literal has no second line.
void parse_equality(std::string_view operands, Failure& failure) {
    std::vector<std::string_view> expressions;
    std::vector<std::string_view> values;
    for (const auto line : split(operands, '\n')) {
        constexpr std::string_view value_label = "    Which is: ";
        if (line.starts_with(value_label) && !values.empty()) {
            values.back() = line.substr(value_label.size());
        } else if (line.starts_with("  ") && expressions.size() < 2) {
            expressions.push_back(line.substr(2));
            values.push_back(line.substr(2));
        } else {
            break;
        }
    }
    if (expressions.size() != 2) return;
    failure.expression = fmt::format("{} == {}", expressions[0], expressions[1]);
    failure.values = fmt::format("{} == {}", values[0], values[1]);
}

class ReportDecoder final : public Decoder {
public:
    ReportDecoder(ExpectedCases expected, std::size_t wanted) : expected_(std::move(expected)), wanted_(wanted) {}

    CaseReport end_case() override {
        const auto found =
            std::ranges::find(findings.reports, wanted_, &decltype(Findings::reports)::value_type::first);
        if (found != findings.reports.end()) return found->second;
        if (!findings.complete) return {};
        return {.progress = CaseReport::Progress::decided,
                .status = Status::not_run,
                .message = "the suite ended without running it"};
    }

    void finish(const Exit& exit, std::string_view output) override {
        const auto report = read_gtest_report(output);
        if (!report) return;
        findings.complete = true;
        for (const auto& entry : report->cases) {
            if (const auto index = expected_.take(entry.name)) read_case(*index, entry);
        }
        // Older versions leave a failed set-up out of the report, and show it only in the exit code.
        if (report->outside.empty() && unstarted_.size() == findings.reports.size() && exit.code != 0 &&
            !findings.explains_exit_code) {
            read_outside({.failures = {{Failure{.message = "the process " + exit.describe()}}}});
        }
        for (const auto& entry : report->outside) read_outside(entry);
    }

private:
    void read_case(std::size_t index, const GtestReport::Entry& entry) {
        const bool failed = !entry.failures.kept.empty();
        const auto status = entry.skip_reason || !entry.started ? Status::skipped : Status::passed;
        if (!entry.started) unstarted_.push_back(findings.reports.size());
        findings.explains_exit_code = findings.explains_exit_code || failed;
        findings.reports.emplace_back(index, CaseReport{.progress = CaseReport::Progress::decided,
                                                        .status = failed ? Status::failed : status,
                                                        .message = entry.skip_reason.value_or(""),
                                                        .failures = entry.failures,
                                                        .properties = entry.properties});
    }

    void read_outside(const GtestReport::Entry& entry) {
        const bool failed = !entry.failures.kept.empty();
        const auto message = failed ? describe(entry.failures.kept.front()) : entry.skip_reason.value_or("");
        for (const auto place : unstarted_) {
            auto& report = findings.reports[place].second;
            if (failed) report.status = Status::not_run;
            if (!message.empty()) report.message = (failed ? "its set-up failed: " : "") + message;
        }
        if (!failed) return;
        findings.explains_exit_code = true;
        findings.problems.push_back(
            {.kind = unstarted_.empty() ? ProblemKind::teardown : ProblemKind::setup, .message = message});
    }

    ExpectedCases expected_;
    std::size_t wanted_;
    std::vector<std::size_t> unstarted_; ///< Places in the reports.
};

} // namespace

std::optional<GtestReport> read_gtest_report(std::string_view xml) {
    pugi::xml_document document;
    if (!document.load_buffer(xml.data(), xml.size(), pugi::parse_escapes, pugi::encoding_utf8)) return std::nullopt;
    GtestReport report;
    for (const auto& suite : document.child("testsuites").children("testsuite")) {
        for (const auto& node : suite.children("testcase")) {
            auto& entries = *node.attribute("name").value() == '\0' ? report.outside : report.cases;
            entries.push_back(read_entry(suite.attribute("name").value(), node));
        }
    }
    return report;
}

Failure parse_gtest_failure(std::string_view file, int line, std::string_view message) {
    message = trim(message);
    Failure failure{.file = std::string(file), .line = std::max(line, 0), .message = std::string(message)};
    const auto fill = [&](std::string_view expression_start, std::string_view expression_end,
                          std::string_view values_start) {
        if (!message.starts_with(expression_start)) return;
        failure.expression = between(message, expression_start, expression_end).value_or("");
        failure.values = between(message, values_start, "\n").value_or("");
    };
    constexpr std::string_view equality = "Expected equality of these values:\n";
    if (message.starts_with(equality)) parse_equality(message.substr(equality.size()), failure);
    fill("Value of: ", "\n", "  Actual: ");
    fill("Expected: ", ", actual: ", ", actual: ");
    fill("The difference between ", " is ", " is ");
    return failure;
}

std::unique_ptr<Decoder> make_gtest_report_decoder(ExpectedCases expected, std::size_t wanted) {
    return std::make_unique<ReportDecoder>(std::move(expected), wanted);
}

} // namespace testd
