// The command line of a benchmark program.
#pragma once

#include "gputest/bench/benchmark.cuh"
#include "gputest/bench/report.hpp"

#include <fnmatch.h>
#include <unistd.h>

#include <fstream>
#include <iterator>
#include <set>

namespace gputest::detail {

// gpu-testd recognises the program by the first line.
inline constexpr const char* benchmark_help = R"(This program holds benchmarks written with gputest.

  --list                  print the names of the states
  --filter GLOB           only states whose name matches; may be repeated
  --axis NAME=A,B         give an axis these values; a power-of-two axis takes exponents
  --devices 0,1|all       run on these devices
  --min-samples N         take at least this many samples (default: 10)
  --precision SHARE       stop when the median is known to this share (default: 0.005)
  --timeout SECONDS       sample a state for at most this long (default: 1)
  --gate-timeout SECONDS  take a launcher that is this slow to be deadlocked (default: 3)
  --cold-only, --hot-only
  --run-once              call each launcher once and measure nothing, for a profiler
  --report FILE           write lines of JSON there, in place of the table
  --states FILE           only the states whose positions in the list, from 0, are in the file
)";

class benchmark_program {
public:
    /// Throws for a wrong call.
    explicit benchmark_program(const std::vector<std::string>& arguments) {
        for (auto next = arguments.begin(); next != arguments.end();) {
            const auto& word = *next++;
            const auto equals = word.find('=');
            apply(word.substr(0, equals), [&] {
                if (equals == std::string::npos && next == arguments.end()) throw logic_error(word + " needs a value");
                return equals != std::string::npos ? word.substr(equals + 1) : *next++;
            });
        }
    }

    /// Returns the exit code.
    int run() {
        if (help_) return std::fputs(benchmark_help, stdout) < 0 ? 1 : 0;
        const auto states = chosen_states();
        if (states.empty() && !report_) throw logic_error("no state matches");
        int width = 0;
        for (const auto& [owner, point] : states)
            width = std::max(width, static_cast<int>(owner->name_of(point).size()));
        if (!list_ && !report_) print_heading(width);

        bool any_failed = false;
        for (const auto& [owner, point] : states) {
            const auto name = owner->name_of(point);
            send(json_event(list_ ? "state" : "start", name));
            if (list_ && !report_) std::puts(name.c_str());
            if (list_) continue;
            const auto result = owner->run(point);
            any_failed = any_failed || result.status == state_result::outcome::failed;
            report_ ? send(json_end(result)) : print_row(result, width);
            std::fflush(stdout);
        }
        send(json_event("done", ""));
        return any_failed ? 1 : 0;
    }

private:
    template <class TakeValue>
    void apply(const std::string& option, TakeValue take_value) {
        const auto for_all = [](auto change, const auto&... value) {
            for (auto& each : registered_benchmarks()) (each.*change)(value...);
        };
        const auto positive = [&] {
            const auto number = parse_whole<double>(take_value(), option);
            if (!(number > 0)) throw logic_error(option + " must be above 0");
            return number;
        };
        using seconds = std::chrono::duration<double>;
        const std::map<std::string, std::function<void()>> options{
            {"--help", [&] { help_ = true; }},
            {"--list", [&] { list_ = true; }},
            {"--filter", [&] { filters_.push_back(take_value()); }},
            {"--axis", [&] { override_axis(take_value()); }},
            {"--devices", [&] { for_all(&benchmark::devices, parse_devices(take_value())); }},
            {"--min-samples",
             [&] { for_all(&benchmark::min_samples, parse_whole<std::size_t>(take_value(), option)); }},
            {"--precision", [&] { for_all(&benchmark::precision, positive()); }},
            {"--timeout", [&] { for_all(&benchmark::timeout, seconds(positive())); }},
            {"--gate-timeout", [&] { for_all(&benchmark::gate_timeout, seconds(positive())); }},
            {"--cold-only", [&] { for_all(&benchmark::cold_only); }},
            {"--hot-only", [&] { for_all(&benchmark::hot_only); }},
            {"--run-once", [&] { for_all(&benchmark::run_once); }},
            {"--report", [&] { open_report(take_value()); }},
            {"--states", [&] { read_positions(take_value()); }},
        };
        const auto found = options.find(option);
        if (found == options.end()) throw logic_error("unknown option " + option + " (see --help)");
        found->second();
    }

    static void override_axis(const std::string& setting) {
        const auto equals = setting.find('=');
        bool found = false;
        for (auto& each : registered_benchmarks()) {
            found = (equals != std::string::npos &&
                     each.override_axis(setting.substr(0, equals), setting.substr(equals + 1))) ||
                    found;
        }
        if (!found) throw logic_error("--axis takes NAME=VALUES, with an axis that some benchmark has, not " + setting);
    }

    static std::vector<std::int64_t> parse_devices(const std::string& list) {
        std::vector<std::int64_t> ordinals;
        if (list != "all") {
            for (const auto& text : split_list(list))
                ordinals.push_back(parse_whole<unsigned short>(text, "--devices"));
            return ordinals;
        }
        int count = 0;
        clear_unless_success(cudaGetDeviceCount(&count));
        ordinals.resize(static_cast<std::size_t>(count));
        std::iota(ordinals.begin(), ordinals.end(), 0);
        return ordinals;
    }

    void open_report(const std::string& path) {
        report_.reset(std::fopen(path.c_str(), "we"));
        if (!report_) throw logic_error("cannot write " + path);
    }

    void read_positions(const std::string& path) {
        std::ifstream file(path);
        if (!file) throw logic_error("cannot read " + path);
        positions_.emplace(std::istream_iterator<std::size_t>(file), std::istream_iterator<std::size_t>());
    }

    [[nodiscard]] std::vector<std::pair<benchmark*, point>> chosen_states() const {
        std::vector<std::pair<benchmark*, point>> states;
        std::size_t position = 0;
        for (auto& each : registered_benchmarks()) {
            for (auto& at : each.points()) {
                const auto name = each.name_of(at);
                const auto matches = [&](const std::string& glob) {
                    return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
                };
                if (!filters_.empty() && std::none_of(filters_.begin(), filters_.end(), matches)) continue;
                if (!positions_ || positions_->count(position++) > 0) states.emplace_back(&each, std::move(at));
            }
        }
        return states;
    }

    /// gpu-testd's probe takes each call of `write` for one event.
    void send(const std::string& line) const {
        if (report_ && write(fileno(report_.get()), line.data(), line.size()) != static_cast<ssize_t>(line.size())) {
            throw logic_error("cannot write the report");
        }
    }

    bool help_ = false;
    bool list_ = false;
    std::vector<std::string> filters_;
    std::optional<std::set<std::size_t>> positions_;
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> report_{nullptr, std::fclose};
};

inline int benchmark_main(int argc, char** argv) {
    try {
        return benchmark_program({argv + 1, argv + argc}).run();
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 2;
    }
}

} // namespace gputest::detail
