#include "impact/vouching.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

std::string describe_change(const Fact& then, const Fact& now, const ProjectRoots& places) {
    const auto name = places.shown(then.name);
    switch (then.kind) {
    case Fact::Kind::state:
        if (then.value == 0) return fmt::format("looked for `{}`, which is now there", name);
        return fmt::format("looks at `{}`, which {}", name, now.value == 0 ? "is gone" : "changed");
    case Fact::Kind::target: return fmt::format("uses `{}`, which leads to another file", name);
    case Fact::Kind::content: return fmt::format("reads `{}`, which {}", name, now.value == 0 ? "is gone" : "changed");
    case Fact::Kind::variable: return fmt::format("reads the variable {}, which changed", name);
    case Fact::Kind::variable_names: return "reads all variables, and one was set or unset";
    case Fact::Kind::listener: return fmt::format("tried to connect to {}, where something now listens", name);
    default: return fmt::format("lists the folder `{}`, which changed", name);
    }
}

} // namespace

Vouching::Vouching(Footprint footprint, StoredFootprint origin, Inputs& inputs, Digest entries)
    : footprint_(std::move(footprint)), origin_(std::move(origin)),
      has_listing_(!footprint_.listing.empty() && footprint_.entries == entries) {
    origin_.bytes = {};
    for (const auto& pass : footprint_.passes) passes_.emplace(pass.name, &pass);
    for (const auto& file : footprint_.files) inputs.learn_rest(file);
    check_facts(inputs);
    if (reason_for_all_.empty()) check_code(inputs);
    if (const auto* change = first_changed(footprint_.shared); change != nullptr && reason_for_all_.empty())
        reason_for_all_ = fmt::format("what all its cases share {}", *change);
    has_listing_ = has_listing_ && reason_for_all_.empty();
}

void Vouching::check_facts(Inputs& inputs) {
    for (auto& fact : footprint_.facts) {
        const auto now = inputs.now(fact);
        if (now.value == fact.value) {
            fact.stamp = now.stamp;
            continue;
        }
        has_listing_ = false;
        if (fact.kind == Fact::Kind::listed) continue;
        reason_for_all_ = describe_change(fact, now, inputs.places());
        return;
    }
}

void Vouching::check_code(Inputs& inputs) {
    const auto& places = inputs.places();
    std::vector<std::size_t> changed;
    std::vector<std::string> paths;
    for (const auto [number, file] : std::views::enumerate(footprint_.files)) {
        auto path = places.local(file.path);
        const auto now = inputs.content(path, {.stamp = file.stamp, .digest = file.whole}).value_or(FileContent{});
        file.stamp = now.stamp;
        if (std::exchange(file.whole, now.digest) == now.digest) continue;
        changed.push_back(static_cast<std::size_t>(number));
        paths.push_back(std::move(path));
    }
    has_listing_ = has_listing_ && changed.empty();

    std::vector<std::shared_ptr<Outline>> outlines(footprint_.files.size());
    for (const auto& [number, outline] : std::views::zip(changed, inputs.outlines(paths))) {
        const auto& file = footprint_.files[number];
        if (!outline || outline->rest() != file.rest) {
            const char* where = file.path.ends_with(".py") ? " outside its functions" : " in its data";
            reason_for_all_ = fmt::format("uses `{}`, which changed{}", places.shown(file.path), outline ? where : "");
            return;
        }
        outlines[number] = outline;
    }
    for (const auto [number, piece] : std::views::enumerate(footprint_.pieces)) {
        auto* outline = outlines[piece.file].get();
        if (outline == nullptr) continue;
        const auto part = outline->find(piece.key);
        if (part && outline->digest(*part) == piece.digest) continue;
        changed_[static_cast<std::uint32_t>(number)] =
            part ? outline->describe_use(*part) + ", which changed"
                 : fmt::format("used a function that `{}` no longer has",
                               places.shown(footprint_.files[piece.file].path));
    }
}

const std::string* Vouching::first_changed(const PieceNumbers& pieces) const {
    if (changed_.empty()) return nullptr;
    const auto found = std::ranges::find_if(pieces, [&](std::uint32_t piece) { return changed_.contains(piece); });
    return found != pieces.end() ? &changed_.at(*found) : nullptr;
}

const Pass* Vouching::find(const std::string& name) const {
    const auto found = passes_.find(name);
    return found != passes_.end() ? found->second : nullptr;
}

std::optional<Need> Vouching::check(const Pass& pass) const {
    if (const auto* change = first_changed(pass.uses)) return Need{*change, true};
    if (!reason_for_all_.empty()) return Need{reason_for_all_};
    if (const auto* change = first_changed(pass.inherits)) return Need{"may gain by earlier work that " + *change};
    if (!origin_.runs.contains(footprint_.vouchers[pass.voucher])) return Need{"the run in which it passed was pruned"};
    return std::nullopt;
}

void Vouching::vouch(const Pass& pass, CaseResult& result) const {
    result.status = Status::passed;
    result.cached_from_uid = footprint_.vouchers[pass.voucher];
    result.cached_from = origin_.runs.at(result.cached_from_uid);
    if (!origin_.daemon.empty())
        result.notes.push_back(fmt::format("it passed in {}/runs/{}", origin_.daemon, *result.cached_from));
}

} // namespace testd
