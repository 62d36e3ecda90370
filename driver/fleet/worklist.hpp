// The cases of a run over several hosts: which wait, which a host has, and which have their one verdict.
#pragma once

#include "fleet/pieces.hpp"
#include "fleet/pile.hpp"
#include "plan/assignment.hpp"

#include <deque>
#include <set>

namespace testd {

using HostId = std::size_t;

/// The cases that one host is given at once, by `CaseResult::index`, ascending.
using Lot = std::vector<std::size_t>;

/// How often Slurm is given the work of a lost task again.
inline constexpr std::size_t max_resubmissions = 3;

/// A case that may have been running on a host when that was lost.
struct Suspicion {
    std::size_t index = 0;
    std::string host;
};

/// The losses of hosts that had one piece (see pieces.hpp).
struct Setback {
    std::size_t piece = 0;
    std::size_t losses = 0;
    std::vector<Suspicion> suspicions;
    std::vector<std::size_t> blamed; ///< Cases that took down two hosts, and never run again.
};

struct Loss {
    std::string host;
    std::string running; ///< The case that the host last said it was running, if any.
    std::string account;
    bool counts = true; ///< False if the lot cannot have been the cause.
};

class Worklist {
public:
    /// Results go to `publish`. A case that was running on two hosts when they were lost is blamed. That does not hold
    /// for `share_files`, which is Slurm: its time limits end innocent jobs, so a case is given up after several
    /// losses.
    Worklist(Plan plan, Parts parts, std::function<void(CaseResult)> publish);
    Worklist(const Worklist&) = delete;
    Worklist& operator=(const Worklist&) = delete;
    Worklist(Worklist&&) = delete;
    Worklist& operator=(Worklist&&) = delete;
    ~Worklist() = default;

    /// What an earlier worklist of the same plan had come to.
    struct Past {
        std::vector<CaseResult> results; ///< Verdicts, and failures that are being confirmed.
        std::vector<Setback> setbacks;
        std::map<HostId, Lot> lots;
    };
    void resume(Past past);

    [[nodiscard]] const Plan& plan() const { return plan_; }
    [[nodiscard]] const Pile& pile() const { return pile_; }
    [[nodiscard]] std::size_t total() const { return cases_.size(); }
    [[nodiscard]] Duration undecided_work() const { return pile_.time_of(undecided_); }
    [[nodiscard]] bool is_guessing() const { return undecided_.guessed > total() / 10; }
    [[nodiscard]] std::vector<Setback> setbacks() const { return {std::from_range, std::views::values(setbacks_)}; }

    /// How many pieces no host has.
    [[nodiscard]] std::size_t waiting() const { return pile_.size() + apart_.size(); }

    /// The pieces that wait, plus the lots that hosts have.
    [[nodiscard]] std::size_t unfinished() const { return waiting() + given_.size(); }

    /// Empty if nothing waits.
    Lot give(HostId host, const Portion& portion);
    [[nodiscard]] Assignment assignment(const Lot& lot) const { return assign(plan_, lot); }

    /// A case that has its verdict may run again for the sake of others, as a fixture does.
    enum class Reception : std::uint8_t { taken, passed_before, dropped };
    Reception accept(HostId host, CaseResult& result);

    void finish(HostId host);

    /// Queues the host's undecided cases again. Returns how many it gives up instead.
    std::size_t lose(HostId host, const Loss& loss);

    /// Every case that has no verdict yet is `not_run`.
    void close(const std::string& reason);

private:
    struct Planned {
        std::size_t suite = 0;
        const PlannedCase* planned = nullptr;
        std::optional<Status> verdict;
    };

    struct Given {
        Lot lot;
        std::set<std::size_t> cases;                  ///< The lot, and the set-ups and clean-ups of its fixtures.
        std::set<std::size_t> unanswered;             ///< Those of the lot that the host has sent no verdict for.
        std::map<std::size_t, CaseResult> confirming; ///< These failures stand if the host is lost.
    };

    [[nodiscard]] Weight weight_of(std::size_t index) const;
    [[nodiscard]] Lot undecided(Lot cases) const;
    [[nodiscard]] Lot cases_to_run(const std::vector<std::size_t>& pieces) const;
    [[nodiscard]] Lot suspects(const Given& given, const std::string& running) const;
    [[nodiscard]] CaseResult blank_result(std::size_t index) const;
    void lend(HostId host, Lot lot);
    void put_back(std::size_t piece);
    void put_back_servants();
    bool blame_if_suspected(std::size_t index, const Loss& loss);
    void settle(const CaseResult& result);
    void decide(CaseResult result);
    void uphold(Given& given);
    void give_up(const Lot& cases, const std::string& reason);

    Plan plan_;
    Parts parts_;
    Pieces pieces_;
    std::function<void(CaseResult)> publish_;
    std::vector<Planned> cases_;
    Weight undecided_;
    Pile pile_;
    std::deque<std::size_t> apart_; ///< These pieces go one at a time, and last, since they may cost a host.
    std::map<std::size_t, Setback> setbacks_;
    std::map<HostId, Given> given_;
};

} // namespace testd
