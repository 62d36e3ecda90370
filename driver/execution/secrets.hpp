// Keeps the values of a run's --env variables out of its results, should a test print them.
#pragma once

#include "model/event.hpp"

namespace testd {

class Secrets {
public:
    /// NAME=VALUE. A value of under 8 bytes is not hidden: "1" or "true" would be found everywhere.
    explicit Secrets(const std::vector<std::string>& environment);

    void hide_in(Event& event) const;
    void hide_in(std::string& text) const;

private:
    void hide_in(Attempt& attempt) const;

    std::vector<std::string> values_; ///< The longest first, since one may hold another.
};

} // namespace testd
