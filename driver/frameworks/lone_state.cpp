#include "frameworks/lone_state.hpp"

#include "model/error.hpp"

namespace testd {
namespace {

class StateDecoder final : public Decoder {
public:
    explicit StateDecoder(SelectableState state) : state_(std::move(state)) {}

    CaseReport end_case() override { return report_; }

    void finish(const Exit& exit, std::string_view output) override {
        findings.complete = true;
        auto states = states_in(output);
        const auto found =
            states.size() == 1 ? states.begin() : std::ranges::find(states, state_.name, &BenchmarkState::name);
        if (found != states.end()) {
            report_ = std::move(found->report);
            findings.explains_exit_code = report_.status == Status::failed;
        } else if (state_.runs_others && !exit.clean()) {
            report_ = {.progress = CaseReport::Progress::decided,
                       .status = Status::not_run,
                       .message = "it cannot be selected apart from other states, and the process " + exit.describe()};
            findings.explains_exit_code = true;
        } else if (exit.clean()) {
            report_ = unmeasured();
        }
    }

private:
    SelectableState state_;
    CaseReport report_;
};

} // namespace

Launch lone_state_launch(AdapterInput input) {
    Launch launch{.command = std::move(input.command)};
    // Google Benchmark executes its program again, to turn address randomisation off.
    if (input.executable.takes_preload()) launch.probe = {.dialect = probe::Dialect::script};
    return launch;
}

BatchLaunch run_lone_state(Launch launch, SelectableState state) {
    launch.command.argv.insert(launch.command.argv.end(), state.selection.begin(), state.selection.end());
    // The probe would blame this state for a fault of another.
    if (state.runs_others) launch.probe.reset();
    return {std::move(launch), std::make_unique<StateDecoder>(std::move(state)), false};
}

std::vector<BenchmarkState> states_in(std::string_view report) {
    try {
        return read_benchmark_file(report).states;
    } catch (const UsageError&) {
        return {};
    }
}

CaseReport unmeasured() {
    return {.progress = CaseReport::Progress::decided, .message = "no measurement: it wrote no result"};
}

} // namespace testd
