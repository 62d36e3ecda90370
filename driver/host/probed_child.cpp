#include "host/probed_child.hpp"

#include "model/text.hpp"
#include "process/random.hpp"

#include <fcntl.h>

#include <csignal>
#include <mutex>

namespace testd {
namespace {

using namespace std::chrono_literals;

constexpr Duration terminate_grace = 500ms;
constexpr Duration inspection_limit = 5s;
constexpr Duration leftover_grace = 1s;
constexpr Duration kill_patience = 30s;

/// LD_PRELOAD has no way to quote a path with a space or a colon. Such a file is named by its descriptor.
std::string preload_path(std::string_view name) {
    auto path = helper_path(name);
    if (path.find_first_of(" :") == std::string::npos) return path;
    // Each library is opened once, and stays open for as long as this process lives.
    static std::mutex mutex;
    static std::map<std::string, Fd> opened;
    const std::scoped_lock lock(mutex);
    if (!opened.contains(path)) opened.emplace(path, Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC), "open " + path));
    return path_for_children(opened.at(path));
}

std::string probe_settings(const ProbeSettings& settings, std::string_view socket, std::string_view cut) {
    return fmt::format("{} {} {} {} {}", static_cast<char>(settings.dialect), socket, cut, settings.is_skipped_address,
                       settings.modified_ns);
}

void add_to_list(std::string& list, std::string_view item) { list.append(list.empty() ? "" : ":").append(item); }

void preload_probe(Environment& environment) {
    static const std::string library = preload_path(probe::library_name);
    add_to_list(environment["LD_PRELOAD"], library);
    // ASan must be told to allow a library before its own. The probe sets that default itself, but a program with its
    // own `__asan_default_options` hides it.
    add_to_list(environment["ASAN_OPTIONS"], probe::asan_option);
}

void preload_tracer(Environment& environment) {
    static const std::string library = preload_path(trace::tracer_name);
    add_to_list(environment["LD_PRELOAD"], library);
}

/// Descendants count: a death test's child can be using the card before its parent has.
bool tree_has_loaded_cuda(std::string root) {
    for (std::vector pending{std::move(root)}; !pending.empty();) {
        const auto process = std::move(pending.back());
        pending.pop_back();
        if (read_file(fmt::format("/proc/{}/maps", process)).contains("/libcuda.so")) return true;
        const auto children = read_file(fmt::format("/proc/{0}/task/{0}/children", process));
        for (const auto child : split(children, ' ')) pending.emplace_back(child);
    }
    return false;
}

bool follows_cut(probe::Kind kind) {
    return kind == probe::Kind::hello || kind == probe::Kind::report_end || kind == probe::Kind::case_start ||
           kind == probe::Kind::case_end;
}

} // namespace

bool can_follow(const Environment& environment) {
    const auto found = environment.find(probe::injection_variable);
    return found == environment.end() || found->second.empty() || found->second.ends_with(probe::follower_name);
}

ProbedChild::ProbedChild(const Launch& launch, std::size_t log_half, Fd rank_line)
    : cut_(random_hex()), log_(cut_, log_half), input_(make_memory_file(launch.input)), output_(make_memory_file("")),
      sanitizer_(launch.is_sanitized ? make_memory_file("") : Fd()), output_copy_(launch.output),
      takes_stacks_(launch.takes_stacks), keeps_descendants_(launch.keeps_descendants) {
    auto log = make_pipe();
    std::vector<Inherited> descriptors{{(launch.stdout_is_report ? output_ : log.theirs).get(), STDOUT_FILENO},
                                       {log.theirs.get(), STDERR_FILENO},
                                       {input_.get(), probe::input_fd},
                                       {output_.get(), probe::output_fd}};
    if (sanitizer_) descriptors.push_back({sanitizer_.get(), probe::sanitizer_fd});
    if (launch.captures) {
        captured_ = {make_memory_file(""), make_memory_file("")};
        descriptors.push_back({captured_[0].get(), probe::captured_out_fd});
        descriptors.push_back({captured_[1].get(), probe::captured_err_fd});
    }
    if (launch.probe) link_.emplace(cut_, std::move(log.theirs));
    start(launch, std::move(descriptors), std::move(rank_line));
    log_pipe_ = std::move(log.ours);
}

