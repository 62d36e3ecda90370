#include "model/json.hpp"

#include "model/comparison.hpp"
#include "model/error.hpp"

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

#include <ctime>
#include <utility>

namespace testd {
namespace {

using Json = nlohmann::ordered_json;

constexpr int max_nesting = 16;

// Each `fields` names the members of a type once, for both directions. `derived` fields are only written.

void fields(auto& io, Failure& failure) {
    io("file", failure.file);
    io("line", failure.line);
    io("message", failure.message);
    io("expression", failure.expression);
    io("values", failure.values);
    io("block", failure.block);
    io("thread", failure.thread);
}

void fields(auto& io, Fault& fault) {
    io("code", fault.code);
    io("error", fault.error);
    io("kind", fault.kind);
}

void fields(auto& io, Measurement& measurement) {
    io("name", measurement.name);
    io("value", measurement.value);
    io("unit", measurement.unit);
    io("low", measurement.low);
    io("high", measurement.high);
    io("headline", measurement.headline);
    io("samples", measurement.samples);
}

void fields(auto& io, Attempt& attempt) {
    io("status", attempt.status);
    io("purpose", attempt.purpose);
    io("started_s", attempt.started);
    io("duration_s", attempt.duration);
    io("child", attempt.child);
    io("device", attempt.device);
    io("started_cuda", attempt.started_cuda);
    io("message", attempt.message);
    io("failures", attempt.failures.kept);
    io("omitted_failures", attempt.failures.omitted);
    io("fault", attempt.fault);
    io("signal", attempt.signal);
    io("exit_code", attempt.exit_code);
    io("notes", attempt.notes);
    io("measurements", attempt.measurements);
    io("log", attempt.log);
}

void fields(auto& io, CaseResult& result) {
    const auto& deciding = result.deciding_attempt();
    io("index", result.index);
    io("suite", result.suite);
    io("name", result.name);
    io("status", result.status);
    io.derived("duration_s", deciding.duration);
    io("message", result.message);
    io.derived("failures", deciding.failures.kept);
    io.derived("fault", deciding.fault);
    io.derived("measurements", deciding.measurements);
    io("notes", result.notes);
    io("runs_alone", result.runs_alone);
    io("reproduce", result.reproduce);
    io("deciding_attempt", result.deciding);
    io("attempts", result.attempts);
}

void fields(auto& io, Problem& problem) {
    io("suite", problem.suite);
    io("kind", problem.kind);
    io("message", problem.message);
    io("log", problem.log);
}

void fields(auto& io, Shard& shard) {
    io("index", shard.index);
    io("count", shard.count);
}

void fields(auto& io, RunRequest& request) {
    io("targets", request.targets);
    io("args", request.args);
    io("directory", request.directory);
    io("framework", request.framework);
    io("filters", request.filters);
    io("expect_fault", request.expected_faults);
    io("isolate", request.isolation);
    io("shard", request.shard);
    io("jobs", request.jobs);
    io("repeat", request.repeat);
    io("timeout_s", request.timeout_s);
    io("baseline", request.baseline);
    io("min_effect", request.min_effect);
    io("fail_fast", request.fail_fast);
    io("allow_flaky", request.allow_flaky);
    io("rerun_failed", request.rerun_failed);
}

void fields(auto& io, Gpu& gpu) {
    io("uuid", gpu.uuid);
    io("name", gpu.name);
    io("memory_bytes", gpu.memory_bytes);
}

void fields(auto& io, Provenance& provenance) {
    io("host", provenance.host);
    io("gpus", provenance.gpus);
    io("driver", provenance.driver);
    io("commit", provenance.commit);
    io("branch", provenance.branch);
    io("modified", provenance.modified);
}

void fields(auto& io, Counts& counts) {
    counts.each([&](Status status, std::size_t) { io(name_of(status), counts[status]); });
}

void fields(auto& io, Run& run) {
    io("id", run.id);
    io("status", run.status);
    io("exit_status", run.exit_status);
    io("message", run.message);
    io("created_at", run.created_at);
    io("started_at", run.started_at);
    io("finished_at", run.finished_at);
    io.derived("duration_s", run.duration());
    fields(io, run.provenance);
    io("request", run.request);
    io("total", run.total);
    io("counts", run.counts);
    io("problems", run.problems);
}

void fields(auto& io, Comparison& comparison) {
    io("name", comparison.name);
    io("verdict", comparison.verdict);
    io("change", comparison.change);
    io("low", comparison.low);
    io("high", comparison.high);
    io("base_s", comparison.base_s);
    io("candidate_s", comparison.candidate_s);
    io("base_launches", comparison.base_launches);
    io("candidate_launches", comparison.candidate_launches);
    io("failed", comparison.failed);
    io("note", comparison.note);
}

void fields(auto& io, Comparisons& comparisons) { io("comparisons", comparisons.all); }

void fields(auto& io, Created& created) { io("id", created.id); }

void fields(auto& io, ApiError& error) {
    io.derived("type", std::string("about:blank"));
    io("title", error.title);
    io("status", error.status);
    io("detail", error.detail);
}

void fields(auto& io, ListedCase& listed) {
    io("suite", listed.suite);
    io("name", listed.name);
}

template <class Item>
void fields(auto& io, Page<Item>& page) {
    io("items", page.items);
    io("next", page.next);
}

template <class Value>
concept Optional = std::same_as<Value, std::optional<typename Value::value_type>>;
template <class Value>
concept List = std::same_as<Value, std::vector<typename Value::value_type>>;
template <class Value>
concept Native = std::is_arithmetic_v<Value> || std::same_as<Value, std::string> || std::same_as<Value, Dim3>;

class Writer {
public:
    template <class Value>
    static Json write(const Value& value) {
        if constexpr (std::same_as<Value, float>) {
            // Widening it would spell seventeen digits.
            return std::stod(fmt::to_string(value));
        } else if constexpr (Native<Value>) {
            return value;
        } else if constexpr (Named<Value>) {
            return name_of(value);
        } else if constexpr (std::same_as<Value, Duration>) {
            return to_seconds(value);
        } else if constexpr (std::same_as<Value, Timestamp>) {
            const auto milliseconds = value.time_since_epoch().count();
            return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(milliseconds / 1000), milliseconds % 1000);
        } else if constexpr (Optional<Value>) {
            return value ? write(*value) : Json();
        } else if constexpr (List<Value>) {
            auto list = Json::array();
            for (const auto& item : value) list.push_back(write(item));
            return list;
        } else {
            Writer writer;
            // `fields` takes a mutable value for the reader's sake. A writer changes nothing.
            fields(writer, const_cast<Value&>(value));
            return std::move(writer.object_);
        }
    }

