#include "model/outcome.hpp"

#include "model/text.hpp"

#include <fmt/ranges.h>

namespace testd {

std::string name_ranks(const std::vector<int>& ranks) {
    return fmt::format("rank{} {}", ranks.size() == 1 ? "" : "s", fmt::join(ranks, ", "));
}

void place_fault(Attempt& attempt, Fault site, const Failure& finding) {
    if (const auto& own = attempt.fault)
        std::tie(site.code, site.error, site.kind, site.rank, site.program, site.device) =
            std::tie(own->code, own->error, own->kind, own->rank, own->program, own->device);
    std::string words;
    if (!site.kernel.empty()) words += " in " + site.kernel;
    if (!site.file.empty()) words += fmt::format(" at {}:{}", site.file, site.line);
    attempt.message.insert(first_line(attempt.message).size(), words);
    attempt.fault = std::move(site);
    attempt.failures.kept.insert(attempt.failures.kept.begin(), finding);
}

} // namespace testd
