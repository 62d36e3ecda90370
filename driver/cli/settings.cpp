#include "cli/settings.hpp"

#include "model/error.hpp"
#include "model/text.hpp"
#include "projects/presets.hpp"
#include "projects/targets.hpp"

#include <fmt/ranges.h>

#include <filesystem>

namespace testd {
namespace {

namespace fs = std::filesystem;

const Option* find_option(const Subcommand& command, const std::string& name) {
    for (const auto& option : command.options | std::views::join) {
        if (std::ranges::contains(split(option.names, ','), "--" + name)) return &option;
    }
    return nullptr;
}

class Applier {
public:
    Applier(const Subcommand& chosen, const std::vector<Subcommand>& commands, std::set<const Option*> given,
            fs::path folder)
        : chosen_(&chosen), commands_(&commands), given_(std::move(given)), folder_(std::move(folder)) {}

    /// The first to set an option wins.
    void apply(const Setting& setting) try {
        const auto& name = setting.name;
        if (name == "server" || name == "report-to" || name == "pod-server")
            throw UsageError(fmt::format("a file in a checkout may not choose where a token is sent: give --{}", name));
        if (name == "profile" || name == "directory" || name == "from-run")
            throw UsageError(fmt::format("only a flag can give --{}", name));
        const auto has_it = [&](const Subcommand& command) {
            return command.takes_settings && find_option(command, name) != nullptr;
        };
        if (std::ranges::none_of(*commands_, has_it))
            throw UsageError(fmt::format("there is no option --{} (see gpu-testd run --help)", name));
        const auto* option = find_option(*chosen_, name);
        if (option != nullptr && given_.insert(option).second) take(*option, setting);
    } catch (const UsageError& error) {
        throw UsageError(fmt::format("{}: {}", setting.place, error.what()));
    }

private:
    void take(const Option& option, const Setting& setting) const {
        if (option.value.empty() != setting.truth.has_value() ||
            (setting.values.size() > 1 && option.times != Times::repeated))
            throw UsageError(fmt::format("{} takes {}", setting.name,
                                         option.value.empty() ? "true or false" : "one " + option.value));
        if (setting.truth == true) option.take("");
        for (const auto& value : setting.values) {
            const bool is_path = (option.value == "FILE" || option.value == "DIR" ||
                                  (option.value == "PROGRAM" && value.contains('/'))) &&
                                 value != "-";
            const auto word = option.choices.empty() ? value : lower_case(value);
            if (!option.choices.empty() && !std::ranges::contains(option.choices, word))
                throw UsageError(fmt::format("{} takes one of {}", setting.name, fmt::join(option.choices, ", ")));
            option.take(is_path ? (folder_ / value).string() : word);
        }
    }

    const Subcommand* chosen_;
    const std::vector<Subcommand>* commands_;
    std::set<const Option*> given_;
    fs::path folder_;
};

void apply_file(const Subcommand& chosen, const std::vector<Subcommand>& commands, std::set<const Option*> given,
                Options& options, bool is_upload) {
    auto& selection = options.request.selection;
    const auto& settings = selection.settings;
    auto manifest = settings_of(selection);
    const auto profile = lower_case(settings.profile);
    if (!profile.empty() && !manifest.profiles.contains(profile)) {
        throw UsageError(settings.file.empty()
                             ? fmt::format("--profile needs a {}, and none was found", manifest_name)
                             : fmt::format("{} has no [profile.{}]", settings.file, settings.profile));
    }
    auto all = manifest.profiles[profile];
    all.append_range(manifest.run);
    const auto folder = settings.file.empty() ? fs::path(selection.directory) : fs::path(settings.file).parent_path();
    Applier applier(chosen, commands, std::move(given), folder);
    const bool names_preset = !options.preset.empty();
    const auto apply_preset = [&](const fs::path& source) {
        require(!is_upload, R"(a preset needs its source folder, which an upload lacks: give "preset": "")");
        auto preset = read_test_preset(source, options.preset);
        for (const auto& setting : preset.settings) applier.apply(setting);
        selection.variables = std::move(preset.variables);
        if (selection.targets.empty()) selection.targets = {preset.build_folder};
    };
    if (names_preset) apply_preset(selection.directory);
    for (const auto& setting : all) applier.apply(setting);
    if (!names_preset && !options.preset.empty())
        apply_preset((fs::path(selection.directory) / settings.file).parent_path());
    // A rerun takes the latest run's targets, which mean nothing in an upload.
    const bool takes_latest = selection.rerun_failed && !is_upload;
    if (selection.targets.empty() && !takes_latest && !options.from_run) selection.targets = implied_targets(selection);
}

} // namespace

void apply_settings(const Subcommand& chosen, const std::vector<Subcommand>& commands, std::set<const Option*> given,
                    Options& options) {
    auto& selection = options.request.selection;
    selection.settings.file = find_settings(selection);
    apply_file(chosen, commands, std::move(given), options, false);
}

void apply_submitted_settings(Submission& submission, const std::set<std::string>& given) {
    Options options{.request = std::move(submission.request), .preset = submission.preset};
    const auto commands = all_commands(options);
    const auto& submit = *std::ranges::find(commands, "submit", &Subcommand::name);
    const auto option_named = [&](const std::string& name) { return find_option(submit, name); };
    apply_file(submit, commands, {std::from_range, given | std::views::transform(option_named)}, options,
               !submission.upload.empty());
    submission.request = std::move(options.request);
}

} // namespace testd
