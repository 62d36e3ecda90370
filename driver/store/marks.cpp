// Whether each failure is new, recurring or flaky. It is decided as the failure is stored, from the run's lineage, and
// again when a run arrives that belongs in that lineage.
#include "analysis/history.hpp"
#include "store/lineage.hpp"
#include "store/rows.hpp"

namespace testd {
namespace {

constexpr std::size_t flake_memory = 30;

/// Judges failures of one run on one model of GPU, or with none on any.
class Marker {
public:
    Marker(Database& database, RunId run, const std::optional<std::string>& gpu)
        : database_(&database), run_(run), gpu_(gpu) {
        read_lineage(first_length);
    }

    MarkedFailure judge(std::int64_t case_id, Status status) {
        case_id_ = case_id;
        first_run_ = database_->integer("SELECT first_run FROM cases WHERE id = ?", case_id);
        const auto nearest = look_back(Until::any_verdict);
        if (auto spell = is_broken(status) ? open_spell(nearest) : std::nullopt) return *spell;

        const auto now = runs_.front().run.facts;
        MarkedFailure marked{.first_bad = {now.run, now.commit}};
        // Most cases that break have a clean past, which need not be read.
        const bool has_past =
            database_->integer("SELECT 1 FROM failures WHERE case_id = ? AND run_id != ?", case_id, now.run) != 0;
        if (status == Status::flaky || (has_past && has_flaked())) marked.mark = Mark::flaky;
        name_range(nearest.passes.count() == nearest.all.count() ? nearest.passes : look_back(Until::pass).passes,
                   marked);
        return marked;
    }

private:
    enum class Until : bool { any_verdict, pass };

    struct Sightings {
        RunSet all;
        RunSet passes;
        RunSet broken;
    };

    /// Most marks follow from the nearest runs, and one late report has all later failures judged again.
    static constexpr std::size_t first_length = 4;

    void read_lineage(std::size_t length) {
        auto start = lineage_start(*database_, run_, gpu_, length);
        runs_ = std::move(start.runs);
        frontier_ = std::move(start.frontier);
    }

    /// Whether there is a run at that place. It reads on, unless all further runs are ancestors of those in `enough`.
    bool reaches(std::size_t at, const RunSet& enough = {}) {
        const auto is_open = [&](const RunSet& descendants) { return (descendants & enough).none(); };
        if (at == runs_.size() && std::ranges::any_of(frontier_, is_open))
            read_lineage(std::min(8 * at, longest_lineage));
        return at < runs_.size();
    }

    [[nodiscard]] std::optional<PastOutcome> telling_outcome(std::size_t at) const {
        const auto& run = runs_[at].run;
        const auto outcome = run.facts.run < first_run_ ? std::nullopt : outcome_in(*database_, run, case_id_, gpu_);
        return outcome && is_telling(outcome->status) ? outcome : std::nullopt;
    }

    /// Goes back along each line of ancestors until the case has a verdict there, or with `Until::pass` a pass.
    [[nodiscard]] Sightings look_back(Until until) {
        Sightings seen;
        const auto& ends = until == Until::pass ? seen.passes : seen.all;
        for (std::size_t at = 1; reaches(at, ends); ++at) {
            if ((runs_[at].descendants & ends).any()) continue;
            const auto outcome = telling_outcome(at);
            if (!outcome) continue;
            seen.all.set(at);
            seen.passes.set(at, outcome->status == Status::passed);
            seen.broken.set(at, is_broken(outcome->status));
        }
        return seen;
    }

    /// If the case has been failing up to this run, the mark from when that began. A merged branch does not count if
    /// the case was fixed on another after that branch left it.
    [[nodiscard]] std::optional<MarkedFailure> open_spell(const Sightings& nearest) {
        const bool has_choice = nearest.broken.any() && nearest.all.count() > 1;
        if (has_choice && !frontier_.empty()) read_lineage(longest_lineage);
        const auto passes = has_choice ? look_back(Until::pass).passes : RunSet{};
        std::optional<MarkedFailure> oldest;
        auto oldest_start = runs_.begin();
        for (std::size_t at = 1; at < runs_.size(); ++at) {
            if (!nearest.broken[at]) continue;
            auto row = database_->query(
                "SELECT mark, first_bad_run, first_bad_commit, last_good_run, last_good_commit, untested "
                "FROM failures INDEXED BY failures_of_case WHERE case_id = ? AND run_id = ?",
                case_id_, runs_[at].run.facts.run);
            if (!row.next()) continue;
            MarkedFailure spell;
            read_mark(row, spell);
            spell.mark = Mark::recurring;
            const auto start =
                std::ranges::find(runs_, spell.first_bad.run, [](const Forebear& each) { return each.run.facts.run; });
            const bool was_mended = (start != runs_.end() ? start->descendants & passes : passes).any();
            if (was_mended || (oldest && start <= oldest_start)) continue;
            oldest = std::move(spell);
            oldest_start = start;
        }
        return oldest;
    }

    [[nodiscard]] bool has_flaked() {
        std::vector<PastOutcome> past;
        for (std::size_t at = 1; past.size() < flake_memory && reaches(at); ++at) {
            if (auto outcome = telling_outcome(at)) past.push_back(std::move(*outcome));
        }
        return figures_of(past).flakes > 0;
    }

