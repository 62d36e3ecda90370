// The model as JSON text, for reports, the API and the store.
#pragma once

#include "model/run.hpp"

#include <ostream>
#include <string>
#include <string_view>

namespace testd {

/// What the API answers to a submission.
struct Created {
    RunId id = 0;
};

/// An RFC 9457 problem document.
struct ApiError {
    int status = 0;
    std::string title;
    std::string detail;
};

template <class Item>
struct Page {
    std::vector<Item> items;
    std::optional<std::string> next; ///< The cursor of the following page.
};

/// A selected case, as `list` shows it.
struct ListedCase {
    std::string suite;
    std::string name;
    std::string reason; ///< Under --changed: why it would run.
};

/// With its quotes. Bytes that are not UTF-8 become U+FFFD.
void append_json_string(std::string& json, std::string_view text);

/// One line of JSON. Bytes that are not UTF-8 become U+FFFD.
template <class Value>
std::string encode(const Value& value);

/// A misspelt option must be refused. What another release stored or sent may have keys that this one lacks.
enum class OtherKeys : bool { ignored, refused };

/// Throws UsageError with the cause.
template <class Value>
Value decode(std::string_view text, OtherKeys other_keys = OtherKeys::ignored);

/// The run's fields, and its `marked_failures`, `cases`, `children` and `commits`, one a line. `raw_logs` has the logs
/// that are not UTF-8.
void write_json(std::ostream& out, const RunReport& report);

/// What `write_json` wrote, or nothing for JSON of another kind. Throws UsageError with the cause.
std::optional<RunReport> read_json(std::string_view text);

} // namespace testd
