#include "analysis/cause.hpp"

#include "analysis/history.hpp"
#include "model/text.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

/// Many tests that have nothing in common end in one line of such a file.
bool is_library(std::string_view file) {
    constexpr auto signs = std::to_array<std::string_view>(
        {"/lib/python", "/lib64/python", "site-packages/", "dist-packages/", "<frozen ", "<string>"});
    return std::ranges::any_of(signs, [&](std::string_view sign) { return file.contains(sign); });
}

} // namespace

std::string place_of(const Attempt& attempt) {
    const auto& failures = attempt.failures.kept;
    // Where a hang is caught is a matter of chance.
    const bool has_place = !failures.empty() && !failures.front().file.empty() && attempt.status != Status::timed_out;
    return has_place ? fmt::format("{}:{}", failures.front().file, failures.front().line)
                     : std::string(attempt.fault ? "" : first_line(attempt.message));
}

std::string cause_key(const Attempt& attempt) {
    const auto place = attempt.status == Status::crashed ? std::string(first_line(attempt.message)) : place_of(attempt);
    return fmt::format("{} {} {} {}", name_of(attempt.status), attempt.fault ? attempt.fault->code : 0,
                       attempt.signal.value_or(0), place);
}

std::string symptom_of(const CaseResult& result) {
    auto attempt = result.deciding_attempt();
    // A diagnosis puts what it found before the case's own failures.
    auto& kept = attempt.failures.kept;
    if (attempt.fault && attempt.fault->block && !kept.empty()) kept.erase(kept.begin());
    return fmt::format("{} {}", result.suite, cause_key(attempt));
}

std::string site_of(const CaseResult& result) {
    const auto& attempt = result.deciding_attempt();
    if (const auto& fault = attempt.fault) {
        if (!fault->file.empty()) return fmt::format("{} at {}:{}", fault->kind, fault->file, fault->line);
        if (!fault->kernel.empty()) return fmt::format("{} in {}", fault->kind, fault->kernel);
    }
    const auto& kept = attempt.failures.kept;
    if (!kept.empty() && !kept.front().file.empty()) return fmt::format("{}:{}", kept.front().file, kept.front().line);
    return fmt::format("{}: {}", name_of(result.status), headline_of(result.message));
}

std::string cause_of(const CaseResult& result) {
    const auto& attempt = result.deciding_attempt();
    const auto& fault = attempt.fault;
    auto cause = site_of(result);
    if (fault && (!fault->file.empty() || !fault->kernel.empty())) return cause;
    const auto& kept = attempt.failures.kept;
    if (kept.empty() || kept.front().file.empty()) return fmt::format("{}, in {}", cause, result.suite);
    if (is_library(kept.front().file)) cause += ", from " + result.name.substr(0, result.name.find('['));
    if (attempt.status == Status::failed && !fault) return cause;
    return fmt::format("{}, then {}, in {}", cause, fault ? fault->kind : headline_of(attempt.message), result.suite);
}

} // namespace testd
