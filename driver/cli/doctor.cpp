// gpu-testd doctor

#include "cli/common.hpp"
#include "gpu/self_check.hpp"
#include "host/device_sanitizer.hpp"
#include "host/supervisor.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "report/terminal.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

using namespace std::chrono_literals;

void show(std::string_view subject, std::string_view finding) {
    print(stdout, fmt::format("{:10} {}\n", subject, printable_line(finding)));
    std::fflush(stdout);
}

/// Whether the probe speaks from inside a child.
bool probe_works(Control& control) {
    auto environment = inherited_environment({"CUDA_VISIBLE_DEVICES="});
    ProbedChild child(
        {.command = {{helper_path(self_check_program)}, std::move(environment)}, .probe = ProbeSettings{}});
    Supervisor supervisor(control);
    const auto deadline = Clock::now() + 10s;
    while (!child.said_hello() && !child.exit() && Clock::now() < deadline) {
        supervisor.wait({&child}, deadline);
        child.read([](Frame&) {});
    }
    return child.said_hello();
}

std::string describe_sanitizer() {
    const auto program = find_device_sanitizer();
    if (!program) return "not found: faults will come without their kernel and line";
    const auto version = output_of({{*program, "--version"}, inherited_environment({})}, 10s);
    return fmt::format("{}, {}", *program, version ? last_line(*version) : "which does not start");
}

int examine(const Options& options) {
    auto& control = catch_signals(OnSuspend::stop_at_once);
    const auto inventory = find_gpus_soon().get();
    show("driver", inventory.driver.empty() ? "none: NVIDIA's library libnvidia-ml.so.1 is missing or does not start"
                                            : inventory.driver);
    if (inventory.is_restricted)
        show("visible", "CUDA_VISIBLE_DEVICES=" + environment_variable("CUDA_VISIBLE_DEVICES"));
    if (inventory.gpus.empty()) show("devices", "none");

    std::size_t unusable = 0;
    for (std::size_t card = 0; card < inventory.gpus.size() && !control.stopping(); ++card) {
        const auto& gpu = inventory.gpus[card];
        const auto state = inventory.state(card);
        show(fmt::format("GPU {}", card),
             fmt::format("{} ({}), {} of {} MiB in use by {}", gpu.name, gpu.uuid, state.used_bytes >> 20U,
                         gpu.memory_bytes >> 20U, count_of(state.processes.size(), "context")));
        const auto health = check_card(inventory, card, inherited_environment({}));
        show("", fmt::format("self-check {}: {}", name_of(health.state), health.detail));
        unusable += health.state == CardHealth::State::good ? 0 : 1;
    }
    const bool probed = probe_works(control);
    show("probe",
         fmt::format("{}, {}", helper_path(probe::library_name), probed ? "which loads" : "which does NOT load"));
    show("sanitizer", describe_sanitizer());
    show("store", store_path(options));

    if (control.stopping()) throw Interrupted(control.signal());
    if (unusable > 0) throw std::runtime_error(count_of(unusable, "GPU") + " did not pass the self-check");
    if (!probed) throw std::runtime_error("the probe does not load, so every case would need a process of its own");
    if (options.request.placement.require_gpu && inventory.gpus.empty()) throw std::runtime_error("there is no GPU");
    return exit_status::passed;
}

} // namespace

Subcommand doctor_command(Options& options) {
    return {.name = "doctor",
            .help = "Check the driver, the GPUs, the probe and compute-sanitizer",
            .options = {{flag("--require-gpu", "Exit with 3 if there is no GPU", options.request.placement.require_gpu),
                         store_option(options)}},
            .footer = "The exit status is 3 if a GPU fails its self-check, or the probe does not load.",
            .run = [&options] { return examine(options); }};
}

} // namespace testd
