#include "impact/recording.hpp"

#include "impact/reach.hpp"

namespace testd {
namespace {

/// Gives the place of an item in a list, and adds it unless one with its digest is there.
template <class Item>
class Index {
public:
    using Identify = Digest (*)(const Item&);

    Index(std::vector<Item>& items, Identify identify) : items_(&items), identify_(identify) {
        for (const auto [number, item] : std::views::enumerate(items)) places_.emplace(identify(item), number);
    }

    std::uint32_t add(const Item& item) {
        const auto [entry, is_new] = places_.try_emplace(identify_(item), items_->size());
        if (is_new) items_->push_back(item);
        return entry->second;
    }

private:
    std::vector<Item>* items_;
    Identify identify_;
    std::unordered_map<Digest, std::uint32_t> places_;
};

Digest identify_text(const std::string& text) { return digest_of(text); }

} // namespace

Footprint record_footprint(const SuiteTraces& traces, const ListedSuite& listed, const std::vector<bool>& clean,
                           const std::string& uid, Inputs& inputs) {
    const std::vector read(std::from_range, traces.children | std::views::transform(read_trace));
    auto observation = observe(read, traces.programs, inputs);
    if (!std::ranges::all_of(read, &ReadTrace::is_whole)) observation.obstacle = "not all that it did could be noted";
    if (!observation.obstacle.empty())
        return {.obstacle = std::move(observation.obstacle), .outputs = std::move(observation.outputs)};

    auto reach = find_reach(read, observation, inputs.places());
    if (observation.reads_all_variables || reach.reads_all_variables)
        add_all_variables(observation, listed.suite.args, inputs);
    Footprint footprint{.vouchers = {uid},
                        .facts = std::move(observation.facts),
                        .files = std::move(observation.files),
                        .pieces = std::move(reach.pieces),
                        .shared = std::move(reach.shared),
                        .outputs = std::move(observation.outputs),
                        .listing = observation.has_steady_list ? listed.cases : std::vector<Case>{}};
    for (std::size_t position = 0; position < clean.size(); ++position) {
        if (!clean[position]) continue;
        // A case that was not announced has all that it used among what is shared.
        auto& [uses, inherits] = reach.cases[position];
        footprint.passes.push_back({listed.cases[position].name, 0, std::move(uses), std::move(inherits)});
    }
    return footprint;
}

void carry_over(const Footprint& earlier, const std::vector<const Pass*>& passes, Footprint& footprint) {
    Index<Fact> facts(footprint.facts, [](const Fact& fact) {
        return digest_of(fact.name, digest_of(std::to_underlying(fact.kind), fact.value));
    });
    for (const auto& fact : earlier.facts) {
        if (fact.kind != Fact::Kind::listed) facts.add(fact);
    }
    Index<std::string> outputs(footprint.outputs, identify_text);
    for (const auto& output : earlier.outputs) outputs.add(output);

    Index<CodeFile> files(footprint.files, [](const CodeFile& file) { return digest_of(file.path, file.whole); });
    const auto file_numbers = earlier.files |
                              std::views::transform([&](const CodeFile& file) { return files.add(file); }) |
                              std::ranges::to<std::vector>();
    Index<Piece> pieces(footprint.pieces, [](const Piece& piece) { return digest_of(piece.file, piece.key); });
    const auto renumber = [&](const PieceNumbers& own, PieceNumbers numbers = {}) {
        for (const auto number : own) {
            auto piece = earlier.pieces[number];
            piece.file = file_numbers[piece.file];
            numbers.push_back(pieces.add(piece));
        }
        sort_unique(numbers);
        return numbers;
    };
    footprint.shared = renumber(earlier.shared, std::move(footprint.shared));
    Index<std::string> vouchers(footprint.vouchers, identify_text);
    for (const auto* pass : passes) {
        footprint.passes.push_back({pass->name, vouchers.add(earlier.vouchers[pass->voucher]), renumber(pass->uses),
                                    renumber(pass->inherits)});
    }
}

} // namespace testd
