// The cases of a run on Slurm: which wait for a task, which a task has, and which have their one verdict.
#pragma once

#include "fleet/messages.hpp"
#include "fleet/parts.hpp"

#include <deque>
#include <map>
#include <set>

namespace testd {

class Worklist {
public:
    /// The cases that one task is given at once.
    struct Lot {
        std::vector<std::size_t> cases; ///< By `CaseResult::index`, ascending.
        std::size_t losses = 0;         ///< How many tasks have been lost with them.
    };

    /// Results go to `publish`.
    Worklist(Plan plan, std::function<void(CaseResult)> publish);

    /// Cuts the cases into lots for that many tasks, or for as many as are worth having if it is 0. Returns the number.
    std::size_t divide(std::size_t tasks);

    [[nodiscard]] std::size_t total() const { return cases_.size(); }
    [[nodiscard]] std::size_t waiting() const { return waiting_.size(); }
    [[nodiscard]] std::size_t unfinished() const { return waiting_.size() + given_.size(); }

    /// Gives the task the next lot that waits.
    Assignment give(std::size_t task);

    /// False if the case is not the task's to decide.
    bool accept(std::size_t task, CaseResult& result);

    void finish(std::size_t task);

    /// Queues the task's undecided cases again, or after `max_losses` gives them up and returns how many they are.
    /// `suspect` names the case that was running. A task that had used up time on other lots is no fault of this one's.
    std::size_t lose(std::size_t task, const std::string& suspect, std::optional<std::size_t> max_losses,
                     const std::string& account);

    /// Every case that has no verdict yet is `not_run`.
    void close(const std::string& reason);

private:
    struct Planned {
        std::size_t suite;
        const PlannedCase* planned;
        bool decided = false;
    };

    struct Given {
        Lot lot;
        std::set<std::size_t> awaited;
        std::map<std::size_t, CaseResult> confirming; ///< These failures stand if the task is lost.

        /// The lot's last verdict waits for its end. If the task is lost in a suite's teardown, that runs again.
        std::optional<CaseResult> last;
    };

    [[nodiscard]] std::vector<std::size_t> undecided(std::vector<std::size_t> cases) const;
    [[nodiscard]] std::vector<Lot> cut(const std::vector<std::size_t>& cases, std::size_t tasks,
                                       std::size_t losses) const;
    void decide(CaseResult result);
    void uphold(Given& given);
    void give_up(const std::vector<std::size_t>& cases, const std::string& reason);

    Plan plan_;
    std::vector<std::optional<std::size_t>> groups_; ///< Tied suites stay in one lot.
    std::vector<Planned> cases_;
    std::vector<Duration> estimates_;
    Basis basis_;
    std::function<void(CaseResult)> publish_;
    std::deque<Lot> waiting_;
    std::map<std::size_t, Given> given_;
};

} // namespace testd
