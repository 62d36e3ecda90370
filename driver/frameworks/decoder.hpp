// Turns what one child's framework reports into findings about its cases.
#pragma once

#include "model/outcome.hpp"
#include "probe/protocol.hpp"
#include "process/child.hpp"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace testd {

/// How the note starts on a case that passes because it was declared to fail. What declared that comes next.
inline constexpr std::string_view allowed_failure = "failed, as its ";

/// What the framework says of one case. The runner weighs it with the state of the process and of the device.
struct CaseReport {
    enum class Progress : std::uint8_t {
        unfinished, ///< The framework did not end the case, or ended it only because the process is dying.
        undecided,  ///< It ended, but a later `Ruling` may change `status`.
        decided,
    };

    Progress progress = Progress::unfinished;
    Status status = Status::failed;
    std::string message;             ///< The reason for a skip, or for a failure with no assertion.
    bool log_gives_reason = false;   ///< The last line of the log says more than `message` does.
    bool may_be_passed_over = false; ///< It may be a skip that --gtest_fail_fast made after an earlier failure.
    Failures failures;
    std::string output; ///< Output that the framework captured, which belongs in the log.
    std::vector<std::string> notes;
    std::vector<Measurement> measurements;
    std::vector<Property> properties;
};

/// The status of a case that was undecided, or that the framework settled without starting it.
struct Ruling {
    std::size_t case_index = 0;
    Status status = Status::not_run;
    std::string message;
};

struct Findings {
    std::vector<Ruling> rulings;                             ///< The runner takes these as they come.
    std::vector<Problem> problems;                           ///< The runner takes these as they come, too.
    std::vector<std::pair<std::size_t, CaseReport>> reports; ///< Of a process with no probe, once it has ended.
    std::vector<std::pair<std::size_t, std::vector<Property>>> properties; ///< Of cases that have ended.
    bool complete = false;                                                 ///< The framework reached its end.
    bool explains_exit_code = false;
    bool wants_cases = false;               ///< The runner takes this and the next two too.
    std::optional<std::string> stop_reason; ///< The framework has chosen to run no more cases.
    std::optional<std::string> summary;     ///< What it has to say of the whole suite.
};

class Decoder {
public:
    Decoder() = default;
    Decoder(const Decoder&) = delete;
    Decoder& operator=(const Decoder&) = delete;
    Decoder(Decoder&&) = delete;
    Decoder& operator=(Decoder&&) = delete;
    virtual ~Decoder() = default;

    /// Bytes that came through the probe.
    virtual void feed(std::string_view /*report*/, probe::Skipping /*skipping*/) {}

    /// The case that has just started, unless it is one that was not expected.
    virtual std::optional<std::size_t> begin_case() { return std::nullopt; }

    /// All that is known of the latest case.
    virtual CaseReport end_case() = 0;

    /// The process has ended. `output` is the file that the framework was given to write. This comes before the
    /// `end_case` of a case that was still in flight.
    virtual void finish(const Exit& exit, std::string_view output) = 0;

    /// Whether the framework is setting up cases that it has yet to start.
    [[nodiscard]] virtual bool in_setup() const { return false; }

    /// Whether a case needs the set-up that was under way when the process ended.
    [[nodiscard]] virtual bool needs_current_setup(std::size_t /*case_index*/) const { return true; }

    Findings findings;
};

/// The cases that a child should run. Cases with one name are taken in the order given.
class ExpectedCases {
public:
    void add(std::string name, std::size_t index) { waiting_.emplace(std::move(name), index); }

    std::optional<std::size_t> take(std::string_view name) {
        const auto found = waiting_.lower_bound(name);
        if (found == waiting_.end() || found->first != name) return std::nullopt;
        return waiting_.extract(found).mapped();
    }

    [[nodiscard]] const auto& waiting() const { return waiting_; }

private:
    std::multimap<std::string, std::size_t, std::less<>> waiting_;
};

/// "file:line: message"
inline std::string describe(const Failure& failure) {
    if (failure.file.empty()) return failure.message;
    return failure.file + ":" + std::to_string(failure.line) + ": " + failure.message;
}

} // namespace testd
