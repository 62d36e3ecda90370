#include "host/device_sanitizer.hpp"

#include "frameworks/capped_log.hpp"
#include "host/judge.hpp"
#include "model/text.hpp"

#include <fmt/ranges.h>

#include <filesystem>

namespace testd {

std::optional<std::string> find_device_sanitizer() {
    if (const char* chosen = std::getenv("GPU_TESTD_SANITIZER")) {
        return *chosen != '\0' && access(chosen, X_OK) == 0 ? std::optional(std::filesystem::absolute(chosen).string())
                                                            : std::nullopt;
    }
    auto folders = environment_variable("PATH");
    for (const auto& toolkit : {environment_variable("CUDA_HOME"), std::string("/usr/local/cuda")}) {
        if (!toolkit.empty()) folders += ":" + toolkit + "/bin";
    }
    return find_program("compute-sanitizer", folders);
}

void wrap_in_sanitizer(BatchLaunch& batch, const std::string& program, const Policy& policy,
                       const std::string& directory) {
    auto& launch = batch.launch;
    const auto tool = policy.sanitizer.value_or(Sanitizer::memcheck);
    // A death test's child faults on purpose. Elsewhere the process that we start may be only a launcher.
    const bool has_death_tests =
        batch.announces_cases && launch.probe && launch.probe->dialect != probe::Dialect::lines;
    std::vector<std::string> words{program, "--tool", std::string(name_of(tool)), "--log-file", probe::sanitizer_path};
    const auto add = [&](const char* option, const std::string& value) { words.insert(words.end(), {option, value}); };
    add("--target-processes", has_death_tests ? "application-only" : "all");
    add("--require-cuda-init", "no");
    // The program is told of these errors, and it may well be testing them.
    if (tool == Sanitizer::memcheck) add("--report-api-errors", "no");
    if (policy.sanitizer == Sanitizer::memcheck) add("--leak-check", "full");
    if (!policy.sanitizer) add("--show-backtrace", "device");
    if (!policy.suppressions.empty()) add("--suppressions", std::filesystem::path(directory) / policy.suppressions);
    launch.command.argv.insert(launch.command.argv.begin(), words.begin(), words.end());
    launch.is_sanitized = true;
    // The probe would take the sanitizer for the program. The sanitizer sees late faults itself.
    if (!batch.announces_cases) launch.probe.reset();
}

void add_findings(const SanitizerReport& report, Attempt& attempt) {
    // The sanitizer's own exit code does not always tell.
    if (attempt.status == Status::passed && (report.program_crashed || report.program_failed)) {
        attempt.status = report.program_crashed ? Status::crashed : Status::failed;
        attempt.message = report.program_crashed ? "the process was killed by a signal" : "exited with an error";
    }
    if (report.findings.empty()) return;
    attempt.log = capped(attempt.log + report.text);
    const auto fatal =
        std::ranges::find_if(report.findings, [](const auto& finding) { return finding.fault.has_value(); });
    // The stop that a failed device REQUIRE makes is that failure, and no finding.
    if (attempt.status == Status::failed && attempt.fault) return;

    if (fatal != report.findings.end() && fatal->fault) {
        if (attempt.status != Status::faulted || !attempt.fault || !attempt.fault->block) {
            // Under the sanitizer every fault gives the program the same error, so the finding's kind is the true one.
            attempt.status = Status::faulted;
            attempt.message = describe_fault(fatal->fault->code);
            attempt.fault.reset();
            place_fault(attempt, *fatal->fault, fatal->failure);
        }
        return;
    }
    if (!is_failure(attempt.status)) {
        attempt.status = Status::failed;
        attempt.message = report.findings.front().failure.message;
    }
    for (const auto& finding : report.findings) attempt.failures.add(finding.failure);
}

} // namespace testd
