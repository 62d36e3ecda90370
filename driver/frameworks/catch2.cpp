#include "frameworks/catch2.hpp"

#include "frameworks/catch2_spec.hpp"
#include "frameworks/catch2_stream.hpp"
#include "frameworks/xml_fragment.hpp"
#include "model/text.hpp"
#include "process/random.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

enum class Version : bool { v2, v3 };

// Bazel's variables, which outrank Catch2 v3's command line.
constexpr const char* bazel_filter = "TESTBRIDGE_TEST_ONLY";
constexpr const char* bazel_shards = "TEST_TOTAL_SHARDS";

std::optional<std::vector<std::string>> read_v3_listing(std::string_view xml, std::vector<Catch2Marks>& marks) {
    if (!xml.contains("</MatchingTests>") && !xml.contains("<MatchingTests/>")) return std::nullopt;
    // A `main` that runs the session twice lists twice.
    xml = xml.substr(0, xml.find("</MatchingTests>"));
    // A case at a time, since the tree of a long list would take several times its size.
    std::vector<std::string> names;
    for (auto start = xml.find("<TestCase>"); start != std::string_view::npos;) {
        const auto next = xml.find("<TestCase>", start + 1);
        pugi::xml_document document;
        const auto node = parse_fragment(document, xml.substr(start, next - start));
        start = next;
        names.emplace_back(node.child_value("Name"));
        marks.push_back({node.child_value("Tags"), node.child("SourceInfo").child_value("Line")});
    }
    return names;
}

/// v2 lists only to stdout, as "NAME\t@FILE:LINE". Other output does not end its lines that way.
std::optional<std::vector<std::string>> read_v2_listing(const ListingOutput& output, const Executable& executable) {
    std::vector<std::string> names;
    std::string name;
    for (const auto line : split(output.log, '\n')) {
        const auto place = line.rfind("\t@");
        if (place == std::string_view::npos || !parse_number<unsigned>(line.substr(line.rfind(':') + 1))) {
            // The probe cut off what came before the list, so this is a part of a name.
            if (output.probed) name += std::string(line) + "\n";
            continue;
        }
        name += line.substr(0, place);
        // Before the first name, a `main` may still have printed.
        if (names.empty() && !executable.mentions({name})) name = line.substr(0, place);
        if (name.starts_with("\"#") && name.ends_with('"')) name = name.substr(1, name.size() - 2);
        names.push_back(std::exchange(name, {}));
    }
    // Its exit code is the number of cases.
    if (names.empty() && !(output.exit.clean() && (output.probed || output.log.empty()))) return std::nullopt;
    return names;
}

/// One of Catch2 v3's shards: part `index` of its list, when that is cut into `count` nearly equal parts. Selecting a
/// shard is much quicker than selecting its cases by name.
struct Block {
    std::size_t count = 1;
    std::size_t index = 0;

    [[nodiscard]] std::size_t start(std::size_t total) const {
        return (index * (total / count)) + std::min(index, total % count);
    }
    [[nodiscard]] std::size_t end(std::size_t total) const { return Block{count, index + 1}.start(total); }
};

/// The longest block that lies within `neighbours`. There is always one with about half of them, or more.
Block block_within(std::span<const std::size_t> neighbours, std::size_t total) {
    for (Block block{.count = (total / (neighbours.size() + 1)) + 1};; ++block.count) {
        const auto near = neighbours.front() / ((total / block.count) + 1);
        for (block.index = near; block.index < block.count && block.end(total) <= neighbours.back() + 1;
             ++block.index) {
            if (block.start(total) >= neighbours.front()) return block;
        }
    }
}

std::span<const std::size_t> longest_run_of_neighbours(std::span<const std::size_t> cases) {
    auto longest = cases.first(0);
    for (std::size_t start = 0, end = 1; end <= cases.size(); ++end) {
        if (end < cases.size() && cases[end] == cases[end - 1] + 1) continue;
        if (end - start > longest.size()) longest = cases.subspan(start, end - start);
        start = end;
    }
    return longest;
}

