#include "frameworks/google_benchmark.hpp"

#include "frameworks/lone_state.hpp"
#include "model/text.hpp"

#include <fmt/format.h>

#include <numeric>
#include <unordered_map>

namespace testd {
namespace {

/// The report names a state only when it has ended, but they run in the order of the listing.
class GoogleBenchmarkDecoder final : public Decoder {
public:
    GoogleBenchmarkDecoder(const std::vector<std::string>& names, std::vector<std::size_t> order)
        : names_(&names), order_(std::move(order)) {}

    void feed(std::string_view bytes, probe::Skipping /*skipping*/) override {
        records_ += bytes;
        findings.complete = findings.complete || records_.ends_with(probe::google_benchmark_report_end);
    }

    std::optional<std::size_t> begin_case() override {
        records_.clear();
        current_ = begun_ < order_.size() ? std::optional(order_[begun_++]) : std::nullopt;
        return current_;
    }

    CaseReport end_case() override {
        if (!records_.ends_with(probe::google_benchmark_record_end) || !current_) {
            return findings.complete ? unmeasured() : CaseReport{};
        }
        auto states =
            states_in(fmt::format("{{\"benchmarks\": [{}]}}", records_.substr(records_.find_first_not_of(','))));
        const auto found = std::ranges::find(states, (*names_)[*current_], &BenchmarkState::name);
        return found != states.end() ? std::move(found->report) : unmeasured();
    }

    void finish(const Exit& exit, std::string_view /*output*/) override {
        findings.complete = findings.complete || (current_ && exit.clean());
    }

private:
    const std::vector<std::string>* names_;
    std::vector<std::size_t> order_;
    std::size_t begun_ = 0;
    std::optional<std::size_t> current_;
    std::string records_;
};

/// Whether the user's options give a state several records, or shuffle the states.
bool changes_the_report(const Command& command) {
    return command.environment.contains("BENCHMARK_REPETITIONS") ||
           command.environment.contains("BENCHMARK_ENABLE_RANDOM_INTERLEAVING") ||
           std::ranges::any_of(command.argv, [](const std::string& arg) {
               return arg.starts_with("--benchmark_repetitions") ||
                      arg.starts_with("--benchmark_enable_random_interleaving");
           });
}

class GoogleBenchmarkAdapter final : public Adapter {
public:
    explicit GoogleBenchmarkAdapter(AdapterInput input) : lone_(lone_state_launch(std::move(input))) {
        auto& argv = lone_.command.argv;
        argv.insert(argv.end(), {fmt::format("--benchmark_out={}", probe::output_path), "--benchmark_out_format=json"});
    }

    [[nodiscard]] bool is_benchmark() const override { return true; }

    [[nodiscard]] std::optional<Launch> listing(Probing probing) const override {
        auto launch = reporting_launch(lone_.command, probing, probe::Dialect::google_benchmark);
        auto& argv = launch.command.argv;
        argv.insert(argv.end(), {"--benchmark_format=console", "--benchmark_list_tests=true"});
        return launch;
    }

    std::optional<std::vector<Case>> read_listing(const ListingOutput& output) override {
        if (!output.exit.clean() || output.log.contains("Could not compile benchmark re:")) return std::nullopt;
        std::unordered_map<std::string_view, int> uses;
        for (const auto line : split(output.log, '\n')) {
            const bool is_warning =
                line.starts_with("Failed to match any benchmarks") || line.starts_with("The number of inputs is very");
            if (line.empty() || is_warning) continue;
            names_.emplace_back(line);
            ++uses[line];
        }
        const bool can_share = output.probed && !changes_the_report(lone_.command);
        std::vector<Case> cases;
        cases.reserve(names_.size());
        for (const auto& name : names_) {
            cases.push_back({.name = name, .alone = !can_share || uses[name] > 1 || name.contains("/repeats:")});
        }
        return cases;
    }

    [[nodiscard]] std::span<const std::size_t> quick_part(std::span<const std::size_t> cases) const override {
        if (cases.size() == names_.size()) return cases;
        // The filter is a regular expression, which is matched by recursion.
        constexpr std::size_t most_letters = 8000;
        std::size_t count = 1;
        for (auto letters = names_[cases.front()].size(); count < cases.size(); ++count) {
            letters += names_[cases[count]].size() + 1;
            if (letters > most_letters) break;
        }
        return cases.first(count);
    }

    [[nodiscard]] BatchLaunch batch(std::span<const std::size_t> cases) const override {
        if (cases.size() == 1) return run_lone_state(lone_, {names_[cases.front()], {filter_for(cases)}});
        auto launch = reporting_launch(lone_.command, Probing::on, probe::Dialect::google_benchmark);
        std::vector order(cases.begin(), cases.end());
        // Only the replay of a child that had every state is too long to name. It is stopped after its last case.
        if (cases.size() == names_.size() || quick_part(cases).size() < cases.size()) {
            order.resize(names_.size());
            std::ranges::iota(order, 0);
        } else {
            launch.command.argv.push_back(filter_for(cases));
        }
        return {std::move(launch), std::make_unique<GoogleBenchmarkDecoder>(names_, std::move(order))};
    }

private:
    [[nodiscard]] std::string filter_for(std::span<const std::size_t> cases) const {
        std::string filter = "--benchmark_filter=^(";
        for (const auto index : cases) filter += prefix_each(names_[index], "\\^$.|?*+()[{", "\\") + '|';
        filter.back() = ')';
        return filter + '$';
    }

    Launch lone_;
    std::vector<std::string> names_;
};

} // namespace

bool is_google_benchmark(const Executable& executable) {
    return executable.mentions({"[--benchmark_list_tests={true|false}]",
                                "_ZN9benchmark8internal25RegisterBenchmarkInternal",
                                "_ZN9benchmark22RunSpecifiedBenchmarks", "libbenchmark_main.so"});
}

std::unique_ptr<Adapter> make_google_benchmark_adapter(AdapterInput input) {
    return std::make_unique<GoogleBenchmarkAdapter>(std::move(input));
}

} // namespace testd
