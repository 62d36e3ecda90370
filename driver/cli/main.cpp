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
        const int status = testd::run_arguments({argv + 1, argv + argc});
        // A reader such as `head` may have had enough. A full disk is another matter.
        const bool is_lost =
            (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) && lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0;
        if (is_lost && status == testd::exit_status::passed) throw std::runtime_error("cannot write to stdout");
        return status;
    } catch (const std::exception& error) {
        testd::print_error(error.what());
        return testd::exit_status_of(error);
    }
}
