// Catch2's command line: the specs that select cases by name, and the user's own arguments.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace testd {

/// The narrowest spec that selects the case, as a line of an input file. It can select others too: Catch2 ignores
/// letter case and outer spaces, and has no way to spell some names.
std::string catch2_spec(std::string_view name);

/// For each case whose spec selects others too, all that it selects, in order.
using Catch2Overlaps = std::unordered_map<std::size_t, std::vector<std::size_t>>;
Catch2Overlaps find_catch2_overlaps(const std::vector<std::string>& names);

/// What tells a case from another of its name, which v3 allows.
struct Catch2Marks {
    std::string tags;
    std::string line;
};

/// Equal for a case as it is listed and as it is reported.
std::string catch2_key(std::string_view name, const Catch2Marks& marks = {});

// `argv` starts with the program.
bool has_catch2_option(const std::vector<std::string>& argv, std::string_view option);
std::vector<std::string> without_catch2_options(const std::vector<std::string>& argv,
                                                std::initializer_list<std::string_view> options);

/// Whether `--rng-seed` is given, and is the same in every process.
bool has_fixed_catch2_seed(const std::vector<std::string>& argv);

/// Without the specs and the options that select cases, which Catch2 would combine with ours.
std::vector<std::string> without_catch2_selection(const std::vector<std::string>& argv);

} // namespace testd
