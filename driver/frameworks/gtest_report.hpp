// GoogleTest's XML report, which is its listing too, and the text of its assertions.
#pragma once

#include "frameworks/decoder.hpp"

#include <memory>

namespace testd {

struct GtestReport {
    struct Entry {
        std::string name;
        bool disabled = false;
        bool started = false;
        std::optional<std::string> skip_reason;
        Failures failures;
        std::vector<Property> properties;
    };

    std::vector<Entry> cases;
    std::vector<Entry> outside; ///< What set-up and teardown reported.
};

/// Nothing unless the document is whole.
std::optional<GtestReport> read_gtest_report(std::string_view xml);

/// Finds the expression and the values in the message of a failed assertion.
Failure parse_gtest_failure(std::string_view file, int line, std::string_view message);

/// For a child without the probe, which leaves only its report. If it has one case, that is `wanted`.
std::unique_ptr<Decoder> make_gtest_report_decoder(ExpectedCases expected, std::size_t wanted);

} // namespace testd
