// Answers that span runs: the history of a case or a benchmark, the health of a project, and what two runs differ in.
#pragma once

#include "model/run.hpp"

namespace testd {

/// Which runs a question is about. An empty member matches every run.
struct Scope {
    std::string project;
    std::string branch;
    std::string gpu; ///< The model's name.
};

struct Project {
    std::string name;
    std::size_t runs = 0;
    RunId latest_run = 0;
    std::vector<std::string> branches; ///< The latest used first.
    std::vector<std::string> gpus;
};

/// A case's verdict in one run.
struct PastOutcome {
    RunId run = 0;
    std::size_t index = 0; ///< Among that run's cases.
    Timestamp created_at;
    std::string commit;
    bool modified = false;
    std::string branch;
    std::string gpu;
    std::string sanitizer; ///< The tool that the run was under, if any.
    Status status = Status::not_run;
    Duration duration{};
    Duration cuda_start{}; ///< An estimate of how much of `duration` went to starting CUDA.
    std::string message;   ///< For a failure: the first line of its message.
};

/// A case's figures over some runs.
struct CaseFigures {
    std::size_t runs = 0; ///< Those in which it passed or went wrong.
    std::size_t failures = 0;
    std::size_t flakes = 0;
    Duration median{};
    Duration longest{};
    Duration own_median{}; ///< The median without the time that went to starting CUDA.

    [[nodiscard]] double flake_rate() const {
        return runs == 0 ? 0 : static_cast<double>(flakes) / static_cast<double>(runs);
    }
};

struct CaseKey {
    std::string project;
    std::string suite;
    std::string name;
};

struct CaseRecord {
    CaseKey key;
    CaseFigures figures;               ///< Of `outcomes`.
    std::vector<PastOutcome> outcomes; ///< Newest first.
    std::optional<std::string> next;   ///< The cursor of the older ones.
    bool has_newer = false;            ///< The question was about the time around a run, and left later ones out.
    std::vector<CaseKey> others;       ///< The first few other cases that fit the question.
};

/// One case's result in one run.
struct CaseInRun {
    std::string suite;
    std::string name;
    RunId run = 0;
    std::size_t index = 0;
};

struct RankedCase {
    CaseInRun latest;
    CaseFigures figures;
    std::vector<Status> statuses; ///< Newest first.
};

struct SkipGroup {
    std::string reason;
    std::size_t count = 0;
    std::vector<CaseInRun> cases; ///< The first few.
};

struct ProjectHealth {
    std::string project;
    std::vector<RankedCase> flakiest;
    std::vector<RankedCase> slowest;
    std::vector<SkipGroup> skips;
    bool more_flaky = false; ///< The list was cut.
    bool more_skips = false;
};

/// How a case differs between two runs, the most pressing first.
enum class Shift : std::uint8_t {
    broke,
    fixed,
    still_failing,
    stopped_running,
    started_running,
    added,
    removed,
    slower,
    faster
};

constexpr auto names(Shift /*tag*/) {
    return std::to_array<std::string_view>({"broke", "fixed", "still_failing", "stopped_running", "started_running",
                                            "added", "removed", "slower", "faster"});
}

/// A case in one of two runs.
struct CaseState {
    std::size_t index = 0;
    Status status = Status::not_run;
    Duration duration{};
    bool started_cuda = false;
    bool cached = false;
};

struct CaseChange {
    Shift shift = Shift::added;
    std::string suite;
    std::string name;
    std::optional<CaseState> before;
    std::optional<CaseState> after;
};

struct ShiftCounts {
    std::array<std::size_t, names(Shift{}).size()> of{};
};

struct RunChanges {
    RunId base = 0;
    RunId run = 0;
    ShiftCounts counts;
    std::size_t uncompared = 0;    ///< Cases that one run has, and the other did not select.
    std::vector<CaseChange> items; ///< In the order of `Shift`.
    std::optional<std::string> next;
};

/// One benchmark's time on one model of GPU.
struct Series {
    std::string project;
    std::string suite;
    std::string name; ///< As the gate compares it.
    std::string case_name;
    std::string unit;
    std::string gpu;    ///< Empty for the host.
    std::string branch; ///< Of the points below. Empty if they are of any.
    RunId run = 0;      ///< With `index` and `value`, its latest point.
    std::size_t index = 0;
    double value = 0;
    std::vector<double> recent; ///< Its last few values, oldest first.
};

struct TrendPoint {
    RunId run = 0;
    std::size_t index = 0; ///< Among that run's cases.
    Timestamp created_at;
    std::string commit;
    std::string branch;
    double value = 0;
    double low = 0;
    double high = 0;
    bool doubtful = false; ///< The source was modified, or the card was shared. The search for steps ignores it.
};

/// A lasting change of level.
struct Step {
    std::size_t point = 0; ///< The first point of the new level. `run` and `commit` are its.
    RunId run = 0;
    std::string commit;
    std::size_t previous_point = 0; ///< The last of the old level. The culprit may be any commit after its own.
    std::string previous_commit;
    std::optional<std::size_t> untested; ///< How many commits lie between the two, if that is known.
    double before = 0;                   ///< The median of each level.
    double after = 0;
};

struct Trend {
    Series series;
    std::string branch;             ///< Of all the points. Empty if they are of any.
    std::vector<TrendPoint> points; ///< Oldest first.
    std::vector<Step> steps;
    bool too_few = false;            ///< There are too few sound points to look for steps.
    std::optional<std::string> next; ///< The cursor of older points.
};

/// A benchmark's latest times, oldest first, from which the gate learns its noise.
struct PastTimes {
    std::string suite;
    std::string name;
    std::vector<double> seconds;
};

/// A case of a run, in brief.
struct CaseRow {
    std::size_t sequence = 0;
    std::size_t index = 0;
    std::string_view suite;
    std::string_view name;
    Status status = Status::not_run;
    Duration duration{};
    std::string_view reason; ///< Why it was skipped or not run.
    bool cached = false;
    std::optional<RunId> cached_from;
};

/// A child of a run, with what became of its cases.
struct ChildSpan {
    ChildLife life;
    bool is_whole = false; ///< If not, only its cases were seen: it is still running, or the run was imported.
    std::size_t cases = 0;
    Duration in_cases{};
    Status status = Status::passed;        ///< The status of its worst attempt.
    std::optional<std::size_t> worst_case; ///< The index of that attempt's case.
};

/// What a run can spend time on.
enum class Phase : std::uint8_t { waiting, start, setup, cases, reruns, teardown, exit, outside };

constexpr auto names(Phase /*tag*/) {
    return std::to_array<std::string_view>(
        {"waiting", "start", "setup", "cases", "reruns", "teardown", "exit", "outside"});
}

struct PhaseTime {
    Phase phase = Phase::cases;
    Duration time{};
};

struct RunTimeline {
    std::vector<ChildSpan> children; ///< In the order of their numbers.
    std::vector<PhaseTime> phases;   ///< They add up to the run's duration. Children that ran at once share that time.
    std::vector<std::string> advice; ///< What would shorten the run.
};

/// What `prune` deletes, or would.
struct Pruning {
    bool dry_run = false;
    std::vector<RunId> runs;
    std::size_t results = 0;
    std::uint64_t bytes_before = 0;
    std::uint64_t bytes_after = 0; ///< An estimate, in a dry run.
};

} // namespace testd
