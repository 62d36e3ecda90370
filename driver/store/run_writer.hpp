// Saves the events of one run.
#pragma once

#include "model/event.hpp"
#include "store/store.hpp"

#include <span>

namespace testd {

class RunWriter {
public:
    RunWriter(Store& store, RunId run) : store_(&store), database_(&store.database_), run_(run) {}

    /// All or none. After it throws, the writer is of no further use.
    void write(std::span<Event> events);

private:
    struct KnownCase {
        std::int64_t id = 0;
        std::int64_t suite_id = 0;
        std::optional<std::int64_t> duration;
    };

    void write_provenance(const Provenance& provenance);
    void write_plan(const Plan& plan);
    void write_result(CaseResult& result);
    void learn_from(const CaseResult& result, KnownCase& known);

    Store* store_;
    Database* database_;
    RunId run_;
    std::vector<KnownCase> cases_; ///< By `CaseResult::index`.
    Counts counts_;
    std::string gpu_model_;
    bool has_benchmarks_ = false;
    std::int64_t last_gpu_suite_ = 0;
};

/// Adds one row to `results`, and those that go with it. It moves logs and measurements out of `result`.
void insert_result(Database& database, RunId run, std::size_t sequence, std::int64_t case_id, CaseResult& result);

} // namespace testd
