#include "frameworks/benchmark_json.hpp"

#include "model/error.hpp"
#include "model/text.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <set>

namespace testd {
namespace {

using Json = nlohmann::json;

CaseReport ended_as(Status status, std::string message = "") {
    return {.progress = CaseReport::Progress::decided, .status = status, .message = std::move(message)};
}

void add(CaseReport& report, std::string name, double value, std::string unit) {
    if (std::isfinite(value)) report.measurements.push_back({std::move(name), value, std::move(unit), value, value});
}

constexpr double longest_time_s = 1e9;

/// A pass with that time, or a failure if the time is zero, negative, NaN or absurdly long.
CaseReport measured(double seconds) {
    if (!(seconds > 0) || seconds > longest_time_s) return ended_as(Status::failed, "no measurement: it gave no time");
    auto report = ended_as(Status::passed);
    add(report, "time", seconds, "s");
    report.measurements.front().headline = true;
    return report;
}

/// A list that may be null or absent.
const Json& list_at(const Json& object, const char* key) {
    static const Json none = Json::array();
    return object.contains(key) && !object.at(key).is_null() ? object.at(key) : none;
}

CaseReport read_nvbench_state(const Json& state) {
    if (state.value("is_skipped", false)) {
        // nvbench records an exception as a skip.
        const std::string reason = state.value("skip_reason", "");
        return ended_as(reason.starts_with("Unexpected error:") ? Status::failed : Status::skipped, reason);
    }
    std::map<std::string, double, std::less<>> figures;
    for (const auto& summary : list_at(state, "summaries")) {
        for (const auto& datum : list_at(summary, "data")) {
            if (datum.at("name") != "value" || datum.at("type") == "string") continue;
            figures[summary.at("tag")] = std::strtod(datum.at("value").get<std::string>().c_str(), nullptr);
        }
    }
    constexpr std::array times{"nv/cold/time/gpu/median", "nv/cold/time/gpu/mean", "nv/cpu_only/time/cpu/median",
                               "nv/cpu_only/time/cpu/mean", "nv/batch/time/gpu/mean"};
    const auto* time = std::ranges::find_if(times, [&](const char* tag) { return figures.contains(tag); });
    auto report = measured(time != times.end() ? figures[*time] : 0);
    if (report.status != Status::passed) return report;

    constexpr auto others = std::to_array<std::array<const char*, 3>>({
        {"nv/batch/time/gpu/mean", "hot_time", "s"},
        {"nv/cold/time/gpu/iqr/relative", "spread", "share"},
        {"nv/cold/sample_size", "samples", "count"},
        {"nv/cold/walltime", "sampling_time", "s"},
        {"nv/cold/sm_clock_rate/mean", "sm_clock", "Hz"},
        {"nv/cold/bw/item_rate", "elements_per_second", "1/s"},
        {"nv/cold/bw/global/bytes_per_second", "bytes_per_second", "B/s"},
        {"nv/cold/bw/global/utilization", "bandwidth_share", "share"},
    });
    for (const auto& [tag, name, unit] : others) {
        if (figures.contains(tag)) add(report, name, figures[tag], unit);
    }
    return report;
}

BenchmarkFile read_nvbench(const Json& root) {
    BenchmarkFile file;
    file.program = root.value(Json::json_pointer("/meta/argv/0"), "");
    for (const auto& device : list_at(root, "devices")) file.gpus.push_back({.name = device.at("name")});
    for (const auto& benchmark : list_at(root, "benchmarks")) {
        if (list_at(benchmark, "states").is_object())
            throw UsageError("it has the layout that nvbench left in 2022: run the benchmark with a newer nvbench");
        for (const auto& state : list_at(benchmark, "states")) {
            const std::string axes = state.at("name");
            auto rest = std::string_view(axes);
            if (rest == "Device=0" || rest.starts_with("Device=0 ")) rest = trim(rest.substr(rest.find('0') + 1));
            const std::string name = benchmark.at("name");
            file.states.push_back({rest.empty() ? name : fmt::format("{} {}", name, rest), read_nvbench_state(state)});
        }
    }
    return file;
}

/// `runs` are the repetitions of one benchmark, and their aggregates.
CaseReport read_google_runs(const std::vector<const Json*>& runs) {
    const std::map<std::string, double> units{{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}};
    std::vector<std::pair<double, const Json*>> timed;
    const bool has_median =
        std::ranges::any_of(runs, [](const Json* run) { return run->value("aggregate_name", "") == "median"; });
    const char* fallback = has_median ? "median" : "mean";
    for (const auto* run : runs) {
        // A counter can have any name.
        const auto is_set = [&](const char* key) { return run->value(key, Json()) == true; };
        if (is_set("error_occurred")) return ended_as(Status::failed, run->value("error_message", ""));
        if (is_set("skipped")) return ended_as(Status::skipped, run->value("skip_message", ""));
        const bool usable = run->value("run_type", "iteration") == "iteration" ||
                            (timed.empty() && run->value("aggregate_name", "") == fallback);
        if (usable && run->at("real_time").is_number()) {
            timed.emplace_back(run->at("real_time").get<double>() * units.at(run->at("time_unit")), run);
        }
    }
    if (timed.empty()) return measured(0);
    std::ranges::sort(timed);
    const auto& [seconds, middle] = timed[timed.size() / 2];
    auto report = measured((seconds + timed[(timed.size() - 1) / 2].first) / 2);
    if (report.status != Status::passed) return report;
    for (const auto& [each, run] : timed)
        report.measurements.front().samples.push_back(static_cast<float>(std::clamp(each, 0.0, longest_time_s)));

    const std::set<std::string> own{
        "family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads", "iterations",
        "real_time"};
    for (const auto& [key, value] : middle->items()) {
        if (!value.is_number() || own.contains(key)) continue;
        const bool is_time = key == "cpu_time";
        const char* rate_unit = key == "bytes_per_second" ? "B/s" : "1/s";
        const char* unit = key.ends_with("_per_second") ? rate_unit : "";
        add(report, key, value.get<double>() * (is_time ? units.at(middle->at("time_unit")) : 1), is_time ? "s" : unit);
    }
    return report;
}

/// Before version 1.5, only the end of its name said that an entry is an aggregate.
Json with_run_type(Json run) {
    if (run.contains("run_type")) return run;
    const std::string name = run.at("name");
    for (const std::string aggregate : {"mean", "median", "stddev", "BigO", "RMS"}) {
        if (!name.ends_with("_" + aggregate)) continue;
        run.update({{"run_type", "aggregate"},
                    {"aggregate_name", aggregate},
                    {"run_name", name.substr(0, name.size() - aggregate.size() - 1)}});
    }
    return run;
}

BenchmarkFile read_google(const Json& root) {
    const auto runs =
        list_at(root, "benchmarks") | std::views::transform(with_run_type) | std::ranges::to<std::vector>();
    // Two benchmarks may share a name, and then their indices tell them apart.
    std::map<std::tuple<std::string, int, int>, std::vector<const Json*>> by_benchmark;
    for (const auto& run : runs) {
        // A fit of complexity has no time, and stands for a whole family.
        const std::string aggregate = run.value("aggregate_name", "");
        if (aggregate == "BigO" || aggregate == "RMS") continue;
        by_benchmark[{run.value("run_name", run.at("name")), run.value("family_index", 0),
                      run.value("per_family_instance_index", 0)}]
            .push_back(&run);
    }
    BenchmarkFile file;
    file.program = root.value(Json::json_pointer("/context/executable"), "");
    // Keep the file's order, in which sizes rise. The map has them in the order of their names.
    std::vector<std::pair<std::vector<const Json*>, std::string>> in_order;
    in_order.reserve(by_benchmark.size());
    for (const auto& [key, own] : by_benchmark) in_order.emplace_back(own, std::get<0>(key));
    std::ranges::sort(in_order);
    for (const auto& [own, name] : in_order) file.states.push_back({name, read_google_runs(own)});
    return file;
}

BenchmarkFile read_pytest_benchmark(const Json& root) {
    BenchmarkFile file{.program = "pytest"};
    for (const auto& benchmark : list_at(root, "benchmarks")) {
        const auto& figures = benchmark.at("stats");
        auto report = measured(figures.at("median"));
        if (report.status == Status::passed) {
            for (const double each : list_at(figures, "data"))
                report.measurements.front().samples.push_back(
                    static_cast<float>(std::clamp(each, 0.0, longest_time_s)));
            add(report, "samples", figures.value("rounds", 0.0), "count");
        }
        file.states.push_back({benchmark.at("fullname"), std::move(report)});
    }
    return file;
}

/// Google Benchmark writes counters that are not finite as bare words, which JSON does not have.
std::string without_bare_words(std::string_view text) {
    std::string cleaned;
    cleaned.reserve(text.size());
    for (const auto line : split(text, '\n')) {
        const auto colon = line.rfind("\": ");
        const auto value = colon != std::string_view::npos ? trim(line.substr(colon + 3)) : "";
        const auto word = value.substr(value.starts_with('-') ? 1 : 0);
        const bool bare = word.starts_with("NaN") || word.starts_with("Infinity");
        cleaned += bare ? fmt::format("{}\": null{}\n", line.substr(0, colon), value.ends_with(',') ? "," : "")
                        : fmt::format("{}\n", line);
    }
    return cleaned;
}

void add_nvbench_axis(std::vector<SelectableState>& states, const Json& axis) {
    const std::string name = axis.at("name");
    const bool is_power = axis.value("flags", "") == "pow2";
    std::vector<SelectableState> longer;
    for (const auto& start : states) {
        for (const auto& value : axis.at("values")) {
            const std::string input = value.at("input_string");
            const bool is_float = axis.at("type") == "float64";
            auto& state = longer.emplace_back(start);
            const auto shown = is_float ? fmt::format("{:.5g}", value.at("value").get<double>()) : input;
            state.name += fmt::format(" {}={}{}", name, is_power ? "2^" : "", shown);
            // nvbench's command line cannot spell every string. Such an axis runs whole.
            if (input.empty() || trim(input) != input || (name + input).find_first_of(",:[]") != std::string::npos) {
                state.runs_others = state.runs_others || axis.at("values").size() > 1;
                continue;
            }
            const auto exact = is_float ? fmt::to_string(value.at("value").get<double>()) : input;
            state.selection.insert(state.selection.end(),
                                   {"--axis", fmt::format("{}{}={}", name, is_power ? "[pow2]" : "", exact)});
        }
    }
    states = std::move(longer);
}

std::string gputest_text(const Json& text) { return decode_hex_escapes(text.get<std::string>(), "%"); }

CaseReport read_gputest_end(const Json& event) {
    auto report = ended_as(from_name<Status>(event.at("status").get<std::string>()).value_or(Status::failed),
                           gputest_text(event.at("message")));
    for (const auto& note : event.at("notes")) report.notes.push_back(gputest_text(note));
    for (const auto& failure : event.at("failures")) {
        report.failures.add(
            {gputest_text(failure.at("file")), failure.at("line"), gputest_text(failure.at("message"))});
    }
    for (const auto& each : event.at("measurements")) {
        report.measurements.push_back({gputest_text(each.at("name")), each.at("value"), gputest_text(each.at("unit")),
                                       each.at("low"), each.at("high"), each.at("headline"), each.at("samples")});
    }
    return report;
}

} // namespace

BenchmarkFile read_benchmark_file(std::string_view text) {
    if (is_utf16(text)) throw UsageError("in UTF-16: save it as UTF-8");
    try {
        const auto root = Json::parse(without_bare_words(text));
        if (!root.contains("benchmarks")) throw UsageError("it has no \"benchmarks\"");
        if (root.contains("machine_info")) return read_pytest_benchmark(root);
        return root.contains("devices") ? read_nvbench(root) : read_google(root);
    } catch (const std::exception& error) {
        // The JSON library starts its messages with a tag of its own.
        std::string_view cause = error.what();
        if (cause.starts_with("[json.")) cause.remove_prefix(cause.find("] ") + 2);
        throw UsageError(fmt::format("not the JSON of nvbench, Google Benchmark or pytest-benchmark: {}", cause));
    }
}

std::optional<std::vector<SelectableState>> read_nvbench_listing(std::string_view log) {
    // Other output can stand around it.
    const auto start = log.find("{\n  \"benchmarks\"");
    const auto end = log.find("\n}", start);
    if (end == std::string_view::npos) return std::nullopt;
    try {
        const auto root = Json::parse(log.substr(start, end + 2 - start));
        std::vector<SelectableState> all;
        for (const auto& benchmark : list_at(root, "benchmarks")) {
            std::vector<SelectableState> states{{benchmark.at("name"), {"--benchmark", benchmark.at("index").dump()}}};
            for (const auto& axis : list_at(benchmark, "axes")) add_nvbench_axis(states, axis);
            std::ranges::move(states, std::back_inserter(all));
        }
        return all;
    } catch (const Json::exception&) {
        return std::nullopt;
    }
}

GputestEvent read_gputest_event(std::string_view line) {
    try {
        const auto event = Json::parse(line);
        if (event.at("event") == "end") return {"end", {.report = read_gputest_end(event)}};
        return {event.at("event"), {.name = gputest_text(event.at("name"))}};
    } catch (const Json::exception&) {
        return {};
    }
}

} // namespace testd