class Catch2Adapter final : public Adapter {
public:
    Catch2Adapter(AdapterInput input, Version version)
        : command_(std::move(input.command)), executable_(input.executable), version_(version) {
        auto& argv = command_.argv;
        if (version == Version::v2) argv = without_catch2_options(argv, {"-r", "--reporter", "-o", "--out"});
        // v3 shuffles by default, and seeds each process anew. A rerun has to meet the same order and the same data.
        if (!has_catch2_option(argv, "--order")) argv.insert(argv.end(), {"--order", "decl"});
        if (!has_fixed_catch2_seed(argv) && (version == Version::v3 || has_catch2_option(argv, "--rng-seed"))) {
            argv = without_catch2_options(argv, {"--rng-seed"});
            seed_ = {"--rng-seed", std::to_string(std::stoul(random_hex().substr(0, 7), nullptr, 16))};
            argv.insert(argv.end(), seed_.begin(), seed_.end());
        }
        // Under --nothrow, Catch2 leaves out [!throws] cases only if it has a test spec. Batches have one, so the
        // listing needs one too.
        if (!has_selection() && (has_catch2_option(argv, "-e") || has_catch2_option(argv, "--nothrow")))
            argv.insert(argv.begin() + 1, "~[.]");
        // Passing assertions would only crowd out the failures.
        if (!has_catch2_option(argv, "-r") && !has_catch2_option(argv, "--reporter"))
            argv = without_catch2_options(argv, {"-s", "--success"});
        // Each child would write over Bazel's report.
        command_.environment.erase("XML_OUTPUT_FILE");
        if (version == Version::v3) {
            // A project's fail patterns are written for the console's words.
            if (!input.suite.rules.fail_patterns.empty() && !has_catch2_option(argv, "-r") &&
                !has_catch2_option(argv, "--reporter"))
                argv.insert(argv.end(), {"--reporter", "console"});
            argv.insert(argv.end(), {"--reporter", fmt::format("xml::out={}", probe::output_path)});
        } else {
            argv.insert(argv.end(), {"--reporter", "xml", "--out", probe::output_path});
        }
    }

    [[nodiscard]] std::optional<Launch> listing(Probing probing) const override {
        auto launch = reporting_launch(command_, probing, probe::Dialect::xml);
        auto& argv = launch.command.argv;
        if (version_ == Version::v3) {
            argv.emplace_back("--list-tests");
        } else {
            argv = without_catch2_options(argv, {"-v", "--verbosity", "-r", "--reporter"});
            argv.insert(argv.end(), {"--list-test-names-only", "--verbosity", "high"});
        }
        return launch;
    }

    std::optional<std::vector<Case>> read_listing(const ListingOutput& output) override {
        auto names =
            version_ == Version::v3 ? read_v3_listing(output.report, marks_) : read_v2_listing(output, executable_);
        if (!names) return std::nullopt;
        probing_ = output.probed ? Probing::on : Probing::off;
        names_ = std::move(*names);
        marks_.resize(names_.size());
        overlaps_ = find_catch2_overlaps(names_);
        std::vector<Case> cases;
        cases.reserve(names_.size());
        for (const auto& name : names_) {
            cases.push_back({.name = name, .ambiguous = !output.probed || overlaps_.contains(cases.size())});
        }
        return cases;
    }

    [[nodiscard]] std::span<const std::size_t> quick_part(std::span<const std::size_t> cases) const override {
        const auto neighbours = longest_run_of_neighbours(cases);
        if (!is_slow_to_name(neighbours.size() / 2)) return cases;
        const auto block = block_within(neighbours, names_.size());
        const auto start = block.start(names_.size());
        return neighbours.subspan(start - neighbours.front(), block.end(names_.size()) - start);
    }

    [[nodiscard]] BatchLaunch batch(std::span<const std::size_t> cases) const override {
        auto launch = reporting_launch(command_, probing_, probe::Dialect::xml);
        const bool is_everything = cases.size() == names_.size();
        const auto block = is_everything ? std::nullopt : as_block(cases);
        if (block) {
            ask_for(*block, launch);
        } else if (!is_everything) {
            select(launch, cases);
        }

        auto running = cases;
        if (const auto overlap = overlaps_.find(cases.front());
            !block && !is_everything && overlap != overlaps_.end()) {
            const auto& all = overlap->second;
            if (version_ == Version::v2) {
                running = all;
            } else {
                // A shard picks one case from those that the filter cannot tell apart.
                const auto position = std::ranges::find(all, cases.front()) - all.begin();
                ask_for({all.size(), static_cast<std::size_t>(position)}, launch);
            }
        }
        ExpectedCases expected;
        for (const auto index : running) expected.add(catch2_key(names_[index], marks_[index]), index);
        return {std::move(launch), make_catch2_decoder(std::move(expected), cases.front(), version_ == Version::v3),
                probing_ == Probing::on};
    }

