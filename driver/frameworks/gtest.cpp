#include "frameworks/gtest.hpp"

#include "frameworks/gtest_report.hpp"
#include "frameworks/gtest_stream.hpp"
#include "model/error.hpp"
#include "model/text.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <random>
#include <unordered_map>

namespace testd {
namespace {

/// A filter has no escapes. The letters that mean something in it can only be matched by a wildcard.
std::string pattern_for(std::string name) {
    std::ranges::replace_if(name, [](char letter) { return std::string_view(":-*\n").contains(letter); }, '?');
    return name;
}

/// For each case whose filter pattern also matches other cases: all the cases that it matches.
std::unordered_map<std::size_t, std::vector<std::size_t>> find_overlaps(const std::vector<Case>& cases) {
    // Patterns with their wildcards in the same places are compared in one pass.
    std::map<std::string, std::vector<std::size_t>> by_shape;
    std::map<std::size_t, std::vector<std::size_t>> by_size;
    for (std::size_t index = 0; index < cases.size(); ++index) {
        auto shape = pattern_for(cases[index].name);
        std::ranges::replace_if(shape, [](char letter) { return letter != '?'; }, '.');
        by_size[shape.size()].push_back(index);
        by_shape[std::move(shape)].push_back(index);
    }
    std::unordered_map<std::size_t, std::vector<std::size_t>> overlaps;
    for (const auto& [shape, owners] : by_shape) {
        std::unordered_map<std::string, std::vector<std::size_t>> matched;
        for (const auto index : by_size[shape.size()]) {
            auto masked = cases[index].name;
            std::ranges::transform(masked, shape, masked.begin(),
                                   [](char own, char mask) { return mask == '?' ? mask : own; });
            matched[std::move(masked)].push_back(index);
        }
        for (const auto index : owners) {
            const auto& all = matched[pattern_for(cases[index].name)];
            if (all.size() > 1) overlaps[index] = all;
        }
    }
    return overlaps;
}

/// The arguments, with the lines of each flag file in its place.
std::vector<std::string> flags_of(const Command& command) {
    constexpr std::string_view flag = "--gtest_flagfile=";
    std::vector<std::string> flags;
    for (const auto& arg : command.argv) {
        const auto text =
            arg.starts_with(flag) ? read_file(std::filesystem::path(command.directory) / arg.substr(flag.size())) : arg;
        for (const auto line : split(text, '\n')) flags.emplace_back(line);
    }
    return flags;
}

/// A threadsafe death test starts the program again with its name for a filter, which these letters break.
bool is_unspellable(std::string_view name) { return name.find_first_of(":-") != std::string_view::npos; }

bool runs_disabled_cases(const Command& command) {
    const auto variable = command.environment.find("GTEST_ALSO_RUN_DISABLED_TESTS");
    bool runs = variable != command.environment.end() && variable->second != "0";
    for (const std::string_view arg : flags_of(command)) {
        constexpr std::string_view flag = "--gtest_also_run_disabled_tests";
        if (arg.starts_with(flag)) runs = arg.find_first_of("0fF", flag.size()) != flag.size() + 1;
    }
    return runs;
}

/// From --gtest_repeat, which outranks its variable.
int repetitions(const Command& command) {
    constexpr std::string_view flag = "--gtest_repeat=";
    const auto variable = command.environment.find("GTEST_REPEAT");
    auto count = variable != command.environment.end() ? variable->second : "";
    for (const auto& arg : flags_of(command)) {
        if (arg.starts_with(flag)) count = arg.substr(flag.size());
    }
    return parse_number<int>(count).value_or(1);
}

class GtestAdapter final : public Adapter {
public:
    explicit GtestAdapter(AdapterInput input)
        : command_(std::move(input.command)),
          probe_{.dialect = probe::Dialect::gtest,
                 .is_skipped_address = input.executable.function_address(probe::gtest_is_skipped_symbol),
                 .modified_ns = input.executable.modified_ns()},
          merges_(!input.suite.entries.empty()), rounds_(repetitions(command_)) {
        if (rounds_ < 0) throw UsageError(input.suite.name + " would never end: its --gtest_repeat is negative");
        const auto flags = flags_of(command_);
        const auto has = [&](std::string_view flag, const char* variable) {
            return command_.environment.contains(variable) ||
                   std::ranges::any_of(flags, [&](const std::string& each) { return each.starts_with(flag); });
        };
        may_have_properties_ = !has("--gtest_output", "GTEST_OUTPUT") &&
                               !command_.environment.contains("XML_OUTPUT_FILE") &&
                               input.executable.mentions({"RecordProperty"});
        // Every child, every rank and a later run must shuffle alike.
        constexpr unsigned seeds = 99'999;
        if (has("--gtest_shuffle", "GTEST_SHUFFLE") && !has("--gtest_random_seed", "GTEST_RANDOM_SEED"))
            pinned_ = {fmt::format("--gtest_random_seed={}", 1 + (std::random_device()() % seeds))};
        command_.argv.append_range(pinned_);
    }

    [[nodiscard]] std::optional<Launch> listing(Probing probing) const override {
        auto launch = base_launch(probing);
        launch.command.argv.emplace_back("--gtest_list_tests");
        ask_for_report(launch);
        return launch;
    }

