#include "frameworks/gtest_stream.hpp"

#include "frameworks/gtest_report.hpp"
#include "model/text.hpp"

#include <map>

namespace testd {
namespace {

using probe::Skipping;

/// The results that a case, a set-up or a teardown recorded. A skip that the probe could not identify is among the
/// failures until something shows that there was none.
struct Parts {
    Failures failures;
    std::optional<std::string> skip_reason;

    [[nodiscard]] bool empty() const { return failures.kept.empty() && !skip_reason; }

    /// The reason, supposing that this is a skip.
    [[nodiscard]] std::string reason() const {
        return skip_reason.value_or(failures.kept.empty() ? "" : failures.kept.back().message);
    }
};

class StreamDecoder final : public Decoder {
public:
    StreamDecoder(ExpectedCases expected, const std::vector<std::string>& names)
        : selected_(std::move(expected)), names_(names) {}

    void feed(std::string_view line, Skipping skipping) override {
        if (line.ends_with('\n')) line.remove_suffix(1);
        const auto event = between(line, "event=", "&").value_or("");
        // Names are not escaped, but they come last.
        const auto name = [&] { return line.substr(line.find("&name=") + 6); };
        const bool passed = line.contains("&passed=1");
        if (event == "TestPartResult") {
            on_part(line, skipping);
        } else if (event == "TestStart") {
            on_case_start(name());
        } else if (event == "TestEnd") {
            on_case_end(passed, skipping);
        } else if (event == "TestCaseStart") {
            on_group_start(name());
        } else if (event == "TestCaseEnd") {
            on_group_end(passed);
        } else if (event == "TestIterationStart") {
            expected_ = selected_;
            findings.complete = false;
        } else if (event == "TestIterationEnd") {
            on_program_end(passed);
        }
    }

    std::optional<std::size_t> begin_case() override { return current_; }

    CaseReport end_case() override {
        if (in_case_) report_.failures = std::move(parts_.failures);
        return std::exchange(report_, {});
    }

    void finish(const Exit& /*exit*/, std::string_view output) override {
        if (!in_case_ && (!any_group_ || in_setup())) setup_ = std::exchange(parts_, {});
        settle_setup(setup_.failures.kept.empty());
        if (!in_case_) report_problem(ProblemKind::teardown, parts_);

        const auto report =
            undecided_.empty() && !output.contains("<properties>") ? std::nullopt : read_gtest_report(output);
        if (!report) return;
        for (const auto& entry : report->cases) {
            const auto index = started_.take(entry.name);
            if (index && !entry.properties.empty()) findings.properties.emplace_back(*index, entry.properties);
            const auto found = undecided_.find(index.value_or(names_.size()));
            if (found == undecided_.end()) continue;
            const bool failed = !entry.failures.kept.empty();
            findings.rulings.push_back({found->first, failed ? Status::failed : Status::skipped, found->second});
        }
    }

    [[nodiscard]] bool in_setup() const override { return !group_prefix_.empty() && !group_started_; }

    [[nodiscard]] bool needs_current_setup(std::size_t case_index) const override {
        return names_[case_index].starts_with(group_prefix_);
    }

private:
    void on_part(std::string_view line, Skipping skipping) {
        const auto field = [&](std::string_view key) {
            return decode_hex_escapes(between(line, key, "&").value_or(""), "%");
        };
        const auto message = field("&message=");
        if (skipping == Skipping::yes) {
            if (!parts_.skip_reason) parts_.skip_reason = trim(message);
        } else if (first_line(message) != "Succeeded") {
            const int number = parse_number<int>(field("&line=")).value_or(0);
            parts_.failures.add(parse_gtest_failure(field("&file="), number, message));
        }
    }

    void on_group_start(std::string_view name) {
        // If a global environment had skipped, no group would start. So what it reported before the first group is a
        // failure.
        if (!parts_.failures.kept.empty() && !any_group_) environment_failure_ = describe(parts_.failures.kept.front());
        report_problem(any_group_ ? ProblemKind::between : ProblemKind::setup, std::exchange(parts_, {}));
        any_group_ = true;
        group_started_ = false;
        group_prefix_ = std::string(name) + ".";
    }

