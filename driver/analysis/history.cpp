#include "analysis/history.hpp"

#include "model/text.hpp"

#include <map>

namespace testd {
namespace {

using Line = std::vector<const PastOutcome*>;

bool same_source(const PastOutcome& one, const PastOutcome& other) {
    return !one.commit.empty() && one.commit == other.commit && !one.modified && !other.modified;
}

std::size_t count_flakes(const Line& line) {
    std::size_t certain = 0;
    std::size_t lone = 0;
    for (std::size_t at = 0; at < line.size(); ++at) {
        if (line[at]->status == Status::flaky) ++certain;
        if (!is_broken(line[at]->status) || at == 0 || line[at - 1]->status != Status::passed) continue;
        const bool follows_pass = at + 1 < line.size() && line[at + 1]->status == Status::passed;
        if (same_source(*line[at], *line[at - 1]) || (follows_pass && same_source(*line[at], *line[at + 1]))) {
            ++certain;
        } else if (follows_pass) {
            ++lone;
        }
    }
    // One commit that breaks a case and the next that mends it are no flake.
    return certain + (lone > 1 ? lone : 0);
}

Duration median_time(std::vector<Duration> times) {
    std::ranges::sort(times);
    return (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2;
}

/// Which case of a child pays for starting CUDA is a matter of chance.
bool much_longer(const CaseState& one, const CaseState& other) {
    const auto own = one.duration - (one.started_cuda ? cuda_start_allowance : Duration{});
    return own > 2 * other.duration && own - other.duration > std::chrono::milliseconds(100);
}

} // namespace

CaseFigures figures_of(std::span<const PastOutcome> outcomes) {
    std::map<std::array<std::string_view, 3>, Line> lines;
    std::vector<Duration> durations;
    std::vector<Duration> own_times;
    CaseFigures figures;
    for (const auto& outcome : outcomes) {
        if (!is_telling(outcome.status)) continue;
        ++figures.runs;
        if (is_failure(outcome.status)) ++figures.failures;
        lines[{outcome.branch, outcome.gpu, outcome.sanitizer}].push_back(&outcome);
        if (!outcome.sanitizer.empty()) continue;
        durations.push_back(outcome.duration);
        own_times.push_back(outcome.duration - outcome.cuda_start);
    }
    for (const auto& [circumstances, line] : lines) figures.flakes += count_flakes(line);
    if (durations.empty()) return figures;
    figures.longest = std::ranges::max(durations);
    figures.median = median_time(std::move(durations));
    figures.own_median = median_time(std::move(own_times));
    return figures;
}

std::string headline_of(std::string_view message) {
    constexpr std::size_t most_bytes = 300;
    const auto line = trim(first_line(trim(message)));
    if (line.size() <= most_bytes) return std::string(line);
    auto end = most_bytes;
    while (end > 0 && (static_cast<unsigned char>(line[end]) & 0xc0U) == 0x80) --end;
    return std::string(line.substr(0, end)) + "...";
}

std::optional<Shift> shift_between(const std::optional<CaseState>& before, const std::optional<CaseState>& after) {
    if (!after) return Shift::removed;
    const bool failed_before = before && is_failure(before->status);
    if (is_failure(after->status)) return failed_before ? Shift::still_failing : Shift::broke;
    if (!before) return Shift::added;
    if (!is_telling(after->status))
        return is_telling(before->status) ? std::optional(Shift::stopped_running) : std::nullopt;
    if (failed_before) return Shift::fixed;
    if (!is_telling(before->status)) return Shift::started_running;
    if (before->cached || after->cached) return std::nullopt;
    if (much_longer(*after, *before)) return Shift::slower;
    if (much_longer(*before, *after)) return Shift::faster;
    return std::nullopt;
}

} // namespace testd