    std::optional<std::vector<Case>> read_listing(const ListingOutput& output) override {
        const auto report = read_gtest_report(output.report);
        if (!report) return std::nullopt;
        probing_ = output.probed ? Probing::on : Probing::off;
        tells_skips_ = output.tells_skips;

        const bool runs_disabled = runs_disabled_cases(command_);
        std::vector<Case> cases;
        for (const auto& listed : report->cases) {
            const bool disabled = listed.disabled && !runs_disabled;
            cases.push_back(
                {.name = listed.name,
                 .disabled = disabled ? "disabled" : "",
                 .ambiguous = !output.probed || (is_unspellable(listed.name) && listed.name.contains("Death"))});
            names_.push_back(listed.name);
            enabled_count_ += disabled ? 0 : 1;
        }
        overlaps_ = find_overlaps(cases);
        for (const auto& [index, all] : overlaps_) cases[index].ambiguous = true;
        return cases;
    }

    [[nodiscard]] BatchLaunch batch(std::span<const std::size_t> cases) const override {
        auto launch = base_launch(probing_);
        // The default style forks, and CUDA does not work in the fork once an earlier case has used it.
        if (merges_ && cases.size() > 1) launch.command.environment.emplace("GTEST_DEATH_TEST_STYLE", "threadsafe");
        // With no filter of ours the child selects what it listed, at no cost.
        if (cases.size() != enabled_count_) select(launch, cases);
        // Ask for the XML report only if it is needed: for properties, or to tell skips from failures when the probe
        // cannot. It shows only the last round of --gtest_repeat, so it cannot do the latter for several rounds.
        if (tells_skips_ ? may_have_properties_ : rounds_ == 1 || probing_ == Probing::off) ask_for_report(launch);

        ExpectedCases expected;
        const auto overlap = cases.size() == 1 ? overlaps_.find(cases.front()) : overlaps_.end();
        for (const auto index : overlap != overlaps_.end() ? std::span(overlap->second) : cases) {
            expected.add(names_[index], index);
        }
        if (probing_ == Probing::off) {
            return {std::move(launch), make_gtest_report_decoder(std::move(expected), cases.front()), false};
        }
        return {std::move(launch), make_gtest_stream_decoder(std::move(expected), names_), true,
                static_cast<std::size_t>(std::max(rounds_, 1))};
    }

    [[nodiscard]] std::vector<std::string> pinning_args() const override { return pinned_; }

private:
    [[nodiscard]] Launch base_launch(Probing probing) const {
        Launch launch{.command = command_};
        if (probing == Probing::on) {
            launch.probe = probe_;
            // A variable, unlike a flag, can be kept from the children of death tests.
            launch.command.environment[probe::gtest_stream_variable] = probe::gtest_stream_target;
        }
        return launch;
    }

    static void ask_for_report(Launch& launch) {
        launch.command.argv.push_back(fmt::format("--gtest_output=xml:{}", probe::output_path));
    }

    void select(Launch& launch, std::span<const std::size_t> cases) const {
        std::string flag = "--gtest_filter=";
        for (const auto index : cases) flag += pattern_for(names_[index]) + ":";
        flag.pop_back();
        if (flag.size() > max_filter_argument) {
            launch.input = std::exchange(flag, fmt::format("--gtest_flagfile={}", probe::input_path));
        }
        launch.command.argv.push_back(std::move(flag));

        // The listing was sharded already.
        launch.command.environment.erase("GTEST_TOTAL_SHARDS");
        launch.command.environment.erase("GTEST_SHARD_INDEX");
        std::erase_if(launch.command.argv, [](const std::string& arg) {
            return arg.starts_with("--gtest_total_shards") || arg.starts_with("--gtest_shard_index");
        });
    }

    Command command_;
    std::vector<std::string> pinned_;
    bool may_have_properties_ = false;
    ProbeSettings probe_;
    bool merges_;
    int rounds_;
    Probing probing_ = Probing::off;
    bool tells_skips_ = false;
    std::vector<std::string> names_;
    std::size_t enabled_count_ = 0;
    std::unordered_map<std::size_t, std::vector<std::size_t>> overlaps_;
};

} // namespace

bool is_gtest(const Executable& executable) {
    // Its help text when it is linked in, or else the calls that a suite makes into it.
    return executable.mentions({"This program contains tests written using Google Test",
                                "_ZN7testing8internal23MakeAndRegisterTestInfo", "_ZN7testing8UnitTest3RunEv",
                                "libgtest_main", "libgmock_main"});
}

bool has_gtest_cases(const Executable& executable) {
    // The types of their factories, or without run-time type information, their bodies.
    return executable.mentions(
               {"N7testing8internal15TestFactoryImplI", "N7testing8internal24ParameterizedTestFactoryI"}) ||
           executable.find_function([](std::string_view name) {
               return name.ends_with("8TestBodyEv") && !name.starts_with("_ZN7testing");
           }) != 0;
}

std::unique_ptr<Adapter> make_gtest_adapter(AdapterInput input) {
    return std::make_unique<GtestAdapter>(std::move(input));
}

} // namespace testd
