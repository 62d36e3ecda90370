// Makers of options, and the options that several commands share.
#pragma once

#include "cli/command.hpp"

namespace testd {

Option flag(std::string names, std::string help, bool& target, bool value = true);
Option text_option(std::string names, std::string value, std::string help, std::string& target);
Option list_option(std::string names, std::string value, std::string help, std::vector<std::string>& target);
Option number_option(std::string names, std::string value, std::string help, double& target);

/// A whole number above 0.
Option count_option(std::string names, std::string help, std::size_t& target);
Option run_argument(std::string help, std::optional<RunId>& target);
Option required(Option option);

/// `target` is an Enum, or an optional one.
template <Named Enum>
Option choice_option(const std::string& option_names, const std::string& value, const std::string& help, auto& target) {
    const auto all = names(Enum{});
    return {.names = option_names,
            .value = value,
            .help = help,
            .take = [&target](const std::string& name) { target = from_name<Enum>(name).value_or(Enum{}); },
            .choices = {all.begin(), all.end()}};
}

Option store_option(Options& options);
Option json_option(Options& options);
Option junit_option(Options& options);
Option html_option(Options& options);
Option min_effect_option(RunRequest& request);

/// --server, for a command that needs a daemon, and for one that reads the store unless told otherwise.
Option daemon_option(Options& options);
Option remote_option(Options& options);

/// --project, --branch, --commit and --tag, for a command that stores a run.
OptionList filing_options(RunRequest& request);

OptionList listing_options(RunRequest& request);
OptionList selection_options(Options& options);

/// Puts under that heading the options that have none yet.
OptionList under(const std::string& heading, OptionList options);

/// --changed, and the options that decide whether an earlier pass counts.
OptionList judging_options(RunRequest& request);

/// What `run` and `submit` take beside the selection and the reports.
OptionList execution_options(Options& options);

inline constexpr const char* exit_statuses = R"(Exit status:
  0    every case passed or skipped
  1    a case or a suite went wrong, or the run was cancelled
  2    a wrong call, a target that cannot be loaded, or nothing matched
  3    the machine's fault (the GPU, the store, the daemon), or every case skipped
  128+ interrupted by that signal)";

} // namespace testd