    void on_case_start(std::string_view name) {
        if (group_started_) {
            // A listener of the user's may hear of a case's end after the stream has reported it. What it reports then
            // comes between cases.
            report_problem(ProblemKind::between, std::exchange(parts_, {}),
                           current_ ? "\nafter " + names_[*current_] : "");
        } else {
            setup_ = std::exchange(parts_, {});
        }
        group_started_ = true;
        in_case_ = true;
        current_ = expected_.take(group_prefix_ + std::string(name));
        if (current_) started_.add(names_[*current_], *current_);
    }

    void on_case_end(bool passed, Skipping skipping) {
        in_case_ = false;
        auto parts = std::exchange(parts_, {});
        report_ = {.progress = CaseReport::Progress::decided, .status = Status::passed};
        if (passed || !current_) return;

        // A case that is not started because of its set-up gets one skip with no text.
        const bool silent_skip = parts.reason().empty() && parts.failures.kept.size() <= 1 && skipping != Skipping::no;
        if (silent_skip && environment_failure_) {
            report_.status = Status::not_run;
            report_.message = "its set-up failed: " + *environment_failure_;
        } else if (silent_skip && !setup_.empty()) {
            report_ = {.progress = CaseReport::Progress::undecided, .status = Status::not_run};
            awaiting_setup_.push_back(*current_);
        } else if (skipping == Skipping::yes) {
            report_.status = Status::skipped;
            report_.message = parts.reason();
            report_.may_be_passed_over = silent_skip;
        } else {
            if (skipping == Skipping::unknown) {
                report_.progress = CaseReport::Progress::undecided;
                undecided_[*current_] = parts.reason();
                undecided_in_group_.push_back(*current_);
            }
            findings.explains_exit_code = true;
            report_.status = Status::failed;
            report_.failures = std::move(parts.failures);
        }
    }

    void on_group_end(bool passed) {
        settle_setup(passed);
        const auto teardown = std::exchange(parts_, {});
        if (!passed) report_problem(ProblemKind::teardown, teardown);
        for (const auto index : std::exchange(undecided_in_group_, {})) {
            if (passed && undecided_.contains(index))
                findings.rulings.push_back({index, Status::skipped, undecided_.extract(index).mapped()});
        }
        group_prefix_.clear();
    }

    void settle_setup(bool passed) {
        const auto setup = std::exchange(setup_, {});
        const bool failed = !passed && !setup.failures.kept.empty();
        if (failed) report_problem(ProblemKind::setup, setup);
        for (const auto index : std::exchange(awaiting_setup_, {})) {
            findings.rulings.push_back(
                failed ? Ruling{index, Status::not_run, "its set-up failed: " + describe(setup.failures.kept.front())}
                       : Ruling{index, Status::skipped, setup.reason()});
        }
    }

    void on_program_end(bool passed) {
        findings.complete = true;
        const auto parts = std::exchange(parts_, {});
        if (!passed) {
            report_problem(any_group_ ? ProblemKind::teardown : ProblemKind::setup, parts);
        } else if (!any_group_ && !parts.empty()) {
            for (const auto& [name, index] : expected_.waiting()) {
                findings.rulings.push_back({index, Status::skipped, parts.reason()});
            }
        }
        any_round_failed_ = any_round_failed_ || !passed;
        findings.explains_exit_code = findings.explains_exit_code && any_round_failed_;
    }

    void report_problem(ProblemKind kind, const Parts& parts, const std::string& place = "") {
        if (parts.failures.kept.empty()) return;
        findings.explains_exit_code = true;
        findings.problems.push_back({.kind = kind, .message = describe(parts.failures.kept.front()) + place});
    }

    ExpectedCases selected_;
    ExpectedCases expected_; ///< Those that have yet to start in this round.
    ExpectedCases started_;  ///< Those that have started, to be found again in the final report.
    const std::vector<std::string>& names_;

    // A group is what GoogleTest calls a test suite: the cases of one fixture.
    std::string group_prefix_;
    bool any_round_failed_ = false;
    bool any_group_ = false;
    bool group_started_ = false;
    std::optional<std::string> environment_failure_;
    Parts setup_;
    std::vector<std::size_t> awaiting_setup_;

    bool in_case_ = false;
    std::optional<std::size_t> current_;
    Parts parts_;
    CaseReport report_;
    std::map<std::size_t, std::string> undecided_; ///< Skipped or failed, and the reason if skipped.
    std::vector<std::size_t> undecided_in_group_;
};

} // namespace

std::unique_ptr<Decoder> make_gtest_stream_decoder(ExpectedCases expected, const std::vector<std::string>& names) {
    return std::make_unique<StreamDecoder>(std::move(expected), names);
}

} // namespace testd
