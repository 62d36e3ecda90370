#include "report/junit_reader.hpp"

#include "model/error.hpp"
#include "model/text.hpp"

#include <fmt/format.h>
#include <pugixml.hpp>

#include <map>

namespace testd {
namespace {

using Node = pugi::xml_node;

enum class Dialect : std::uint8_t { plain, ctest, pytest, gtest, catch2 };

std::string_view attribute(Node node, const char* name) { return node.attribute(name).value(); }
bool is_named(Node node, std::string_view name) { return node.name() == name; }

std::string text_of(Node node) {
    std::string text;
    for (const auto part : node.children()) text += part.value();
    return text;
}

Dialect dialect_of(Node suite) {
    const auto first = suite.child("testcase");
    if (!first.attribute("result").empty() || attribute(suite.parent(), "name") == "AllTests") return Dialect::gtest;
    if (attribute(suite, "hostname") == "tbd") return Dialect::catch2;
    if (attribute(suite, "name") == "pytest" || attribute(suite.parent(), "name") == "pytest tests")
        return Dialect::pytest;
    const bool named_twice = attribute(first, "name") == attribute(first, "classname");
    return named_twice && !first.attribute("status").empty() ? Dialect::ctest : Dialect::plain;
}

/// "tests.test_sort.TestRadix" and "test_empty" make "tests/test_sort.py::TestRadix::test_empty".
std::string pytest_name(std::string_view group, std::string_view name) {
    auto parts = split(group, '.');
    std::string id(name);
    for (; parts.size() > 1 && parts.back().find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 0; parts.pop_back())
        id = fmt::format("{}::{}", parts.back(), id);
    std::string path;
    for (const auto part : parts) path += fmt::format("{}{}", path.empty() ? "" : "/", part);
    return path.empty() ? id : fmt::format("{}.py::{}", path, id);
}

/// The name that the framework itself uses.
std::string case_name(Node node, Dialect dialect) {
    const auto name = attribute(node, "name");
    const auto group = attribute(node, "classname");
    // Our own reports have the node id already.
    if (dialect == Dialect::pytest && group != "pytest") return pytest_name(group, name);
    const bool says_nothing = group.empty() || group == name || group == attribute(node.parent(), "name");
    const bool alone = dialect == Dialect::catch2 || (dialect != Dialect::gtest && says_nothing);
    return alone ? std::string(name) : fmt::format("{}.{}", group, name);
}

Duration duration_of(Node node) {
    const auto given = trim(attribute(node, "time"));
    std::string text(given);
    // Maven groups thousands.
    if (text.rfind(',') < text.find('.') && text.contains(".")) std::erase(text, ',');
    double seconds = 0;
    const auto [stop, error] = std::from_chars(text.data(), std::to_address(text.end()), seconds);
    constexpr double longest = 1e8;
    if (!text.empty() &&
        (error != std::errc{} || stop != std::to_address(text.end()) || !(std::abs(seconds) < longest))) {
        throw UsageError(fmt::format("the time of {} is \"{}\", which is no number of seconds such as 0.25",
                                     attribute(node, "name"), given));
    }
    return from_seconds(std::max(seconds, 0.0));
}

/// Takes "FILE:LINE" for the failure's place, if `text` is that.
bool take_place(std::string_view text, Failure& failure) {
    const auto colon = text.rfind(':');
    const auto line = colon != std::string_view::npos ? parse_number<int>(text.substr(colon + 1)) : std::nullopt;
    if (!line) return false;
    failure.file = text.substr(0, colon);
    failure.line = *line;
    return true;
}

/// Also reads a skip, whose reason is written as a failure's is.
Failure read_failure(Node node, Dialect dialect) {
    const auto whole = text_of(node);
    auto body = trim(whole);
    auto summary = trim(attribute(node, "message"));
    const auto last = last_line(body);
    Failure failure;
    if (dialect == Dialect::gtest && !body.empty()) {
        const auto place = first_line(body);
        if (take_place(place, failure) || place == "unknown file") body.remove_prefix(place.size());
        summary = "";
    } else if (dialect == Dialect::catch2 && last.starts_with("at ") && take_place(last.substr(3), failure)) {
        body.remove_suffix(last.size());
        if (const auto heading = first_line(body); heading == "FAILED:" || heading == "SKIPPED")
            body.remove_prefix(heading.size());
        failure.expression = std::exchange(summary, "");
        failure.values = trim(between(whole, "with expansion:\n", "\n").value_or(""));
    } else if (dialect == Dialect::pytest) {
        take_place(last.substr(0, last.find(": ")), failure);
    }
    body = trim(body);
    const bool adds = !summary.empty() && !body.starts_with(summary);
    failure.message = trim(fmt::format("{}\n{}", adds ? summary : "", body));
    return failure;
}

Status failure_status(Node node, Dialect dialect) {
    if (dialect == Dialect::ctest) {
        const auto message = attribute(node, "message");
        if (message == "Timeout") return Status::timed_out;
        constexpr auto deaths =
            std::to_array<std::string_view>({"SEGFAULT", "ILLEGAL", "NUMERICAL", "INTERRUPT", "OTHER_FAULT",
                                             "Subprocess ", "Child ", "Bus error", "SIG"});
        if (std::ranges::any_of(deaths, [&](auto death) { return message.starts_with(death); })) return Status::crashed;
    }
    const auto named = from_name<Status>(attribute(node, "type")).value_or(Status::failed);
    return named == Status::passed || named == Status::skipped ? Status::failed : named;
}

/// For a case that has no failure.
void read_other_verdict(Node node, Dialect dialect, Attempt& attempt) {
    const auto status = attribute(node, "status");
    if (const auto skip = node.child("skipped")) {
        const auto reason = attribute(skip, "message");
        attempt.message =
            dialect == Dialect::pytest && !reason.empty() ? std::string(reason) : read_failure(skip, dialect).message;
        // CTest writes a skip for a test that it could not start, though it fails the run.
        attempt.status = dialect == Dialect::ctest && !reason.starts_with("SKIP_") && status != "disabled"
                             ? Status::not_run
                             : Status::skipped;
    } else if (status == "disabled" || status == "notrun" || status == "skipped" ||
               attribute(node, "result") == "skipped") {
        attempt.status = Status::skipped;
        attempt.message = status == "disabled" || attribute(node, "result") == "suppressed" ? "disabled" : "";
    } else if (status == "fail" || status == "failed") {
        attempt.status = Status::failed;
    } else if (const auto flake = node.find_child(
                   [](Node child) { return is_named(child, "flakyFailure") || is_named(child, "flakyError"); })) {
        attempt.status = Status::flaky;
        attempt.message = attribute(flake, "message");
    }
}

Attempt read_attempt(Node node, Dialect dialect) {
    Attempt attempt{.status = Status::passed, .duration = duration_of(node)};
    // Catch2 writes both a skip and a failure for a case that may fail.
    const bool excused = dialect == Dialect::catch2 && attribute(node.child("skipped"), "message").contains("!mayfail");
    for (const auto child : node.children()) {
        if (is_named(child, "system-out") || is_named(child, "system-err")) attempt.log += text_of(child);
        if (excused || (!is_named(child, "failure") && !is_named(child, "error"))) continue;
        attempt.failures.add(read_failure(child, dialect));
        if (attempt.status != Status::passed) continue;
        attempt.status = failure_status(child, dialect);
        const auto summary = trim(attribute(child, "message"));
        const bool in_summary = dialect != Dialect::gtest && dialect != Dialect::catch2 && !summary.empty();
        attempt.message = in_summary ? summary.substr(0, Failures::max_text) : attempt.failures.kept.front().message;
    }
    if (attempt.status == Status::passed && !excused) read_other_verdict(node, dialect, attempt);
    return attempt;
}

/// GoogleTest and gpu-testd write what belongs to no case as a case.
std::optional<ProblemKind> problem_kind(Node node, const Attempt& attempt) {
    if (!is_failure(attempt.status)) return std::nullopt;
    const auto name = attribute(node, "name");
    if (name.empty() || name == "(run)") return ProblemKind::setup;
    return name.starts_with('(') ? from_name<ProblemKind>(between(name, "(", " problem)").value_or("")) : std::nullopt;
}

class Reader final : public pugi::xml_tree_walker {
public:
    Reader(RunReport& report, const std::string& file_stem) : report_(&report), file_stem_(&file_stem) {}

