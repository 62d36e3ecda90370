// What a run covered: which cases it would have had, and under which suite history keeps them.
#pragma once

#include "model/history.hpp"

#include <set>

namespace testd {

/// History keeps pytest's cases under this suite, since their names say in which file they are.
inline constexpr std::string_view pytest_suite = "pytest";

/// Whether this is a case of pytest whose suite is named after the target, such as "tests" or "test_a.py". The same
/// case then has another suite's name when the target is spelt in another way.
bool is_named_by_spelling(std::string_view suite, std::string_view case_name, const Selection& selection);

/// Whether options leave out some cases of its targets.
bool is_filtered(const Selection& selection);

/// Each target as a path from the request's folder, however it was spelt.
std::set<std::string> normal_targets(const Selection& selection);

class Coverage {
public:
    /// `suites` are those under which history keeps its cases.
    Coverage(const Run& run, std::set<std::string> suites);

    /// 0 for a whole run, 1 if its targets or arguments may be narrower than usual, and 2 if it left cases out.
    [[nodiscard]] int narrowness() const;

    [[nodiscard]] bool shares_a_suite_with(const Coverage& other) const;

    /// Whether this run was asked for every case that the other was, and was not cut short.
    [[nodiscard]] bool covers(const Coverage& other) const;

    /// Whether this run would have selected a case that only the other has. If so, the case was added or removed.
    [[nodiscard]] bool would_have(const CaseKey& key, const Coverage& other) const;

    [[nodiscard]] const std::set<std::string>& suites() const { return suites_; }

private:
    [[nodiscard]] bool has_same_request(const Coverage& other) const;
    [[nodiscard]] bool takes_all_cases(const Coverage& other) const;
    [[nodiscard]] bool reaches(std::string_view pytest_path) const;

    Selection selection_;
    std::set<std::string> targets_; ///< `normal_targets`
    std::set<std::string> suites_;
    bool was_cut_short_;
};

} // namespace testd
