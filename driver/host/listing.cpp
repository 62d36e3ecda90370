#include "host/listing.hpp"

#include "host/card_assignment.hpp"
#include "host/log_findings.hpp"
#include "host/ranks.hpp"
#include "host/supervisor.hpp"
#include "model/secrets.hpp"
#include "model/text.hpp"

#include <sched.h>

#include <list>

namespace testd {
namespace {

/// Catch2 v2 lists into its log.
constexpr std::size_t listing_log_half = std::size_t{32} << 20U;

/// A list is whole when `main` ends. What the program does on its way out is for a real run to judge.
constexpr Duration exit_limit = std::chrono::seconds(1);

/// Where `main` takes no options of its framework, one rank may print its usage while the others run the cases, and all
/// then wait for each other. A test that can run as one case is given this long to list, once its ranks have started.
constexpr Duration ranks_limit = std::chrono::seconds(10);

/// For tests that a build system discovered: keeps only the cases that have a test, and gives each its test's name.
void apply_entries(ListedSuite& listed, const Adapter& adapter) {
    std::map<std::string, const Entry*> entries;
    for (const auto& entry : listed.suite.entries) entries.emplace(adapter.entry_key(entry.case_name), &entry);
    // An entry runs every case of its name.
    std::vector<std::string> used;
    for (auto& each : listed.cases) {
        const auto found = entries.find(adapter.entry_key(each.name));
        each.left_out = found == entries.end();
        if (each.left_out) continue;
        used.push_back(found->first);
        each.name = found->second->name;
        if (found->second->disabled) each.disabled = "disabled";
    }
    // The discovery scripts of doctest and Catch2 v2 make a test of each piece of a name with semicolons.
    for (auto& each : listed.cases) {
        if (!each.left_out || !each.name.contains(";")) continue;
        std::vector<std::string> pieces;
        for (const auto piece : split(each.name, ';')) {
            if (!piece.empty()) pieces.push_back(adapter.entry_key(piece));
        }
        each.left_out = !std::ranges::all_of(pieces, [&](const std::string& piece) { return entries.contains(piece); });
        if (!each.left_out) used.insert(used.end(), pieces.begin(), pieces.end());
    }
    for (const auto& key : used) entries.erase(key);
    if (entries.empty()) return;
    listed.problem = {.suite = listed.suite.name,
                      .kind = ProblemKind::selection,
                      .message = fmt::format("it lists no case for {} of its build folder, such as {}: build it again",
                                             count_of(entries.size(), "test"), entries.begin()->second->name)};
}

class Listing {
public:
    Listing(Program& program, const RunRequest& request, bool may_wait)
        : program_(&program), listed_(&program.listed), request_(&request), may_wait_(may_wait),
          limit_(start_limit(listed_->suite, request.policy)) {
        const auto& suite = listed_->suite;
        if (!suite.disabled.empty() || !suite.unrunnable.empty()) {
            run_whole();
            return;
        }
        const Executable executable(suite.path);
        program.adapter = make_adapter(suite, executable, child_environment(suite, request.selection));
        program.counts_coverage = executable.mentions({".gcda", "LLVM_PROFILE_FILE"});
        // A breakpoint in each function would be timed too.
        if (program.traces != nullptr && (program.adapter->is_benchmark() || program.counts_coverage)) {
            std::exchange(program.traces, nullptr)->obstacle =
                program.counts_coverage ? "it measures coverage, which needs every case" : "it is a benchmark";
        }
        if (auto* sessions = program.adapter->sessions()) {
            const auto asked = request.policy.split ? std::optional(true) : std::nullopt;
            sessions->arrange(suite.launcher.empty() ? suite.split.or_else([&] { return asked; }) : false,
                              most_lanes(request.placement));
        }
        start(executable.takes_preload() ? Probing::on : Probing::off);
    }

    [[nodiscard]] bool is_over() const { return !child_ && !ranks_; }

    void abandon() { listed_->is_unlisted = true; }

    [[nodiscard]] std::vector<ProbedChild*> children() const {
        std::vector<ProbedChild*> all{child_.get(), ranks_ ? &ranks_->launcher() : nullptr};
        for (const auto& rank : other_ranks_) all.push_back(rank.get());
        std::erase_if(all, [](const ProbedChild* each) { return each == nullptr || each->over(); });
        return all;
    }