    bool for_each(Node& node) override {
        if (!node.child("testcase").empty() || (is_named(node, "testsuite") && node.child("testsuite").empty()))
            read_suite(node);
        return true;
    }

private:
    void read_suite(Node suite) {
        const auto dialect = dialect_of(suite);
        std::string name(attribute(suite, "name"));
        // GoogleTest's suites are parts of case names, and nothing in its report names the program.
        if (name.empty() || dialect == Dialect::gtest) name = *file_stem_;
        bool went_wrong = false;
        for (const auto node : suite.children("testcase")) {
            auto attempt = read_attempt(node, dialect);
            went_wrong = went_wrong || Policy{}.fails_on(attempt.status);
            if (const auto kind = problem_kind(node, attempt)) {
                report_->run.problems.push_back({name, *kind, attempt.message, attempt.log});
                continue;
            }
            auto own_name = case_name(node, dialect);
            add_case({.suite = dialect == Dialect::ctest ? own_name : name, .name = own_name}, std::move(attempt),
                     dialect);
        }
        const auto declared = suite.attribute("failures").as_ullong() + suite.attribute("errors").as_ullong();
        if (declared > 0 && !went_wrong && suite.child("testsuite").empty()) {
            report_->run.problems.push_back(
                {name, ProblemKind::setup,
                 fmt::format("its report counts {}, but shows none in a case", count_of(declared, "failure")),
                 text_of(suite.child("error")) + text_of(suite.child("system-err"))});
        }
    }