void ProbedChild::start(const Launch& launch, std::vector<Inherited> descriptors, Fd rank_line) {
    Environment added;
    // The ranks of one launch share its number.
    if ((launch.runs_cases && !rank_line) || launch.has_ranks)
        added["GPU_TESTD_LANE"] = std::to_string(lane_.emplace().get());
    if (launch.runs_cases) added[probe::artifacts_variable] = artifacts_.emplace().path();
    if (launch.is_followed || launch.has_ranks) added[probe::calls_variable] = callers_.emplace().name();
    if (launch.is_followed) {
        static const auto follower = helper_path(probe::follower_name);
        added[probe::injection_variable] = follower;
    }
    if (launch.traces != nullptr) {
        added[trace::trace_variable] = trace_.emplace(*launch.traces).path();
        launch.traces->programs.insert(launch.command.argv.front());
    }
    if (link_ && launch.probe) added[probe::settings_variable] = probe_settings(*launch.probe, link_->name(), cut_);
    if (link_ && launch.copy != nullptr && !launch.is_sanitized) {
        auto changes = added;
        std::ranges::set_difference(launch.command.environment, *launch.copy_environment,
                                    std::inserter(changes, changes.end()));
        child_ = Child::fork_from(*launch.copy, changes, descriptors);
        if (child_) return;
    }
    descriptors.append_range(launch.shared);
    auto command = launch.command;
    if (rank_line) command.environment.clear();
    for (auto& [name, value] : added) command.environment[name] = std::move(value);
    if (link_) preload_probe(command.environment);
    if (trace_) preload_tracer(command.environment);
    child_ = rank_line ? Child::answer(std::move(rank_line), command.environment, descriptors)
                       : std::make_unique<Child>(command, descriptors);
}

void ProbedChild::pass_on_reports(Clock::time_point before, const FrameHandler& handle) {
    if (!callers_) return;
    for (const auto& call : callers_->take_reports(Duration(before.time_since_epoch()).count())) {
        Frame frame{.kind = probe::Kind::descendant, .bytes = {reinterpret_cast<const char*>(&call), sizeof call}};
        handle(frame);
    }
}

std::string ProbedChild::take_log() {
    std::string held;
    for (auto& file : captured_) {
        if (file && exit()) held += capped(read_all(std::exchange(file, {})));
    }
    return held + log_.take_rest();
}

void ProbedChild::watch(std::vector<pollfd>& watched) const {
    for (const int descriptor : {child_->fd(), log_pipe_.get()})
        watched.push_back({.fd = descriptor, .events = POLLIN});
    if (link_) link_->watch(watched);
    if (callers_) callers_->watch(watched);
    if (stack_reader_) watched.push_back({.fd = stack_reader_->fd(), .events = POLLIN});
}

void ProbedChild::read(const FrameHandler& handle) {
    child_->update();
    auto heard_callers = Clock::now();
    if (callers_) callers_->read();
    const auto add_log = [&](Frame& frame) {
        if (follows_cut(frame.kind)) {
            // A descendant that a case waited for has called before that case's end was sent.
            if (callers_ && frame.time > heard_callers) {
                heard_callers = Clock::now();
                callers_->read();
            }
            pass_on_reports(frame.time, handle);
            while (!log_.has_part() && read_log()) {}
            frame.log = log_.take_part();
        }
        answer(frame);
        handle(frame);
    };
    finish_stack();
    if (link_) link_->read(add_log);
    for (int reads = 0; reads < max_reads && read_log(); ++reads) {}
    if (exit()) pass_on_reports(Clock::time_point::max(), handle);
    if (!exit() || stage_ != Stage::running) return;
    // What the child spawned may be about to end by itself.
    enter(keeps_descendants_ ? Stage::kept : Stage::lingering, leftover_grace);
    if (keeps_descendants_) deadline_ = Clock::time_point::max();
}

