#include "store/run_writer.hpp"

#include "model/json.hpp"

#include <bit>

namespace testd {
namespace {

/// Whether its row in `results` says all that there is to say.
bool is_plain_pass(const CaseResult& result) {
    return result.status == Status::passed && result.attempts.size() == 1 && result.notes.empty();
}

void insert_measurements(Database& database, RunId run, std::size_t sequence, std::size_t attempt,
                         const std::vector<Measurement>& measurements) {
    static_assert(std::endian::native == std::endian::little);
    std::size_t position = 0;
    for (const auto& each : measurements) {
        const auto bound = [&](double end) { return each.low != each.high ? std::optional(Real{end}) : std::nullopt; };
        const Blob samples{{reinterpret_cast<const char*>(each.samples.data()), each.samples.size() * sizeof(float)}};
        database.run("INSERT INTO measurements VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", run, sequence, attempt,
                     position++, each.name, each.unit, Real{each.value}, bound(each.low), bound(each.high),
                     each.headline, samples);
    }
}

} // namespace

void insert_result(Database& database, RunId run, std::size_t sequence, std::int64_t case_id, CaseResult& result) {
    const auto& deciding = result.deciding_attempt();
    database.run("INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", run, sequence, result.index, case_id,
                 static_cast<unsigned>(result.status), deciding.duration.count(), deciding.started.count(),
                 deciding.child, deciding.device, deciding.started_cuda);
    for (std::size_t number = 0; number < result.attempts.size(); ++number) {
        insert_measurements(database, run, sequence, number, std::exchange(result.attempts[number].measurements, {}));
        const auto log = std::exchange(result.attempts[number].log, {});
        if (!log.empty()) database.run("INSERT INTO logs VALUES (?, ?, ?, ?)", run, sequence, number, Blob{log});
    }
    if (!is_plain_pass(result)) database.run("INSERT INTO details VALUES (?, ?, ?)", run, sequence, encode(result));
}

void RunWriter::write(std::span<Event> events) {
    Transaction transaction(*database_, Transaction::Mode::write);
    for (auto& event : events) {
        std::visit(Overloaded{[this](const Provenance& provenance) { write_provenance(provenance); },
                              [this](const Plan& plan) { write_plan(plan); },
                              [this](CaseResult& result) { write_result(result); },
                              [this](const Problem& problem) { store_->add_problem(run_, problem); },
                              [](const Heartbeat&) {}},
                   event);
    }
    database_->run("UPDATE runs SET counts = ? WHERE id = ?", encode(counts_), run_);
    if (has_benchmarks_) database_->run("UPDATE runs SET gpu_model = ? WHERE id = ?", gpu_model_, run_);
    transaction.commit();
}

void RunWriter::write_provenance(const Provenance& provenance) {
    if (!provenance.gpus.empty()) gpu_model_ = provenance.gpus.front().name;
    database_->run(
        "UPDATE runs SET host = ?, gpus = ?, driver = ?, git_commit = ?, git_branch = ?, git_modified = ? WHERE id = ?",
        provenance.host, encode(provenance.gpus), provenance.driver, provenance.commit, provenance.branch,
        provenance.modified, run_);
}

void RunWriter::write_plan(const Plan& plan) {
    for (const auto& [suite, names] : plan.suites) {
        database_->run("INSERT OR IGNORE INTO suites (path, name) VALUES (?, ?)", suite.path, suite.name);
        const auto suite_id =
            database_->integer("SELECT id FROM suites WHERE path = ? AND name = ?", suite.path, suite.name);
        const auto first_index = cases_.size();
        std::string planned;
        for (const auto& name : names) {
            auto& known = cases_.emplace_back(KnownCase{.suite_id = suite_id});
            if (auto row =
                    database_->query("SELECT id, duration FROM cases WHERE suite_id = ? AND name = ?", suite_id, name);
                row.next()) {
                known.id = row.integer();
                known.duration = row.optional_integer();
            } else {
                known.id = database_->insert("INSERT INTO cases (suite_id, name) VALUES (?, ?)", suite_id, name);
            }
            planned += std::to_string(known.id) + ",";
        }
        database_->run("INSERT INTO run_suites VALUES (?, ?, ?, ?)", run_, suite_id, first_index, planned);
    }
    database_->run("UPDATE runs SET total = ? WHERE id = ?", cases_.size(), run_);
}

void RunWriter::write_result(CaseResult& result) {
    auto& known = cases_.at(result.index);
    ++counts_[result.status];
    learn_from(result, known);
    has_benchmarks_ = has_benchmarks_ || result.has_benchmark_time();
    insert_result(*database_, run_, counts_.sum(), known.id, result);
}

void RunWriter::learn_from(const CaseResult& result, KnownCase& known) {
    if (result.runs_alone) database_->run("UPDATE cases SET runs_alone = 1 WHERE id = ?", known.id);
    if (result.attempts.empty() || result.status == Status::not_run) return;

    const auto& first = result.attempts.front();
    if (first.device && std::exchange(last_gpu_suite_, known.suite_id) != known.suite_id) {
        database_->run("UPDATE suites SET uses_gpu = 1 WHERE id = ?", known.suite_id);
    }
    // The planner needs only a rough figure, so most runs write none.
    const auto duration = own_time(first).count();
    constexpr std::int64_t slack_ns = 200'000;
    if (!known.duration || std::abs(duration - *known.duration) > slack_ns + (duration / 8)) {
        database_->run("UPDATE cases SET duration = ? WHERE id = ?", duration, known.id);
    }
}

} // namespace testd