    [[nodiscard]] Duration selection_time() const override {
        const auto pairs = version_ == Version::v2 ? std::ssize(names_) * std::ssize(names_) / 2 : 0;
        return pairs * std::chrono::nanoseconds(100);
    }

    [[nodiscard]] std::string entry_key(std::string_view name) const override { return catch2_key(name); }

    [[nodiscard]] std::vector<std::string> pinning_args() const override { return seed_; }

private:
    /// Catch2 tries every name on every case, which takes a tenth of a second for a million pairs.
    [[nodiscard]] bool is_slow_to_name(std::size_t count) const {
        constexpr std::size_t most_pairs = 1'000'000;
        constexpr std::size_t least_block = 10;
        return takes_blocks() && count >= least_block && count * names_.size() > most_pairs;
    }

    [[nodiscard]] bool takes_blocks() const {
        return version_ == Version::v3 && !has_catch2_option(command_.argv, "--shard-count") &&
               !command_.environment.contains(bazel_shards);
    }

    [[nodiscard]] bool has_selection() const {
        return without_catch2_selection(command_.argv) != command_.argv || command_.environment.contains(bazel_filter);
    }

    [[nodiscard]] std::optional<Block> as_block(std::span<const std::size_t> cases) const {
        const auto total = names_.size();
        if (takes_blocks() && overlaps_.contains(cases.front())) return Block{total, cases.front()};
        if (!is_slow_to_name(cases.size()) || cases.back() - cases.front() >= cases.size()) return std::nullopt;
        const auto block = block_within(cases, total);
        return block.end(total) - block.start(total) == cases.size() ? std::optional(block) : std::nullopt;
    }

    static void ask_for(Block block, Launch& launch) {
        auto& argv = launch.command.argv;
        argv.insert(argv.end(),
                    {"--shard-count", std::to_string(block.count), "--shard-index", std::to_string(block.index)});
    }

    void select(Launch& launch, std::span<const std::size_t> cases) const {
        auto& argv = launch.command.argv;
        // A name selects hidden cases too. They were not listed unless the user selected cases.
        const bool is_whole = !has_selection();
        for (const auto index : cases) {
            // Adding the case's tags keeps out cases of the same name that the user's spec had left out. Not for an
            // overlap, whose case is then picked by its position among all that the name selects.
            const auto& tags = marks_[index].tags;
            const bool can_narrow = !overlaps_.contains(index) && tags.find_first_of(",\\\n") == std::string::npos;
            launch.input +=
                catch2_spec(names_[index]) + (is_whole ? "~[.]" : "") + (!is_whole && can_narrow ? tags : "") + "\n";
        }
        argv = without_catch2_selection(argv);
        for (const auto* name : {bazel_filter, bazel_shards, "TEST_SHARD_INDEX"})
            launch.command.environment.erase(name);
        argv.insert(argv.end(), {"--input-file", probe::input_path});
    }

    Command command_;
    Executable executable_;
    Version version_;
    Probing probing_ = Probing::off;
    std::vector<std::string> seed_;
    std::vector<std::string> names_;
    std::vector<Catch2Marks> marks_;
    Catch2Overlaps overlaps_;
};

} // namespace

// Each is known by a type that it links in, by a line of its help, or by the call that registers a case.

bool is_catch2(const Executable& executable) {
    return executable.mentions({"N5Catch14IEventListenerE", "split the tests to execute into this many groups",
                                "_ZN5Catch7AutoRegC1ENS_6Detail10unique_ptr", "libCatch2.so", "libCatch2Main.so"});
}

bool is_catch2_v2(const Executable& executable) {
    return executable.mentions({"N5Catch18IStreamingReporterE", "list all/matching test cases names only",
                                "_ZN5Catch7AutoRegC1EPNS_12ITestInvoker"});
}

std::unique_ptr<Adapter> make_catch2_adapter(AdapterInput input) {
    const bool is_v2 = !is_catch2(input.executable) && is_catch2_v2(input.executable);
    return std::make_unique<Catch2Adapter>(std::move(input), is_v2 ? Version::v2 : Version::v3);
}

std::unique_ptr<Adapter> make_catch2_v2_adapter(AdapterInput input) {
    return std::make_unique<Catch2Adapter>(std::move(input), Version::v2);
}

} // namespace testd
