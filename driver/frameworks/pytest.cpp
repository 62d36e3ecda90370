// Each child's input is a line of JSON with its role:
//
//   list   Collect, list the cases, and wait for another line.
//   wait   Collect, and wait for another line.
//   whole  Run all the cases, and end the session.
//   part   Run some cases, and end as a session does, but leave what sums up the suite to the closer.
//   aside  Rerun a case, and write none of the session's files.
//   close  Run nothing, replay the others' reports from the journal, and end the session.

#include "frameworks/pytest.hpp"

#include "frameworks/pytest_stream.hpp"
#include "model/text.hpp"

#include <fcntl.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <random>

namespace testd {
namespace {

using Json = nlohmann::json;

constexpr std::string_view listing_end = "{\"event\":\"listed\"}\n";
constexpr const char* plugin_name = "gpu_testd_pytest";

/// An installer may have given the script -E, with which Python would not find the plugin.
std::vector<std::string> pytest_program(const Environment& environment) {
    const auto search_path = environment.find("PATH");
    const auto script = find_program("pytest", search_path != environment.end() ? search_path->second : "");
    const auto words = interpreter_of(script ? read_file(*script) : "");
    if (words.size() != 2 || words[1] != "-E") return {"pytest"};
    return {words[0], *script};
}

std::string as_line(const Json& order) { return order.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n"; }

class PytestAdapter final : public Adapter, public Sessions {
public:
    explicit PytestAdapter(AdapterInput input)
        : command_(std::move(input.command)), may_fork_(input.suite.launcher.empty()) {
        const auto& python = input.suite.python;
        auto& argv = command_.argv;
        if (input.suite.is_bare) argv.erase(argv.begin());
        argv.insert_range(argv.begin(), python.empty() ? pytest_program(command_.environment)
                                                       : std::vector<std::string>{python, "-m", "pytest"});
        fcntl(journal_.get(), F_SETFL, O_APPEND);
    }

    Sessions* sessions() override { return this; }

    void arrange(std::optional<bool> split, std::size_t lanes) override {
        auto& environment = command_.environment;
        Json added;
        const auto add = [&](const char* name, const char* separator, const std::string& item) {
            auto& list = environment[name];
            list += (list.empty() ? "" : separator) + item;
            added.push_back(Json::array({name, separator}));
        };
        add("PYTHONPATH", ":", std::filesystem::path(helper_path(plugin_name)).parent_path());
        add("PYTEST_PLUGINS", ",", fmt::format("{}.entry", plugin_name));
        // As random as under pytest, but every child must find a set of strings in the same order.
        if (!environment.contains("PYTHONHASHSEED")) add("PYTHONHASHSEED", ":", std::to_string(std::random_device()()));
        environment["GPU_TESTD_PYTEST"] = as_line({{"added", added},
                                                   {"split", split ? Json(*split) : Json()},
                                                   {"lanes", lanes},
                                                   {"keeper", helper_path("gpu-testd-keeper")}});
    }

    [[nodiscard]] std::optional<Launch> listing(Probing probing) const override {
        auto launch = launch_for({{"role", "list"}}, probing, 0);
        if (workers_ == 0 && may_fork_) launch.shared.push_back({forks_.theirs.get(), probe::fork_requests_fd});
        return launch;
    }

    bool finds_controller(std::string_view report) override {
        if (workers_ > 0 || !report.contains(R"({"event":"controls")")) return false;
        const auto listing = read_pytest_listing(report);
        workers_ = listing.workers;
        has_copy_ = listing.has_copy;
        memory_.needs_closing = workers_ > 0;
        return workers_ > 0;
    }

    [[nodiscard]] bool listing_waits(std::string_view report) const override { return report.ends_with(listing_end); }

    std::optional<std::vector<Case>> read_listing(const ListingOutput& output) override {
        if (!output.report.ends_with(listing_end)) return std::nullopt;
        auto listing = read_pytest_listing(output.report);
        probing_ = output.probed ? Probing::on : Probing::off;
        for (auto& each : listing.cases) each.alone = !output.probed;
        forks_.theirs = {};
        has_copy_ = listing.has_copy;
        start_time_ = listing.start_time;
        case_count_ = listing.cases.size();
        problem_ = std::move(listing.problem);
        pinning_args_ = std::move(listing.pinning_args);
        return std::move(listing.cases);
    }

    [[nodiscard]] std::optional<Problem> listing_problem() const override { return problem_; }
    [[nodiscard]] Duration selection_time() const override { return start_time_; }
    [[nodiscard]] std::vector<std::string> pinning_args() const override { return pinning_args_; }
    [[nodiscard]] std::size_t workers() const override { return workers_; }
    [[nodiscard]] bool needs_closing() const override { return memory_.needs_closing; }
    [[nodiscard]] Launch spare() const override { return launch_for({{"role", "wait"}}, probing_, 0); }

    [[nodiscard]] std::string portion(std::span<const std::size_t> cases) const override {
        return as_line({{"cases", cases}, {"broken", memory_.broken_fixtures}});
    }

    [[nodiscard]] BatchLaunch batch(std::span<const std::size_t> cases) const override { return describe({cases}); }

    BatchLaunch launch(const Errand& errand) override {
        // An explanation or a diagnosis writes none of the session's reports, so it needs no closing.
        if (errand.purpose != Purpose::explanation && errand.purpose != Purpose::diagnosis)
            memory_.needs_closing = errand.purpose != Purpose::closing;
        return describe(errand);
    }

private:
    [[nodiscard]] std::string_view role_of(const Errand& errand) const {
        switch (errand.purpose) {
        case Purpose::first: return errand.is_all && workers_ == 0 ? "whole" : "part";
        case Purpose::replay:
        case Purpose::end_check: return "part";
        case Purpose::closing: return "close";
        default: return "aside";
        }
    }

    [[nodiscard]] BatchLaunch describe(const Errand& errand) const {
        const auto role = role_of(errand);
        const auto purpose = errand.purpose;
        const Json order{{"role", role},
                         {"cases", errand.cases},
                         {"pulls", errand.pulls},
                         {"records", purpose != Purpose::explanation && purpose != Purpose::diagnosis &&
                                         purpose != Purpose::end_check},
                         {"broken", purpose == Purpose::first ? Json(memory_.broken_fixtures) : Json::array()}};
        return {launch_for(order, probing_, errand.slot),
                make_pytest_decoder(case_count_, role == "whole" || role == "close", memory_),
                probing_ == Probing::on || errand.cases.empty()};
    }

    [[nodiscard]] Launch launch_for(Json order, Probing probing, std::size_t slot) const {
        if (workers_ > 0 && order["role"] != "close") order["slot"] = slot;
        auto launch = reporting_launch(command_, probing, probe::Dialect::lines);
        launch.input = as_line(order);
        launch.captures = true;
        launch.shared = {{journal_.get(), probe::journal_fd}};
        launch.copy = has_copy_ ? &forks_.ours : nullptr;
        launch.copy_environment = &command_.environment;
        return launch;
    }

    Command command_;
    bool may_fork_; ///< A rank must be its launcher's own child.
    Fd journal_ = make_memory_file("");
    Ends forks_ = make_socket_pair(SOCK_SEQPACKET);
    Probing probing_ = Probing::off;
    std::size_t case_count_ = 0;
    std::size_t workers_ = 0;
    bool has_copy_ = false;
    Duration start_time_{};
    std::optional<Problem> problem_;
    std::vector<std::string> pinning_args_;
    mutable PytestMemory memory_; ///< The decoders add to it.
};

} // namespace

std::unique_ptr<Adapter> make_pytest_adapter(AdapterInput input) {
    return std::make_unique<PytestAdapter>(std::move(input));
}

} // namespace testd
