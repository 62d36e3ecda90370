#include "frameworks/plain.hpp"

namespace testd {
namespace {

constexpr int skip_code = 77;

class PlainDecoder final : public Decoder {
public:
    CaseReport end_case() override {
        CaseReport report;
        if (exit_.signal != 0) return report;
        report.progress = CaseReport::Progress::decided;
        report.status = exit_.code == 0 ? Status::passed : Status::failed;
        if (exit_.code == skip_code) report.status = Status::skipped;
        if (exit_.code != 0) report.message = exit_.describe();
        report.log_gives_reason = true;
        return report;
    }

    void finish(const Exit& exit, std::string_view /*output*/) override {
        exit_ = exit;
        findings.complete = true;
        findings.explains_exit_code = true;
    }

private:
    Exit exit_;
};

class PlainAdapter final : public Adapter {
public:
    explicit PlainAdapter(AdapterInput input) : name_(input.suite.name), launch_{.command = std::move(input.command)} {
        if (input.executable.takes_preload()) launch_.probe = whole_program(input.executable);
    }

    [[nodiscard]] std::optional<Launch> listing(Probing /*probing*/) const override { return std::nullopt; }

    std::optional<std::vector<Case>> read_listing(const ListingOutput& /*output*/) override {
        return std::vector<Case>{{.name = name_, .alone = true}};
    }

    [[nodiscard]] BatchLaunch batch(std::span<const std::size_t> /*cases*/) const override {
        return {.launch = launch_, .decoder = std::make_unique<PlainDecoder>(), .announces_cases = false};
    }

private:
    std::string name_;
    Launch launch_;
};

} // namespace

std::unique_ptr<Adapter> make_plain_adapter(AdapterInput input) {
    return std::make_unique<PlainAdapter>(std::move(input));
}

} // namespace testd
