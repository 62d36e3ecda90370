#include "store/run_writer.hpp"

#include "analysis/history.hpp"
#include "model/json.hpp"
#include "store/rows.hpp"

namespace testd {
namespace {

std::string model_of(const Provenance& provenance) {
    return provenance.gpus.empty() ? "" : provenance.gpus.front().name;
}

} // namespace

RunWriter::RunWriter(Store& store, RunId run)
    : store_(&store), database_(&store.database()), run_(store.find_run(run).value()), first_index_(run_.total),
      results_(*database_, run) {}

void RunWriter::write(std::span<Event> events) {
    Transaction transaction(*database_, Transaction::Mode::write);
    for (auto& event : events) {
        std::visit(Overloaded{[this](Provenance& provenance) { write_provenance(provenance); },
                              [this](Plan& plan) { write_plan(plan); },
                              [this](CaseResult& result) { write_result(result); },
                              [this](Problem& problem) { store_->add_problem(run_.id, problem); },
                              [this](Remark& remark) { store_->add_remark(run_.id, remark.text); },
                              [this](LateProperties& late) { write_properties(late.index, late.properties); },
                              [](Heartbeat&) {}},
                   event);
    }
    results_.flush();
    database_->run("UPDATE runs SET counts = ? WHERE id = ?", encode(run_.counts), run_.id);
    // A sanitizer's times are no baseline.
    if (std::exchange(has_benchmarks_, false) && !run_.request.policy.sanitizer)
        database_->run("UPDATE runs SET has_benchmarks = 1 WHERE id = ?", run_.id);
    if (std::exchange(needs_marks_, false)) mark_failures(*database_, run_.id);
    transaction.commit();
}

void RunWriter::write_provenance(const Provenance& provenance) {
    auto& known = run_.provenance;
    // A failure can come before the cards are known, and is then marked against the wrong runs.
    if (model_of(provenance) != model_of(known) || provenance.branch != known.branch ||
        provenance.commit != known.commit) {
        database_->run("UPDATE failures SET mark = NULL WHERE run_id = ?", run_.id);
        needs_marks_ = true;
    }
    known.gpus = provenance.gpus;
    known.branch = provenance.branch;
    known.commit = provenance.commit;
    database_->run("UPDATE runs SET host = ?, gpus = ?, gpu_model = ?, driver = ?, git_commit = ?, git_branch = ?, "
                   "git_modified = ? WHERE id = ?",
                   provenance.host, encode(provenance.gpus), model_of(provenance), provenance.driver, provenance.commit,
                   provenance.branch, provenance.modified, run_.id);
}

void RunWriter::write_properties(std::size_t index, const std::vector<Property>& properties) {
    for (const auto& [name, value] : properties)
        database_->run("INSERT OR REPLACE INTO properties VALUES (?, ?, ?, ?)", run_.id, first_index_ + index, name,
                       value);
}

void RunWriter::write_plan(const Plan& plan) {
    const auto& project = run_.provenance.project;
    std::optional<Rows> rows;
    for (const auto& [suite, cases, uses_gpu] : plan.suites) {
        database_->run("INSERT INTO suites (project, name, latest_run) VALUES (?1, ?2, ?3) "
                       "ON CONFLICT (project, name) DO UPDATE SET latest_run = max(latest_run, ?3)",
                       project, suite.name, run_.id);
        const auto suite_id =
            database_->integer("SELECT id FROM suites WHERE project = ? AND name = ?", project, suite.name);
        const auto first_index = first_index_ + cases_.size();
        std::string ids;
        for (const auto& planned : cases)
            ids += std::to_string(cases_.emplace_back(find_case(suite_id, planned.name, rows)).id) + ",";
        database_->run("INSERT INTO plans VALUES (?, ?, ?, ?)", run_.id, suite_id, first_index, ids);
    }
    database_->run("UPDATE runs SET total = ? WHERE id = ?", first_index_ + cases_.size(), run_.id);
}

RunWriter::KnownCase RunWriter::find_case(std::int64_t suite_id, const std::string& name, std::optional<Rows>& rows) {
    // Cases mostly come in the order in which they were first stored, so the next row spares a search.
    if (!rows || !rows->next() || rows->integer() != suite_id || rows->text() != name) {
        rows.reset();
        rows = database_->query("SELECT suite_id, name, first_run, id, duration, gpu_memory FROM cases "
                                "WHERE id >= (SELECT id FROM cases WHERE suite_id = ? AND name = ?) ORDER BY id",
                                suite_id, name);
        if (!rows->next()) {
            rows.reset();
            return {database_->insert("INSERT INTO cases (suite_id, name, first_run) VALUES (?, ?, ?)", suite_id, name,
                                      run_.id),
                    suite_id};
        }
        rows->integer();
        rows->text();
    }
    auto& row = *rows;
    const auto first_run = row.integer();
    const KnownCase known{row.integer(), suite_id, row.optional_integer(), row.count()};
    // Runs need not start in the order of their numbers.
    if (first_run > run_.id) database_->run("UPDATE cases SET first_run = ? WHERE id = ?", run_.id, known.id);
    return known;
}

void RunWriter::write_result(CaseResult& result) {
    const auto& known = cases_.at(result.index);
    write_properties(result.index, std::exchange(result.properties, {}));
    result.index += first_index_;
    ++run_.counts[result.status];
    auto sequence = run_.counts.sum();
    if (const auto shown = confirming_.extract(result.index)) {
        sequence = shown.mapped().first;
        --run_.counts[shown.mapped().second];
        results_.withdraw(sequence);
        needs_marks_ = true;
    }
    if (result.confirming) confirming_[result.index] = {sequence, result.status};
    if (run_.origin == Origin::here) learn_from(result, known);
    has_benchmarks_ = has_benchmarks_ || result.has_benchmark_time();
    needs_marks_ = needs_marks_ || is_failure(result.status);
    results_.add(sequence, known.id, result);
}

void RunWriter::learn_from(const CaseResult& result, const KnownCase& known) {
    if (result.runs_alone) database_->run("UPDATE cases SET runs_alone = 1 WHERE id = ?", known.id);
    if (result.needs_card) database_->run("UPDATE cases SET needs_card = 1 WHERE id = ?", known.id);
    if (result.attempts.empty() || result.status == Status::not_run) return;

    const auto& first = result.attempts.front();
    if (first.device && std::exchange(last_gpu_suite_, known.suite_id) != known.suite_id) {
        database_->run("UPDATE suites SET uses_gpu = 1 WHERE id = ?", known.suite_id);
    }
    // A sanitizer's time and memory say nothing of the case's own.
    if (run_.request.policy.sanitizer) return;
    std::uint64_t peak = 0;
    for (const auto& attempt : result.attempts) {
        if (attempt.purpose != Purpose::diagnosis) peak = std::max(peak, attempt.gpu_memory);
    }
    if (peak != 0 && peak != known.gpu_memory)
        database_->run("UPDATE cases SET gpu_memory = ? WHERE id = ?", peak, known.id);

    // The planner needs only a rough figure, so most runs write none.
    const auto duration = own_time(first).count();
    constexpr std::int64_t slack_ns = 200'000;
    if (!known.duration || std::abs(duration - *known.duration) > slack_ns + (duration / 4)) {
        database_->run("UPDATE cases SET duration = ? WHERE id = ?", duration, known.id);
    }
}

} // namespace testd
