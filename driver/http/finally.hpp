// Does something when it goes out of scope.
#pragma once

#include <utility>

namespace testd {

template <class Action>
class Finally {
public:
    explicit Finally(Action action) : action_(std::move(action)) {}
    Finally(const Finally&) = delete;
    Finally& operator=(const Finally&) = delete;
    Finally(Finally&&) = delete;
    Finally& operator=(Finally&&) = delete;
    ~Finally() { action_(); }

private:
    Action action_;
};

} // namespace testd
