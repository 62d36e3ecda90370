// gpu-testd run

#include "cli/common.hpp"
#include "execution/execute.hpp"
#include "projects/targets.hpp"
#include "report/terminal.hpp"

namespace testd {

int run_command(const Options& options) {
    check_reports(options);
    // A wrong call leaves no store behind.
    if (!options.request.rerun_failed) resolve_targets(options.request);
    auto& control = catch_signals(OnSuspend::tell_control);

    Store store(store_path(options));
    store.recover();
    const auto request = admit(store, options.request);
    const auto id = store.create_run(request);
    Terminal terminal(human_output(options));
    execute(store, id, request, control, {.on_event = [&](const Event& event) { terminal.show(event); }});

    const auto run = store.find_run(id).value_or(Run{});
    terminal.summarise(run);
    if (wants_reports(options)) write_reports(options, store.report(id).value_or(RunReport{}));
    return end_as(run);
}

} // namespace testd
