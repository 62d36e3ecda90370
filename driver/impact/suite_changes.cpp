#include "impact/suite_changes.hpp"

#include "frameworks/decoder.hpp"
#include "impact/footprint_key.hpp"

namespace testd {
namespace {

/// A note tells of something that was not as it should be, unless it is of a declared failure. A measurement is wanted
/// afresh.
bool is_clean_pass(const CaseResult& result) {
    const auto is_declared = [](const std::string& note) { return note.starts_with(allowed_failure); };
    return result.status == Status::passed && !result.quarantined && std::ranges::all_of(result.notes, is_declared) &&
           std::ranges::all_of(result.attempts, [&](const Attempt& attempt) {
               return attempt.status == Status::passed && std::ranges::all_of(attempt.notes, is_declared) &&
                      attempt.measurements.empty();
           });
}

} // namespace

SuiteChanges::SuiteChanges(Readings& readings, const Suite& suite, const Selection& selection)
    : inputs_(readings, suite, selection), listed_{.suite = suite}, traces_{.roots = inputs_.places().roots()} {}

const Vouching* SuiteChanges::vouching(std::size_t number) {
    for (; number >= vouchings_.size() && !offered_.empty(); offered_.pop_front()) {
        if (auto footprint = unpack_footprint(offered_.front().bytes)) {
            vouchings_.push_back(std::make_unique<Vouching>(std::move(*footprint), std::move(offered_.front()), inputs_,
                                                            digest_entries(suite())));
        }
    }
    return number < vouchings_.size() ? vouchings_[number].get() : nullptr;
}

bool SuiteChanges::recall_listing() {
    for (std::size_t number = 0; vouching(number) != nullptr; ++number) {
        const auto* each = vouching(number);
        if (!each->has_listing()) continue;
        listed_.cases = each->footprint().listing;
        return true;
    }
    return false;
}

void SuiteChanges::take_listing(ListedSuite listed) {
    listed_ = std::move(listed);
    was_listed_ = true;
    is_spoilt_ = is_spoilt_ || listed_.problem;
}

SuiteChanges::Standing SuiteChanges::look_up(const std::string& name) {
    std::optional<Need> first;
    for (std::size_t number = 0; vouching(number) != nullptr; ++number) {
        const auto* each = vouching(number);
        if (!first && !each->footprint().obstacle.empty()) first = {each->footprint().obstacle};
        const auto* pass = each->find(name);
        if (pass == nullptr) continue;
        auto need = each->check(*pass);
        if (!need) return {each, pass};
        if (!first) first = std::move(need);
    }
    const auto unknown = vouchings_.empty() ? Need{"its suite has no record with these options and GPUs"}
                                            : Need{"no clean pass of it is on record", true};
    return {.need = first.value_or(unknown)};
}

void SuiteChanges::judge(const SuiteHistory& history, const Selection& selection) {
    const auto is_missing = [](const std::string& file) { return access(file.c_str(), F_OK) != 0; };
    for (const auto& each : listed_.cases) {
        // Namesakes cannot be told apart.
        const bool is_new = !standings_.contains(each.name);
        auto& standing = standings_[each.name];
        standing = is_new ? look_up(each.name) : Standing{.need = Need{"another case has its name"}};
        const auto past = history.cases.find(each.name);
        if (!standing.need && past != history.cases.end() && past->second.failed_last)
            standing = {.need = Need{"it went wrong when it last ran", true}};
        if (!standing.need && suite().quarantine &&
            std::ranges::any_of(*suite().quarantine, [&](auto& entry) { return matches_any(entry.globs, each.name); }))
            standing.need = {"it is in quarantine"};
    }
    if (history.had_problem) run_all("its suite had a problem when it last ran");
    if (std::ranges::any_of(suite().needs.files, is_missing)) run_all("a file that it requires is missing");
    keep_together(selection);
}

void SuiteChanges::keep_together(const Selection& selection) {
    const auto is_wanted = [&](const Case& each) {
        return !each.left_out && each.disabled.empty() && selection.wants(each.name);
    };
    // Each test of a build folder is a unit, though their cases are merged.
    const bool is_one_unit = selection.whole_units && suite().entries.empty();
    std::set<std::size_t> groups;
    for (const auto& each : listed_.cases | std::views::filter(is_wanted)) {
        if (standings_.at(each.name).need) groups.insert(each.group);
    }
    has_work_ = !groups.empty();
    for (const auto& each : listed_.cases) {
        auto& need = standings_.at(each.name).need;
        if (!need && has_work_ && is_one_unit) need = {"another case of its unit must run"};
        if (!need && each.group != 0 && groups.contains(each.group)) need = {"another case of its group must run"};
    }
}

bool SuiteChanges::run_all(const std::string& reason) {
    bool is_news = false;
    for (auto& standing : standings_ | std::views::values) {
        is_news = is_news || !standing.need;
        if (!standing.need) standing = {.need = Need{reason}};
    }
    has_work_ = has_work_ || is_news;
    return is_news;
}

const Need* SuiteChanges::need_of(const std::string& name) const {
    static const Need unknown{"this host has not listed it"};
    const auto found = standings_.find(name);
    if (found == standings_.end()) return &unknown;
    const auto& need = found->second.need;
    return need ? &*need : nullptr;
}

void SuiteChanges::vouch(CaseResult& result) const {
    const auto& standing = standings_.at(result.name);
    standing.voucher->vouch(*standing.pass, result);
}

std::vector<std::string> SuiteChanges::outputs() const {
    std::vector<std::string> paths;
    for (const auto& each : vouchings_) {
        for (const auto& output : each->footprint().outputs) paths.push_back(places().local(output));
    }
    return paths;
}

std::vector<std::string> SuiteChanges::inputs() const {
    std::vector<std::string> paths;
    for (const auto& each : vouchings_) {
        for (const auto& file : each->footprint().files) paths.push_back(places().local(file.path));
        for (const auto& fact : each->footprint().facts) {
            const bool is_folder = fact.kind == Fact::Kind::state && trace::type_of(fact.value) == trace::Type::folder;
            if (!is_folder) paths.push_back(places().local(fact.name));
        }
    }
    return paths;
}

void SuiteChanges::expect_result(const std::string& name) {
    standings_[name].has_run = true;
    ++awaited_;
}

void SuiteChanges::take_result(const CaseResult& result) {
    const auto found = standings_.find(result.name);
    if (result.confirming || found == standings_.end() || !found->second.has_run) return;
    found->second.is_clean = is_clean_pass(result);
    // Its processes were cut short, so how they would have ended is not known.
    is_spoilt_ = is_spoilt_ || result.status == Status::not_run;
    awaited_ -= std::min(awaited_, 1UZ);
}

std::optional<Footprint> SuiteChanges::finish(const std::string& uid) {
    if (!was_listed_ || is_spoilt_ || awaited_ > 0) return std::nullopt;
    if (!traces_.obstacle.empty()) return Footprint{.obstacle = traces_.obstacle};
    if (traces_.children.empty()) return std::nullopt;
    std::vector<bool> clean;
    std::map<const Vouching*, std::vector<const Pass*>> carried;
    for (const auto& each : listed_.cases) {
        const auto& standing = standings_[each.name];
        clean.push_back(standing.is_clean);
        if (!standing.has_run && standing.pass != nullptr) carried[standing.voucher].push_back(standing.pass);
    }
    auto footprint = record_footprint(traces_, listed_, clean, uid, inputs_);
    traces_.children.clear();
    if (!footprint.obstacle.empty()) return footprint;
    footprint.entries = digest_entries(suite());
    for (const auto& [earlier, passes] : carried) carry_over(earlier->footprint(), passes, footprint);
    return footprint;
}

} // namespace testd
