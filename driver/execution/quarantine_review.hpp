// The remarks on a run's quarantine: how many failures it excused, and which of its entries can be removed.
#pragma once

#include "analysis/quarantine.hpp"
#include "store/store.hpp"

namespace testd {

class QuarantineReview {
public:
    /// `store` and `request` outlive this. `matches` are for a run whose Plan event is not observed.
    QuarantineReview(Store& store, const RunRequest& request, std::vector<QuarantineMatch> matches = {})
        : store_(&store), request_(&request), matches_(std::move(matches)) {}

    void observe(const Event& event);

    /// Call it once the run's results are in the store.
    [[nodiscard]] std::vector<Remark> remarks() const;

private:
    Store* store_;
    const RunRequest* request_;
    std::vector<QuarantineMatch> matches_;
    std::string gpu_model_;
    std::size_t excused_ = 0;
};

} // namespace testd
