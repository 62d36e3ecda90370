// Gives a test program one history, whether it runs alone or beside another of the same name.
//
// In `run a/tests b/tests` the suites have the *full names* "a/tests" and "b/tests". In `run b/tests` the suite is
// just "tests". The tests of two build folders are told apart in the same way: "debug/sort" and "release/sort".
#pragma once

#include "model/request.hpp"
#include "store/sqlite.hpp"

#include <map>
#include <set>

namespace testd {

/// SQL that holds for the rows of `suites` that a user may mean by the name ?2, or for all if that is empty.
inline constexpr std::string_view suite_is_named =
    "(?2 IN ('', suites.name) OR substr(suites.name, -length(?2) - 1) = '/' || ?2 "
    "OR suites.id IN (SELECT kept_under FROM suites WHERE name = ?2))";

/// For the suites of one run.
class SuiteIdentities {
public:
    SuiteIdentities(Database& database, std::string project, const Selection& selection);

    /// The suite's full name if an earlier run has needed that, or else `name`.
    [[nodiscard]] const std::string& stored_name(const std::string& name) const;

    /// The id of another suite that keeps this one's cases. That is so if it first ran alone, under its short name.
    [[nodiscard]] std::optional<std::int64_t> keeper_of(const std::string& stored_name) const;

private:
    Database* database_;
    std::string project_;
    std::set<std::string, std::less<>> targets_;
    std::multimap<std::string, std::string> full_names_; ///< That the store has, by their short names.
};

} // namespace testd
