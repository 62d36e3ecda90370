#include "analysis/coverage.hpp"

#include <filesystem>

namespace testd {
namespace {

std::string normal_path(const std::string& path, const std::string& folder) {
    const std::filesystem::path base(folder);
    auto normal = (base / path).lexically_normal().lexically_proximate(base).string();
    if (normal.size() > 1 && normal.ends_with('/')) normal.pop_back();
    return normal;
}

auto choices_of(const Selection& selection) {
    const auto& entries = selection.entries;
    return std::tie(selection.args, selection.filters, selection.excludes, selection.shard.index, selection.shard.count,
                    entries.names, entries.excluded_names, entries.labels, entries.excluded_labels, entries.benchmarks);
}

} // namespace

bool is_named_by_spelling(std::string_view suite, std::string_view case_name, const Selection& selection) {
    if (!case_name.contains(".py::")) return false;
    const auto has_part = [&](std::string_view path) {
        return std::ranges::contains(split(path.substr(0, path.find("::")), '/'), suite);
    };
    return has_part(case_name) || std::filesystem::path(selection.directory).filename() == suite ||
           std::ranges::any_of(selection.targets, has_part);
}

bool is_filtered(const Selection& selection) {
    const auto& entries = selection.entries;
    return !selection.filters.empty() || !selection.excludes.empty() || selection.shard.count > 1 ||
           selection.rerun_failed || !entries.names.empty() || !entries.excluded_names.empty() ||
           !entries.labels.empty() || !entries.excluded_labels.empty();
}

std::set<std::string> normal_targets(const Selection& selection) {
    std::set<std::string> targets;
    for (const auto& target : selection.targets) targets.insert(normal_path(target, selection.directory));
    return targets;
}

Coverage::Coverage(const Run& run, std::set<std::string> suites)
    : selection_(run.request.selection), targets_(normal_targets(selection_)), suites_(std::move(suites)),
      was_cut_short_((run.status != RunStatus::passed && run.status != RunStatus::failed) ||
                     (run.request.policy.fail_fast && run.counts[Status::not_run] > 0)) {}

int Coverage::narrowness() const {
    if (was_cut_short_ || is_filtered(selection_)) return 2;
    const auto is_module = [](const std::string& target) {
        return target.ends_with(".py") || target.contains(".py::");
    };
    return !selection_.args.empty() || std::ranges::any_of(targets_, is_module) ? 1 : 0;
}

bool Coverage::shares_a_suite_with(const Coverage& other) const {
    return std::ranges::any_of(other.suites_, [&](const std::string& suite) { return suites_.contains(suite); });
}

bool Coverage::covers(const Coverage& other) const {
    if (was_cut_short_ || !shares_a_suite_with(other)) return false;
    if (has_same_request(other)) return true;
    const auto is_reached = [&](const std::string& target) { return reaches(target); };
    return takes_all_cases(other) && std::ranges::includes(suites_, other.suites_) &&
           (!other.suites_.contains(std::string(pytest_suite)) || std::ranges::all_of(other.targets_, is_reached));
}

bool Coverage::would_have(const CaseKey& key, const Coverage& other) const {
    // Shards divide the cases anew in each run.
    if (has_same_request(other) && selection_.shard.count == 1 && shares_a_suite_with(other)) return true;
    return takes_all_cases(other) && suites_.contains(key.suite) && (key.suite != pytest_suite || reaches(key.name));
}

bool Coverage::has_same_request(const Coverage& other) const {
    return !selection_.rerun_failed && !other.selection_.rerun_failed && targets_ == other.targets_ &&
           choices_of(selection_) == choices_of(other.selection_);
}

/// Arguments may be a framework's own filter.
bool Coverage::takes_all_cases(const Coverage& other) const {
    return !is_filtered(selection_) && (selection_.args.empty() || selection_.args == other.selection_.args);
}

bool Coverage::reaches(std::string_view pytest_path) const {
    // An import has no folder, and its targets are reports.
    return selection_.directory.empty() || std::ranges::any_of(targets_, [&](const std::string& target) {
               return target == "." || target.ends_with(".toml") || pytest_path == target ||
                      pytest_path.starts_with(target + "/") || pytest_path.starts_with(target + "::");
           });
}

} // namespace testd
