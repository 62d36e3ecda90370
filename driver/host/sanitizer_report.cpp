#include "host/sanitizer_report.hpp"

#include "frameworks/capped_log.hpp"
#include "gputest/fault.hpp"
#include "host/judge.hpp"
#include "host/log_findings.hpp"
#include "model/text.hpp"

#include <fmt/ranges.h>

namespace testd {
namespace {

constexpr std::string_view line_prefix = "=========";

struct Place {
    std::string_view function;
    std::string_view file;
    int line = 0;
};

/// "FUNCTION+0xd0 in FILE:LINE", or in older versions "0xd0 in FILE:LINE:FUNCTION". Either may lack the file and line.
Place read_place(std::string_view text) {
    if (text.ends_with(']')) text = trim(text.substr(0, text.rfind('[')));
    const auto offset = text.rfind("+0x");
    Place place{.function = text.substr(0, offset)};
    if (offset != std::string_view::npos || text.starts_with("0x")) {
        const auto in = text.find(" in ", offset != std::string_view::npos ? offset : 0);
        text = in != std::string_view::npos ? text.substr(in + 4) : "";
        if (offset == std::string_view::npos) place.function = text;
    }
    if (const auto parts = split(text, ':'); parts.size() > 1 && parse_number<int>(parts[1])) {
        place.file = parts[0];
        place.line = parse_number<int>(parts[1]).value_or(0);
        if (offset == std::string_view::npos)
            place.function = text.substr(std::min(text.size(), parts[0].size() + parts[1].size() + 2));
    }
    // A function that was compiled for one kernel.
    if (place.function.starts_with("[clone ")) place.function = between(place.function, "[clone ", "] ").value_or("");
    return place;
}

gputest::fault fault_kind(std::string_view text) {
    using gputest::fault;
    const auto title = first_line(text);
    if (title.starts_with("Invalid __") || title.contains("Out-of-range") || title.contains("illegal address")) {
        return text.contains("misaligned") ? fault::misaligned_address : fault::illegal_address;
    }
    if (title.contains("Misaligned") || title.contains("misaligned")) return fault::misaligned_address;
    if (title.contains("assert")) return fault::assertion;
    if (title.contains("trap")) return fault::trap;
    if (title.contains("llegal instruction")) return fault::illegal_instruction;
    if (title.contains("tack overflow")) return fault::hardware_stack;
    if (title.contains("Invalid PC")) return fault::invalid_pc;
    return fault::none;
}

SanitizerFinding read_finding(const std::vector<std::string_view>& lines) {
    Failure failure;
    std::string kernel;
    std::vector<std::string_view> said;
    for (const auto line : lines) {
        const bool is_frame = line.starts_with("at ") || line.starts_with("Device Frame:");
        auto where = between(line, line.starts_with("at ") ? "at " : " at ", "\n");
        if (line.contains(" Frame:")) where = between(line, " Frame:", "\n");
        const auto place = read_place(trim(where.value_or("")));
        if (failure.file.empty()) std::tie(failure.file, failure.line) = std::pair(std::string(place.file), place.line);
        // The outermost frame is the kernel.
        if (is_frame && !line.contains("__assertfail") && !line.contains("NVIDIA Internal")) kernel = place.function;
        if (!line.starts_with("Host Frame") && !line.starts_with("Saved host backtrace")) said.push_back(line);
    }
    failure.message = fmt::to_string(fmt::join(said, "\n"));
    failure.thread = parse_dim3(failure.message, "by thread (", ")");
    failure.block = parse_dim3(failure.message, "in block (", ")");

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
    const bool is_hazard = title.contains("Race reported") || title.contains("hazard");
    return !is_hazard && (title.starts_with("Error: ") || title.starts_with("Fatal") || title.starts_with("Internal"));
}

} // namespace

SanitizerReport read_sanitizer_report(std::string_view text) {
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
        } else if (line.contains("before first instrumented API call")) {
            is_whole = true;
        } else if (line.contains("process didn't terminate successfully")) {
            report.program_crashed = true;
        } else if (line.contains("Target application returned an error")) {
            report.program_failed = true;
        } else if (!line.empty() && line != "COMPUTE-SANITIZER" && !line.contains(" SUMMARY: ")) {
            block.push_back(line);
        }
    }
    end_block();
    // If the summary counts no error, whatever it printed was only advice.
    if (is_whole && counted == 0) report.findings.clear();
    if (counted > 0 && report.findings.empty() && report.breakdown.empty()) {
        report.findings.push_back({{.message = "compute-sanitizer counted " + count_of(counted, "error")}});
    }
    if (!is_whole && report.breakdown.empty()) report.breakdown = "compute-sanitizer ended with no summary";
    report.text = capped(text);
    return report;
}

} // namespace testd
