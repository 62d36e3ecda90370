#include "frameworks/catch2_stream.hpp"

#include "frameworks/capped_log.hpp"
#include "frameworks/catch2_spec.hpp"
#include "frameworks/xml_fragment.hpp"

#include <fmt/ranges.h>

namespace testd {
namespace {

/// A program's global locale may have grouped its digits.
std::string line_of(const pugi::xml_node& node) {
    std::string line = node.attribute("line").value();
    std::erase_if(line, [](char letter) { return letter < '0' || letter > '9'; });
    return line;
}

/// Without the probe, a fork of the suite that crashes writes Catch2's fatal error and closing tags into the middle of
/// the report. This removes them.
std::string without_dying_copies(std::string_view report) {
    std::string kept;
    while (true) {
        const auto start = report.find("<FatalErrorCondition");
        const auto rest = report.find('<', std::min(report.find("</Catch", start), report.size()) + 1);
        if (rest == std::string_view::npos) return kept.append(report);
        kept += report.substr(0, start);
        report.remove_prefix(rest);
    }
}

/// Gathers the failures and skips of one case, from all of its sections.
class BodyReader final : public pugi::xml_tree_walker {
public:
    explicit BodyReader(CaseReport& report) : report_(report) {}

    bool for_each(pugi::xml_node& node) override {
        const std::string_view name = node.name();
        if (std::string_view(node.parent().name()) == "Expression") return true;
        if (name == "Info") {
            context_ += "\nwith " + text_of(node);
        } else if (name == "Skip" && report_.message.empty()) {
            report_.message = text_of(node);
        } else if (name == "Failure" || name == "Exception" || name == "FatalErrorCondition") {
            add(node, {.message = explanation(node)});
        } else if (name == "failed") {
            has_failed_benchmark = true;
            add(node, {.message = fmt::format("a benchmark failed: {}", node.attribute("message").value())});
        } else if (name == "mean" && std::string_view(node.attribute("value").value()).contains(',')) {
            report_.notes.emplace_back("a benchmark's time was dropped: the program's locale made it ambiguous");
        } else if (name == "mean") {
            const auto seconds = [&](const char* attribute) { return 1e-9 * node.attribute(attribute).as_double(); };
            report_.measurements.push_back({node.parent().attribute("name").value(), seconds("value"), "s",
                                            seconds("lowerBound"), seconds("upperBound"), true});
        } else if (name == "Expression") {
            read_expression(node);
        }
        return true;
    }

    bool has_failed_benchmark = false;

private:
    static std::string explanation(const pugi::xml_node& node) {
        const std::string_view name = node.name();
        if (name == "Exception") return "unexpected exception: " + text_of(node);
        return name == "Failure" && text_of(node).empty() ? "FAIL()" : text_of(node);
    }

    void read_expression(const pugi::xml_node& node) {
        const std::string_view macro = node.attribute("type").value();
        if (node.attribute("success").as_bool() || macro.contains("NOFAIL") || macro.contains("CHECKED_")) {
            context_.clear();
            return;
        }
        Failure failure{.expression = text_of(node.child("Original")), .values = text_of(node.child("Expanded"))};
        // Catch2 repeats the last assertion that it saw, or a placeholder, around an exception or a signal.
        if (macro.empty()) failure = {};
        std::vector<std::string> lines;
        if (!macro.empty()) lines.push_back(fmt::format("{}({}) failed", macro, failure.expression));
        if (failure.values != failure.expression) lines.back() += ": " + failure.values;
        for (const auto* name : {"Exception", "Failure", "FatalErrorCondition"}) {
            if (!node.child(name).empty()) lines.push_back(explanation(node.child(name)));
        }
        failure.message = fmt::to_string(fmt::join(lines, "\n"));
        add(node, std::move(failure));
    }

    void add(const pugi::xml_node& node, Failure failure) {
        failure.file = node.attribute("filename").value();
        failure.line = parse_number<int>(line_of(node)).value_or(0);
        failure.message += std::exchange(context_, {});
        std::string sections;
        for (auto parent = node.parent(); std::string_view(parent.name()) == "Section"; parent = parent.parent()) {
            sections.insert(0, fmt::format("\nin section {}", parent.attribute("name").value()));
        }
        failure.message += sections;
        report_.failures.add(std::move(failure));
    }

    CaseReport& report_;
    std::string context_;
};

class Catch2Decoder final : public Decoder {
public:
    Catch2Decoder(ExpectedCases expected, std::size_t wanted, bool by_marks)
        : expected_(std::move(expected)), wanted_(wanted), by_marks_(by_marks) {}

    /// Each call holds at most one tag, which is how the probe sends them.
    void feed(std::string_view piece, probe::Skipping /*skipping*/) override {
        const auto tag = piece.substr(std::min(piece.find('<'), piece.size()));
        if (tag.starts_with("<TestCase ")) {
            case_ = {.part = Part::body, .body = std::string(tag)};
            return;
        }
        if (tag.starts_with("<OverallResults ") && case_.part == Part::none) findings.complete = !dying_;
        if (tag.starts_with("<FatalErrorCondition")) dying_ = true;
        if (tag.starts_with("<OverallResult ")) case_.part = Part::result;

        if (case_.part == Part::body) {
            keep_in_body(piece, tag);
        } else if (case_.part == Part::result && probe::closes_catch2_case(tag)) {
            case_.part = Part::none;
            case_.ended = !dying_;
        } else if (case_.part == Part::result) {
            case_.result.append(piece);
        }
    }

