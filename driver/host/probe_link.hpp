// The driver's end of the connection to the probe in one child.
//
// The probe connects, and does not inherit a socket, so that it can connect again when a test closes descriptors.
#pragma once

#include "host/frame.hpp"
#include "process/fd.hpp"

#include <poll.h>

#include <list>

namespace testd {

class ProbeLink {
public:
    /// A probe that connects must send `secret`. It is then given `log`, the write end of the child's log pipe, to mark
    /// where cases start and end.
    ProbeLink(std::string secret, Fd log);

    /// Of its socket, in the abstract namespace.
    [[nodiscard]] const std::string& name() const { return name_; }

    void watch(std::vector<pollfd>& watched) const;

    /// Takes in what has arrived. The frames have no log yet.
    void read(const FrameHandler& handle);

    void order(probe::Order order);

    /// Whether the suite's own process has called. That is the first one to.
    [[nodiscard]] bool is_claimed() const { return owner_ != 0; }

private:
    struct Connection {
        Fd socket;
        std::string inbox;
        bool is_welcome = false;
    };

    bool receive(Connection& connection, const FrameHandler& handle);
    void welcome(Connection& connection, pid_t caller, std::string_view secret);

    std::string secret_;
    std::string name_;
    Fd log_;
    Fd listener_;
    std::list<Connection> connections_; ///< Oldest first.
    pid_t owner_ = 0;
    bool asks_first_ = false;
};

} // namespace testd
