// What there is to run: suites, their cases, and what earlier runs learned about them.
#pragma once

#include "model/pattern.hpp"
#include "model/request.hpp"

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace testd {

/// The longest timeout, which also stands for none.
inline constexpr double max_timeout_s = 1e7;

/// What a project says about reading a suite's exit code and output.
struct Rules {
    bool must_fail = false;         ///< It passes by failing.
    bool signal_is_failure = false; ///< Being killed by one counts as an exit with an error, and is no crash.
    int pass_code = 0;
    std::optional<int> skip_code;
    std::optional<int> error_code;      ///< A failure even if failing is expected.
    bool any_code_is_error = false;     ///< The same, for every code but 0.
    bool exit_77_skips = true;          ///< For a program with no framework.
    std::vector<Pattern> pass_patterns; ///< If there are any, one must match, and the exit code says nothing.
    std::vector<Pattern> fail_patterns;
    std::vector<Pattern> skip_patterns;
    bool skip_outranks_patterns = false; ///< The project takes a case that its framework skips for skipped.
    std::vector<Pattern> timer_patterns; ///< Output that matches one starts `limit_after_match`.
    Duration limit_after_match{};

    [[nodiscard]] bool has_patterns() const {
        return !pass_patterns.empty() || !fail_patterns.empty() || !skip_patterns.empty() || !timer_patterns.empty();
    }

    /// Whether the rules judge the process as a whole, so that its cases cannot be told apart.
    [[nodiscard]] bool judge_whole() const { return must_fail || pass_code != 0 || !pass_patterns.empty(); }
};

/// A limit that a project sets on each case.
struct TimeLimit {
    double seconds = 0;
    bool outranks_caller = false; ///< It holds even if the run was given --timeout.
    bool covers_unit = false;     ///< A test that is a whole program must end within it too.
};

/// Cases that pass only by faulting or dying.
struct Expectation {
    std::vector<std::string> globs;
    std::optional<int> fault; ///< The CUDA error, or 0 for any.
    bool dies = false;
    std::optional<int> signal;
    std::optional<int> exit_code;
    std::optional<Pattern> message; ///< In the case's log.
};

/// A variable in CTest's form, "id:0,slots:1", that tells a child of one of its GPUs.
struct GpuVariable {
    std::string name;
    int slots = 1;
};

/// What each child of a suite must have.
struct Needs {
    std::size_t gpus = 0; ///< On a host with fewer, its cases skip.
    double gpu_share = 0; ///< Of each. The shares on a card add up to 1 at most.
    std::uint64_t gpu_memory = 0;
    std::vector<GpuVariable> gpu_variables;
    bool own_card = false;
    bool own_host = false;
    std::size_t processors = 1;
    std::vector<std::string> locks;
    std::string pool;               ///< Suites with the same one have at most `pool_size` children together.
    std::size_t pool_size = 0;      ///< 0 for no limit.
    std::vector<std::string> files; ///< They must exist when its turn comes.
};

/// How a suite stands to the others of its run. Fixtures are named as in CTest.
struct Ties {
    std::vector<std::string> after; ///< Suites.
    std::vector<std::string> sets_up;
    std::vector<std::string> fixtures;
    std::vector<std::string> cleans_up;
};

/// A test of a build system's that runs one case of a binary. The entries of a suite may be merged into one process.
struct Entry {
    std::string name;
    std::string case_name; ///< The framework's.
    bool disabled = false;
    std::vector<Property> properties;
};

/// Cases that are known to go wrong. They run and are shown, and do not fail the run.
struct QuarantineEntry {
    std::vector<std::string> globs;
    std::string reason;
    std::string gpu; ///< A part of a model's name, if it is only for that.
    std::optional<std::chrono::year_month_day> until;

    /// It holds through its last day, in UTC.
    [[nodiscard]] bool has_expired() const;
    [[nodiscard]] bool is_for(std::string_view gpu_model) const;
};

using Quarantine = std::vector<QuarantineEntry>;

/// One test executable, and how to start it.
struct Suite {
    std::string name; ///< Unique within a run.
    std::string path; ///< Absolute.
    std::vector<std::string> args;
    std::string directory;
    std::string framework;             ///< Empty to recognise it.
    std::vector<std::string> launcher; ///< The words before its program, if ranks of it are to run.
    std::string python;                ///< The interpreter that runs pytest as a module, if one is chosen.
    bool is_bare = false;              ///< pytest is not given the path, and so looks where its configuration says.

    // The rest comes from a project: a build folder or a manifest.
    std::string project_path; ///< The target that it came from, absolute. Empty for a target that is the suite.
    std::map<std::string, std::optional<std::string>> environment; ///< A variable with no value is unset.
    std::optional<TimeLimit> limit;
    std::string disabled;   ///< Why it is skipped. Empty if it is not.
    std::string unrunnable; ///< Why it cannot be run, if so.
    bool isolated = false;
    std::optional<bool> split;  ///< Whether its cases may run at once, if the project says.
    int priority = 0;           ///< Suites keep their order across a change of it.
    bool may_run_whole = false; ///< If it gives no list, it runs as one case, as its build system would run it.
    std::vector<Entry> entries; ///< If there are any, only their cases run, under their names.
    Rules rules;
    std::vector<Expectation> expectations;
    std::shared_ptr<const Quarantine> quarantine; ///< It may be null.
    std::vector<Property> properties;
    std::vector<std::string> attached_files;
    std::vector<std::string> attached_on_failure;
    Needs needs;
    Ties ties;
};

/// What the manifest or the run declares of a case, or null.
const Expectation* find_expectation(const Suite& suite, const Policy& policy, const std::string& name);

Duration case_limit(const Suite& suite, const Policy& policy);

/// The limit on listing, and on all that comes before a child's first case. It is never less than a start of CUDA
/// needs on a busy host.
Duration start_limit(const Suite& suite, const Policy& policy);

/// The limit on all of the suite's cases together, if its project sets one.
std::optional<Duration> unit_limit(const Suite& suite, const Policy& policy);

struct Case {
    std::string name;
    std::string disabled;   ///< Why the framework will not run it, if so.
    bool alone = false;     ///< No process can run it with others.
    bool ambiguous = false; ///< It cannot be selected with others, so it shares only a process that runs every case.
    bool left_out = false;  ///< The suite has `entries`, and none of them names this case.
    std::size_t group = 0;  ///< Cases with the same number, other than 0, must run in one process.
    std::size_t scope = 0;  ///< Neighbours with the same number share fixtures.
    Duration limit{};       ///< What the case itself declares that it may take.
};

struct CaseHistory {
    std::optional<Duration> duration;
    std::uint64_t gpu_memory = 0; ///< 0 if unknown.
    bool runs_alone = false;
    bool needs_card = false;
    bool failed_last = false; ///< It neither passed nor skipped in the suite's latest run.
    bool is_reached = false;  ///< It uses what has changed since it last passed, so it goes first.
};

struct SuiteHistory {
    std::optional<bool> uses_gpu; ///< Nothing if it has never run.
    bool had_problem = false;     ///< In its latest run.
    std::unordered_map<std::string, CaseHistory> cases;
};

} // namespace testd
