// Arranges one suite's cases in batches, and routes what their children report: failures to `Inquiry`, doubts about a
// process's end to `EndChecks`, and results to `Verdicts`.
#pragma once

#include "schedule/end_checks.hpp"
#include "schedule/inquiry.hpp"

namespace testd {

class Ledger {
public:
    /// `work` and `request` outlive the ledger.
    Ledger(const Workload& work, const RunRequest& request, EventSink events, const BatchSink& batches);
    Ledger(const Ledger&) = delete;
    Ledger& operator=(const Ledger&) = delete;
    Ledger(Ledger&&) = delete;
    Ledger& operator=(Ledger&&) = delete;
    ~Ledger() = default;

    /// Asks for the first batches.
    void open();

    /// Whether a queued batch would still tell anything.
    [[nodiscard]] bool needs(const Batch& batch) const;

    /// The queued batch will not run.
    void forgo(const Batch& batch);

    /// Gives a batch of first attempts its cohort.
    void started(BatchId id, Batch& batch);

    void finished(BatchId id, const Batch& batch, CaseFinished finished);
    void returned(const Batch& batch, const CasesReturned& returned);
    void problem(const Batch& batch, Problem problem);
    void doubt_end(const Batch& batch);

    /// The child will never begin these cases.
    void left(const Batch& batch, Cases cases);
    void ended(const Batch& batch);

    /// Gives a verdict to every case that has none, since nothing more will run.
    void close(const std::string& reason);

    /// False once merging has twice been shown to break the suite.
    [[nodiscard]] bool trusts_merging() const { return inquiry_.merging_victims() + ends_.merging_victims() < 2; }

    [[nodiscard]] bool has_suspects() const { return inquiry_.has_suspects(); }

    /// Every selected case has its verdict, and no child's end is still to be checked.
    [[nodiscard]] bool done() const { return verdicts_.done() && ends_.done() && cohorts_.empty(); }

    [[nodiscard]] bool all_well() const { return verdicts_.all_well(); }

private:
    /// Something that one of `candidates` did in a shared child. It is dropped once one of them goes wrong, and
    /// reported if none does.
    struct Finding {
        Problem problem;
        std::set<std::size_t> candidates;
    };

    void start_round(const Cases& cases);
    void continue_with(const Batch& batch, Cases cases);
    void after_first(const Batch& batch, CaseFinished finished);
    void weigh_findings(std::size_t position, Status status);
    void charge_unit(Duration time);
    void advance();
    [[nodiscard]] bool settle(BatchId id, Cohort& cohort);
    [[nodiscard]] static bool is_first_attempt(const Batch& batch);

    const Workload* work_;
    const Policy* policy_;
    BatchSink batches_;
    Verdicts verdicts_;
    Cohorts cohorts_;
    Inquiry inquiry_;
    EndChecks ends_;
    std::vector<Finding> findings_;
    Duration round_time_{}; ///< The sum of the first attempts in this round of `--repeat`.
};

} // namespace testd
