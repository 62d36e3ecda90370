#include "store/run_writer.hpp"

#include "analysis/coverage.hpp"
#include "model/json.hpp"
#include "store/commits.hpp"
#include "store/identity.hpp"
#include "store/rows.hpp"

namespace testd {

RunWriter::RunWriter(Store& store, RunId run)
    : store_(&store), database_(&store.database()), run_(store.find_run(run).value()), results_(*database_, run) {
    recall_cases();
}

void RunWriter::recall_cases() {
    cases_.resize(run_.total);
    for (auto rows = database_->query("SELECT first_index, suite_id, case_ids FROM plans WHERE run_id = ?", run_.id);
         rows.next();) {
        auto index = rows.count();
        const auto suite_id = rows.integer();
        for (const auto id : split(rows.text(), ','))
            cases_.at(index++) = {parse_number<std::int64_t>(id).value_or(0), suite_id};
    }
    auto rows = database_->query("SELECT case_index, case_id, suite_id, sequence, status, voucher IS NOT NULL "
                                 "FROM results CROSS JOIN cases ON id = case_id WHERE run_id = ?",
                                 run_.id);
    while (rows.next()) {
        auto& known = cases_.at(rows.count());
        known = {.id = rows.integer(),
                 .suite_id = rows.integer(),
                 .sequence = rows.count(),
                 .status = static_cast<Status>(rows.integer()),
                 .cached = rows.integer() != 0};
    }
}

void RunWriter::write(std::span<Event> events) {
    Transaction transaction(*database_, Transaction::Mode::write);
    for (auto& event : events) {
        std::visit(Overloaded{[this](Provenance& provenance) { write_provenance(provenance); },
                              [this](Plan& plan) { write_plan(plan); },
                              [this](CaseResult& result) { write_result(result); },
                              [this](Problem& problem) { store_->add_problem(run_.id, problem); },
                              [this](Remark& remark) { store_->add_remark(run_.id, remark.text); },
                              [this](LateProperties& late) { write_properties(late.index, late.properties); },
                              [this](ChildLife& life) { write_child(life); }, [](auto&) {}},
                   event);
    }
    results_.flush();
    database_->run("UPDATE runs SET counts = ?, cached = ? WHERE id = ?", encode(run_.counts), run_.cached, run_.id);
    // A sanitizer's times are no baseline.
    if (std::exchange(has_benchmarks_, false) && !run_.request.policy.sanitizer)
        database_->run("UPDATE runs SET has_benchmarks = 1 WHERE id = ?", run_.id);
    if (std::exchange(needs_marks_, false)) mark_failures(*database_, run_.id);
    transaction.commit();
}

void RunWriter::write_provenance(const Provenance& provenance) {
    auto& known = run_.provenance;
    const bool is_moved = provenance.commit != known.commit || (!has_ancestry_ && !provenance.commits.empty());
    // A failure can come before the cards or the source are known, and is then marked against the wrong runs.
    if (is_moved || provenance.gpu_model() != known.gpu_model() || provenance.branch != known.branch ||
        provenance.modified != known.modified) {
        database_->run("UPDATE failures SET mark = NULL WHERE run_id = ?", run_.id);
        needs_marks_ = true;
    }
    database_->run("UPDATE runs SET host = ?, gpus = ?, gpu_model = ?, driver = ?, git_commit = ?, git_branch = ?, "
                   "git_modified = ?, checkout = ?, can_build = ? WHERE id = ?",
                   provenance.host, encode(provenance.gpus), provenance.gpu_model(), provenance.driver,
                   provenance.commit, provenance.branch, provenance.modified, provenance.checkout, provenance.can_build,
                   run_.id);
    if (is_moved) place_run(*database_, run_.id, provenance.commits);
    has_ancestry_ = has_ancestry_ || !provenance.commits.empty();
    std::tie(known.gpus, known.commit, known.branch, known.modified) =
        std::tie(provenance.gpus, provenance.commit, provenance.branch, provenance.modified);
}

void RunWriter::write_properties(std::size_t index, const std::vector<Property>& properties) {
    for (const auto& [name, value] : properties)
        database_->run("INSERT OR REPLACE INTO properties VALUES (?, ?, ?, ?)", run_.id, index, name, value);
}

void RunWriter::write_plan(const Plan& plan) {
    const SuiteIdentities identities(*database_, run_.provenance.project, run_.request.selection);
    std::optional<Rows> rows;
    for (const auto& planned : plan.suites) {
        const auto& name = planned.suite.name;
        const auto shows_spelling = [&](const PlannedCase& each) {
            return is_named_by_spelling(name, each.name, run_.request.selection);
        };
        const bool is_pytest = name != pytest_suite && std::ranges::any_of(planned.cases, shows_spelling);
        const auto& stored_name = is_pytest ? name : identities.stored_name(name);
        const auto keeper = is_pytest ? std::optional(find_suite(std::string(pytest_suite), std::nullopt))
                                      : identities.keeper_of(stored_name);
        const auto suite_id = find_suite(stored_name, keeper);
        const auto home = keeper.value_or(suite_id);
        const auto first_index = cases_.size();
        std::string ids;
        for (const auto& each : planned.cases) {
            auto& known = cases_.emplace_back(find_case(home, each.name, rows));
            known.suite_id = suite_id;
            ids += std::to_string(known.id) + ",";
        }
        database_->run("INSERT INTO plans VALUES (?, ?, ?, ?)", run_.id, suite_id, first_index, ids);
        if (!ids.empty()) database_->run("INSERT OR IGNORE INTO coverage VALUES (?, ?)", run_.id, home);
        if (!ids.empty() && (keeper || stored_name != name))
            database_->run("INSERT INTO labels VALUES (?, ?, ?, ?)", run_.id, first_index, cases_.size() - 1, name);
    }
    database_->run("UPDATE runs SET total = ? WHERE id = ?", cases_.size(), run_.id);
}

std::int64_t RunWriter::find_suite(const std::string& name, std::optional<std::int64_t> kept_under) {
    const auto& project = run_.provenance.project;
    database_->run("INSERT INTO suites (project, name, latest_run, kept_under) VALUES (?1, ?2, ?3, ?4) "
                   "ON CONFLICT (project, name) DO UPDATE SET latest_run = max(latest_run, ?3), "
                   "kept_under = coalesce(?4, kept_under)",
                   project, name, run_.id, kept_under);
    return database_->integer("SELECT id FROM suites WHERE project = ? AND name = ?", project, name);
}

RunWriter::KnownCase RunWriter::find_case(std::int64_t suite_id, const std::string& name, std::optional<Rows>& rows) {
    // Cases mostly come in the order in which they were first stored, so the next row is tried before a search.
    if (!rows || !rows->next() || rows->integer() != suite_id || rows->text() != name) {
        rows.reset();
        rows = database_->query("SELECT suite_id, name, first_run, id, duration, gpu_memory FROM cases "
                                "WHERE id >= (SELECT id FROM cases WHERE suite_id = ? AND name = ?) ORDER BY id",
                                suite_id, name);
        if (!rows->next()) {
            rows.reset();
            return {database_->insert("INSERT INTO cases (suite_id, name, first_run) VALUES (?, ?, ?)", suite_id, name,
                                      run_.id)};
        }
        rows->integer();
        rows->text();
    }
    auto& row = *rows;
    const auto first_run = row.integer();
    const KnownCase known{row.integer(), 0, row.optional_integer(), row.count()};
    // Runs need not start in the order of their numbers.
    if (first_run > run_.id) database_->run("UPDATE cases SET first_run = ? WHERE id = ?", run_.id, known.id);
    return known;
}

void RunWriter::write_result(CaseResult& result) {
    auto& known = cases_.at(result.index);
    write_properties(result.index, std::exchange(result.properties, {}));
    if (known.sequence == 0) {
        known.sequence = run_.counts.sum() + 1;
    } else {
        --run_.counts[known.status];
        run_.cached -= known.cached ? 1 : 0;
        results_.withdraw(known.sequence);
        if (usual_model_ || run_.provenance.gpus.size() > 1)
            database_->run("DELETE FROM other_models WHERE run_id = ? AND case_id = ?", run_.id, known.id);
        needs_marks_ = true;
    }
    known.status = result.status;
    known.cached = is_cached(result);
    ++run_.counts[known.status];
    run_.cached += known.cached ? 1 : 0;
    if (run_.origin == Origin::here || !run_.request.placement.join.empty()) learn_from(result, known);
    note_model(result, known);
    has_benchmarks_ = has_benchmarks_ || result.has_benchmark_time();
    needs_marks_ = needs_marks_ || is_failure(result.status);
    results_.add(known.sequence, known.id, result);
}

void RunWriter::note_model(const CaseResult& result, const KnownCase& known) {
    const auto& gpus = run_.provenance.gpus;
    if (gpus.size() < 2 && !usual_model_) return;
    const auto device = result.deciding_attempt().device.value_or(gpus.size());
    const auto first = run_.provenance.gpu_model();
    const auto model = device < gpus.size() ? gpus[device].name : usual_model_.value_or(first);
    if (model == first) return;
    database_->run("INSERT OR REPLACE INTO other_models VALUES (?, ?, ?)", run_.id, known.id, model);
    database_->run("UPDATE runs SET is_mixed = 1 WHERE id = ? AND NOT is_mixed", run_.id);
}

void RunWriter::write_child(const ChildLife& life) {
    const auto moment = [](std::optional<Duration> time) {
        return time.transform([](Duration each) { return each.count(); });
    };
    database_->run("INSERT OR REPLACE INTO children VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", run_.id,
                   life.child, life.host, life.suite, name_of(life.purpose), life.device, life.waited.count(),
                   life.started.count(), moment(life.ready), moment(life.first_case), moment(life.last_case),
                   moment(life.exiting), life.ended.count(), name_of(life.end),
                   std::optional<std::int64_t>(life.exit_code), std::optional<std::int64_t>(life.signal));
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