    void pump() {
        if (ranks_) {
            pump_ranks();
            return;
        }
        read();
        auto* sessions = program_->adapter->sessions();
        if (has_listed()) {
            finish();
        } else if (sessions != nullptr && sessions->finds_controller(streamed_)) {
            program_->controller = std::move(child_);
            streamed_.clear();
            start(probing_);
        }
    }

private:
    [[nodiscard]] bool has_listed() const {
        const auto* sessions = program_->adapter->sessions();
        return child_->over() || (sessions != nullptr && sessions->listing_waits(streamed_));
    }

    /// Every rank lists, since `main` may need them all, and the first one's list counts.
    void pump_ranks() {
        auto& launcher = ranks_->launcher();
        ranks_->update([&](int rank, std::unique_ptr<ProbedChild> child) {
            (rank == 0 && !child_ ? child_ : other_ranks_.emplace_back()) = std::move(child);
        });
        for (const auto& rank : other_ranks_) rank->read([](Frame&) {});
        if (child_) read();
        if (child_ && has_listed()) {
            ranks_->hold_others(false);
            for (auto* rank : children()) rank->order(probe::Order::stop);
            launcher.set_limit(std::min(launcher.deadline(), Clock::now() + exit_limit));
        }
        if (ranks_->are_all_here() && listed_->suite.may_run_whole && program_->adapter->sessions() == nullptr)
            launcher.set_limit(std::min(launcher.deadline(), Clock::now() + ranks_limit));
        if (!launcher.over()) return;
        const auto ranks = std::move(ranks_);
        other_ranks_.clear();
        if (child_ && ranks->are_all_here()) {
            finish();
            program_->waiting_child.reset();
            return;
        }
        child_.reset();
        output_.log = launcher.take_log();
        if (listed_->suite.entries.empty() && program_->adapter->sessions() == nullptr) {
            run_whole();
        } else {
            fail(ProblemKind::listing, fmt::format("its launcher {}, and not all its ranks started on this host",
                                                   launcher.exit().value_or(Exit{}).describe()));
        }
    }

    void read() {
        child_->read([&](Frame& frame) {
            if (frame.kind == probe::Kind::hello) output_.tells_skips = frame.value != 0;
            if (frame.kind == probe::Kind::report) streamed_ += frame.bytes;
            if (frame.kind == probe::Kind::report_end) listed_log_ = listed_log_.value_or("") + frame.log;
            if (frame.kind == probe::Kind::last_check) child_->set_limit(frame.time + exit_limit);
        });
        child_->enforce(Clock::now());
        if (child_->exit()) child_->kill();
    }

    void start(Probing probing) {
        probing_ = probing;
        if (auto launch = program_->adapter->listing(probing)) {
            // pytest's listing process stays to run cases, so it needs all that such a child gets.
            const bool may_stay = program_->adapter->sessions() != nullptr;
            if (!may_stay) use_light_contexts(launch->command.environment);
            launch->is_followed = may_stay && can_follow(launch->command.environment);
            launch->traces = program_->traces;
            launch->runs_cases = launch->takes_stacks = may_stay;
            const auto log_half = may_stay ? CappedLog::default_half : listing_log_half;
            const auto& launcher = listed_->suite.launcher;
            if (launcher.empty()) {
                child_ = std::make_unique<ProbedChild>(*launch, log_half);
            } else {
                // Ranks that only list often skip MPI_Finalize. The launcher then kills the others, the first among
                // them, and Open MPI 4 would sleep for two seconds.
                launch->command.environment.emplace("OMPI_MCA_odls_base_sigkill_timeout", "0");
                ranks_ = std::make_unique<Ranks>(launcher, std::move(*launch), log_half);
                ranks_->hold_others(true);
            }
            (ranks_ ? ranks_->launcher() : *child_).set_limit(Clock::now() + limit_);
        } else {
            listed_->cases = program_->adapter->read_listing({}).value_or(std::vector<Case>{});
        }
    }

    void run_whole() {
        auto suite = listed_->suite;
        suite.framework = "plain";
        program_->adapter = make_adapter(suite, Executable(suite.path), child_environment(suite, request_->selection));
        listed_->cases = {{.name = suite.name, .disabled = suite.disabled, .alone = true}};
    }