    void add_case(CaseResult result, Attempt attempt, Dialect dialect) {
        auto& cases = report_->cases;
        const auto place = dialect == Dialect::pytest
                               ? places_.try_emplace({result.suite, result.name}, cases.size()).first->second
                               : cases.size();
        // pytest writes a case twice if both it and its teardown fail.
        if (place < cases.size() && is_failure(cases[place].status)) {
            auto& first = cases[place].attempts.front();
            for (auto& failure : attempt.failures.kept) first.failures.add(std::move(failure));
            first.log += attempt.log;
            return;
        }
        result.status = attempt.status;
        result.message = attempt.message;
        result.attempts.push_back(std::move(attempt));
        // pytest-rerunfailures writes each try but the last as a bare pass.
        (place < cases.size() ? cases[place] : cases.emplace_back()) = std::move(result);
    }

    RunReport* report_;
    const std::string* file_stem_;
    std::map<std::pair<std::string, std::string>, std::size_t> places_; ///< Of pytest's cases in the report.
};

} // namespace

RunReport read_junit(std::string_view bytes, const std::string& file_stem) {
    pugi::xml_document document;
    const auto parsed = document.load_buffer(bytes.data(), bytes.size());
    // A byte-order mark may precede the first tag.
    if (!parsed && !trim(bytes).substr(0, 8).contains("<")) throw UsageError("it is neither XML nor JSON");
    if (!parsed) {
        const auto line = 1 + std::ranges::count(bytes.substr(0, static_cast<std::size_t>(parsed.offset)), '\n');
        throw UsageError(fmt::format("its XML is malformed or cut short at line {}: {}", line, parsed.description()));
    }
    const auto encoding = lower_case(
        between(between(bytes.substr(0, 200), "<?xml", "?>").value_or(""), "encoding=", " ").value_or("utf-8"));
    if (parsed.encoding == pugi::encoding_utf8 && !encoding.contains("utf") &&
        std::ranges::any_of(bytes, [](unsigned char byte) { return byte >= 0x80; })) {
        throw UsageError(fmt::format("its encoding is {}: save it as UTF-8", encoding));
    }
    if (const auto root = document.document_element(); !is_named(root, "testsuites") && !is_named(root, "testsuite")) {
        throw UsageError(
            fmt::format("it is not JUnit XML: its root is <{}>, not <testsuites> or <testsuite>", root.name()));
    }
    RunReport report;
    Reader reader(report, file_stem);
    document.traverse(reader);
    return report;
}

} // namespace testd
