#include "store/identity.hpp"

#include "analysis/coverage.hpp"
#include "model/json.hpp"

namespace testd {
namespace {

/// The name that the suite has when its target runs alone. Empty if `name` is no full name under these targets.
std::string short_name_of(std::string_view name, const std::set<std::string, std::less<>>& targets) {
    if (name.contains('/') && targets.contains(name)) return std::string(name.substr(name.rfind('/') + 1));
    for (auto slash = name.find('/'); slash != std::string_view::npos; slash = name.find('/', slash + 1)) {
        if (targets.contains(name.substr(0, slash))) return std::string(name.substr(slash + 1));
    }
    return "";
}

} // namespace

SuiteIdentities::SuiteIdentities(Database& database, std::string project, const Selection& selection)
    : database_(&database), project_(std::move(project)), targets_(std::from_range, normal_targets(selection)) {
    auto rows = database.query("SELECT name FROM suites WHERE project = ? AND instr(name, '/')", project_);
    while (rows.next()) {
        auto name = rows.bytes();
        if (auto alone = short_name_of(name, targets_); !alone.empty())
            full_names_.emplace(std::move(alone), std::move(name));
    }
}

const std::string& SuiteIdentities::stored_name(const std::string& name) const {
    return full_names_.count(name) == 1 ? full_names_.find(name)->second : name;
}

std::optional<std::int64_t> SuiteIdentities::keeper_of(const std::string& stored_name) const {
    const auto alone = short_name_of(stored_name, targets_);
    if (alone.empty()) return std::nullopt;
    auto known =
        database_->query("SELECT kept_under FROM suites WHERE project = ? AND name = ?", project_, stored_name);
    if (known.next()) return known.optional_integer();

    // The history under the short name goes to the target that last ran under it.
    auto row = database_->query("SELECT suites.id, request FROM suites JOIN runs ON runs.id = latest_run "
                                "WHERE suites.project = ?1 AND name = ?2 AND kept_under IS NULL AND NOT EXISTS "
                                "(SELECT 1 FROM suites other WHERE other.kept_under = suites.id)",
                                project_, alone);
    if (!row.next()) return std::nullopt;
    const auto id = row.integer();
    const auto earlier = normal_targets(decode<RunRequest>(row.text()).selection);
    return short_name_of(stored_name, {std::from_range, earlier}) == alone ? std::optional(id) : std::nullopt;
}

} // namespace testd
