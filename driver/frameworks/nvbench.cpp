#include "frameworks/nvbench.hpp"

#include "frameworks/lone_state.hpp"
#include "model/error.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

class NvbenchAdapter final : public Adapter {
public:
    explicit NvbenchAdapter(AdapterInput input) : launch_(lone_state_launch(std::move(input))) {}

    [[nodiscard]] bool is_benchmark() const override { return true; }

    [[nodiscard]] std::optional<Launch> listing(Probing /*probing*/) const override {
        auto launch = launch_;
        launch.command.argv.emplace_back("--jsonlist-benches");
        return launch;
    }

    std::optional<std::vector<Case>> read_listing(const ListingOutput& output) override {
        auto states = read_nvbench_listing(output.log);
        if (!states) return std::nullopt;
        states_ = std::move(*states);
        std::vector<Case> cases;
        cases.reserve(states_.size());
        for (const auto& state : states_) cases.push_back({.name = state.name, .alone = true});
        return cases;
    }

    [[nodiscard]] BatchLaunch batch(std::span<const std::size_t> cases) const override {
        auto state = states_[cases.front()];
        // It would use every card, and it has been given one.
        state.selection.insert(state.selection.end(), {"--devices", "0", "--json", probe::output_path});
        return run_lone_state(launch_, std::move(state));
    }

private:
    Launch launch_;
    std::vector<SelectableState> states_;
};

} // namespace

bool is_nvbench(const Executable& executable) {
    return executable.mentions({"N7nvbench14benchmark_baseE", "_ZN7nvbench17benchmark_manager3add", "libnvbench.so"});
}

std::unique_ptr<Adapter> make_nvbench_adapter(AdapterInput input) {
    for (const std::string_view arg : input.suite.args) {
        const auto is_one_of = [&](std::initializer_list<std::string_view> options) {
            return std::ranges::contains(options, arg);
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

} // namespace testd
