#include "frameworks/foreign_benchmarks.hpp"

#include "frameworks/benchmark_json.hpp"
#include "model/error.hpp"
#include "model/text.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

class StateDecoder final : public Decoder {
public:
    explicit StateDecoder(const SelectableState& state) : state_(&state) {}

    CaseReport end_case() override { return report_; }

    void finish(const Exit& exit, std::string_view output) override {
        findings.complete = true;
        auto states = read_states(output);
        const auto found =
            states.size() == 1 ? states.begin() : std::ranges::find(states, state_->name, &BenchmarkState::name);
        if (found != states.end()) {
            report_ = std::move(found->report);
            findings.explains_exit_code = report_.status == Status::failed;
        } else if (state_->runs_others && !exit.clean()) {
            report_ = {.progress = CaseReport::Progress::decided,
                       .status = Status::not_run,
                       .message = "it cannot be selected apart from other states, and the process " + exit.describe()};
            findings.explains_exit_code = true;
        } else if (exit.clean()) {
            report_ = {.progress = CaseReport::Progress::decided, .message = "no measurement: it wrote no result"};
        }
    }

private:
    /// A program that dies leaves its file empty or cut short.
    static std::vector<BenchmarkState> read_states(std::string_view output) {
        try {
            return read_benchmark_file(output).states;
        } catch (const UsageError&) {
            return {};
        }
    }

    const SelectableState* state_;
    CaseReport report_;
};

class StateAdapter : public Adapter {
public:
    explicit StateAdapter(AdapterInput input) : launch_{.command = std::move(input.command)} {
        if (input.executable.takes_preload()) launch_.probe = whole_program(input.executable);
    }

    [[nodiscard]] bool is_benchmark() const override { return true; }

    [[nodiscard]] BatchLaunch batch(std::span<const std::size_t> cases) const override {
        const auto& state = states_[cases.front()];
        auto launch = with_args(state.selection);
        // The probe would blame this state for a fault of another.
        if (state.runs_others) launch.probe.reset();
        return {std::move(launch), std::make_unique<StateDecoder>(state), false};
    }

protected:
    [[nodiscard]] Launch with_args(const std::vector<std::string>& args) const {
        auto launch = launch_;
        launch.command.argv.insert(launch.command.argv.end(), args.begin(), args.end());
        return launch;
    }

    std::vector<Case> keep(std::vector<SelectableState> states, const std::vector<std::string>& report_args) {
        states_ = std::move(states);
        std::vector<Case> cases;
        for (auto& state : states_) {
            state.selection.insert(state.selection.end(), report_args.begin(), report_args.end());
            cases.push_back({.name = state.name, .alone = true});
        }
        return cases;
    }

private:
    Launch launch_;
    std::vector<SelectableState> states_;
};

class NvbenchAdapter final : public StateAdapter {
public:
    using StateAdapter::StateAdapter;

    [[nodiscard]] std::optional<Launch> listing(Probing /*probing*/) const override {
        return with_args({"--jsonlist-benches"});
    }

    std::optional<std::vector<Case>> read_listing(const ListingOutput& output) override {
        auto states = read_nvbench_listing(output.log);
        if (!states) return std::nullopt;
        // It would use every card, and it has been given one.
        return keep(std::move(*states), {"--devices", "0", "--json", probe::output_path});
    }
};

class GoogleBenchmarkAdapter final : public StateAdapter {
public:
    using StateAdapter::StateAdapter;

    [[nodiscard]] std::optional<Launch> listing(Probing /*probing*/) const override {
        return with_args({"--benchmark_format=console", "--benchmark_list_tests=true"});
    }

    std::optional<std::vector<Case>> read_listing(const ListingOutput& output) override {
        if (!output.exit.clean()) return std::nullopt;
        std::vector<SelectableState> states;
        for (const auto name : split(output.log, '\n')) {
            if (name.empty() || name.starts_with("Failed to match any benchmarks")) continue;
            std::string pattern;
            for (const char letter : name)
                pattern += (contains("\\^$.|?*+()[{", {&letter, 1}) ? "\\" : "") + std::string(1, letter);
            states.push_back({std::string(name), {fmt::format("--benchmark_filter=^{}$", pattern)}});
        }
        return keep(std::move(states),
                    {fmt::format("--benchmark_out={}", probe::output_path), "--benchmark_out_format=json"});
    }
};

} // namespace

bool is_nvbench(const Executable& executable) {
    return executable.mentions({"N7nvbench14benchmark_baseE", "_ZN7nvbench17benchmark_manager3add", "libnvbench.so"});
}

std::unique_ptr<Adapter> make_nvbench_adapter(AdapterInput input) {
    for (const std::string_view arg : input.suite.args) {
        const auto is_one_of = [&](std::initializer_list<std::string_view> options) {
            return std::ranges::count(options, arg) > 0;
        };
        if (is_one_of({"--lgc", "--lock-gpu-clocks", "--pm", "--persistence-mode"})) {
            throw UsageError(fmt::format("{} would change the card's settings, so it is not passed to nvbench", arg));
        }
        if (is_one_of({"-b", "--benchmark", "-a", "--axis", "-d", "--device", "--devices"})) {
            throw UsageError(fmt::format("gpu-testd gives nvbench its {} itself: choose states with --filter, and a "
                                         "card with CUDA_VISIBLE_DEVICES",
                                         arg));
        }
    }
    return std::make_unique<NvbenchAdapter>(std::move(input));
}

bool is_google_benchmark(const Executable& executable) {
    return executable.mentions({"[--benchmark_list_tests={true|false}]",
                                "_ZN9benchmark8internal25RegisterBenchmarkInternal",
                                "_ZN9benchmark22RunSpecifiedBenchmarks", "libbenchmark_main.so"});
}

std::unique_ptr<Adapter> make_google_benchmark_adapter(AdapterInput input) {
    return std::make_unique<GoogleBenchmarkAdapter>(std::move(input));
}

} // namespace testd
