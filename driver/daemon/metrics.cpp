#include "daemon/metrics.hpp"

#include "model/json.hpp"
#include "model/text.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

namespace testd {
namespace {

/// Writes families of samples.
class Exposition {
public:
    void family(std::string_view name, std::string_view type, std::string_view help) {
        name_ = name;
        text += fmt::format("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help);
    }

    void sample(const std::string& labels, auto value, std::string_view suffix = "") {
        text += fmt::format("{}{}{} {}\n", name_, suffix, labels.empty() ? "" : "{" + labels + "}", value);
    }

    void gauge(std::string_view name, std::string_view help, std::uint64_t value) {
        family(name, "gauge", help);
        sample("", value);
    }

    std::string text;

private:
    std::string_view name_;
};

std::string label(std::string_view name, std::string_view value) {
    return fmt::format("{}={}", name, encode(std::string(value)));
}

std::uint64_t resident_bytes() {
    std::uint64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * static_cast<std::uint64_t>(getpagesize());
}

void describe_devices(Exposition& out, const std::vector<Device>& devices) {
    const auto each = [&](std::string_view name, std::string_view help, auto figure) {
        out.family(name, "gauge", help);
        for (const auto& device : devices) {
            if (const std::optional value = figure(device)) {
                out.sample(label("uuid", device.gpu.uuid) + "," + label("name", device.gpu.name), *value);
            }
        }
    };
    each("gpu_testd_gpu_memory_bytes", "Memory of the card.", [](const Device& one) { return one.gpu.memory_bytes; });
    each("gpu_testd_gpu_memory_used_bytes", "Memory in use.", [](const Device& one) { return one.memory_used_bytes; });
    each("gpu_testd_gpu_utilization_ratio", "Share of time with a kernel.",
         [](const Device& one) { return one.utilization; });
    each("gpu_testd_gpu_processes", "Processes with a context.", [](const Device& one) { return one.processes; });
}

} // namespace

void Metrics::count_request(std::string_view route, int status, Duration time) {
    const auto seconds = to_seconds(time);
    const std::scoped_lock lock(mutex_);
    auto& figures = routes_[route];
    ++figures.by_status[status];
    ++figures.count;
    figures.seconds += seconds;
    for (std::size_t bound = 0; bound < bounds_s.size(); ++bound) {
        if (seconds <= bounds_s.at(bound)) ++figures.within.at(bound);
    }
}

void Metrics::count_run(const Run& run) {
    const std::scoped_lock lock(mutex_);
    ++runs_[run.status];
    run.counts.each([this](Status status, std::size_t count) { cases_[status] += count; });
    // A client chooses a project's name, so their number is bounded.
    constexpr std::size_t most_projects = 200;
    const bool has_room = projects_.size() < most_projects || projects_.contains(run.provenance.project);
    auto& own = projects_[has_room ? printable_line(run.provenance.project) : "(others)"];
    ++own.runs[run.status];
    run.counts.each([&](Status status, std::size_t count) { own.cases[status] += count; });
}

std::string Metrics::text(const Gauges& gauges) {
    Exposition out;
    out.gauge("gpu_testd_runs_queued", "Runs that wait to start.", gauges.queued);
    out.gauge("gpu_testd_runs_running", "Runs under way.", gauges.running);
    out.gauge("gpu_testd_watchers", "Open event streams and long polls.", gauges.watchers);
    out.gauge("gpu_testd_store_bytes", "Size of the store's file.", gauges.store_bytes);
    out.gauge("process_resident_memory_bytes", "Resident memory of the daemon.", resident_bytes());
    describe_devices(out, gauges.devices);

    const std::scoped_lock lock(mutex_);
    out.family("gpu_testd_runs_total", "counter", "Runs that this daemon has executed.");
    for (const auto& [status, count] : runs_) out.sample(label("status", name_of(status)), count);
    out.family("gpu_testd_cases_total", "counter", "Verdicts of those runs.");
    cases_.each([&](Status status, std::size_t count) { out.sample(label("status", name_of(status)), count); });
    out.family("gpu_testd_project_runs_total", "counter", "The runs by project.");
    for (const auto& [project, own] : projects_) {
        for (const auto& [status, count] : own.runs)
            out.sample(label("project", project) + "," + label("status", name_of(status)), count);
    }
    out.family("gpu_testd_project_cases_total", "counter", "The verdicts by project.");
    for (const auto& [project, own] : projects_) {
        const auto whose = label("project", project) + ",";
        own.cases.each(
            [&](Status status, std::size_t count) { out.sample(whose + label("status", name_of(status)), count); });
    }
    out.family("gpu_testd_http_requests_total", "counter", "Requests that were answered.");
    for (const auto& [route, figures] : routes_) {
        for (const auto& [status, count] : figures.by_status) {
            out.sample(label("route", route) + "," + label("code", std::to_string(status)), count);
        }
    }
    out.family("gpu_testd_http_request_seconds", "histogram", "Time until a response began.");
    for (const auto& [route, figures] : routes_) {
        const auto labels = label("route", route);
        for (std::size_t bound = 0; bound < bounds_s.size(); ++bound) {
            out.sample(labels + "," + label("le", fmt::to_string(bounds_s.at(bound))), figures.within.at(bound),
                       "_bucket");
        }
        out.sample(labels + "," + label("le", "+Inf"), figures.count, "_bucket");
        out.sample(labels, figures.seconds, "_sum");
        out.sample(labels, figures.count, "_count");
    }
    return std::move(out.text);
}

} // namespace testd