    void name_range(const RunSet& passes, MarkedFailure& marked) {
        const auto& own = runs_.front().run;
        std::vector<CommitId> good;
        for (std::size_t at = 1; at < runs_.size(); ++at) {
            if (!passes[at]) continue;
            const auto& run = runs_[at].run;
            if (!marked.last_good) marked.last_good = {run.facts.run, run.facts.commit};
            if (!run.facts.modified && run.commit.id != 0) good.push_back(run.commit.id);
        }
        if (good.empty() || own.facts.modified) return;
        const auto [entry, is_new] = untested_.try_emplace(good);
        if (is_new) entry->second = count_between(*database_, good, own.commit.id);
        marked.untested = entry->second;
    }

    Database* database_;
    RunId run_;
    std::optional<std::string> gpu_;
    std::vector<Forebear> runs_; ///< The start of the run's lineage.
    std::vector<RunSet> frontier_;
    std::map<std::vector<CommitId>, std::optional<std::size_t>> untested_;
    std::int64_t case_id_ = 0;
    RunId first_run_ = 0; ///< No earlier run has that case.
};

/// On a host with several models of GPU, chance decides which one a case gets. So a case that has no past on its own
/// model is judged by its past on the others.
bool has_choice_of_models(Database& database, RunId run) {
    return database.integer("SELECT count(DISTINCT json_extract(value, '$.name')) > 1 FROM runs, json_each(gpus) "
                            "WHERE runs.id = ? AND origin = 'here'",
                            run) != 0;
}

} // namespace

void read_mark(Rows& row, MarkedFailure& failure) {
    failure.mark = static_cast<Mark>(row.integer());
    failure.first_bad = {row.integer(), row.bytes()};
    const RunAndCommit good{row.integer(), row.bytes()};
    if (good.run != 0) failure.last_good = good;
    failure.untested = row.optional_integer();
}

void mark_failures(Database& database, RunId run) {
    struct Unmarked {
        std::size_t sequence;
        std::int64_t case_id;
        Status status;
        std::string gpu;
    };
    std::vector<Unmarked> unmarked;
    for (auto rows = database.query("SELECT sequence, case_id, status, coalesce(other_models.gpu_model, "
                                    "(SELECT gpu_model FROM runs WHERE id = ?1)) FROM failures LEFT JOIN other_models "
                                    "USING (run_id, case_id) WHERE run_id = ?1 AND mark IS NULL",
                                    run);
         rows.next();) {
        unmarked.push_back({rows.count(), rows.integer(), static_cast<Status>(rows.integer()), rows.bytes()});
    }
    std::map<std::optional<std::string>, Marker> markers;
    const auto judge = [&](const Unmarked& failure, const std::optional<std::string>& gpu) {
        return markers.try_emplace(gpu, database, run, gpu).first->second.judge(failure.case_id, failure.status);
    };
    // Many cases can share one name, and then each look at its past goes through them all.
    std::map<std::pair<std::int64_t, Status>, MarkedFailure> judged;
    for (const auto& failure : unmarked) {
        const auto& [sequence, case_id, status, gpu] = failure;
        const auto [entry, is_new] = judged.try_emplace({case_id, status});
        auto& marked = entry->second;
        if (is_new) marked = judge(failure, gpu);
        if (is_new && marked.mark == Mark::fresh && !marked.last_good && has_choice_of_models(database, run))
            marked = judge(failure, std::nullopt);
        const auto& good = marked.last_good;
        database.run("UPDATE failures SET mark = ?, first_bad_run = ?, first_bad_commit = ?, last_good_run = ?, "
                     "last_good_commit = ?, untested = ? WHERE run_id = ? AND sequence = ?",
                     static_cast<unsigned>(marked.mark), marked.first_bad.run, marked.first_bad.commit,
                     good ? std::optional(good->run) : std::nullopt, good ? good->commit : "", marked.untested, run,
                     sequence);
    }
    database.run(
        "UPDATE runs SET new_failures = (SELECT count(*) FROM failures WHERE run_id = ?1 AND mark = ?2) WHERE id = ?1",
        run, static_cast<unsigned>(Mark::fresh));
}

void mark_later_failures(Database& database, RunId run) {
    const auto rank = position_of(database, run).rank;
    const auto later = database.integers(
        "SELECT runs.id FROM runs own, runs WHERE own.id = ?1 AND runs.project = own.project "
        "AND runs.sanitizer = own.sanitizer AND (runs.rank, runs.id) > (?2, ?1) ORDER BY runs.rank, runs.id",
        run, rank);
    for (const auto [distance, id] : std::views::enumerate(later)) {
        // Beyond the length of a lineage, a mark can change only if the new run lies after its last good one. Marks
        // that name a pruned run stay, since they could not be worked out again.
        database.run(R"sql(
            UPDATE failures SET mark = NULL WHERE run_id = ?1
            AND EXISTS (SELECT 1 FROM results INDEXED BY results_by_case WHERE run_id = ?2 AND case_id = failures.case_id)
            AND EXISTS (SELECT 1 FROM runs WHERE id = first_bad_run)
            AND (last_good_run IS NULL OR EXISTS (SELECT 1 FROM runs WHERE id = last_good_run AND (?3 OR rank <= ?4))))sql",
                     id, run, std::cmp_less(distance, longest_lineage), rank);
        if (database.integer("SELECT changes()") > 0) mark_failures(database, id);
    }
}

} // namespace testd
