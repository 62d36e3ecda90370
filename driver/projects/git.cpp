#include "projects/git.hpp"

#include "model/text.hpp"
#include "process/child.hpp"

namespace testd {

Revision find_revision(const std::vector<std::string>& folders) {
    for (const auto& folder : folders) {
        const Command git{.argv = {"git", "rev-parse", "HEAD", "--abbrev-ref", "HEAD"},
                          .environment = current_environment(),
                          .directory = folder};
        const auto output = output_of(git, std::chrono::seconds(2)).value_or("");
        const auto lines = split(output, '\n');
        if (lines.size() == 2) return {std::string(lines[0]), lines[1] == "HEAD" ? "" : std::string(lines[1])};
    }
    return {};
}

} // namespace testd
