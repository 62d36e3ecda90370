#include "fleet/pieces.hpp"

#include <set>

namespace testd {
namespace {

std::vector<std::optional<std::size_t>> tied_by_order_or_lock(std::vector<Suite> suites) {
    std::map<std::string, std::string> first_holders;
    for (auto& suite : suites) {
        for (const auto& lock : suite.needs.locks)
            suite.ties.after.push_back(first_holders.emplace(lock, suite.name).first->second);
    }
    return tied_groups(suites, Parts::share_nothing);
}

/// Numbers things from 0 in the order in which they first come. One with no key is like no other.
class Numbering {
public:
    using Key = std::pair<std::size_t, std::size_t>;

    std::size_t operator()(const std::optional<Key>& key) {
        const auto number = key ? numbers_.emplace(*key, count_).first->second : count_;
        count_ = std::max(count_, number + 1);
        return number;
    }

private:
    std::map<Key, std::size_t> numbers_;
    std::size_t count_ = 0;
};

} // namespace

Pieces cut_into_pieces(const Plan& plan, Parts parts) {
    const auto suites = plan.suites | std::views::transform(&PlannedSuite::suite) | std::ranges::to<std::vector>();
    const auto servants = serves_fixtures(suites);
    const auto ordered = tied_groups(suites, Parts::share_nothing);
    // A fixture that holds a lock cannot be set up on two hosts at once.
    for (const auto& [suite, serves] : std::views::zip(suites, servants)) {
        if (serves && !suite.needs.locks.empty()) parts = Parts::share_files;
    }
    const auto tied = parts == Parts::share_files ? tied_groups(suites, parts) : tied_by_order_or_lock(suites);

    Pieces pieces;
    Numbering piece_numbers;
    Numbering sequence_numbers;
    for (std::size_t suite = 0; suite < suites.size(); ++suite) {
        const bool goes_along = servants[suite] && !tied[suite];
        for (const auto& planned : plan.suites[suite].cases) {
            const auto key = [&](const std::optional<std::size_t>& group) -> std::optional<Numbering::Key> {
                if (goes_along) return Numbering::Key(suites.size(), 0);
                if (group) return Numbering::Key(*group, 0);
                return planned.group != 0 ? std::optional(Numbering::Key(suite, planned.group)) : std::nullopt;
            };
            const auto piece = piece_numbers(key(tied[suite]));
            if (piece == pieces.all.size()) pieces.all.emplace_back();
            if (goes_along) pieces.servants = piece;
            pieces.all[piece].cases.push_back(pieces.of_case.size());
            pieces.of_case.push_back(piece);
            pieces.sequence.push_back(sequence_numbers(key(ordered[suite])));
        }
    }
    return pieces;
}

} // namespace testd
