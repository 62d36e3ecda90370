// The routes that run again what went wrong in a run.

#include "api/route.hpp"
#include "store/history.hpp"

#include <set>

namespace testd {
namespace {

constexpr std::size_t most_filters = 1000;

bool went_wrong(const Run& run) {
    return run.status != RunStatus::passed ||
           run.counts.sum() > run.counts[Status::passed] + run.counts[Status::skipped];
}

/// Why the daemon cannot run it again. Empty if it can.
std::string refusal_of(const Call& call, const Run& run, const Belongings& belongings) {
    // A token that may only report must not get to choose what is executed.
    if (run.origin != Origin::here) return "it was made on another host";
    if (!is_over(run.status)) return "it is not over";
    auto& depot = call.daemon->depot;
    if (!belongings.upload.empty() && !depot.find_upload(belongings.upload)) return "its upload was evicted";
    const bool lost_some = !belongings.secrets.empty() && depot.kept_settings(run.id, belongings.upload).empty();
    if (lost_some || !run.request.selection.environment_names.empty())
        return "the values of its --env variables, its secret arguments or its uploaded settings were not kept";
    return went_wrong(run) ? "" : "nothing went wrong in it";
}

/// A command that does the rerun, for a user who has the build and the values of its variables.
std::string command_for(const Run& run, const Belongings& belongings) {
    const auto& selection = run.request.selection;
    std::vector<std::string> words{"gpu-testd", run.origin == Origin::here ? "submit" : "run", "--from-run",
                                   std::to_string(run.id)};
    const auto add = [&](const char* option, const std::string& value) { words.insert(words.end(), {option, value}); };
    const auto& uploaded = selection.settings.upload_folder;
    if (run.origin == Origin::here)
        add(belongings.upload.empty() ? "--directory" : "--upload", uploaded.empty() ? selection.directory : uploaded);
    if (!selection.settings.profile.empty()) add("--profile", selection.settings.profile);
    for (const auto& name : selection.environment_names) add("--env", name);
    // Another host's request is not to be trusted with the name of an option.
    for (const auto& target : selection.targets) words.push_back(target.starts_with('-') ? "./" + target : target);
    if (!selection.args.empty()) words.emplace_back("--");
    words.append_range(selection.args);
    return fmt::to_string(fmt::join(words | std::views::transform(shell_quote), " "));
}

HttpResponse describe_rerun(const Call& call) {
    const auto store = call.daemon->readers.lease();
    const auto run = call.run(*store);
    const auto belongings = belongings_of(*store, run.id);
    Rerun rerun{.not_run = run.counts[Status::not_run], .refusal = refusal_of(call, run, belongings)};
    run.counts.each([&](Status status, std::size_t count) { rerun.failed += is_failure(status) ? count : 0; });
    rerun.whole = !run.problems.empty() || (rerun.failed + rerun.not_run == 0 && went_wrong(run));
    if (is_over(run.status) && went_wrong(run) && run.origin != Origin::imported)
        rerun.command = command_for(run, belongings);
    return json_response(rerun);
}

struct RerunQuery {
    std::string only;
};

Query query_of(RerunQuery& query) {
    return {field("only", "failed", "`failed` leaves out the cases that did not run", query.only)};
}

/// The same request, for the cases that neither passed nor skipped.
Submission second_try(const Call& call) {
    const auto only = call.query<RerunQuery>().only;
    if (!only.empty() && only != "failed") throw UsageError("only must be failed, not " + only);
    const auto store = call.daemon->readers.lease();
    auto run = call.run(*store);
    const auto belongings = belongings_of(*store, run.id);
    std::set<std::string> filters;
    each_case(*store, run.id, 0, run.total + 1, [&](const CaseRow& row) {
        if (!is_failure(row.status) && (row.status != Status::not_run || !only.empty())) return;
        auto glob = glob_for(row.name);
        // A request is stored as JSON, which cannot hold every byte.
        if (printable(glob) != glob)
            std::ranges::replace_if(glob, [](unsigned char byte) { return byte >= 0x80; }, '?');
        filters.insert(std::move(glob));
    });
    auto refusal = refusal_of(call, run, belongings);
    if (refusal.empty() && !only.empty() && filters.empty() && run.problems.empty()) refusal = "no case of it failed";
    if (!refusal.empty()) throw HttpError(409, fmt::format("run {} cannot be run again: {}", run.id, refusal));

    auto& request = run.request;
    request.selection.settings.text = call.daemon->depot.kept_settings(run.id, belongings.upload);
    request.selection.shard.key.clear();
    request.placement.slurm = {};
    // The checkout may have moved since. A pass belongs to the code that runs now.
    if (belongings.upload.empty()) request.filing = {.project = request.filing.project, .tags = request.filing.tags};
    // A suite's problem belongs to no case, so all of them run.
    if (run.problems.empty() && !filters.empty() && filters.size() <= most_filters) {
        request.selection.filters.assign(filters.begin(), filters.end());
        request.selection.shard = {};
        request.selection.rerun_failed = false;
    }
    return {std::move(request), belongings.upload};
}

HttpResponse rerun(const Call& call) { return queue_submission(call, encode(second_try(call))); }

} // namespace

std::vector<Route> rerun_routes() {
    return {
        {"GET",
         "/api/v1/runs/{id}/rerun",
         "What a rerun would run, whether the daemon can do it, and a command that does",
         describe_rerun,
         {"Rerun"}},
        {.method = "POST",
         .path = "/api/v1/runs/{id}/rerun",
         .summary = "Queues a run of the cases that went wrong in this one, or did not run",
         .handler = rerun,
         .answer = {"Created"},
         .parameters = parameters_of<RerunQuery>({idempotency_key}),
         .scope = Permission::execute,
         .statuses = {201, 200}},
    };
}

} // namespace testd
