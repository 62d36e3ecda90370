// One suite under `--changed`: which of its cases must run, and the footprint that it leaves.
#pragma once

#include "impact/recording.hpp"
#include "impact/vouching.hpp"

#include <list>

namespace testd {

class SuiteChanges {
public:
    /// `readings` outlives it.
    SuiteChanges(Readings& readings, const Suite& suite, const Selection& selection);

    [[nodiscard]] const Suite& suite() const { return listed_.suite; }
    [[nodiscard]] const ProjectRoots& places() const { return inputs_.places(); }
    [[nodiscard]] const ListedSuite& listed() const { return listed_; }
    [[nodiscard]] SuiteTraces& traces() { return traces_; }

    /// Newest first. Each is looked at only if those before it leave a case without a pass.
    void offer(StoredFootprint footprint) { offered_.push_back(std::move(footprint)); }

    /// Takes its cases from a footprint, if nothing has changed since that. Returns whether it did.
    bool recall_listing();

    /// Its program has listed them.
    void take_listing(ListedSuite listed);
    [[nodiscard]] bool was_listed() const { return was_listed_; }

    /// Finds what each case needs, by itself. `history` says what went wrong when the suite last ran.
    void judge(const SuiteHistory& history, const Selection& selection);

    /// Makes every case run. Returns whether one would not have.
    bool run_all(const std::string& reason);

    /// Whether one of its cases that the selection wants must run.
    [[nodiscard]] bool has_work() const { return has_work_; }

    /// Null if the case need not run.
    [[nodiscard]] const Need* need_of(const std::string& name) const;

    /// For a case that need not run.
    void vouch(CaseResult& result) const;

    /// The files that it was seen to leave, and those that it was seen to use, as paths of this machine.
    [[nodiscard]] std::vector<std::string> outputs() const;
    [[nodiscard]] std::vector<std::string> inputs() const;

    void expect_result(const std::string& name);
    void take_result(const CaseResult& result);
    void take_problem() { is_spoilt_ = true; }

    /// Nothing if the run has shown nothing new that can be relied on.
    std::optional<Footprint> finish(const std::string& uid);

private:
    struct Standing {
        const Vouching* voucher = nullptr; ///< With `pass`, if that still holds.
        const Pass* pass = nullptr;
        std::optional<Need> need;
        bool has_run = false;
        bool is_clean = false;
    };

    /// Null past the last.
    const Vouching* vouching(std::size_t number);
    Standing look_up(const std::string& name);
    void keep_together(const Selection& selection);

    Inputs inputs_;
    ListedSuite listed_;
    SuiteTraces traces_;
    std::list<StoredFootprint> offered_;
    std::vector<std::unique_ptr<Vouching>> vouchings_;
    std::unordered_map<std::string, Standing> standings_;
    std::size_t awaited_ = 0;
    bool was_listed_ = false;
    bool has_work_ = false;
    bool is_spoilt_ = false;
};

} // namespace testd
