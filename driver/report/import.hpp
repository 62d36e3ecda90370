// Turns files of results into runs that the store can take.
#pragma once

#include "model/run.hpp"

#include <span>

namespace testd {

struct ImportFile {
    std::string name;
    std::string bytes;
    std::string suite; ///< If not empty, the suite of all its cases. An exported run keeps its own.
};

/// JSON of nvbench or Google Benchmark. `file_stem` names the suite where the file does not. Throws UsageError.
RunReport read_benchmarks(std::string_view text, const std::string& file_stem);

/// Each exported run stays a run, the oldest first. All the files of other tools make one more, which is filed as
/// `filing` says, or else as `defaults` does. What `filing` says also overrides an exported run's own. Throws
/// UsageError with the file and the cause.
std::vector<RunReport> read_imports(std::span<const ImportFile> files, const Filing& filing,
                                    const Provenance& defaults = {});

} // namespace testd
