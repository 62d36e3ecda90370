// A program with no framework: it is one case, and its exit code is its report.
#pragma once

#include "frameworks/adapter.hpp"

#include <functional>

namespace testd {

std::unique_ptr<Adapter> make_plain_adapter(AdapterInput input);

/// Judges a program that has exited, from its exit and from what it wrote to `probe::output_path`.
using ExitReader = std::function<CaseReport(const Exit&, std::string_view output)>;

enum class Stdout : bool { log, report };

/// For any program that is one case.
std::unique_ptr<Adapter> make_whole_program_adapter(AdapterInput input, ExitReader read, Stdout destination);

} // namespace testd
