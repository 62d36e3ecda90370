// What a run and its Slurm tasks tell each other.
#pragma once

#include "plan/assignment.hpp"
#include "plan/catalog.hpp"

namespace testd {

/// A task's first order.
struct Job {
    RunRequest request;
    std::size_t settings = 0; ///< How many entries the request's environment has. They never reach the disk.
    Duration patience{};      ///< How long a task goes on with no sign of the run.
};

/// The variable that carries one of them.
inline std::string setting_variable(std::size_t index) { return "GPU_TESTD_SETTING_" + std::to_string(index); }

/// Asks what the suites list there.
struct ListOrder {};

struct Dismissal {};

using Order = std::variant<Job, ListOrder, Assignment, Dismissal>;

/// A task's first report.
struct Arrival {
    Provenance machine;
};

/// The answer to a ListOrder. Of each suite only its name and its path travel.
struct Listed {
    Catalog catalog;
};

/// Ends the answer to an Assignment.
struct PartDone {};

/// The task is ending before it was dismissed.
struct Departure {
    std::string error; ///< Empty if it was told to stop, or has lost sight of the run.
    bool wrong_call = false;
};

using Report =
    std::variant<Arrival, Listed, CaseResult, Problem, Remark, LateProperties, Heartbeat, PartDone, Departure>;

/// An Order or a Report as bytes. Names and logs come back exactly, though they need not be UTF-8.
template <class Message>
std::string pack(const Message& message);

template <class Message>
Message unpack(std::string_view bytes);

} // namespace testd
