// What a run covered: which cases it would have had, and under which suite history keeps them.
#pragma once

#include "model/history.hpp"

#include <set>

namespace testd {

/// History keeps pytest's cases under this suite, since their names say in which file they are.
inline constexpr std::string_view pytest_suite = "pytest";

/// Whether the case is pytest's, and its suite has its name only from the way in which a target was spelt.
bool is_named_by_spelling(std::string_view suite, std::string_view case_name, const Selection& selection);

/// Whether options leave out some cases of its targets.
bool is_filtered(const Selection& selection);

class Coverage {
public:
    /// `suites` are those under which history keeps its cases.
    Coverage(const Run& run, std::set<std::string> suites);

    /// 0 for a whole run, 1 if its targets or arguments may be narrower than usual, and 2 if it left cases out.
    [[nodiscard]] int narrowness() const;

    [[nodiscard]] bool shares_a_suite_with(const Coverage& other) const;

    /// Whether it was asked for all that the other was, and got to its end.
    [[nodiscard]] bool covers(const Coverage& other) const;

    /// Whether it would have had that case of the other run's, had the case existed.
    [[nodiscard]] bool would_have(const CaseKey& key, const Coverage& other) const;

    [[nodiscard]] const std::set<std::string>& suites() const { return suites_; }

private:
    [[nodiscard]] bool has_same_request(const Coverage& other) const;
    [[nodiscard]] bool takes_all_cases(const Coverage& other) const;
    [[nodiscard]] bool reaches(std::string_view pytest_path) const;

    Selection selection_;
    std::set<std::string> targets_; ///< From its folder.
    std::set<std::string> suites_;
    bool was_cut_short_;
};

} // namespace testd
