// Replays cases that have their verdicts, to learn how their process ends.
//
// A child that was cut short never ran its teardown or its exit handlers, so a failure there would go unseen. And a
// problem in a merged child may come only from merging, so its cases run again in ever smaller groups to find out.
#pragma once

#include "schedule/batch.hpp"
#include "schedule/verdicts.hpp"

#include <map>

namespace testd {

/// Cuts the cases into up to four groups of neighbours, to narrow down which case causes something.
std::vector<Cases> divide(const Cases& cases);

class EndChecks {
public:
    /// The first two arguments outlive this.
    EndChecks(const Workload& work, Verdicts& verdicts, BatchSink batches)
        : work_(&work), verdicts_(&verdicts), batches_(std::move(batches)) {}

    void check(Cases cases, bool own_card);

    /// The problem came up in a child that merged these cases. Starts the reruns that tell whether merging caused it.
    void doubt(Problem problem, Cases cases);

    /// Reports the problem, since merging did not cause it.
    void confirm(Problem problem);

    void case_finished(const Batch& batch, const CaseFinished& finished);
    void problem(const Batch& batch, Problem problem);

    /// The child never began these.
    void left(const Batch& batch, Cases cases);

    /// The check is over, or was not needed.
    void ended(const Batch& batch);

    [[nodiscard]] bool is_needed(const Batch& batch) const;

    /// Nothing more will run, so this reports the problems that are still in doubt.
    void close();

    [[nodiscard]] bool done() const { return checks_.empty(); }

    /// How many problems were shown to come only from merging.
    [[nodiscard]] std::size_t merging_victims() const { return merging_victims_; }

private:
    struct Doubt {
        Problem problem;
        Cases cases;
        std::size_t open_checks = 0;
        std::size_t replays = 0; ///< How often all its cases were replayed, after no smaller group showed the problem.
        bool was_shown = false;  ///< A smaller group, or the latest replay, showed the problem.
    };

    struct Check {
        std::size_t doubt = 0; ///< The key in `doubts_` of the doubt that this check is for, or 0.
        std::optional<Problem> problem;
        /// A case that had passed went wrong in this check, so the process's end is still unseen.
        std::optional<Problem> relapse;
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
