// The right to use a card, among all the gpu-testd processes of a host. Tests share a card; a benchmark has it alone.
#pragma once

#include "process/fd.hpp"

#include <optional>
#include <string>

namespace testd {

enum class Sharing : bool { shared, exclusive };

/// It is held until it is destroyed, or its process dies.
class Lease {
public:
    Lease(const std::string& gpu_uuid, Sharing sharing);

    /// Does not wait. Once an exclusive lease has asked, it holds the lock `door_`, which keeps new shared leases out
    /// until its turn comes.
    bool try_acquire();

private:
    Sharing sharing_;
    Fd door_;
    Fd card_;
};

} // namespace testd
