// The commands, and the options that the command line gives them. Each returns the exit status.
#pragma once

#include "model/run.hpp"

#include <functional>

namespace testd {

struct Options {
    RunRequest request;
    std::string store;  ///< Empty for the default.
    std::string server; ///< Empty for the default.
    std::string json;
    std::string junit;
    std::string markdown;
    std::string base;
    std::string candidate;
    std::string listen = "127.0.0.1:7878";
    std::optional<RunId> run;
    std::optional<std::string> log_of;
    std::size_t limit = 20;
    bool detach = false;
};

int run_command(const Options& options);
int list_command(const Options& options);
int runs_command(const Options& options);
int show_command(const Options& options);
int compare_command(const Options& options);
int serve_command(const Options& options);
int submit_command(const Options& options);
int cancel_command(const Options& options);

/// The command that the arguments ask for. Throws UsageError.
std::function<int()> parse_arguments(std::vector<std::string> arguments);

} // namespace testd
