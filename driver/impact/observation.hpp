// Turns what a suite's processes noted into the inputs of the whole suite.
#pragma once

#include "impact/inputs.hpp"
#include "impact/trace_reader.hpp"

namespace testd {

struct Observation {
    std::vector<Fact> facts;
    std::vector<CodeFile> files;                    ///< Those whose functions were followed,
    std::vector<std::shared_ptr<Outline>> outlines; ///< and the outline of each.
    Links of_others;                                ///< What the code that was not followed may need of those files.
    std::vector<std::string> outputs;
    std::string obstacle;
    bool has_steady_list = true;
    bool reads_all_variables = false;
};

/// `programs` are those that the driver started.
Observation observe(const std::vector<ReadTrace>& traces, const std::set<std::string>& programs, Inputs& inputs);

/// For a suite that takes its environment as a whole. `words` are its arguments.
void add_all_variables(Observation& observation, const std::vector<std::string>& words, Inputs& inputs);

} // namespace testd
