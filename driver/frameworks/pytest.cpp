#include "frameworks/pytest.hpp"

#include "frameworks/capped_log.hpp"
#include "model/text.hpp"

#include <nlohmann/json.hpp>

#include <filesystem>

namespace testd {
namespace {

using Json = nlohmann::json;

constexpr std::string_view listing_end = "{\"event\":\"listed\"}\n";

std::string text(const Json& object, const char* key) {
    const auto found = object.find(key);
    return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

/// The end of a process can cut a line short. Such a line is passed over.
void for_each_event(std::string_view lines, const auto& handle) {
    for (const auto line : split(lines, '\n')) {
        try {
            const auto event = Json::parse(line);
            handle(text(event, "event"), event);
        } catch (const Json::exception&) {
            continue;
        }
    }
}

CaseReport read_end(const Json& event) {
    CaseReport report{.progress = CaseReport::Progress::decided,
                      .status = from_name<Status>(text(event, "status")).value_or(Status::failed),
                      .message = text(event, "message"),
                      .output = text(event, "output")};
    if (const auto note = text(event, "note"); !note.empty()) report.notes.push_back(note);
    for (const auto& failure : event.value("failures", Json::array())) {
        report.failures.add(
            {.file = text(failure, "file"), .line = failure.value("line", 0), .message = text(failure, "message")});
    }
    return report;
}

class PytestDecoder final : public Decoder {
public:
    explicit PytestDecoder(ExpectedCases expected) : expected_(std::move(expected)) {}

    void feed(std::string_view bytes, probe::Skipping /*skipping*/) override {
        unread_ += bytes;
        if (!unread_.ends_with('\n')) return;
        for_each_event(std::exchange(unread_, {}), [this](const std::string& kind, const Json& event) {
            in_setup_ = kind == "shared" && text(event, "status") == name_of(Status::not_run);
            if (kind == "start") {
                name_ = text(event, "name");
                report_ = {};
            } else if (kind == "end" || kind == "shared") {
                // The second holds only if the process ends in a shared fixture, which is no fault of the case.
                report_ = read_end(event);
            } else if (kind == "own") {
                report_ = {};
            } else if (kind == "problem") {
                const auto problem_kind = from_name<ProblemKind>(text(event, "kind")).value_or(ProblemKind::setup);
                findings.problems.push_back(
                    {.kind = problem_kind, .message = text(event, "message"), .log = capped(text(event, "output"))});
            } else if (kind == "done") {
                findings.complete = true;
                findings.explains_exit_code = event.value("explains_exit_code", false);
            }
        });
    }

    std::optional<std::size_t> begin_case() override { return expected_.take(name_); }
    CaseReport end_case() override { return report_; }
    void finish(const Exit& /*exit*/, std::string_view output) override { feed(output, probe::Skipping::unknown); }
    [[nodiscard]] bool in_setup() const override { return in_setup_; }

private:
    ExpectedCases expected_;
    std::string unread_;
    std::string name_;
    CaseReport report_;
    bool in_setup_ = false;
};

/// An installer may have given the script -E, with which Python would not find the plugin.
std::vector<std::string> pytest_program(const Environment& environment) {
    const auto search_path = environment.find("PATH");
    const auto script = find_program("pytest", search_path != environment.end() ? search_path->second : "");
    const auto text = script ? read_file(*script) : "";
    const auto line = first_line(text);
    if (!script || !line.starts_with("#!") || !line.ends_with(" -E")) return {"pytest"};
    return {std::string(trim(line.substr(2, line.rfind(' ') - 2))), *script};
}

class PytestAdapter final : public Adapter {
public:
    explicit PytestAdapter(Command command) : command_(std::move(command)) {
        static const auto folder = std::filesystem::path(helper_path("gpu_testd_pytest.py")).parent_path().string();
        auto program = pytest_program(command_.environment);
        program.insert(program.end(), {"-p", "gpu_testd_pytest"});
        command_.argv.insert(command_.argv.begin(), program.begin(), program.end());
        // With pytest's own capture, what a case printed would die with its process.
        command_.argv.insert(command_.argv.end(), {"--capture=no", "--no-header", "--no-summary", "--color=no"});
        // Every child must collect the same cases in the same order, also from a set of strings.
        command_.environment.emplace("PYTHONHASHSEED", "0");
        auto& search_path = command_.environment["PYTHONPATH"];
        search_path += (search_path.empty() ? "" : ":") + folder;
    }

    [[nodiscard]] std::optional<Launch> listing(Probing probing) const override {
        auto launch = reporting_launch(command_, probing, probe::Dialect::lines);
        launch.may_run_cases = true;
        return launch;
    }

    [[nodiscard]] bool listing_waits(std::string_view report) const override { return report.ends_with(listing_end); }

    std::optional<std::vector<Case>> read_listing(const ListingOutput& output) override {
        if (!output.report.ends_with(listing_end)) return std::nullopt;
        probing_ = output.probed ? Probing::on : Probing::off;
        std::vector<Case> cases;
        for_each_event(output.report, [&](const std::string& kind, const Json& event) {
            if (kind == "case") {
                listed_.push_back({text(event, "name"), event.value("place", Json()).dump()});
                cases.push_back(
                    {.name = listed_.back().name, .disabled = text(event, "skip"), .alone = !output.probed});
            } else if (kind == "problem") {
                problem_ = {.kind = ProblemKind::listing,
                            .message = text(event, "message"),
                            .log = capped(text(event, "output"))};
            }
        });
        return cases;
    }

    [[nodiscard]] std::optional<Problem> listing_problem() const override { return problem_; }

    [[nodiscard]] BatchLaunch batch(std::span<const std::size_t> cases) const override {
        auto launch = reporting_launch(command_, probing_, probe::Dialect::lines);
        ExpectedCases expected;
        for (const auto index : cases) {
            expected.add(listed_[index].name, index);
            launch.input += (launch.input.empty() ? "[" : ",") + listed_[index].place;
        }
        launch.input += "]";
        return {std::move(launch), std::make_unique<PytestDecoder>(std::move(expected)), probing_ == Probing::on};
    }

private:
    struct Listed {
        std::string name;
        std::string place; ///< JSON by which the plugin finds it again.
    };

    Command command_;
    Probing probing_ = Probing::off;
    std::vector<Listed> listed_;
    std::optional<Problem> problem_;
};

} // namespace

std::unique_ptr<Adapter> make_pytest_adapter(AdapterInput input) {
    return std::make_unique<PytestAdapter>(std::move(input.command));
}

} // namespace testd