    std::optional<std::size_t> begin_case() override {
        pugi::xml_document document;
        const auto node = parse_fragment(document, case_.body);
        const Catch2Marks marks{node.attribute("tags").value(), line_of(node)};
        case_.index = expected_.take(catch2_key(node.attribute("name").value(), by_marks_ ? marks : Catch2Marks{}));
        return case_.index;
    }

    CaseReport end_case() override {
        if (from_file_) return std::move(*from_file_);
        CaseReport report;
        pugi::xml_document document;
        BodyReader reader(report);
        auto body = parse_fragment(document, case_.body);
        body.traverse(reader);
        const std::string name = body.attribute("name").value();
        const auto tags = lower_case(body.attribute("tags").value());
        const bool may_fail = tags.contains("[!mayfail]") || tags.contains("[!shouldfail]");
        report.failures.omitted += case_.omitted;
        if (!case_.ended) return report;

        const auto result = parse_fragment(document, case_.result.take());
        for (const auto& stream : result.children()) {
            if (!text_of(stream).empty()) report.output += text_of(stream) + "\n";
        }
        report.progress = CaseReport::Progress::decided;
        if (result.attribute("success").as_bool() && (may_fail || !reader.has_failed_benchmark)) {
            report.status = result.attribute("skips").as_int() > 0 ? Status::skipped : Status::passed;
            if (!report.failures.kept.empty()) {
                report.notes.push_back(may_fail ? std::string(allowed_failure) + "tags allow"
                                                : "Catch2 did not count " + describe(report.failures.kept.front()));
            }
            report.failures = {};
        } else {
            report.message = report.failures.kept.empty() ? "Catch2 failed it, though no assertion failed" : "";
        }
        if (findings.complete && !case_.index && report.status == Status::failed) {
            const auto& failures = report.failures.kept;
            findings.problems.push_back(
                {.kind = ProblemKind::teardown,
                 .message = fmt::format("the program ran its cases again, and {} failed then: {}", name,
                                        failures.empty() ? report.message : describe(failures.front()))});
        }
        // v3 also exits with an error when every case skipped.
        any_failed_ = any_failed_ || (case_.index && report.status == Status::failed);
        all_skipped_ = all_skipped_ && report.status == Status::skipped;
        findings.explains_exit_code = any_failed_ || all_skipped_;
        return report;
    }

    void finish(const Exit& /*exit*/, std::string_view file) override {
        if (file.empty()) return;
        const auto output = without_dying_copies(file);
        std::optional<CaseReport> wanted;
        for (std::size_t start = 0; start < output.size();) {
            const auto piece = std::string_view(output).substr(start, output.find('<', start + 1) - start);
            start += piece.size();
            const bool was_in_case = case_.part != Part::none;
            feed(piece, probe::Skipping::unknown);
            if (piece.starts_with("<TestCase ")) begin_case();
            if (case_.part == Part::none ? !was_in_case : start < output.size()) continue;
            auto report = end_case();
            if (case_.index == wanted_) wanted = report;
            if (case_.index) findings.reports.emplace_back(*case_.index, std::move(report));
        }
        from_file_ = wanted.value_or(CaseReport{.progress = CaseReport::Progress::decided,
                                                .status = Status::not_run,
                                                .message = "the suite ended without running it"});
    }

private:
    enum class Part : std::uint8_t { none, body, result };

    struct CaseText {
        Part part = Part::none;
        std::string body;
        CappedLog result;                       ///< The verdict, then the captured output, which can be of any length.
        std::vector<std::size_t> open_sections; ///< Where each starts in `body`.
        std::size_t last_content = 0;
        std::size_t omitted = 0;
        std::optional<std::size_t> index;
        bool ended = false;
    };

    void keep_in_body(std::string_view piece, std::string_view tag) {
        constexpr std::size_t max_body = std::size_t{4} << 20U;
        if (case_.body.size() > max_body) {
            if (tag.starts_with("<Expression success=\"false\"") || tag.starts_with("<Failure ")) ++case_.omitted;
            return;
        }
        // A generator can open a million sections. Those with nothing in them must not crowd out a late failure.
        if (tag.starts_with("<Section ")) {
            case_.open_sections.push_back(case_.body.size());
        } else if (tag.starts_with("</Section>") && !case_.open_sections.empty()) {
            const auto start = case_.open_sections.back();
            case_.open_sections.pop_back();
            if (start >= case_.last_content) {
                case_.body.resize(start);
                return;
            }
        } else if (!tag.starts_with("<OverallResults ")) {
            case_.last_content = case_.body.size() + 1;
        }
        case_.body += piece;
    }

    ExpectedCases expected_;
    std::size_t wanted_;
    bool by_marks_;
    CaseText case_;
    std::optional<CaseReport> from_file_;
    bool dying_ = false; ///< Catch2 ends the case and the run from its signal handler, and then dies.
    bool any_failed_ = false;
    bool all_skipped_ = true;
};

} // namespace

std::unique_ptr<Decoder> make_catch2_decoder(ExpectedCases expected, std::size_t wanted, bool by_marks) {
    return std::make_unique<Catch2Decoder>(std::move(expected), wanted, by_marks);
}

} // namespace testd
