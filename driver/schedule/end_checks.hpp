// Replays cases that have their verdicts, to learn how their process ends.
//
// There are two reasons to. A child that was cut short never ran its teardown or its exit handlers. And a problem in a
// merged child may be one that no case has in its own process, so its cases run again in ever smaller groups.
#pragma once

#include "schedule/batch.hpp"
#include "schedule/verdicts.hpp"

#include <map>

namespace testd {

/// Cuts cases into a few runs of neighbours, to find which of them does something.
std::vector<Cases> divide(const Cases& cases);

class EndChecks {
public:
    /// The first two arguments outlive this.
    EndChecks(const Workload& work, Verdicts& verdicts, BatchSink batches)
        : work_(&work), verdicts_(&verdicts), batches_(std::move(batches)) {}

    void check(Cases cases, bool own_card);

    /// A child that had these cases merged showed the problem.
    void doubt(Problem problem, Cases cases);

    /// The problem is the project's own.
    void confirm(Problem problem);

    void case_finished(const Batch& batch, const CaseFinished& finished);
    void problem(const Batch& batch, Problem problem);

    /// The child never began these.
    void left(const Batch& batch, Cases cases);

    /// The check is over, or was not needed.
    void ended(const Batch& batch);

    [[nodiscard]] bool is_needed(const Batch& batch) const;

    /// The problems that are still in doubt stand.
    void close();

    [[nodiscard]] bool done() const { return checks_.empty(); }

    /// How many problems were shown to come only from merging.
    [[nodiscard]] std::size_t merging_victims() const { return merging_victims_; }

private:
    struct Doubt {
        Problem problem;
        Cases cases;
        std::size_t open_checks = 0;
        std::size_t replays = 0; ///< Of all its cases, after no part of them showed it.
        bool was_shown = false;  ///< By a part, or by the latest replay.
    };

    struct Check {
        std::size_t doubt = 0; ///< Its number, if the check serves one.
        std::optional<Problem> problem;
        std::optional<Problem> relapse; ///< A case that went wrong this time, and so hid the end again.
    };

    void start(Cases cases, std::size_t doubt, bool own_card = false);
    void judge(const Batch& batch, Check check);
    void advance(std::size_t number);
    [[nodiscard]] bool is_confirmed(const Problem& problem) const;

    const Workload* work_;
    Verdicts* verdicts_;
    BatchSink batches_;
    std::map<std::size_t, Doubt> doubts_;
    std::map<std::size_t, Check> checks_;
    std::set<std::pair<ProblemKind, std::string>> confirmed_;
    std::size_t last_number_ = 0;
    std::size_t merging_victims_ = 0;
};

} // namespace testd
