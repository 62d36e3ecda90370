// Turns the attempts of one suite's cases into verdicts, and asks for the reruns that this needs.
#pragma once

#include "model/event.hpp"
#include "runner/batch.hpp"

#include <functional>
#include <map>
#include <set>
#include <unordered_map>

namespace testd {

class Ledger {
public:
    using BatchSink = std::function<void(Batch)>;

    Ledger(std::size_t suite, const SuitePlan& plan, const RunRequest& request, EventSink events, BatchSink batches);

    /// Asks for the first batches.
    void open();

    void began(BatchId id, Purpose purpose, std::size_t case_index);
    void finished(BatchId id, const Batch& batch, CaseFinished finished);
    void returned(const Batch& batch, const CasesReturned& returned);
    void forgo_diagnosis(std::size_t case_index);
    void problem(Problem problem);
    void doubt_end(BatchId id) { origins_[id].end_in_doubt = true; }
    void batch_ended(BatchId id, const Batch& batch);

    /// Gives a verdict to every case that has none, since nothing more will run.
    void close(const std::string& reason);

    /// Whether a failure is waiting for its rerun.
    [[nodiscard]] bool has_suspects() const { return suspects_ > 0; }

    /// Every selected case has its verdict, and no child's end is still to be checked.
    [[nodiscard]] bool done() const { return published_count_ == plan_->selected.size() && end_checks_ == 0; }

    /// Every case so far has passed or skipped, and the suite has no problem.
    [[nodiscard]] bool all_well() const { return all_well_; }

private:
    enum class Stage : std::uint8_t { first, confirming, replaying };

    /// A case that has no verdict yet.
    struct Trial {
        CaseResult result; ///< The outcome of the finished rounds.
        std::size_t rounds = 0;
        Stage stage = Stage::first;
        std::size_t suspect_attempt = 0; ///< The failure in a shared child that the reruns are about.
        BatchId origin = 0;
        bool maybe_skipped = false;
        bool was_first = false; ///< In its child, so that no other case can have caused that failure.
        Contention contention = Contention::none;
        std::uint64_t room = 0;
        std::optional<std::size_t> diagnosis; ///< An attempt.
    };

    /// What compute-sanitizer found in a shared child, until one of its cases shows it alone.
    struct Finding {
        std::string text;
        std::set<std::size_t> candidates;
    };

    /// A shared child, kept until its failures are explained. One replay serves all of them.
    struct Origin {
        std::vector<std::size_t> order;
        std::size_t confirming = 0;
        std::set<std::size_t> to_replay;
        std::vector<std::size_t> sound; ///< Its cases that did not go wrong.
        bool ended = false;
        bool end_in_doubt = false;
        bool has_failure = false; ///< One that was confirmed.
    };

    void start_round(const std::vector<std::size_t>& cases);
    void after_first(BatchId id, std::size_t case_index, Trial& trial);
    void confirm(std::size_t case_index, Trial& trial);
    void uphold(std::size_t case_index, Trial& trial, const std::string& note = "");
    void after_diagnosis(std::size_t case_index, Trial& trial);
    void explain_findings(std::size_t case_index, Status status);
    void after_alone(std::size_t case_index, Trial& trial);
    void after_replay(std::size_t case_index, Trial& trial);
    void replay_when_ready(BatchId id);
    void check_end(Origin origin);
    void conclude_flaky(std::size_t case_index, Trial& trial);
    void conclude(std::size_t case_index, Status status, std::size_t attempt, const std::string& note = "");
    void publish(std::size_t case_index);
    [[nodiscard]] std::string name_predecessors(const Trial& trial, std::size_t case_index) const;

    std::size_t suite_;
    const SuitePlan* plan_;
    const RunRequest* request_;
    EventSink events_;
    BatchSink batches_;

    std::vector<bool> published_;
    std::unordered_map<std::size_t, Trial> trials_;
    std::map<BatchId, Origin> origins_;
    std::vector<Finding> findings_;
    std::size_t published_count_ = 0;
    bool all_well_ = true;
    std::size_t suspects_ = 0;
    std::size_t end_checks_ = 0;
    std::size_t open_in_round_ = 0;
    std::vector<std::size_t> next_round_;
    std::set<std::pair<ProblemKind, std::string>> problems_;
};

} // namespace testd
