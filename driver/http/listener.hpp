// A port that takes connections.
#pragma once

#include "http/access.hpp"
#include "process/fd.hpp"

#include <functional>
#include <thread>

namespace testd {

class Listener {
public:
    /// Port 0 takes any free one.
    explicit Listener(const Address& address);

    [[nodiscard]] int port() const;

    /// Hands over each connection from a thread of its own, until it is destroyed.
    void start(std::function<void(Fd)> take);

private:
    Fd socket_;
    std::jthread thread_;
};

} // namespace testd
