// The entry point: runs the chosen command, and turns its errors into one message and an exit status.

#include "cli/common.hpp"
#include "model/error.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

int main(int argc, char** argv) {
    // A closed pipe and a file-size limit then come back as errors, and children can be waited for.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    std::signal(SIGCHLD, SIG_DFL);
    // If one of these were closed, the next file to be opened would take its place and be printed into.
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (fcntl(standard, F_GETFD) < 0) open("/dev/null", O_RDWR);
    }
    try {
        return testd::run_arguments({argv + 1, argv + argc});
    } catch (const std::exception& error) {
        testd::print_error(error.what());
        return testd::exit_status_of(error);
    }
}
