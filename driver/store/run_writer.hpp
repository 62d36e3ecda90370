// Saves the events of one run.
#pragma once

#include "model/event.hpp"
#include "store/result_writer.hpp"
#include "store/store.hpp"

#include <span>

namespace testd {

class RunWriter {
public:
    /// The run may have plans and results already. The cases of a further plan get the indices after theirs, and a
    /// result replaces any that has its index.
    RunWriter(Store& store, RunId run);

    /// The model of GPU of the cases that use none, where that is not the run's first.
    void set_usual_model(std::string model) { usual_model_ = std::move(model); }

    /// All or none. After it throws, the writer is of no further use.
    void write(std::span<Event> events);

private:
    struct KnownCase {
        std::int64_t id = 0;
        std::int64_t suite_id = 0;
        std::optional<std::int64_t> duration;
        std::uint64_t gpu_memory = 0;
        std::size_t sequence = 0; ///< Of its result. 0 until it has one.
        Status status = Status::not_run;
        bool cached = false;
    };

    void recall_cases();
    void write_provenance(const Provenance& provenance);
    void write_properties(std::size_t index, const std::vector<Property>& properties);
    void write_plan(const Plan& plan);
    std::int64_t find_suite(const std::string& name, std::optional<std::int64_t> kept_under);
    KnownCase find_case(std::int64_t suite_id, const std::string& name, std::optional<Rows>& rows);
    void write_result(CaseResult& result);
    void note_model(const CaseResult& result, const KnownCase& known);
    void write_child(const ChildLife& life);
    void learn_from(const CaseResult& result, const KnownCase& known);

    Store* store_;
    Database* database_;
    Run run_;
    ResultWriter results_;
    std::vector<KnownCase> cases_; ///< By `CaseResult::index`.
    std::optional<std::string> usual_model_;
    bool has_ancestry_ = false;
    bool has_benchmarks_ = false;
    bool needs_marks_ = false;
    std::int64_t last_gpu_suite_ = 0;
};

} // namespace testd
