// A run's failures, with their marks and causes.
#include "analysis/bisect.hpp"
#include "analysis/cause.hpp"
#include "analysis/history.hpp"
#include "store/coverage.hpp"
#include "store/history.hpp"
#include "store/rows.hpp"

#include <map>

namespace testd {
namespace {

/// Names the cause of each failure of a run. Of faults that look alike only one is diagnosed, and the rest get its
/// cause.
class Causes {
public:
    Causes(Database& database, RunId run, const SuiteLabels& labels)
        : database_(&database), run_(run), labels_(&labels),
          // Runs from format 1 keep the names of their causes, which a client may have saved.
          name_(database.integer("SELECT format FROM runs WHERE id = ?", run) == 1 ? site_of : cause_of) {}

    std::string of(const CaseResult& result) {
        const auto& fault = result.deciding_attempt().fault;
        if (!fault || fault->block) return name_(result);
        if (!diagnosed_) diagnosed_ = read_diagnosed();
        const auto found = diagnosed_->find(symptom_of(result));
        return found != diagnosed_->end() ? found->second : name_(result);
    }

private:
    using BySymptom = std::map<std::string, std::string>;

    [[nodiscard]] BySymptom read_diagnosed() const {
        BySymptom causes;
        auto rows = database_->query(R"(SELECT result, case_id FROM failures CROSS JOIN details USING (run_id, sequence)
                                        WHERE run_id = ? AND instr(result, '"purpose":"diagnosis"') > 0)",
                                     run_);
        while (rows.next()) {
            auto result = decode<CaseResult>(rows.text());
            result.suite = labels_->of(result.index, case_key(*database_, rows.integer()).suite);
            const auto& fault = result.deciding_attempt().fault;
            if (fault && fault->block) causes.try_emplace(symptom_of(result), name_(result));
        }
        return causes;
    }

    Database* database_;
    RunId run_;
    const SuiteLabels* labels_;
    std::string (*name_)(const CaseResult&);
    std::optional<BySymptom> diagnosed_;
};

void check_if_pruned(Database& database, RunAndCommit& place) {
    place.pruned = database.integer("SELECT 1 FROM runs WHERE id = ?", place.run) == 0;
}

} // namespace

Page<MarkedFailure> marked_failures(Store& store, RunId run, std::size_t cursor, std::size_t limit) {
    auto& database = store.database();
    auto rows = database.query("SELECT sequence, result, case_id, mark, first_bad_run, first_bad_commit, "
                               "last_good_run, last_good_commit, untested FROM failures CROSS JOIN details "
                               "USING (run_id, sequence) WHERE run_id = ? AND sequence > ? ORDER BY sequence",
                               run, cursor);
    const SuiteLabels labels(database, run);
    Causes causes(database, run, labels);
    const auto whole = store.find_run(run).value_or(Run{});
    Page<MarkedFailure> page;
    while (rows.next()) {
        if (page.items.size() == limit) {
            page.next = std::to_string(cursor);
            break;
        }
        cursor = rows.count();
        auto result = decode<CaseResult>(rows.text());
        auto key = case_key(database, rows.integer());
        result.suite = labels.of(result.index, key.suite);
        result.name = std::move(key.name);
        const auto& attempt = result.deciding_attempt();
        const auto& kept = attempt.failures.kept;
        auto& failure =
            page.items.emplace_back(MarkedFailure{.index = result.index,
                                                  .suite = result.suite,
                                                  .name = result.name,
                                                  .status = result.status,
                                                  .message = headline_of(result.message),
                                                  .cause = causes.of(result),
                                                  .fault = attempt.fault,
                                                  .failure = kept.empty() ? std::nullopt : std::optional(kept.front()),
                                                  .confirming = result.confirming,
                                                  .quarantined = result.quarantined});
        read_mark(rows, failure);
        check_if_pruned(database, failure.first_bad);
        if (failure.last_good) check_if_pruned(database, *failure.last_good);
        failure.bisect = bisect_command(whole, failure);
    }
    return page;
}

} // namespace testd
