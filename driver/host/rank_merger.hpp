// Turns the events of a launch's ranks into those of one child, and says when the ranks must be stopped. No process.
#pragma once

#include "host/rank_outcomes.hpp"
#include "host/session.hpp"

#include <deque>

namespace testd {

class RankMerger {
public:
    /// Without `announces_cases` the launch is one case, and the launcher's exit code counts for it.
    RankMerger(const Batch& batch, bool announces_cases, std::optional<int> skip_code);

    /// `count` ranks are to run.
    void take(int rank, std::size_t count, BatchEvent event, Clock::time_point now);

    /// The rank's process has ended that way. It comes before its last events.
    void on_exit(int rank, const Exit& exit);

    /// When a rank has gone wrong: the time at which the others are taken to be waiting for it in vain.
    [[nodiscard]] std::optional<Clock::time_point> give_up_time() const;

    /// Whether a rank that failed a case may start its next. It must wait until all ranks have finished the failed
    /// case, or its collective calls would be matched with theirs from that case.
    [[nodiscard]] bool may_go_on(int rank) const;

    /// The ranks are being stopped, so how they end says nothing.
    void stop() { was_stopped_ = true; }

    /// The launcher and all ranks are gone. `arrived` of them had called in.
    void end(const Ending& launcher, bool timed_out, std::size_t arrived);

    std::vector<BatchEvent> take_events() { return std::exchange(events_, {}); }

private:
    struct Open {
        std::size_t position = 0;
        Clock::time_point began;
        std::optional<Clock::time_point> failed; ///< When the first rank failed it.
    };

    void take_outcome(int rank, CaseFinished finished, Clock::time_point now);
    void publish(CaseFinished finished);
    void advance();
    void end_program(const Ending& launcher, bool timed_out, std::size_t arrived);
    void end_cases(const Ending& launcher, bool timed_out);
    void report_problems(const Ending& launcher);
    CaseFinished join(std::size_t position);

    bool announces_cases_;
    std::optional<int> skip_code_;
    std::size_t count_ = 0;
    std::size_t batch_size_;
    std::set<std::size_t> unfinished_;
    std::deque<Open> open_; ///< In the order in which they began. Only the first has been announced.
    std::set<std::size_t> begun_;
    std::map<std::size_t, RankOutcomes> outcomes_;
    std::map<int, std::size_t> finished_counts_;
    std::vector<std::pair<int, Problem>> problems_;
    std::set<int> killed_;
    std::optional<Clock::time_point>
        lost_rank_; ///< When the first one ended with cases still to run, or with a problem.
    std::vector<BatchEvent> events_;
    bool is_broken_ = false; ///< A case has ended some rank, so this launch can run no more.
    bool any_failed_ = false;
    bool has_bad_exit_ = false; ///< Some rank ended with an error, by itself.
    bool is_in_doubt_ = false;
    bool was_stopped_ = false;
};

} // namespace testd
