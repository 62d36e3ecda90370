// The child of a death test: this program, executed afresh to run one case up to one statement.
#pragma once

#include "gputest/detail/harness.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <fstream>
#include <sstream>
#include <string>
#include <system_error>
#include <vector>

namespace gputest::detail {

/// "ORDINAL NAME": which death test of which case the child is to run.
inline constexpr const char* death_variable = "GPUTEST_DEATH_TEST";

/// Where the child says how far it got.
inline constexpr int death_progress_fd = 190;

enum class death_stage : std::uint8_t { not_reached, cuda_failed, in_statement, threw, returned };

struct death_progress {
    death_stage stage = death_stage::not_reached;
    int cuda_error = 0; ///< Why CUDA did not start, or the fault that the statement left.
};

struct death_outcome {
    death_progress progress;
    int wait_status = 0;
    std::string output; ///< From the statement on, if it was reached.
};

/// The case that is running, and the arguments that run it again.
struct case_identity {
    std::vector<std::string> name;
    std::vector<std::string> arguments;
};

inline case_identity identify_case() {
    case_identity identity;
    std::ifstream command_line("/proc/self/cmdline");
    for (std::string word; std::getline(command_line, word, '\0');) identity.arguments.push_back(word);
    if (harness.active != nullptr) {
        identity.arguments.resize(1);
        const word_sink add = [](void* list, const char* word) {
            static_cast<std::vector<std::string>*>(list)->emplace_back(word);
        };
        harness.active->describe_case(add, &identity.name, &identity.arguments);
    }
    identity.name.resize(1);
    return identity;
}

class memory_file {
public:
    memory_file() : descriptor_(memfd_create("gputest", MFD_CLOEXEC)) {
        if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "cannot make a file in memory");
    }
    memory_file(const memory_file&) = delete;
    memory_file& operator=(const memory_file&) = delete;
    ~memory_file() { close(descriptor_); }

    [[nodiscard]] int get() const { return descriptor_; }

    [[nodiscard]] std::string contents() const {
        std::ostringstream text;
        text << std::ifstream("/proc/self/fd/" + std::to_string(descriptor_)).rdbuf();
        return text.str();
    }

private:
    int descriptor_;
};

/// The child's variables: ours, less those that could shard its one case away or make it overwrite the parent's
/// reports.
inline std::vector<std::string> death_environment(const std::string& target) {
    std::vector<std::string> variables{std::string(death_variable) + "=" + target};
    for (char* const* entry = environ; *entry != nullptr; ++entry) {
        const std::string variable = *entry;
        bool kept = true;
        for (const auto* start : {"GTEST_TOTAL_SHARDS=", "GTEST_SHARD_", "TEST_SHARD_",
                                  "TEST_PREMATURE_EXIT_FILE=", "XML_OUTPUT_FILE=", "TESTBRIDGE_TEST_ONLY="}) {
            kept = kept && variable.rfind(start, 0) != 0;
        }
        if (kept) variables.push_back(variable);
    }
    return variables;
}

inline std::vector<char*> pointers_to(std::vector<std::string>& strings) {
    std::vector<char*> pointers(strings.size() + 1);
    for (std::size_t index = 0; index < strings.size(); ++index) pointers[index] = strings[index].data();
    return pointers;
}

inline death_outcome run_death_child(std::vector<std::string> arguments, const std::string& target) {
    const memory_file output;
    const memory_file progress;
    fcntl(output.get(), F_SETFL, O_APPEND);
    auto environment = death_environment(target);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output.get(), STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, progress.get(), death_progress_fd);
    pid_t child = 0;
    const int error = posix_spawn(&child, "/proc/self/exe", &actions, nullptr, pointers_to(arguments).data(),
                                  pointers_to(environment).data());
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start a death test's child");

    death_outcome outcome;
    if (TEMP_FAILURE_RETRY(waitpid(child, &outcome.wait_status, 0)) < 0) {
        throw std::system_error(errno, std::generic_category(), "cannot wait for a death test's child");
    }
    if (pread(progress.get(), &outcome.progress, sizeof outcome.progress, 0) <= 0) outcome.progress = {};
    outcome.output = output.contents();
    return outcome;
}

inline void tell_parent(death_progress progress) {
    std::fflush(nullptr);
    if (pwrite(death_progress_fd, &progress, sizeof progress, 0) < 0) std::_Exit(EXIT_FAILURE);
}

/// Returns a result of the driver, or -1 if there is no driver.
inline int start_cuda() {
    void* library = dlopen("libcuda.so.1", RTLD_NOW);
    const auto* driver = cuda_driver::loaded();
    if (library == nullptr || driver == nullptr) return -1;
    cuda_driver::context context = nullptr;
    const int result = reinterpret_cast<int (*)(unsigned)>(dlsym(library, "cuInit"))(0);
    return result != 0 ? result : driver->primary_retain(&context, 0);
}

enum class needs_cuda : bool { no, yes };

template <class Statement>
[[noreturn]] void die_in_child(Statement& statement, needs_cuda cuda) {
    std::fflush(nullptr);
    if (ftruncate(STDOUT_FILENO, 0) != 0) std::perror("cannot clear the output");
    if (const int error = cuda == needs_cuda::yes ? start_cuda() : 0) {
        std::puts(error < 0 ? "there is no NVIDIA driver" : cuda_driver::loaded()->error_name(error));
        tell_parent({death_stage::cuda_failed, error});
        std::_Exit(EXIT_FAILURE);
    }
    // Turn off the framework's signal handlers, whose report could quote the pattern and so match it. A sanitizer's
    // stay.
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    if (dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") == nullptr) {
        for (const int number : {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGINT, SIGTERM})
            std::signal(number, SIG_DFL);
    }
    setvbuf(stdout, nullptr, _IONBF, 0);
    harness.active = nullptr;
    harness.failed_outside_framework = false;

    tell_parent({death_stage::in_statement, 0});
    auto stage = death_stage::threw;
    try {
        statement();
        stage = death_stage::returned;
    } catch (const std::exception& error) {
        std::puts(error.what());
    } catch (...) {
        std::puts("an exception of an unknown type");
    }
    tell_parent({stage, check_contexts(wait::until_idle).sticky_error});
    std::_Exit(EXIT_SUCCESS);
}

} // namespace gputest::detail
