// Keeps the attempts of one suite's cases, joins their rounds, and publishes their results and the suite's problems.
#pragma once

#include "model/event.hpp"
#include "schedule/workload.hpp"

#include <set>
#include <unordered_map>

namespace testd {

class Verdicts {
public:
    /// The first two arguments outlive this.
    Verdicts(const Workload& work, const RunRequest& request, EventSink events);

    /// Starts a round, in which each of these cases is to be concluded once.
    void begin_round(const Cases& cases) { open_in_round_ = cases.size(); }

    /// The cases that `--repeat` wants again, once the round is over.
    [[nodiscard]] Cases take_next_round();

    /// The result so far of a case that has no verdict.
    CaseResult& draft(std::size_t position) { return drafts_[position].result; }

    /// Returns the attempt's number.
    std::size_t record(std::size_t position, Attempt attempt);

    /// Notes a failure that reruns have yet to confirm. It becomes the verdict if the run stops before `conclude`. A
    /// case's first such failure is shown at once, as `confirming`.
    void suspect(std::size_t position, Status status, std::size_t attempt);

    void conclude(std::size_t position, Status status, std::size_t attempt, const std::string& note = "");
    void skip(std::size_t position, const std::string& reason);
    void report(Problem problem);
    void remark(std::string text) const { events_(Remark{std::move(text)}); }

    /// Gives a verdict to every case that has none, since nothing more will run.
    void close(const std::string& reason);

    [[nodiscard]] bool done() const { return published_count_ == work_->selected.size(); }

    /// Every case so far has passed or skipped, and the suite has no problem.
    [[nodiscard]] bool all_well() const { return all_well_; }

private:
    struct Draft {
        CaseResult result; ///< The outcome of the finished rounds.
        std::size_t rounds = 0;
        std::optional<std::pair<Status, std::size_t>> suspected;
        bool was_shown = false;
    };

    void show(std::size_t position, Draft& draft, Status status, std::size_t attempt);
    void publish(std::size_t position);
    [[nodiscard]] CaseResult completed(std::size_t position, CaseResult result) const;

    const Workload* work_;
    const RunRequest* request_;
    EventSink events_;
    std::unordered_map<std::size_t, Draft> drafts_;
    std::vector<bool> published_;
    std::size_t published_count_ = 0;
    std::size_t open_in_round_ = 0;
    Cases next_round_;
    std::set<std::pair<ProblemKind, std::string>> problems_;
    bool all_well_ = true;
};

} // namespace testd
