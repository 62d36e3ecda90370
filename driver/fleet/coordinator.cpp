#include "fleet/coordinator.hpp"

#include "fleet/fleet.hpp"
#include "fleet/worklist.hpp"
#include "model/text.hpp"
#include "plan/durations.hpp"
#include "plan/planner.hpp"

#include <fmt/ranges.h>
#include <poll.h>

#include <csignal>
#include <set>

namespace testd {
namespace {

class Coordinator {
public:
    Coordinator(const std::vector<Suite>& suites, std::vector<SuiteHistory> histories, const RunRequest& request,
                Control& control, const EventSink& events)
        : request_(&request), control_(&control), events_(&events),
          task_limit_(std::max<std::size_t>(request.placement.slurm.tasks, 1)),
          fleet_(request, control,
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
        close(control_->stopping() ? stop : "an earlier case failed, and the run stops at the first failure");
        if (given_up_ > 0 && !control_->stopping()) {
            throw std::runtime_error(
                fmt::format("{} got no verdict: {}", count_of(given_up_, "case"), last_giving_up_));
        }
        return {matched_, worklist_ ? worklist_->total() : 0};
    }

private:
    struct Known {
        Suite suite;
        SuiteHistory history;
    };

    /// What turns a task's own numbers and times into the run's.
    struct Member {
        std::string node;
        std::vector<std::size_t> devices;
        std::map<std::size_t, std::size_t> children; ///< Of its current order.
        Duration ordered_at{};
        std::size_t lots = 0;
        std::string oldest_case;
    };

    [[nodiscard]] bool is_over() const {
        return control_->stopping() || failed_fast_ || (worklist_ && worklist_->unfinished() == 0);
    }

    void step() {
        fleet_.keep(worklist_ ? std::min(task_limit_, worklist_->unfinished()) : task_limit_);
        pollfd woken{.fd = control_->fd(), .events = POLLIN, .revents = 0};
        poll(&woken, 1, static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(fleet_.pause()).count()));
        control_->acknowledge();
        if (control_->take_suspend()) std::raise(SIGSTOP);
        fleet_.listen();
        if (is_over()) return;
        for (const auto id : fleet_.idle()) employ(id);
        (*events_)(Heartbeat{.total = worklist_ ? worklist_->total() : 0, .oldest_case = activity()});
    }

    /// The cases are listed on a node, since a suite may need a GPU for that, or list other cases without one.
    void employ(TaskId id) {
        if (!worklist_) {
            if (!lister_) fleet_.send(lister_.emplace(id), ListOrder{});
        } else if (worklist_->waiting() == 0) {
            fleet_.send(id, Dismissal{});
        } else {
            auto& member = members_[id];
            member.ordered_at = Clock::now() - start_;
            member.children.clear();
            ++member.lots;
            fleet_.send(id, worklist_->give(id));
        }
    }

    void take(TaskId id, Report report) {
        std::visit(Overloaded{[&](const Arrival& arrival) { welcome(members_[id], arrival.machine); },
                              [&](Listed& listed) { plan(std::move(listed.catalog)); },
                              [&](Remark& remark) { (*events_)(std::move(remark)); },
                              [&](LateProperties& late) { (*events_)(std::move(late)); },
                              [&](CaseResult& result) { take_result(id, std::move(result)); },
                              [&](Problem& problem) { report_problem(std::move(problem)); },
                              [&](const Heartbeat& heartbeat) { members_[id].oldest_case = heartbeat.oldest_case; },
                              [&](const PartDone&) {
                                  members_[id].oldest_case.clear();
                                  worklist_->finish(id);
                              },
                              [](const Departure&) {}},
                   report);
    }

    void welcome(Member& member, const Provenance& machine) {
        member.node = machine.host;
        auto& gpus = provenance_.gpus;
        for (const auto& gpu : machine.gpus) {
            member.devices.push_back(
                static_cast<std::size_t>(std::ranges::find(gpus, gpu.uuid, &Gpu::uuid) - gpus.begin()));
            if (member.devices.back() == gpus.size()) gpus.push_back(gpu);
        }
        nodes_.insert(machine.host);
        provenance_.host = fmt::to_string(fmt::join(nodes_, ","));
        if (provenance_.driver.empty()) provenance_.driver = machine.driver;
        (*events_)(provenance_);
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
        for (auto& problem : planning.problems) report_problem(std::move(problem));
        (*events_)(planning.plan);
        worklist_.emplace(std::move(planning.plan), [this](CaseResult result) {
            failed_fast_ = failed_fast_ || (request_->policy.fail_fast && !result.confirming &&
                                            is_failure(result.status) && request_->policy.fails_on(result));
            has_benchmarks_ = has_benchmarks_ || result.has_benchmark_time();
            (*events_)(std::move(result));
        });
        task_limit_ = worklist_->divide(request_->placement.slurm.tasks);
    }

