// Saves the events of one run.
#pragma once

#include "model/event.hpp"
#include "store/result_writer.hpp"
#include "store/store.hpp"

#include <span>

namespace testd {

class RunWriter {
public:
    /// If the run has results already, the cases of this writer's plans follow them.
    RunWriter(Store& store, RunId run);

    /// All or none. After it throws, the writer is of no further use.
    void write(std::span<Event> events);

private:
    struct KnownCase {
        std::int64_t id = 0;
        std::int64_t suite_id = 0;
        std::optional<std::int64_t> duration;
        std::uint64_t gpu_memory = 0;
    };

    void write_provenance(const Provenance& provenance);
    void write_properties(std::size_t index, const std::vector<Property>& properties);
    void write_plan(const Plan& plan);
    KnownCase find_case(std::int64_t suite_id, const std::string& name, std::optional<Rows>& rows);
    void write_result(CaseResult& result);
    void learn_from(const CaseResult& result, const KnownCase& known);

    Store* store_;
    Database* database_;
    Run run_;
    std::size_t first_index_;
    ResultWriter results_;
    std::vector<KnownCase> cases_;                                               ///< By `CaseResult::index`.
    std::unordered_map<std::size_t, std::pair<std::size_t, Status>> confirming_; ///< By index: its sequence and status.
    bool has_benchmarks_ = false;
    bool needs_marks_ = false;
    std::int64_t last_gpu_suite_ = 0;
};

} // namespace testd
