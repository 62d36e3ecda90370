#include "runner/probed_child.hpp"

#include "model/text.hpp"
#include "process/random.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <csignal>
#include <cstring>
#include <filesystem>

namespace testd {
namespace {

using namespace std::chrono_literals;

constexpr Duration terminate_grace = 500ms;
constexpr Duration leftover_grace = 1s;
constexpr Duration kill_patience = 30s;

constexpr std::size_t chunk_size = 65536;

/// More than a pipe or a socket holds, so that this many reads take in all that was sent before them. And no more, so
/// that a busy child cannot starve the others.
constexpr int max_reads = 32;

/// LD_PRELOAD has no way to quote a path with a space or a colon. Such a file is named by its descriptor.
std::string preload_path() {
    auto path = helper_path(probe::library_name);
    if (path.find_first_of(" :") == std::string::npos) return path;
    static const Fd library(open(path.c_str(), O_RDONLY | O_CLOEXEC), "open " + path);
    return fmt::format("/proc/{}/fd/{}", std::filesystem::read_symlink("/proc/self").string(), library.get());
}

void add_probe(Environment& environment, const ProbeSettings& settings, std::string_view cut) {
    static const std::string library = preload_path();
    auto& preload = environment["LD_PRELOAD"];
    preload += (preload.empty() ? "" : ":") + library;
    environment[probe::settings_variable] = fmt::format("{} {} {} {}", static_cast<char>(settings.dialect), cut,
                                                        settings.is_skipped_address, settings.modified_ns);
    // GCC's ASan refuses to start unless it is the first library.
    auto& asan = environment["ASAN_OPTIONS"];
    asan += (asan.empty() ? "" : ":") + std::string("verify_asan_link_order=0");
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

void LogSplitter::append(std::string_view bytes) {
    std::string joined;
    if (!held_.empty()) bytes = joined = std::exchange(held_, {}).append(bytes);
    while (const auto* cut = memmem(bytes.data(), bytes.size(), cut_.data(), cut_.size())) {
        const auto size = static_cast<std::size_t>(static_cast<const char*>(cut) - bytes.data());
        current_.append(bytes.substr(0, size));
        parts_.push_back(current_.take());
        bytes.remove_prefix(size + cut_.size());
    }
    auto held = std::min(bytes.size(), cut_.size() - 1);
    while (!cut_.starts_with(bytes.substr(bytes.size() - held))) --held;
    held_ = bytes.substr(bytes.size() - held);
    current_.append(bytes.substr(0, bytes.size() - held));
}

std::string LogSplitter::take_part() {
    if (parts_.empty()) return "";
    auto part = std::move(parts_.front());
    parts_.pop_front();
    return part;
}

std::string LogSplitter::take_rest() {
    std::string rest;
    while (has_part()) rest += take_part();
    current_.append(std::exchange(held_, {}));
    return rest + current_.take();
}

ProbedChild::ProbedChild(const Launch& launch, std::size_t log_half)
    : cut_(random_hex()), log_(cut_, log_half), input_(make_memory_file(launch.input)), output_(make_memory_file("")),
      sanitizer_(launch.is_sanitized ? make_memory_file("") : Fd()), keeps_descendants_(launch.keeps_descendants) {
    auto log = make_pipe();
    std::vector<Inherited> descriptors{{(launch.stdout_is_report ? output_ : log.theirs).get(), STDOUT_FILENO},
                                       {log.theirs.get(), STDERR_FILENO},
                                       {input_.get(), probe::input_fd},
                                       {output_.get(), probe::output_fd}};
    if (sanitizer_) descriptors.push_back({sanitizer_.get(), probe::sanitizer_fd});
    auto command = launch.command;
    Ends channel;
    if (launch.probe) {
        // No other program can reach a socket pair, and the kernel names the sender of all that comes through it.
        channel = make_socket_pair(SOCK_STREAM);
        const int on = 1;
        setsockopt(channel.ours.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
        descriptors.push_back({channel.theirs.get(), probe::channel_fd});
        descriptors.push_back({log.theirs.get(), probe::log_fd});
        add_probe(command.environment, *launch.probe, cut_);
    }
    child_ = std::make_unique<Child>(command, descriptors);
    log_pipe_ = std::move(log.ours);
    channel_ = std::move(channel.ours);
}

void ProbedChild::watch(std::vector<pollfd>& watched) const {
    for (const int descriptor : {child_->fd(), channel_.get(), log_pipe_.get()}) {
        watched.push_back({.fd = descriptor, .events = POLLIN, .revents = 0});
    }
}

void ProbedChild::read(const FrameHandler& handle) {
    child_->update();
    for (int reads = 0; reads < max_reads && read_channel(handle); ++reads) {}
    for (int reads = 0; reads < max_reads && read_log(); ++reads) {}
    if (!exit() || stage_ != Stage::running) return;
    // What the child spawned may be about to end by itself.
    enter(keeps_descendants_ ? Stage::kept : Stage::lingering, leftover_grace);
    if (keeps_descendants_) deadline_ = Clock::time_point::max();
}

/// Returns whether there may be more.
bool ProbedChild::read_log() {
    std::array<char, chunk_size> chunk; // NOLINT(*member-init): clearing it would cost more than the read
    const auto size = ::read(log_pipe_.get(), chunk.data(), chunk.size());
    if (size == 0) log_pipe_ = {};
    if (size > 0) log_.append({chunk.data(), static_cast<std::size_t>(size)});
    return std::cmp_equal(size, chunk_size);
}

bool ProbedChild::read_channel(const FrameHandler& handle) {
    std::array<char, chunk_size> chunk; // NOLINT(*member-init)
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
    iovec part{.iov_base = chunk.data(), .iov_len = chunk.size()};
    msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
    const auto size = recvmsg(channel_.get(), &message, 0);
    if (size == 0) channel_ = {};
    const cmsghdr* credentials = size > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
    if (credentials == nullptr) return false;

    // The first process to speak is the suite's own. Its forked copies hold the socket too, and are ignored.
    ucred sender{};
    std::memcpy(&sender, CMSG_DATA(credentials), sizeof sender);
    if (reporter_ == 0) reporter_ = sender.pid;
    if (sender.pid != reporter_) return true;

    inbox_.append(chunk.data(), static_cast<std::size_t>(size));
    std::string_view rest = inbox_;
    for (probe::Header header{}; rest.size() >= sizeof header;) {
        std::memcpy(&header, rest.data(), sizeof header);
        if (rest.size() < sizeof header + header.size) break;
        Frame frame{.kind = header.kind,
                    .value = header.value,
                    .has_context = header.has_context,
                    .time = Clock::time_point(Duration(header.time_ns)),
                    .bytes = rest.substr(sizeof header, header.size)};
        rest.remove_prefix(sizeof header + header.size);
        if (follows_cut(frame.kind)) {
            while (!log_.has_part() && read_log()) {}
            frame.log = log_.take_part();
        }
        handle(frame);
    }
    inbox_.erase(0, inbox_.size() - rest.size());
    return true;
}

void ProbedChild::enforce(Clock::time_point now) {
    if (now < deadline_ || over()) return;
    if (stage_ == Stage::running) {
        timed_out_ = true;
        timed_out_in_cuda_ = has_loaded_cuda();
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
    if (stage_ != Stage::running) return;
    child_->signal(SIGTERM);
    enter(Stage::terminating, terminate_grace);
}

void ProbedChild::kill() {
    if (stage_ >= Stage::killing) return;
    child_->signal(SIGKILL);
    enter(Stage::killing, kill_patience);
}

void ProbedChild::enter(Stage stage, Duration limit) {
    stage_ = stage;
    deadline_ = Clock::now() + limit;
}

void ProbedChild::order(probe::Order order) const { send(channel_.get(), &order, 1, MSG_NOSIGNAL); }

void ProbedChild::resume(std::string_view input) {
    write_all(input_, input, "select cases");
    order(probe::Order::go);
}

bool ProbedChild::has_loaded_cuda() const { return tree_has_loaded_cuda(std::to_string(child_->pid())); }

std::string ProbedChild::take_log() { return log_.take_rest(); }

} // namespace testd
