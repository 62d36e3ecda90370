// The few things that are read from a child's log, because nothing else reports them.
#pragma once

#include "model/outcome.hpp"
#include "process/child.hpp"

#include <string_view>

namespace testd {

/// The "1,2,3" between `label` and `close`.
std::optional<Dim3> parse_dim3(std::string_view text, std::string_view label, std::string_view close = "]");

/// What C's `assert` printed on the device.
void find_device_asserts(std::string_view log, Failures& failures);

/// If the failure's message is that of a check by gputest or c2h, fills in its other fields from there.
void read_check(Failure& failure);

enum class Side : bool { device, either };

/// The failed checks that gputest or c2h printed. Returns whether there was one.
bool find_printed_checks(std::string_view log, Side side, Failures& failures);

/// Why the program could not be loaded, if that is how it ended.
std::optional<std::string> find_load_failure(const Exit& exit, std::string_view log);

} // namespace testd
