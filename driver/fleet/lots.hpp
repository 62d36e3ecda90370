// What a host does for a coordinator, however it is reached.
#pragma once

#include "fleet/messages.hpp"
#include "host/host.hpp"

namespace testd {

/// What the host tells of itself when it comes. An empty `name` stands for the machine's own.
Arrival arrival_of(const Host& host, const RunRequest& request, const std::string& name);

/// Has `run` run the assignment, and sends all that comes of it and that `screen` lets through. Throws if the host is
/// at fault.
void run_lot(
    const std::function<void(const Assignment&, const EventSink&)>& run, const Assignment& assignment,
    const std::function<void(Report)>& send, const std::function<bool(Event&)>& screen = [](Event&) { return true; });

} // namespace testd
