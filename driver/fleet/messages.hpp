// What a run and its hosts tell each other. Slurm's tasks send these one by one.
#pragma once

#include "plan/assignment.hpp"
#include "plan/catalog.hpp"

namespace testd {

/// A task's first order.
struct Job {
    RunRequest request;
    std::size_t settings = 0; ///< How many --env variables there are. They travel in the environment, not in a file.
    Duration patience{};      ///< How long a task goes on with no sign of the run.
};

/// The variable that carries one of a job's `settings`.
inline std::string setting_variable(std::size_t index) { return "GPU_TESTD_SETTING_" + std::to_string(index); }

/// Asks what the suites list there.
struct ListOrder {};

struct Dismissal {};

using Order = std::variant<Job, ListOrder, Assignment, Dismissal>;

/// A host's first report.
struct Arrival {
    Provenance machine;
    std::size_t lanes = 1;   ///< The most children that it runs at once.
    Duration listing_time{}; ///< A first guess at what it costs to start a suite there.
};

/// The answer to a ListOrder. Of each suite only its name and its path travel.
struct Listed {
    Catalog catalog;
};

/// Ends the answer to an Assignment.
struct PartDone {};

/// The host is ending before it was dismissed.
struct Departure {
    std::string error; ///< Empty if it was told to stop, or has lost sight of the run.
    bool wrong_call = false;
};

using Report = std::variant<Arrival, Listed, CaseResult, Problem, Remark, LateProperties, ChildLife, Heartbeat,
                            PartDone, Departure>;

/// JSON, from which names and logs come back exactly, though they need not be UTF-8.
template <class Value>
std::string to_wire(Value value);

/// Throws UsageError.
template <class Value>
Value from_wire(std::string_view text);

/// The same for an Order or a Report.
template <class Message>
std::string pack(Message message);

template <class Message>
Message unpack(std::string_view bytes);

} // namespace testd