/// Handles the frames at which the probe pauses only so that we can collect artifacts or a stack. Then it may go on.
void ProbedChild::answer(Frame& frame) {
    if (frame.kind == probe::Kind::artifacts) {
        frame.files = gather_artifacts();
        order(probe::Order::go);
    } else if (frame.kind == probe::Kind::crashing && takes_stacks_ && stage_ == Stage::running) {
        // On a busy host a child can crash before its keeper has sent its id.
        constexpr int patience_ms = 1000;
        pollfd notice{.fd = child_->fd(), .events = POLLIN, .revents = 0};
        if (child_->pid() == 0) poll(&notice, 1, patience_ms);
        child_->update();
        stack_reader_.emplace(child_->pid(), frame.value);
    } else if (frame.kind == probe::Kind::crashing) {
        order(probe::Order::go);
    }
}

void ProbedChild::finish_stack() {
    auto frames = stack_reader_ ? stack_reader_->poll() : std::nullopt;
    if (!frames) return;
    stack_ = std::move(*frames);
    stack_reader_.reset();
    stage_ == Stage::inspected ? terminate() : order(probe::Order::go);
}

/// Returns whether there may be more.
bool ProbedChild::read_log() {
    std::array<char, read_size> chunk; // NOLINT(*member-init): clearing it would cost more than the read
    const auto size = ::read(log_pipe_.get(), chunk.data(), chunk.size());
    if (size == 0) log_pipe_ = {};
    if (size > 0)
        log_.append({chunk.data(), static_cast<std::size_t>(size)},
                    output_copy_ != nullptr ? &unfinished_line_ : nullptr);
    if (output_copy_ != nullptr && !unfinished_line_.empty()) {
        // Lines of several children must not mix.
        if ((exit() || unfinished_line_.size() > read_size) && !unfinished_line_.ends_with('\n'))
            unfinished_line_ += '\n';
        const auto whole = unfinished_line_.rfind('\n') + 1;
        output_copy_->append(unfinished_line_, 0, whole);
        unfinished_line_.erase(0, whole);
    }
    return std::cmp_equal(size, read_size);
}

void ProbedChild::enforce(Clock::time_point now) {
    if (now < deadline_ || over()) return;
    if (stage_ == Stage::running) {
        timed_out_ = true;
        if (takes_stacks_ && child_->pid() != 0 && !stack_reader_) stack_reader_.emplace(child_->pid(), 0);
        stack_reader_ ? enter(Stage::inspected, inspection_limit) : terminate();
    } else if (stage_ == Stage::inspected) {
        terminate();
    } else if (stage_ == Stage::killing) {
        stage_ = Stage::unkillable;
    } else {
        left_processes_ = stage_ == Stage::lingering;
        kill();
    }
}

void ProbedChild::set_limit(Clock::time_point deadline) {
    if (stage_ == Stage::running) deadline_ = deadline;
}

void ProbedChild::postpone(Duration duration) {
    if (deadline_ != Clock::time_point::max()) deadline_ += duration;
}

void ProbedChild::terminate() {
    if (exit()) kill();
    if (stage_ != Stage::running && stage_ != Stage::inspected) return;
    stack_reader_.reset();
    child_->signal(SIGTERM);
    enter(Stage::terminating, terminate_grace);
}

void ProbedChild::kill() {
    if (stage_ >= Stage::killing) return;
    stack_reader_.reset();
    child_->signal(SIGKILL);
    enter(Stage::killing, kill_patience);
}

void ProbedChild::enter(Stage stage, Duration limit) {
    stage_ = stage;
    deadline_ = Clock::now() + limit;
}

void ProbedChild::order(probe::Order order) {
    if (link_) link_->order(order);
}

void ProbedChild::resume(std::string_view input) {
    write_all(input_, input, "select cases");
    order(probe::Order::go);
}

bool ProbedChild::has_loaded_cuda() const { return tree_has_loaded_cuda(std::to_string(child_->pid())); }

} // namespace testd
