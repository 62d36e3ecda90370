// What a run and its Slurm tasks tell each other.
#pragma once

#include "model/event.hpp"

namespace testd {

/// A task's first order.
struct Job {
    RunRequest request;
    std::size_t settings = 0; ///< How many entries the request's environment has. They never reach the disk.
    Duration patience{};      ///< How long a task goes on with no sign of the run.
};

/// The variable that carries one of them.
inline std::string setting_variable(std::size_t index) { return "GPU_TESTD_SETTING_" + std::to_string(index); }

struct OrderedCase {
    std::string name;
    CaseHistory history;
};

struct OrderedSuite {
    std::string name;
    bool uses_gpu = false;
    bool had_problem = false;
    std::vector<OrderedCase> cases;
};

/// Asks which cases the run selects. `failures` are those of the latest run, for `rerun_failed`.
struct ListOrder {
    std::vector<OrderedSuite> failures;
};

struct RunOrder {
    std::vector<OrderedSuite> suites;
};

struct Dismissal {};

using Order = std::variant<Job, ListOrder, RunOrder, Dismissal>;

/// A task's first report.
struct Arrival {
    Provenance machine;
};

struct SelectedSuite {
    std::string name;
    std::string path;
    std::vector<std::string> cases;
};

/// The answer to a ListOrder.
struct Selected {
    std::vector<SelectedSuite> suites;
    std::vector<Problem> problems;
    std::size_t matched = 0;
};

/// Ends the answer to a RunOrder.
struct PartDone {};

/// The task is ending before it was dismissed.
struct Departure {
    std::string error; ///< Empty if it was told to stop, or has lost sight of the run.
    bool wrong_call = false;
};

using Report = std::variant<Arrival, Selected, CaseResult, Problem, Heartbeat, PartDone, Departure>;

/// An Order or a Report as bytes. Names and logs come back exactly, though they need not be UTF-8.
template <class Message>
std::string pack(const Message& message);

template <class Message>
Message unpack(std::string_view bytes);

} // namespace testd
