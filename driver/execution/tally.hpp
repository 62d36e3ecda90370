// From a run's events to its conclusion.
#pragma once

#include "model/event.hpp"
#include "store/store.hpp"

namespace testd {

class Tally {
public:
    explicit Tally(const RunRequest& request) : request_(&request) {}

    void add(const Event& event);

    /// `matched` counts the cases of all shards, and `selected` those of this one.
    [[nodiscard]] Conclusion conclude(std::size_t matched, std::size_t selected) const;

private:
    const RunRequest* request_;
    bool failed_ = false;
    bool any_ran_ = false;
    std::string skip_reason_;
    std::optional<std::string> load_failure_;
};

/// Under `--baseline`, gives the run a problem for each benchmark that has slowed down. Its results are in the store.
Conclusion hold_to_baseline(Store& store, RunId run, const RunRequest& request, Conclusion conclusion);

} // namespace testd
