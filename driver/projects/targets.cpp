#include "projects/targets.hpp"

#include "frameworks/adapter.hpp"
#include "model/error.hpp"
#include "model/text.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <set>

namespace testd {
namespace {

namespace fs = std::filesystem;

void require(bool condition, const std::string& complaint) {
    if (!condition) throw UsageError(complaint);
}

void check(const RunRequest& request) {
    constexpr double max_timeout_s = 1e7;
    constexpr std::size_t max_jobs = 1024;
    constexpr std::size_t max_repeat = 100'000;
    require(!request.targets.empty(), "no target was given");
    require(request.timeout_s > 0 && request.timeout_s <= max_timeout_s,
            fmt::format("the timeout must be above 0 and at most {:.0f} seconds", max_timeout_s));
    require(request.min_effect > 0 && request.min_effect < 1,
            "the minimum effect is a share between 0 and 1, such as 0.02");
    require(request.jobs <= max_jobs, fmt::format("the number of jobs must be at most {}", max_jobs));
    require(request.repeat >= 1 && request.repeat <= max_repeat, fmt::format("repeat must be 1 to {}", max_repeat));
    require(request.shard.index >= 1 && request.shard.index <= request.shard.count,
            "a shard is I/N, with I from 1 to N");
    for (const auto& words : {request.targets, request.args, {request.directory}}) {
        for (const auto& word : words) require(word.find('\0') == std::string::npos, "a path or argument holds a NUL");
    }
    std::error_code ignored;
    require(fs::path(request.directory).is_absolute() && fs::is_directory(request.directory, ignored),
            fmt::format("the working directory {} is not the absolute path of a folder", request.directory));
    const auto frameworks = framework_names();
    require(request.framework.empty() || std::ranges::count(frameworks, request.framework) > 0,
            fmt::format("unknown framework {}: use one of {}", request.framework, fmt::join(frameworks, ", ")));
}

fs::path executable_path(const RunRequest& request, const std::string& target) {
    const auto path = fs::path(request.directory) / target;
    std::error_code error;
    const auto status = fs::status(path, error);
    require(!error, fmt::format("cannot read {}: {}", target, error.message()));
    require(!fs::is_directory(status), fmt::format("{} is a folder: name a test executable", target));
    require(fs::is_regular_file(status) && access(path.c_str(), X_OK) == 0,
            fmt::format("{} is not executable", target));
    // The last part stays as it is: a program may go by the name of its link.
    return fs::canonical(path.parent_path()) / path.filename();
}

} // namespace

std::vector<Suite> resolve_targets(const RunRequest& request) {
    check(request);
    std::vector<Suite> suites;
    std::set<std::string> paths;
    std::map<std::string, int> name_counts;
    for (const auto& target : request.targets) {
        const auto path = executable_path(request, target);
        if (!paths.insert(path).second) continue;
        ++name_counts[path.filename()];
        suites.push_back({.name = path.filename(),
                          .path = path,
                          .args = request.args,
                          .directory = request.directory,
                          .framework = request.framework});
    }
    for (auto& suite : suites) {
        if (name_counts[suite.name] > 1) suite.name = fs::path(suite.path).lexically_proximate(request.directory);
    }
    return suites;
}

} // namespace testd
