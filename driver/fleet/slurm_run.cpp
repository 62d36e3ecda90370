#include "fleet/slurm_run.hpp"

#include "fleet/coordinator.hpp"
#include "fleet/slurm_tasks.hpp"
#include "model/text.hpp"
#include "plan/durations.hpp"
#include "plan/planner.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <csignal>

namespace testd {
namespace {

/// The default of --slurm-tasks: one for each 20 s of work, since a task must be worth its wait in Slurm's queue.
std::size_t tasks_worth_having(const Worklist& worklist) {
    constexpr std::size_t most = 8;
    const auto by_work = static_cast<std::size_t>(worklist.undecided_work() / slurm_terms.shortest_lot) + 1;
    return std::min({by_work, most, std::max(worklist.unfinished(), 1UZ)});
}

class SlurmRun {
public:
    SlurmRun(const std::vector<Suite>& suites, std::vector<SuiteHistory> histories, const RunRequest& request,
             Control& control, const EventSink& events)
        : request_(&request), control_(&control), events_(&events),
          task_limit_(std::max(request.placement.slurm.tasks, 1UZ)), coordinator_(request.policy, slurm_terms, events),
          tasks_(request, control,
                 {[this](TaskId id, Report report) { take(id, std::move(report)); },
                  [this](TaskId id, const std::string& account) { lose(id, account); }}) {
        auto durations = read_durations(request.selection);
        for (std::size_t index = 0; index < suites.size(); ++index) {
            auto& known = known_[suites[index].name] = {suites[index], std::move(histories[index])};
            for (const auto& [name, duration] : durations[known.suite.name])
                known.history.cases[name].duration = duration;
        }
    }

    CaseCounts run() {
        try {
            while (!is_over()) step();
        } catch (const std::exception& error) {
            close(error.what());
            if (!control_->stopping()) throw;
        }
        const auto* stop = control_->signal() != 0 ? "the run was interrupted" : "the run was cancelled";
        close(control_->stopping() ? stop : Coordinator::fail_fast_reason);
        if (given_up_ > 0 && !control_->stopping()) {
            throw std::runtime_error(
                fmt::format("{} got no verdict: {}", count_of(given_up_, "case"), last_giving_up_));
        }
        return {matched_, total()};
    }

private:
    struct Known {
        Suite suite;
        SuiteHistory history;
    };

    [[nodiscard]] bool is_over() const { return control_->stopping() || coordinator_.is_done(); }
    [[nodiscard]] Duration now() const { return Clock::now() - start_; }
    [[nodiscard]] std::size_t total() const { return coordinator_.has_begun() ? coordinator_.worklist().total() : 0; }

    void step() {
        tasks_.keep(coordinator_.has_begun() ? std::min(task_limit_, coordinator_.worklist().unfinished())
                                             : task_limit_);
        pollfd woken{.fd = control_->fd(), .events = POLLIN, .revents = 0};
        poll(&woken, 1, static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(tasks_.pause()).count()));
        control_->acknowledge();
        if (control_->take_suspend()) std::raise(SIGSTOP);
        tasks_.listen();
        if (is_over()) return;
        for (const auto id : tasks_.idle()) employ(id);
        (*events_)(Heartbeat{.total = total(), .oldest_case = activity()});
    }

    /// The cases are listed on a node, since a suite may need a GPU for that, or list other cases without one.
    void employ(TaskId id) {
        if (!coordinator_.has_begun()) {
            if (!lister_) tasks_.send(lister_.emplace(id), ListOrder{});
        } else if (coordinator_.employ(id, now())) {
            tasks_.send(id, coordinator_.assignment(id));
        } else {
            coordinator_.lose(id, "", false);
            tasks_.send(id, Dismissal{});
        }
    }

    void take(TaskId id, Report report) {
        if (const auto* arrival = std::get_if<Arrival>(&report)) {
            coordinator_.welcome(id, *arrival);
        } else if (auto* listed = std::get_if<Listed>(&report)) {
            plan(std::move(listed->catalog));
        } else if (coordinator_.members().contains(id)) {
            coordinator_.take(id, std::move(report), now());
        }
    }

    void plan(Catalog catalog) {
        lister_.reset();
        std::vector<SuiteHistory> histories;
        for (auto& listed : catalog) {
            // A node can find suites in a build folder that this host does not.
            auto& known = known_.try_emplace(listed.suite.name, Known{.suite = listed.suite}).first->second;
            listed.suite = known.suite;
            histories.push_back(std::move(known.history));
        }
        auto planning = make_plan(std::move(catalog), histories, request_->selection);
        matched_ = planning.matched;
        if (planning.load_problem() != nullptr) planning.plan = {};
        for (auto& problem : planning.problems) coordinator_.report_problem(std::move(problem));
        (*events_)(planning.plan);
        coordinator_.begin(std::move(planning.plan), now());
        if (request_->placement.slurm.tasks == 0) task_limit_ = tasks_worth_having(coordinator_.worklist());
        coordinator_.expect_hosts(task_limit_);
    }

    void lose(TaskId id, const std::string& account) {
        const auto giving_up =
            fmt::format("{} Slurm tasks in a row were lost. The last: {}", max_resubmissions + 1, account);
        if (lister_ == id) {
            lister_.reset();
            if (++listing_losses_ > max_resubmissions)
                throw std::runtime_error("the cases were not listed: " + giving_up);
        }
        // A task that had used up its time on other lots is no fault of this one's.
        const auto member = coordinator_.members().find(id);
        const bool is_first_lot = member != coordinator_.members().end() && member->second.lots == 1;
        const auto count = coordinator_.lose(id, giving_up, is_first_lot);
        given_up_ += count;
        if (count > 0) last_giving_up_ = giving_up;
    }

    std::string activity() {
        for (const auto& [id, member] : coordinator_.members()) {
            if (!member.oldest_case.empty()) return member.oldest_case;
        }
        if (!coordinator_.members().empty()) return "";
        const auto& reason = tasks_.reason_to_wait();
        auto waiting = fmt::format("waiting for Slurm{}{}", reason.empty() ? "" : ": ", reason);
        // A pipe shows no line of progress.
        if (!reason.empty() && reason != "None" && reasons_told_.insert(reason).second && isatty(STDOUT_FILENO) == 0)
            std::fputs(fmt::format("gpu-testd: {}\n", printable_line(waiting)).c_str(), stderr);
        return "(" + waiting + ")";
    }

    void close(const std::string& reason) {
        coordinator_.close(reason);
        (*events_)(coordinator_.machines());
    }

    const RunRequest* request_;
    Control* control_;
    const EventSink* events_;
    Clock::time_point start_ = Clock::now();
    std::map<std::string, Known> known_;
    std::size_t task_limit_;
    Coordinator coordinator_;
    SlurmTasks tasks_;

    std::optional<TaskId> lister_;
    std::size_t listing_losses_ = 0;
    std::size_t matched_ = 0;
    std::size_t given_up_ = 0;
    std::string last_giving_up_;
    std::set<std::string> reasons_told_;
};

} // namespace

CaseCounts run_on_slurm(const std::vector<Suite>& suites, std::vector<SuiteHistory> histories,
                        const RunRequest& request, Control& control, const EventSink& events) {
    return SlurmRun(suites, std::move(histories), request, control, events).run();
}

} // namespace testd