    void operator()(std::string_view key, const auto& value) { members().emplace_back(key, write(value)); }
    void derived(std::string_view key, const auto& value) { (*this)(key, value); }

private:
    // Growing an ordered object copies its members, since their keys are constant.
    static constexpr std::size_t most_fields = 20;

    Writer() { members().reserve(most_fields); }
    Json::object_t& members() { return object_.get_ref<Json::object_t&>(); }

    Json object_ = Json::object();
};

class Reader {
public:
    template <class Value>
    static void read(const Json& json, Value& value) {
        if constexpr (Native<Value>) {
            if (std::is_unsigned_v<Value> && !std::same_as<Value, bool> && !json.is_number_unsigned()) {
                throw UsageError("expected a whole number, 0 or more");
            }
            json.get_to(value);
        } else if constexpr (Named<Value>) {
            const auto named = from_name<Value>(json.get<std::string>());
            if (!named) throw UsageError("unknown value " + json.dump());
            value = *named;
        } else if constexpr (std::same_as<Value, Duration>) {
            value = from_seconds(json.get<double>());
        } else if constexpr (std::same_as<Value, Timestamp>) {
            value = read_timestamp(json.get<std::string>());
        } else if constexpr (Optional<Value>) {
            if (!json.is_null()) read(json, value.emplace());
        } else if constexpr (List<Value>) {
            if (!json.is_array()) throw UsageError("expected an array");
            for (const auto& item : json) read(item, value.emplace_back());
        } else {
            if (!json.is_object()) throw UsageError("expected an object");
            Reader reader(json);
            fields(reader, value);
            // A misspelt option must not be ignored. Results may gain fields, so they are read loosely.
            if constexpr (std::same_as<Value, RunRequest> || std::same_as<Value, Shard>) reader.refuse_other_keys();
        }
    }

    void operator()(std::string_view key, auto& value) {
        const auto found = object_.find(key);
        if (found == object_.end()) return;
        known_.push_back(key);
        try {
            read(*found, value);
        } catch (const std::exception& error) {
            throw UsageError(fmt::format("\"{}\": {}", key, cause(error)));
        }
    }

    void derived(std::string_view /*key*/, const auto& /*value*/) {}

    /// Without the JSON library's "[json.exception...]" tag.
    static std::string_view cause(const std::exception& error) {
        const std::string_view text = error.what();
        return text.starts_with("[json.") ? text.substr(text.find("] ") + 2) : text;
    }

private:
    explicit Reader(const Json& object) : object_(object) {}

    static Timestamp read_timestamp(const std::string& text) {
        std::tm parts{};
        const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S.", &parts);
        if (rest == nullptr) throw UsageError("expected a time in ISO 8601 form");
        return Timestamp(std::chrono::seconds(timegm(&parts)) + std::chrono::milliseconds(std::stoi(rest)));
    }

    void refuse_other_keys() const {
        for (const auto& [key, value] : object_.items()) {
            if (std::ranges::find(known_, key) == known_.end()) throw UsageError("unknown field \"" + key + "\"");
        }
    }

    const Json& object_;
    std::vector<std::string_view> known_;
};

} // namespace

template <class Value>
std::string encode(const Value& value) {
    return Writer::write(value).dump(-1, ' ', false, Json::error_handler_t::replace);
}

template <class Value>
Value decode(std::string_view text) {
    const auto limit_nesting = [](int depth, Json::parse_event_t, Json&) {
        if (depth > max_nesting) throw UsageError(fmt::format("nested deeper than {} levels", max_nesting));
        return true;
    };
    try {
        Value value{};
        Reader::read(Json::parse(text, limit_nesting), value);
        return value;
    } catch (const std::exception& error) {
        throw UsageError(fmt::format("malformed JSON: {}", Reader::cause(error)));
    }
}

void write_json(std::ostream& out, const RunReport& report) {
    auto head = encode(report.run);
    head.pop_back();
    out << head << ",\"cases\":[";
    const char* separator = "\n";
    for (const auto& result : report.cases) out << std::exchange(separator, ",\n") << encode(result);
    out << "\n]}\n";
}

#define TESTD_JSON(Type)                      \
    template std::string encode(const Type&); \
    template Type decode(std::string_view)

TESTD_JSON(ApiError);
TESTD_JSON(CaseResult);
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

} // namespace testd
