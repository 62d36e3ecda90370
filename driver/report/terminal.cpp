#include "report/terminal.hpp"

#include "model/text.hpp"
#include "process/environment.hpp"
#include "report/github.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>

namespace testd {
namespace {

bool is_terminal(std::FILE* out) { return isatty(fileno(out)) != 0 && environment_variable("TERM") != "dumb"; }

std::size_t width_of(std::FILE* out) {
    constexpr std::size_t usual_width = 80;
    winsize size{};
    return ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : usual_width;
}

} // namespace

Colour colour_for(std::FILE* out) {
    return is_terminal(out) && environment_variable("NO_COLOR").empty() ? Colour::on : Colour::off;
}

void print(std::FILE* out, std::string_view text) {
    static const bool is_obeyed = in_github_actions();
    const auto defused = is_obeyed ? without_workflow_commands(text) : "";
    if (is_obeyed) text = defused;
    std::fwrite(text.data(), 1, text.size(), out);
}

Terminal::Terminal(std::FILE* out, Verbosity verbosity, bool gets_output)
    : out_(out), verbosity_(verbosity), gets_output_(gets_output),
      live_(is_terminal(out) && verbosity != Verbosity::verbose), colour_(colour_for(out)) {}

void Terminal::show(const Event& event) {
    if (const auto* result = std::get_if<CaseResult>(&event)) show_result(*result);
    if (const auto* heartbeat = std::get_if<Heartbeat>(&event)) {
        print(out_, render_output(heartbeat->output));
        if (live_) show_progress(*heartbeat);
        std::fflush(out_);
    }
}

void Terminal::show_result(const CaseResult& result) {
    const auto shown = confirming_.extract(result.index);
    if (shown) --counts_[shown.mapped()];
    ++counts_[result.status];
    cached_ += is_cached(result) ? 1 : 0;
    if (result.confirming) {
        confirming_[result.index] = result.status;
    } else if (is_failure(result.status)) {
        failures_.emplace_back(result.index, render_failure(result, colour_));
    } else {
        for (const auto& note : result.notes) {
            auto& noted = notes_[note];
            if (noted.count++ == 0) noted.first_case = result.name;
        }
    }
    const bool is_routine = verbosity_ == Verbosity::quiet
                                ? !Policy{}.fails_on(result.status)
                                : live_ && !is_failure(result.status) && !result.has_benchmark_time();
    if (shown ? shown.mapped() == result.status : is_routine) return;
    clear_progress();
    if (verbosity_ == Verbosity::verbose && !gets_output_) print(out_, render_output(result.deciding_attempt().log));
    print(out_, render_line(result, colour_));
    if (is_failure(result.status)) std::fflush(out_);
}

void Terminal::show_progress(const Heartbeat& heartbeat) {
    const auto line =
        fmt::format("[{}/{}] {:.0f} s  {}  {}", counts_.sum(), heartbeat.total, to_seconds(Clock::now() - start_),
                    render_counts(counts_, cached_), printable_line(heartbeat.oldest_case));
    clear_progress();
    // A line that wrapped could not be cleared.
    print(out_, fmt::format("{:.{}}", line, width_of(out_) - 1));
    progress_shown_ = true;
}

void Terminal::clear_progress() {
    if (std::exchange(progress_shown_, false)) print(out_, "\r\033[K");
}

void Terminal::summarise(const Run& run) {
    clear_progress();
    std::ranges::sort(failures_);
    for (const auto& [index, text] : failures_) print(out_, "\n" + text);
    for (const auto& problem : run.problems) {
        // The run's own message tells of this one.
        if (problem.kind != ProblemKind::load || run.message.empty())
            print(out_, "\n" + render_problem(problem, colour_));
    }
    auto remarks = run.remarks;
    if (verbosity_ == Verbosity::quiet) {
        notes_.clear();
        std::erase_if(remarks, [](const std::string& remark) { return remark.contains('\n'); });
    }
    if (!notes_.empty() || !remarks.empty()) print(out_, "\n");
    for (const auto& remark : remarks)
        print(out_, printable(remark.contains('\n') ? remark : "note: " + remark) + "\n");
    for (const auto& [note, noted] : notes_) {
        const auto others = noted.count > 1 ? fmt::format(" and {} more", noted.count - 1) : "";
        print(out_, printable_line(fmt::format("note on {}{}: {}", noted.first_case, others, note)) + "\n");
    }
    if (run.total > 0 || run.status != RunStatus::error) print(out_, "\n" + render_conclusion(run, colour_));
    std::fflush(out_);
}

} // namespace testd
