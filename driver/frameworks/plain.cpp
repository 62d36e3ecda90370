#include "frameworks/plain.hpp"

namespace testd {
namespace {

constexpr int usual_skip_code = 77;

class WholeProgramDecoder final : public Decoder {
public:
    explicit WholeProgramDecoder(const ExitReader& read) : read_(&read) {}

    CaseReport end_case() override { return report_; }

    void finish(const Exit& exit, std::string_view output) override {
        report_ = (*read_)(exit, output);
        report_.progress = exit.signal == 0 ? CaseReport::Progress::decided : CaseReport::Progress::unfinished;
        findings.complete = true;
        findings.explains_exit_code = true;
    }

private:
    const ExitReader* read_;
    CaseReport report_;
};

class WholeProgramAdapter final : public Adapter {
public:
    WholeProgramAdapter(AdapterInput input, ExitReader read, Stdout destination)
        : name_(input.suite.name), read_(std::move(read)),
          launch_{.command = std::move(input.command), .stdout_is_report = destination == Stdout::report} {
        if (input.executable.takes_preload()) launch_.probe = whole_program(input.executable);
    }

    [[nodiscard]] std::optional<Launch> listing(Probing /*probing*/) const override { return std::nullopt; }

    std::optional<std::vector<Case>> read_listing(const ListingOutput& /*output*/) override {
        return std::vector<Case>{{.name = name_, .alone = true}};
    }

    [[nodiscard]] BatchLaunch batch(std::span<const std::size_t> /*cases*/) const override {
        return {.launch = launch_, .decoder = std::make_unique<WholeProgramDecoder>(read_), .announces_cases = false};
    }

private:
    std::string name_;
    ExitReader read_;
    Launch launch_;
};

} // namespace

std::unique_ptr<Adapter> make_whole_program_adapter(AdapterInput input, ExitReader read, Stdout destination) {
    return std::make_unique<WholeProgramAdapter>(std::move(input), std::move(read), destination);
}

std::unique_ptr<Adapter> make_plain_adapter(AdapterInput input) {
    const auto& rules = input.suite.rules;
    const auto skip_code = !rules.skip_code && rules.exit_77_skips ? std::optional(usual_skip_code) : rules.skip_code;
    const auto read = [skip_code, pass_code = rules.pass_code](const Exit& exit, std::string_view /*output*/) {
        if (exit.code == pass_code) return CaseReport{.status = Status::passed, .log_gives_reason = true};
        return CaseReport{.status = exit.code == skip_code ? Status::skipped : Status::failed,
                          .message = exit.describe(),
                          .log_gives_reason = true};
    };
    return make_whole_program_adapter(std::move(input), read, Stdout::log);
}

} // namespace testd