    void take_result(TaskId id, CaseResult result) {
        auto& member = members_[id];
        for (auto& attempt : result.attempts) {
            attempt.started += member.ordered_at;
            const auto [child, is_new] = member.children.try_emplace(attempt.child, child_count_);
            child_count_ += is_new ? 1 : 0;
            attempt.child = child->second;
            if (attempt.device && *attempt.device < member.devices.size())
                attempt.device = member.devices[*attempt.device];
        }
        if (is_failure(result.status)) result.notes.push_back("it ran on the node " + member.node);
        // A fixture runs again wherever it is needed. It keeps its one verdict, but a failure must not go unseen.
        if (!worklist_->accept(id, result) && !result.confirming && request_->policy.fails_on(result) &&
            is_failure(result.status)) {
            report_problem({.suite = result.suite,
                            .kind = ProblemKind::setup,
                            .message = fmt::format("{} failed when it ran again on {}: {}", result.name, member.node,
                                                   result.message),
                            .log = result.deciding_attempt().log});
        }
    }

    /// Every task that has a part of a suite meets that suite's problems.
    void report_problem(Problem problem) {
        if (problems_.emplace(problem.suite, problem.kind, problem.message).second) (*events_)(std::move(problem));
    }

    void lose(TaskId id, const std::string& account) {
        const auto member = std::exchange(members_[id], {});
        const auto giving_up =
            fmt::format("{} Slurm tasks in a row were lost. The last: {}", max_resubmissions + 1, account);
        if (lister_ == id) {
            lister_.reset();
            if (++listing_losses_ > max_resubmissions)
                throw std::runtime_error("the cases were not listed: " + giving_up);
        } else if (worklist_) {
            const auto limit = member.lots == 1 ? std::optional(max_resubmissions) : std::nullopt;
            const auto count = worklist_->lose(id, member.oldest_case, limit, giving_up);
            given_up_ += count;
            if (count > 0) last_giving_up_ = giving_up;
        }
    }

    [[nodiscard]] std::string activity() const {
        for (const auto& [id, member] : members_) {
            if (!member.oldest_case.empty()) return member.oldest_case;
        }
        if (!nodes_.empty()) return "";
        return fmt::format("(waiting for Slurm{}{})", fleet_.reason_to_wait().empty() ? "" : ": ",
                           fleet_.reason_to_wait());
    }

    void close(const std::string& reason) {
        if (worklist_) worklist_->close(reason);
        const auto& gpus = provenance_.gpus;
        if (has_benchmarks_ && std::ranges::adjacent_find(gpus, std::not_equal_to{}, &Gpu::name) != gpus.end()) {
            report_problem({.suite = "slurm",
                            .kind = ProblemKind::selection,
                            .message =
                                "its benchmarks ran on several models of GPU, so their times cannot be compared: "
                                "name one model, as in --slurm-option=--gres=gpu:h100:1"});
        }
        (*events_)(provenance_);
    }

    const RunRequest* request_;
    Control* control_;
    const EventSink* events_;
    Clock::time_point start_ = Clock::now();
    std::map<std::string, Known> known_;
    std::size_t task_limit_;
    Fleet fleet_;
    std::map<TaskId, Member> members_;

    std::optional<TaskId> lister_;
    std::size_t listing_losses_ = 0;
    std::size_t matched_ = 0;
    std::optional<Worklist> worklist_;

    Provenance provenance_;
    std::set<std::string> nodes_;
    std::set<std::tuple<std::string, ProblemKind, std::string>> problems_;
    std::size_t child_count_ = 0;
    std::size_t given_up_ = 0;
    std::string last_giving_up_;
    bool has_benchmarks_ = false;
    bool failed_fast_ = false;
};

} // namespace

CaseCounts run_on_slurm(const std::vector<Suite>& suites, std::vector<SuiteHistory> histories,
                        const RunRequest& request, Control& control, const EventSink& events) {
    return Coordinator(suites, std::move(histories), request, control, events).run();
}

} // namespace testd
