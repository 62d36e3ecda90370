// Names the entries of a quarantine that have outlived their use, for the run's summary.
#pragma once

#include "model/event.hpp"
#include "store/store.hpp"

#include <set>

namespace testd {

class QuarantineReview {
public:
    /// Both outlive this.
    QuarantineReview(Store& store, const RunRequest& request) : store_(&store), request_(&request) {}

    void observe(const Event& event);

    /// Call it once the run's results are in the store.
    [[nodiscard]] std::vector<Remark> remarks() const;

private:
    using Names = std::vector<std::pair<std::string, std::string>>; ///< Of a suite and a case.

    Store* store_;
    const RunRequest* request_;
    std::set<std::shared_ptr<const Quarantine>> lists_;
    std::map<const QuarantineEntry*, Names> matches_;
    std::string gpu_model_;
    std::size_t excused_ = 0;
};

} // namespace testd
