// One batch under a launcher: a worker for each rank, whose events are merged.
#pragma once

#include "host/rank_merger.hpp"
#include "host/ranks.hpp"
#include "host/worker.hpp"

namespace testd {

class RankedWorker final : public BatchRun {
public:
    /// `make_setup` is called for each rank.
    RankedWorker(const Batch& batch, Launch launch, const std::function<Session::Setup()>& make_setup);

    [[nodiscard]] std::vector<ProbedChild*> children() override;
    [[nodiscard]] std::optional<Clock::time_point> wake_time() const override;
    [[nodiscard]] ChildLife life() const override;
    void pump() override;
    void discount(Duration stopped, Duration stalled) override;
    void stop() override;
    std::vector<BatchEvent> take_events() override { return merger_.take_events(); }
    [[nodiscard]] bool is_over() const override { return is_over_; }
    [[nodiscard]] pid_t keeper() const override { return ranks_->launcher().keeper(); }

    // Ranks would not all be cut short before the same case.
    void cut_short() override {}

private:
    RankedWorker(const Batch& batch, Launch launch, std::function<Session::Setup()> make_setup,
                 const Session::Setup& sample);

    Batch batch_;
    bool is_sanitized_;
    bool announces_cases_;
    std::function<Session::Setup()> make_setup_;
    Duration exit_limit_;
    std::unique_ptr<Ranks> ranks_;
    std::multimap<int, Worker> workers_;
    RankMerger merger_;
    bool is_stopping_ = false;
    bool is_over_ = false;
};

} // namespace testd
