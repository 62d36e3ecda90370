#include "runner/device_sanitizer.hpp"

#include "gputest/fault.hpp"
#include "model/text.hpp"
#include "process/capped_log.hpp"
#include "runner/judge.hpp"

#include <fmt/ranges.h>

#include <filesystem>

namespace testd {
namespace {

constexpr std::string_view line_prefix = "=========";

/// "(7,0,0)" after `label`.
std::optional<Dim3> parse_dim3(std::string_view text, std::string_view label) {
    const auto parts = split(between(text, label, ")").value_or(""), ',');
    Dim3 dim{};
    if (parts.size() != dim.size()) return std::nullopt;
    std::ranges::transform(parts, dim.begin(), [](auto part) { return parse_number<unsigned>(part).value_or(0); });
    return dim;
}

/// Takes the "FILE:LINE" of a line that has " in FILE:LINE", unless the failure has its place.
void read_place(std::string_view line, Failure& failure) {
    const auto start = line.find(" in ", std::min(line.rfind("+0x"), line.rfind(" in ")));
    if (!failure.file.empty() || start == std::string_view::npos) return;
    auto place = line.substr(start + 4);
    if (place.ends_with(']')) place = trim(place.substr(0, place.rfind('[')));
    const auto colon = place.rfind(':');
    if (const auto number =
            colon != std::string_view::npos ? parse_number<int>(place.substr(colon + 1)) : std::nullopt) {
        failure.file = place.substr(0, colon);
        failure.line = *number;
    }
}

/// Of "[clone KERNEL] FUNCTION+0xd0 in FILE:LINE".
std::string function_of(std::string_view frame) {
    if (const auto kernel = frame.starts_with("[clone ") ? between(frame, "[clone ", "] ") : std::nullopt) {
        return std::string(*kernel);
    }
    return std::string(frame.substr(0, frame.rfind("+0x")));
}

gputest::fault fault_kind(std::string_view text) {
    using gputest::fault;
    const auto title = first_line(text);
    if (title.starts_with("Invalid __") || contains(title, "Out-of-range") || contains(title, "illegal address")) {
        return contains(text, "misaligned") ? fault::misaligned_address : fault::illegal_address;
    }
    if (contains(title, "Misaligned") || contains(title, "misaligned")) return fault::misaligned_address;
    if (contains(title, "assert")) return fault::assertion;
    if (contains(title, "trap")) return fault::trap;
    if (contains(title, "llegal instruction")) return fault::illegal_instruction;
    if (contains(title, "tack overflow")) return fault::hardware_stack;
    if (contains(title, "Invalid PC")) return fault::invalid_pc;
    return fault::none;
}

SanitizerFinding read_finding(const std::vector<std::string_view>& lines) {
    Failure failure;
    std::string kernel;
    std::vector<std::string_view> said;
    for (const auto line : lines) {
        read_place(line, failure);
        const auto label = line.starts_with("at ") ? "at " : "Device Frame: ";
        // The outermost frame is the kernel.
        if (line.starts_with(label) && !contains(line, "__assertfail"))
            kernel = function_of(line.substr(std::string_view(label).size()));
        if (!line.starts_with("Host Frame") && !line.starts_with("Saved host backtrace")) said.push_back(line);
    }
    failure.message = fmt::to_string(fmt::join(said, "\n"));
    failure.thread = parse_dim3(failure.message, "by thread (");
    failure.block = parse_dim3(failure.message, "in block (");

    const auto kind = fault_kind(failure.message);
    if (kind == gputest::fault::none) return {std::move(failure)};
    auto fault = fault_of(static_cast<int>(kind));
    fault.kernel = std::move(kernel);
    fault.file = failure.file;
    fault.line = failure.line;
    fault.block = failure.block;
    fault.thread = failure.thread;
    for (const auto* label : {"Access to ", "Access at ", "Address "}) {
        if (const auto address = between(failure.message, label, " ")) fault.address = *address;
    }
    return {std::move(failure), std::move(fault)};
}

/// The tool's complaints about itself look much like findings.
bool is_breakdown(std::string_view title) {
    const bool is_hazard = contains(title, "Race reported") || contains(title, "hazard");
    return !is_hazard && (title.starts_with("Error: ") || title.starts_with("Fatal") || title.starts_with("Internal"));
}

std::string describe_site(const Fault& fault) {
    std::string site;
    if (!fault.kernel.empty()) site += " in " + fault.kernel;
    if (!fault.file.empty()) site += fmt::format(" at {}:{}", fault.file, fault.line);
    return site;
}

void set_site(const Fault& site, const Failure& failure, Attempt& attempt) {
    auto fault = site;
    if (attempt.fault)
        std::tie(fault.code, fault.error, fault.kind) =
            std::tie(attempt.fault->code, attempt.fault->error, attempt.fault->kind);
    attempt.message.insert(first_line(attempt.message).size(), describe_site(fault));
    attempt.fault = std::move(fault);
    attempt.failures.kept.insert(attempt.failures.kept.begin(), failure);
}

} // namespace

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

void wrap_in_sanitizer(BatchLaunch& batch, const std::string& program, const RunRequest& request) {
    auto& launch = batch.launch;
    const auto tool = request.sanitizer.value_or(Sanitizer::memcheck);
    // A death test's child faults on purpose. Elsewhere the process that we start may be only a launcher.
    const bool has_death_tests =
        batch.announces_cases && launch.probe && launch.probe->dialect != probe::Dialect::lines;
    std::vector<std::string> words{program, "--tool", std::string(name_of(tool)), "--log-file", probe::sanitizer_path};
    const auto add = [&](const char* option, const std::string& value) { words.insert(words.end(), {option, value}); };
    add("--target-processes", has_death_tests ? "application-only" : "all");
    add("--require-cuda-init", "no");
    // The program is told of these errors, and it may well be testing them.
    if (tool == Sanitizer::memcheck) add("--report-api-errors", "no");
    if (request.sanitizer == Sanitizer::memcheck) add("--leak-check", "full");
    if (!request.sanitizer) add("--show-backtrace", "device");
    if (!request.suppressions.empty())
        add("--suppressions", std::filesystem::path(request.directory) / request.suppressions);
    launch.command.argv.insert(launch.command.argv.begin(), words.begin(), words.end());
    launch.is_sanitized = true;
    // The probe would take the sanitizer for the program. The sanitizer sees late faults itself.
    if (!batch.announces_cases) launch.probe.reset();
}

SanitizerReport read_sanitizer_report(std::string text) {
    SanitizerReport report;
    bool is_whole = false;
    std::size_t counted = 0;
    std::vector<std::string_view> block;
    const auto end_block = [&] {
        if (block.empty()) return;
        if (!is_breakdown(block.front())) {
            report.findings.push_back(read_finding(block));
        } else if (report.breakdown.empty()) {
            report.breakdown = fmt::format("compute-sanitizer could not check it: {}", block.front());
        }
        block.clear();
    };
    for (const auto raw : split(text, '\n')) {
        if (!raw.starts_with(line_prefix)) continue;
        const auto line = trim(raw.substr(line_prefix.size()));
        const bool continues = raw.substr(line_prefix.size()).starts_with("  ") && !line.empty();
        if (continues && !block.empty()) block.push_back(line);
        if (continues) continue;
        end_block();
        if (line.starts_with("ERROR SUMMARY: ") || line.starts_with("RACECHECK SUMMARY: ")) {
            is_whole = true;
            counted += parse_number<std::size_t>(between(line, "SUMMARY: ", " ").value_or("")).value_or(0);
        } else if (contains(line, "before first instrumented API call")) {
            is_whole = true;
        } else if (contains(line, "process didn't terminate successfully")) {
            report.program_crashed = true;
        } else if (contains(line, "Target application returned an error")) {
            report.program_failed = true;
        } else if (!line.empty() && line != "COMPUTE-SANITIZER" && !contains(line, " SUMMARY: ")) {
            block.push_back(line);
        }
    }
    end_block();
    // What it does not count is advice.
    if (is_whole && counted == 0) report.findings.clear();
    if (counted > 0 && report.findings.empty() && report.breakdown.empty()) {
        report.findings.push_back({{.message = "compute-sanitizer counted " + count_of(counted, "error")}});
    }
    if (!is_whole && report.breakdown.empty()) report.breakdown = "compute-sanitizer ended with no summary";
    report.text = capped(text);
    return report;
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
            set_site(*fatal->fault, fatal->failure, attempt);
        }
        return;
    }
    if (!is_failure(attempt.status)) {
        attempt.status = Status::failed;
        attempt.message = report.findings.front().failure.message;
    }
    for (const auto& finding : report.findings) attempt.failures.add(finding.failure);
}

void copy_fault_site(const Attempt& diagnosis, Attempt& attempt) {
    const bool is_placed = diagnosis.fault && diagnosis.fault->block && !diagnosis.failures.kept.empty();
    if (is_placed && attempt.status == Status::faulted && attempt.fault && !attempt.fault->block) {
        set_site(*diagnosis.fault, diagnosis.failures.kept.front(), attempt);
    }
}

} // namespace testd
