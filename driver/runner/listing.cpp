#include "runner/listing.hpp"

#include "model/text.hpp"
#include "runner/log_findings.hpp"
#include "runner/session.hpp"
#include "runner/supervisor.hpp"

#include <sched.h>

#include <list>

namespace testd {
namespace {

/// Catch2 v2 lists into its log.
constexpr std::size_t listing_log_half = std::size_t{32} << 20U;

/// A list is whole when `main` ends. What the program does on its way out is for a real run to judge.
constexpr Duration exit_limit = std::chrono::seconds(1);

Environment child_environment(const Suite& suite) {
    auto environment = current_environment();
    environment.erase("GPU_TESTD_TOKEN");
    // With GPU core dumps on, a faulting kernel can return success.
    std::erase_if(environment, [](const auto& variable) {
        return variable.first.starts_with("CUDA_") && contains(variable.first, "COREDUMP");
    });
    if (environment.contains("PWD")) environment["PWD"] = suite.directory;
    return environment;
}

class Listing {
public:
    Listing(ListedSuite& listed, Probing probing, Duration limit) : listed_(&listed), limit_(limit) { start(probing); }

    /// Null when the listing is over.
    [[nodiscard]] ProbedChild* child() const { return child_.get(); }

    void pump() {
        child_->read([&](Frame& frame) {
            if (frame.kind == probe::Kind::hello) output_.tells_skips = frame.value != 0;
            if (frame.kind == probe::Kind::report) streamed_ += frame.bytes;
            if (frame.kind == probe::Kind::last_check) child_->set_limit(frame.time + exit_limit);
        });
        child_->enforce(Clock::now());
        if (child_->exit()) child_->kill();
        if (child_->over()) finish();
    }

private:
    void start(Probing probing) {
        probing_ = probing;
        if (auto launch = listed_->adapter->listing(probing)) {
            use_light_contexts(launch->command.environment);
            child_ = std::make_unique<ProbedChild>(*launch, listing_log_half);
            child_->set_limit(Clock::now() + limit_);
        } else {
            listed_->cases = listed_->adapter->read_listing({}).value_or(std::vector<Case>{});
        }
    }

    void finish() {
        const auto child = std::move(child_);
        output_.report = child->output_file();
        if (output_.report.empty()) output_.report = std::move(streamed_);
        output_.log = child->take_log();
        output_.exit = child->exit().value_or(Exit{});
        output_.probed = child->said_hello();

        if (auto cases = listed_->adapter->read_listing(output_)) {
            listed_->cases = std::move(*cases);
        } else if (const auto failure = find_load_failure(output_.exit, output_.log)) {
            fail(ProblemKind::load, *failure);
        } else if (child->timed_out()) {
            fail(ProblemKind::listing, "listing its cases timed out after " + format_duration(limit_));
        } else if (probing_ == Probing::on && !output_.probed) {
            // Something that reading the file did not show kept the probe out.
            start(Probing::off);
        } else {
            const auto last_line = last_lines(output_.log, 1).substr(0, Failures::max_text);
            fail(ProblemKind::listing,
                 fmt::format("it gave no list of its cases, and {}{}{}\nIf it does not take its framework's options, "
                             "run it with --framework plain.",
                             output_.exit.describe(), last_line.empty() ? "" : ": ", last_line));
        }
    }

    void fail(ProblemKind kind, std::string message) {
        CappedLog log;
        log.append(output_.log);
        listed_->problem = {
            .suite = listed_->suite.name, .kind = kind, .message = std::move(message), .log = log.take()};
    }

    ListedSuite* listed_;
    Duration limit_;
    Probing probing_ = Probing::off;
    std::unique_ptr<ProbedChild> child_;
    ListingOutput output_;
    std::string streamed_;
};

} // namespace

std::vector<ListedSuite> list_suites(const std::vector<Suite>& suites, const RunRequest& request, Control& control) {
    std::vector<ListedSuite> listed;
    listed.reserve(suites.size()); // The listings point into it.
    const auto lanes = request.jobs > 0 ? request.jobs : processor_count();
    Supervisor supervisor(control);
    std::list<Listing> running;
    while (!control.stopping() && (listed.size() < suites.size() || !running.empty())) {
        if (listed.size() < suites.size() && running.size() < lanes) {
            const auto& suite = suites[listed.size()];
            const Executable executable(suite.path);
            listed.push_back({.suite = suite, .adapter = make_adapter(suite, executable, child_environment(suite))});
            running.emplace_back(listed.back(), executable.takes_preload() ? Probing::on : Probing::off,
                                 start_limit(request));
        } else {
            std::vector<ProbedChild*> children;
            for (const auto& listing : running) children.push_back(listing.child());
            supervisor.wait(children, Clock::now() + std::chrono::seconds(1));
            for (auto& listing : running) listing.pump();
        }
        running.remove_if([](const Listing& listing) { return listing.child() == nullptr; });
    }
    running.clear();
    return listed;
}

std::size_t processor_count() {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? static_cast<std::size_t>(CPU_COUNT(&allowed)) : 1;
}

} // namespace testd
