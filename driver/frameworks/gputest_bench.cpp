#include "frameworks/gputest_bench.hpp"

#include "frameworks/benchmark_json.hpp"
#include "model/text.hpp"

#include <fmt/ranges.h>

namespace testd {
namespace {

class EventDecoder final : public Decoder {
public:
    explicit EventDecoder(ExpectedCases expected) : expected_(std::move(expected)) {}

    void feed(std::string_view bytes, probe::Skipping /*skipping*/) override {
        unread_ += bytes;
        if (!unread_.ends_with('\n')) return;
        const auto lines = std::exchange(unread_, {});
        for (const auto line : split(lines, '\n')) {
            auto [event, state] = read_gputest_event(line);
            if (state.report.status == Status::failed && event == "end") findings.explains_exit_code = true;
            if (event == "start") current_ = {.name = state.name};
            if (event == "end") current_.report = std::move(state.report);
            if (event == "done") findings.complete = true;
        }
    }

    std::optional<std::size_t> begin_case() override { return expected_.take(current_.name); }
    CaseReport end_case() override { return current_.report; }
    void finish(const Exit& /*exit*/, std::string_view output) override { feed(output, probe::Skipping::unknown); }

private:
    ExpectedCases expected_;
    std::string unread_;
    BenchmarkState current_;
};

class GputestBenchAdapter final : public Adapter {
public:
    explicit GputestBenchAdapter(Command command) : command_(std::move(command)) {
        command_.argv.insert(command_.argv.end(), {"--report", probe::output_path});
    }

    [[nodiscard]] bool is_benchmark() const override { return true; }

    [[nodiscard]] std::optional<Launch> listing(Probing probing) const override {
        auto launch = reporting_launch(command_, probing, probe::Dialect::lines);
        launch.command.argv.emplace_back("--list");
        return launch;
    }

    std::optional<std::vector<Case>> read_listing(const ListingOutput& output) override {
        probing_ = output.probed ? Probing::on : Probing::off;
        std::vector<Case> cases;
        for (const auto line : split(output.report, '\n')) {
            const auto [event, state] = read_gputest_event(line);
            if (event == "done") return cases;
            cases.push_back({.name = state.name, .alone = !output.probed});
            names_.push_back(state.name);
        }
        names_.clear();
        return std::nullopt;
    }

    [[nodiscard]] BatchLaunch batch(std::span<const std::size_t> cases) const override {
        auto launch = reporting_launch(command_, probing_, probe::Dialect::lines);
        launch.command.argv.insert(launch.command.argv.end(), {"--states", probe::input_path});
        launch.input = fmt::to_string(fmt::join(cases, "\n"));
        ExpectedCases expected;
        for (const auto index : cases) expected.add(names_[index], index);
        return {std::move(launch), std::make_unique<EventDecoder>(std::move(expected)), probing_ == Probing::on};
    }

private:
    Command command_;
    Probing probing_ = Probing::off;
    std::vector<std::string> names_;
};

} // namespace

bool is_gputest_bench(const Executable& executable) {
    return executable.mentions({"This program holds benchmarks written with gputest."});
}

std::unique_ptr<Adapter> make_gputest_bench_adapter(AdapterInput input) {
    return std::make_unique<GputestBenchAdapter>(std::move(input.command));
}

} // namespace testd
