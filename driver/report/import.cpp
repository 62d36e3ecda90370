#include "report/import.hpp"

#include "frameworks/benchmark_json.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "model/text.hpp"
#include "report/junit_reader.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <map>

namespace testd {
namespace {

namespace fs = std::filesystem;

bool is_json(std::string_view bytes) {
    if (is_utf16(bytes)) return !bytes.substr(0, 16).contains("<");
    const auto text = trim(without_byte_order_mark(bytes));
    return text.starts_with('{') || text.starts_with('[');
}

/// The files of other tools, as one run in which each suite follows the one before.
class Gathering {
public:
    void add(const ImportFile& file) {
        const auto stem = fs::path(file.name).stem().string();
        auto part = is_json(file.bytes) ? read_benchmarks(file.bytes, stem) : read_junit(file.bytes, stem);
        report_.run.request.selection.targets.push_back(file.name);
        for (auto& problem : part.run.problems) {
            if (!file.suite.empty()) problem.suite = file.suite;
            report_.run.problems.push_back(std::move(problem));
        }
        for (auto& result : part.cases) {
            if (!file.suite.empty()) result.suite = file.suite;
            add(std::move(result), part.run.provenance.gpus);
        }
    }

    [[nodiscard]] bool is_unused() const { return report_.run.request.selection.targets.empty(); }

    RunReport finish(Provenance provenance) && {
        auto& run = report_.run;
        if (report_.cases.empty() && run.problems.empty())
            throw UsageError(fmt::format("cannot import {}: it has no results", run.request.selection.targets.front()));
        provenance.gpus = std::move(run.provenance.gpus);
        run.provenance = std::move(provenance);
        run.finished_at = run.created_at = timestamp_now();
        run.started_at = run.created_at - std::chrono::ceil<std::chrono::milliseconds>(elapsed_);
        const auto wrong = [&](const CaseResult& result) { return run.request.policy.fails_on(result); };
        if (!run.problems.empty() || std::ranges::any_of(report_.cases, wrong)) {
            run.status = RunStatus::failed;
        } else if (std::ranges::contains(report_.cases, Status::passed, &CaseResult::status)) {
            run.status = RunStatus::passed;
        } else {
            run.status = RunStatus::error;
            run.exit_status = exit_status::machine_fault;
            run.message = "nothing ran: every case skipped";
        }
        return std::move(report_);
    }

private:
    void add(CaseResult result, const std::vector<Gpu>& its_gpus) {
        auto& cases = report_.cases;
        if (!cases.empty() && cases.back().suite != result.suite) ++child_;
        auto& attempt = result.attempts.front();
        attempt.child = child_;
        attempt.started = std::exchange(elapsed_, elapsed_ + attempt.duration);
        if (elapsed_ > std::chrono::years(10)) throw UsageError("its times add up to more than ten years");
        if (attempt.device) attempt.device = place_of(its_gpus[std::min(*attempt.device, its_gpus.size() - 1)]);
        cases.push_back(std::move(result));
    }

    std::size_t place_of(const Gpu& gpu) {
        auto& gpus = report_.run.provenance.gpus;
        const auto place = static_cast<std::size_t>(std::ranges::find(gpus, gpu.name, &Gpu::name) - gpus.begin());
        if (place == gpus.size()) gpus.push_back(gpu);
        return place;
    }

    RunReport report_;
    Duration elapsed_{};
    std::size_t child_ = 0;
};

void file_as(const Filing& filing, const std::vector<Commit>& its_commits, Run& run) {
    if (!filing.project.empty()) run.provenance.project = filing.project;
    if (!filing.branch.empty()) run.provenance.branch = filing.branch;
    if (!filing.commit.empty() && filing.commit != run.provenance.commit) {
        run.provenance.commit = filing.commit;
        run.provenance.commits = its_commits;
    }
    for (const auto& tag : filing.tags) {
        if (!std::ranges::contains(run.request.filing.tags, tag)) run.request.filing.tags.push_back(tag);
    }
}

} // namespace

RunReport read_benchmarks(std::string_view text, const std::string& file_stem) {
    auto file = read_benchmark_file(text);
    const auto suite = file.program.empty() ? file_stem : fs::path(file.program).filename().string();
    RunReport report;
    std::map<std::string, std::size_t> uses;
    for (auto& [name, state] : file.states) {
        // A series and a comparison know a benchmark by its name alone.
        if (const auto count = ++uses[name]; count > 1) name += fmt::format(" #{}", count);
        Attempt attempt{
            .status = state.status, .message = state.message, .measurements = std::move(state.measurements)};
        if (!file.gpus.empty())
            attempt.device = parse_number<std::size_t>(between(name, " Device=", " ").value_or("")).value_or(0);
        report.cases.push_back({.suite = suite,
                                .name = name,
                                .status = state.status,
                                .message = state.message,
                                .attempts = {std::move(attempt)},
                                .is_benchmark = true});
    }
    report.run.provenance.gpus = std::move(file.gpus);
    return report;
}

std::vector<RunReport> read_imports(std::span<const ImportFile> files, const Filing& filing,
                                    const Provenance& defaults) {
    std::vector<RunReport> reports;
    Gathering others;
    for (const auto& file : files) {
        try {
            if (trim(file.bytes).empty()) throw UsageError("it is empty");
            auto exported =
                is_json(file.bytes) && file.bytes.contains("\"cases\"") ? read_json(file.bytes) : std::nullopt;
            if (!exported) {
                others.add(file);
                continue;
            }
            if (!is_over(exported->run.status)) throw UsageError("its run was not over when it was exported");
            if (exported->run.provenance.project.empty()) exported->run.provenance.project = defaults.project;
            reports.push_back(std::move(*exported));
        } catch (const UsageError& error) {
            throw UsageError(fmt::format("cannot import {}: {}", file.name, error.what()));
        }
    }
    std::ranges::stable_sort(reports, {}, [](const RunReport& report) { return report.run.created_at; });
    if (!others.is_unused()) reports.push_back(std::move(others).finish(defaults));
    for (auto& report : reports) file_as(filing, defaults.commits, report.run);
    return reports;
}

} // namespace testd
