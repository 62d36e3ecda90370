#include "frameworks/doctest_stream.hpp"

#include "frameworks/xml_fragment.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

/// Gathers the failures of one case, from all of its subcases.
class SubcaseReader final : public pugi::xml_tree_walker {
public:
    explicit SubcaseReader(Failures& failures) : failures_(failures) {}

    bool for_each(pugi::xml_node& node) override {
        const std::string_view name = node.name();
        const std::string_view type = node.attribute("type").value();
        if (name == "Expression" && !node.attribute("success").as_bool() && !type.starts_with("WARN")) {
            Failure failure{.expression = text_of(node.child("Original")), .values = text_of(node.child("Expanded"))};
            failure.message = fmt::format("{}({}) failed", type, failure.expression);
            if (!failure.values.empty() && failure.values != failure.expression)
                failure.message += ": " + failure.values;
            if (!node.child("Exception").empty()) failure.message += "\nit threw " + text_of(node.child("Exception"));
            add(node, std::move(failure));
        } else if (name == "Message" && type.ends_with("ERROR")) {
            add(node, {.message = text_of(node.child("Text"))});
        } else if (name == "Exception" && !node.attribute("crash").empty()) {
            add(node, {.message = (node.attribute("crash").as_bool() ? "" : "unexpected exception: ") + text_of(node)});
        }
        return true;
    }

private:
    void add(const pugi::xml_node& node, Failure failure) {
        failure.file = node.attribute("filename").value();
        failure.line = node.attribute("line").as_int();
        for (const auto& info : node.children("Info")) failure.message += "\nwith " + text_of(info);
        std::string subcases;
        for (auto parent = node.parent(); std::string_view(parent.name()) == "SubCase"; parent = parent.parent()) {
            subcases.insert(0, fmt::format("\nin subcase {}", parent.attribute("name").value()));
        }
        failure.message += subcases;
        failures_.add(std::move(failure));
    }

    Failures& failures_;
};

class DoctestDecoder final : public Decoder {
public:
    explicit DoctestDecoder(ExpectedCases expected) : expected_(std::move(expected)) {}

    /// Each call holds at most one tag, which is how the probe sends them.
    void feed(std::string_view piece, probe::Skipping /*skipping*/) override {
        constexpr std::size_t max_body = std::size_t{4} << 20U;
        const auto tag = piece.substr(std::min(piece.find('<'), piece.size()));
        if (tag.starts_with("<TestCase ") && !trim(tag).ends_with("/>")) case_ = {.is_open = true};
        if (tag.starts_with("<Exception crash=\"true\"")) dying_ = true;
        if (tag.starts_with("<OverallResultsTestCases ")) findings.complete = !dying_;
        if (!case_.is_open) return;

        if (tag.starts_with("<OverallResultsAsserts ")) {
            case_.passed = tag.contains("test_case_success=\"true\"");
        } else if (tag.starts_with("</TestCase>")) {
            case_.is_open = false;
            case_.ended = !dying_;
        } else if (case_.body.size() < max_body) {
            case_.body += piece;
        } else if (tag.starts_with("<Expression success=\"false\"")) {
            ++case_.omitted;
        }
    }

    std::optional<std::size_t> begin_case() override {
        pugi::xml_document document;
        return expected_.take(parse_fragment(document, case_.body).attribute("name").value());
    }

    CaseReport end_case() override {
        CaseReport report;
        pugi::xml_document document;
        SubcaseReader reader(report.failures);
        parse_fragment(document, case_.body).traverse(reader);
        report.failures.omitted += case_.omitted;
        if (!case_.ended) return report;

        report.progress = CaseReport::Progress::decided;
        report.status = case_.passed ? Status::passed : Status::failed;
        if (case_.passed && !report.failures.kept.empty())
            report.notes.push_back(std::string(allowed_failure) + "decorators allow");
        if (!case_.passed) report.message = "doctest failed it for its decorators, though no assertion failed";
        findings.explains_exit_code = findings.explains_exit_code || !case_.passed;
        return report;
    }

    void finish(const Exit& /*exit*/, std::string_view output) override {
        for (std::size_t start = 0; start < output.size();) {
            const auto piece = output.substr(start, output.find('<', start + 1) - start);
            start += piece.size();
            const bool was_open = case_.is_open;
            feed(piece, probe::Skipping::unknown);
            const auto index = was_open && !case_.is_open ? begin_case() : std::nullopt;
            if (index) findings.reports.emplace_back(*index, end_case());
        }
    }

private:
    struct CaseText {
        bool is_open = false;
        bool ended = false;
        bool passed = false;
        std::string body;
        std::size_t omitted = 0;
    };

    ExpectedCases expected_;
    CaseText case_;
    bool dying_ = false; ///< doctest ends the case and the run from its signal handler, and then dies.
};

} // namespace

std::unique_ptr<Decoder> make_doctest_decoder(ExpectedCases expected) {
    return std::make_unique<DoctestDecoder>(std::move(expected));
}

} // namespace testd
