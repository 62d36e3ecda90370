// What many runs say together: of a case, of a project, of a benchmark, and of the step from one run to another.
#pragma once

#include "model/run.hpp"

namespace testd {

/// Which runs a question is about. An empty member leaves none out.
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
    std::string message; ///< The first line of a failure's.
};

/// A case's figures over some runs.
struct CaseFigures {
    std::size_t runs = 0; ///< Those in which it passed or went wrong.
    std::size_t failures = 0;
    std::size_t flakes = 0;
    Duration median{};
    Duration longest{};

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
    std::string gpu; ///< Empty for the host.
    RunId run = 0;   ///< With `index` and `value`, its latest point.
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
    bool doubtful = false; ///< The source was modified, or the card was shared. It counts towards no step.
};

/// A lasting change of level.
struct Step {
    std::size_t point = 0; ///< The first of the new level, which `run` and `commit` are of.
    RunId run = 0;
    std::string commit;
    std::string previous_commit;
    double before = 0; ///< The median of each level.
    double after = 0;
};

struct Trend {
    Series series;
    std::string branch;             ///< Of all the points. Empty if they are of any.
    std::vector<TrendPoint> points; ///< Oldest first.
    std::vector<Step> steps;
    std::optional<std::string> next; ///< The cursor of older points.
};

/// The life of one child of a run.
struct ChildSpan {
    std::size_t child = 0;
    std::optional<std::size_t> device;
    std::string suite;
    Purpose purpose = Purpose::first;
    Duration started{};
    Duration ended{};
    std::size_t cases = 0;
    Status status = Status::passed; ///< Of its worst attempt,
    std::size_t worst_case = 0;     ///< whose case has this index.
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