    void finish() {
        auto child = std::move(child_);
        output_.report = child->output_file();
        if (output_.report.empty()) output_.report = std::move(streamed_);
        output_.log = listed_log_.value_or(child->take_log());
        output_.exit = child->exit().value_or(Exit{});
        output_.probed = child->said_hello();
        const auto& suite = listed_->suite;

        auto cases = program_->adapter->read_listing(output_);
        if (cases && (!cases->empty() || !suite.may_run_whole)) {
            listed_->cases = std::move(*cases);
            if (auto problem = program_->adapter->listing_problem()) {
                problem->suite = suite.name;
                listed_->problem = std::move(problem);
            }
            if (!suite.entries.empty()) apply_entries(*listed_, *program_->adapter);
            if (may_wait_ && !child->exit()) program_->waiting_child = std::move(child);
        } else if (suite.may_run_whole) {
            run_whole();
        } else if (const auto failure = find_load_failure(output_.exit, output_.log)) {
            fail(suite.project_path.empty() ? ProblemKind::load : ProblemKind::listing, *failure);
        } else if (child->timed_out()) {
            fail(ProblemKind::listing, "listing its cases timed out after " + format_duration(limit_));
        } else if (probing_ == Probing::on && !output_.probed) {
            // The probe did not load, for a reason that the executable did not show. List again without it.
            start(Probing::off);
        } else {
            const auto last_words = last_line(output_.log).substr(0, Failures::max_text);
            fail(ProblemKind::listing,
                 fmt::format("it gave no list of its cases, and {}{}{}\nIf it does not take its framework's options, "
                             "run it with --framework plain.",
                             output_.exit.describe(), last_words.empty() ? "" : ": ", last_words));
        }
    }

    void fail(ProblemKind kind, std::string message) {
        listed_->problem = {
            .suite = listed_->suite.name, .kind = kind, .message = std::move(message), .log = capped(output_.log)};
    }

    Program* program_;
    ListedSuite* listed_;
    const RunRequest* request_;
    bool may_wait_;
    Duration limit_;
    Probing probing_ = Probing::off;
    std::unique_ptr<ProbedChild> child_;
    std::unique_ptr<Ranks> ranks_;
    std::vector<std::unique_ptr<ProbedChild>> other_ranks_;
    ListingOutput output_;
    std::string streamed_;
    std::optional<std::string> listed_log_; ///< What it printed while its report was open, where the probe tells.
};

} // namespace

Environment child_environment(const Suite& suite, const Selection& selection) {
    auto environment = inherited_environment(selection.environment);
    assign_variables(environment, selection.variables);
    for (const auto& [name, value] : suite.environment) {
        if (value) environment[name] = *value;
        if (!value) environment.erase(name);
    }
    // With GPU core dumps on, a faulting kernel can return success.
    std::erase_if(environment, [](const auto& variable) {
        return variable.first.starts_with("CUDA_") && variable.first.contains("COREDUMP");
    });
    if (environment.contains("PWD")) environment["PWD"] = suite.directory;
    return environment;
}

std::vector<Program> list_programs(const std::vector<Suite>& suites, const RunRequest& request, Control& control,
                                   const std::vector<SuiteTraces*>& traces, bool one_at_a_time) {
    std::vector<Program> programs(suites.size());
    for (const auto& [program, suite] : std::views::zip(programs, suites)) program.listed.suite = suite;
    for (const auto& [program, own] : std::views::zip(programs, traces)) program.traces = own;
    const auto lanes = one_at_a_time ? 1 : most_lanes(request.placement);
    auto next = programs.begin();
    Supervisor supervisor(control);
    std::list<Listing> running;
    while (!control.stopping() && (next != programs.end() || !running.empty())) {
        if (next != programs.end() && running.size() < lanes) {
            running.emplace_back(*next++, request, suites.size() == 1);
        } else {
            std::vector<ProbedChild*> children;
            for (const auto& listing : running) children.append_range(listing.children());
            supervisor.wait(children, Clock::now() + std::chrono::seconds(1));
            for (auto& listing : running) listing.pump();
        }
        running.remove_if(std::mem_fn(&Listing::is_over));
    }
    for (auto& listing : running) listing.abandon();
    for (; next != programs.end(); ++next) next->listed.is_unlisted = true;
    running.clear();
    Secrets secrets(request);
    for (const auto& suite : suites) secrets.learn(suite);
    for (auto& program : programs) secrets.hide_in_names(program.listed.cases);
    return programs;
}

std::size_t most_lanes(const Placement& placement) {
    if (placement.jobs > 0) return placement.jobs;
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? static_cast<std::size_t>(CPU_COUNT(&allowed)) : 1;
}

} // namespace testd
