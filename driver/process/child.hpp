// A child process and all that it spawns: started, watched, killed and reaped.
#pragma once

#include "process/control.hpp"
#include "process/environment.hpp"
#include "process/fd.hpp"

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace testd {

struct Command {
    std::vector<std::string> argv;
    Environment environment;
    std::string directory = ".";
};

/// A descriptor of ours, and the number that it has in the child: at most `keeper::control_fd`.
struct Inherited {
    int ours;
    int number;
};

/// How a process ended: by a signal, with a code, or before it could start.
struct Exit {
    int signal = 0;
    int code = 0;
    int start_error = 0;

    [[nodiscard]] bool clean() const { return signal == 0 && code == 0 && start_error == 0; }

    /// "was killed by SIGSEGV (Segmentation fault)", "exited with code 3"
    [[nodiscard]] std::string describe() const;
};

/// The child has an empty stdin, default signals, and a group and a session that it does not lead.
/// Destroying this kills whatever is left.
class Child {
public:
    Child(const Command& command, const std::vector<Inherited>& descriptors);

    /// Asks a waiting copy of pytest to fork the child, with those variables set. Null if no copy listens on the
    /// socket.
    static std::unique_ptr<Child> fork_from(const Fd& copy, const Environment& variables,
                                            std::vector<Inherited> descriptors);

    /// Adopts a launcher's rank, whose keeper has connected through `line` and waits for its variables and descriptors.
    static std::unique_ptr<Child> answer(Fd line, const Environment& variables, std::vector<Inherited> descriptors);

    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    Child(Child&&) = delete;
    Child& operator=(Child&&) = delete;
    ~Child();

    /// Readable when `update` has news.
    [[nodiscard]] int fd() const { return control_.get(); }
    void update();

    [[nodiscard]] pid_t pid() const { return pid_; }

    /// The id of the child's keeper, which stays an ancestor of all the child's descendants. For a child from
    /// `fork_from` it is 0 until the keeper reports.
    [[nodiscard]] pid_t keeper() const { return keeper_; }
    [[nodiscard]] const std::optional<Exit>& exit() const { return exit_; }

    /// It has ended, and so has every descendant.
    [[nodiscard]] bool gone() const { return !control_; }

    /// SIGKILL goes to every descendant; other signals go to the process group.
    void signal(int number);

private:
    explicit Child(Fd control) : control_(std::move(control)) {}

    Fd control_;
    pid_t keeper_ = 0;
    pid_t pid_ = 0;
    std::optional<Exit> exit_;
};

struct Captured {
    Exit exit;
    std::string out;
    std::string err;
};

/// The list that exec takes, which ends in null and points into `strings`.
std::vector<char*> pointers_to(std::vector<std::string>& strings);

/// Runs a short command. Nothing unless it ends within `limit`. A stop by `control` still leaves it some seconds, since
/// it may be the command that cleans up.
std::optional<Captured> capture(const Command& command, std::chrono::milliseconds limit,
                                std::vector<Inherited> inputs = {}, const Control* control = nullptr);

/// The stdout of a short command, or nothing unless it succeeds within `limit`.
std::optional<std::string> output_of(const Command& command, std::chrono::milliseconds limit);

/// The program of that name in one of the folders of `search_path`, which has colons between them.
std::optional<std::string> find_program(std::string_view name, std::string_view search_path);

/// A program or library that is installed with the driver. Throws if it is missing.
std::string helper_path(std::string_view name);

} // namespace testd
