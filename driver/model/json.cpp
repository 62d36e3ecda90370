#include "model/json.hpp"

#include "model/codec.hpp"
#include "model/json_fields.hpp"
#include "model/run_fields.hpp"
#include "model/text.hpp"

#include <utility>

namespace testd {

namespace {

void add_raw_logs(std::vector<RawLog>& logs, std::optional<std::size_t> result, const auto& owners) {
    const auto is_ascii = [](unsigned char byte) { return byte < 0x80; };
    for (std::size_t number = 0; number < owners.size(); ++number) {
        const auto& log = owners[number].log;
        if (std::ranges::all_of(log, is_ascii) || !encode(log).contains("\uFFFD")) continue;
        auto& bytes = logs.emplace_back(RawLog{result, number}).bytes;
        for (const char byte : log) {
            bytes += is_ascii(byte) && byte != '%' ? std::string(1, byte)
                                                   : fmt::format("%{:02x}", static_cast<unsigned char>(byte));
        }
    }
}

void write_lines(std::ostream& out, std::string_view key, const auto& items) {
    out << ",\"" << key << "\":[";
    const char* separator = "\n";
    for (const auto& item : items) out << std::exchange(separator, ",\n") << encode(item);
    out << "\n]";
}

void restore_logs(RunReport& report, const std::vector<RawLog>& logs) {
    for (const auto& [result, number, bytes] : logs) {
        const bool exists = result ? *result < report.cases.size() && number < report.cases[*result].attempts.size()
                                   : number < report.run.problems.size();
        if (!exists) throw UsageError("\"raw_logs\" has a log of no attempt or problem");
        (result ? report.cases[*result].attempts[number].log : report.run.problems[number].log) =
            decode_hex_escapes(bytes, "%");
    }
}

} // namespace

void append_json_string(std::string& json, std::string_view text) {
    const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\'; };
    if (std::ranges::all_of(text, is_plain)) {
        json.append(1, '"').append(text).append(1, '"');
    } else {
        json += Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
    }
}

void write_json(std::ostream& out, const RunReport& report) {
    auto head = encode(report.run);
    head.pop_back();
    out << head;
    write_lines(out, "marked_failures", report.failures);
    write_lines(out, "cases", report.cases);
    write_lines(out, "children", report.children);
    write_lines(out, "commits", report.run.provenance.commits);
    std::vector<RawLog> logs;
    for (std::size_t at = 0; at < report.cases.size(); ++at) add_raw_logs(logs, at, report.cases[at].attempts);
    add_raw_logs(logs, std::nullopt, report.run.problems);
    write_lines(out, "raw_logs", logs);
    out << "}\n";
}

std::optional<RunReport> read_json(std::string_view text) {
    using ParseEvent = Json::parse_event_t;
    RunReport report;
    std::vector<RawLog> logs;
    std::string list;
    // Each item of the long lists is taken as it ends, so that the document is never held whole.
    const auto take_items = [&](int depth, ParseEvent step, Json& value) {
        if (depth == 1 && step == ParseEvent::key) list = value.get<std::string>();
        if (depth != 2 || step != ParseEvent::object_end) return true;
        if (list == "cases") codec::Reader::read(value, report.cases.emplace_back());
        if (list == "marked_failures") codec::Reader::read(value, report.failures.emplace_back());
        if (list == "raw_logs") codec::Reader::read(value, logs.emplace_back());
        return list != "cases" && list != "marked_failures" && list != "raw_logs";
    };
    try {
        codec::limit_nesting(text);
        const auto root = Json::parse(text, take_items);
        if (!root.contains("cases") || !root.contains("status")) return std::nullopt;
        if (root.at("cases") != Json::array()) throw UsageError("\"cases\": expected an array of objects");
        codec::Reader::read(root, report.run);
        codec::Reader::read(root.value("children", Json::array()), report.children);
        codec::Reader::read(root.value("commits", Json::array()), report.run.provenance.commits);
        restore_logs(report, logs);
        return report;
    } catch (const std::exception& error) {
        throw UsageError(fmt::format("malformed JSON: {}", codec::Reader::cause(error)));
    }
}

TESTD_JSON(ApiError);
TESTD_JSON(CaseResult);
TESTD_JSON(ChildLife);
TESTD_JSON(Comparisons);
TESTD_JSON(Counts);
TESTD_JSON(Created);
TESTD_JSON(Page<CaseResult>);
TESTD_JSON(Page<ListedCase>);
TESTD_JSON(Page<Run>);
TESTD_JSON(Problem);
TESTD_JSON(Provenance);
TESTD_JSON(Run);
TESTD_JSON(RunRequest);
TESTD_JSON(std::vector<Gpu>);
TESTD_JSON(std::vector<std::string>);

} // namespace testd
