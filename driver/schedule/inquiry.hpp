// Takes each failure of one suite to its verdict, and asks for the reruns that this needs.
//
// A failure stands unless merging or crowding caused it, and each of those needs evidence. Reruns go by cause: once one
// case of a cause has gone wrong in its own process, the others stand as they are.
#pragma once

#include "schedule/cohort.hpp"
#include "schedule/verdicts.hpp"

namespace testd {

class Inquiry {
public:
    /// All but `batches` outlive this.
    Inquiry(const Workload& work, const Policy& policy, Verdicts& verdicts, Cohorts& cohorts, BatchSink batches)
        : work_(&work), policy_(&policy), verdicts_(&verdicts), cohorts_(&cohorts), batches_(std::move(batches)) {}

    /// A first attempt went wrong. It has been recorded under that number.
    void open(BatchId cohort, const CaseFinished& finished, std::size_t attempt);

    /// The case's rerun or replay has been recorded under that number.
    void rerun_finished(const CaseFinished& finished, Purpose purpose, std::size_t attempt);

    /// There is no time for the case's diagnosis or explanation.
    void forgo(std::size_t position);

    /// Call it when the cohort's children have ended. It asks for a replay once all the cohort's open failures wait for
    /// one.
    void replay_if_ready(BatchId id);
    void replay_ended(BatchId id);

    [[nodiscard]] bool is_open(std::size_t position) const { return suspects_.contains(position); }
    [[nodiscard]] bool awaits_replay(BatchId cohort, std::size_t position) const;
    [[nodiscard]] bool has_suspects() const { return !suspects_.empty(); }

    /// How many cases were shown to fail only because they were merged.
    [[nodiscard]] std::size_t merging_victims() const { return merging_victims_; }

private:
    enum class Stage : std::uint8_t {
        identifying, ///< It either failed or skipped, and a rerun must tell which.
        confirming,  ///< It is rerun in its own process, or waits while another case of its cause is.
        following,   ///< It failed in a whole unit, after a failure that crowding may have caused.
        /// It was `following`, and passed in the replay. It is excused if it fails alone, which shows that it needs the
        /// earlier cases.
        depending,
        replaying, ///< It passes in its own process, and its cohort must run again.
        standing,  ///< We did not cause the failure. Only retries and an explanation are left.
    };

    struct Suspect {
        BatchId cohort = 0;
        std::size_t failure = 0; ///< The number of the attempt that the verdict shows, if the failure stands.
        std::string cause;
        std::string fellows; ///< `cause` with the failure's place, which is its key in `causes_`.
        Crowding crowding;
        bool was_first = false;
        Stage stage = Stage::confirming;
        std::optional<std::size_t> pass;      ///< The latest attempt in its own process that did not go wrong.
        std::optional<std::size_t> diagnosis; ///< The number of its attempt under compute-sanitizer.
        std::size_t passes = 0;
        std::size_t failed_reruns = 0;
        std::size_t replays = 0;
        bool was_replayed = false; ///< In the replay that is under way.
    };

    struct Cause {
        std::optional<std::size_t> witness;   ///< A case that went wrong this way in its own process.
        std::optional<std::size_t> trial;     ///< The case that is being rerun while the others of this cause wait.
        std::optional<std::size_t> explainer; ///< The case that got the one diagnosis or explanation.
        /// One case of this cause passed in its own process, so each must be rerun.
        bool has_passed = false;
        Cases waiting;
    };

    void confirm(std::size_t position);
    void rerun_to_confirm(std::size_t position);
    void after_confirmation(const CaseFinished& finished, Purpose purpose, std::size_t attempt);
    void after_pass(std::size_t position, Purpose purpose, std::size_t attempt);
    void after_replay(std::size_t position, std::size_t attempt);
    void after_dependence_check(std::size_t position, std::size_t attempt);
    void after_standing_rerun(std::size_t position, Purpose purpose, std::size_t attempt);
    void end_trial(std::size_t position);
    void uphold(std::size_t position, std::size_t attempt);
    void stand(std::size_t position, const std::string& note = "");
    void excuse_for_crowding(std::size_t position, std::size_t attempt);
    void conclude(std::size_t position, Status status, std::size_t attempt, const std::string& note = "");
    void rerun(std::size_t position, Purpose purpose);
    [[nodiscard]] bool takes_diagnosis(std::size_t position);
    [[nodiscard]] Attempt& attempt_of(std::size_t position, std::size_t number) const;
    [[nodiscard]] std::string name_predecessors(std::size_t position) const;

    const Workload* work_;
    const Policy* policy_;
    Verdicts* verdicts_;
    Cohorts* cohorts_;
    BatchSink batches_;
    std::unordered_map<std::size_t, Suspect> suspects_;
    std::map<std::string, Cause> causes_;
    std::size_t merging_victims_ = 0;
};

} // namespace testd
