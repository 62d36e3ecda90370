// Prints the stacks of a running process and of its descendants: gpu-testd-stack PID THREAD.
//
// With a THREAD other than 0, that thread is in a signal's handler, and only its frames from where the signal came are
// printed. Each line is "FUNCTION at FILE:LINE", or "FUNCTION in MODULE". This is a program of its own, so that the
// driver neither waits for it nor loads debugging data.

#include <cxxabi.h>
#include <elfutils/libdwfl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <format>
#include <fstream>
#include <iostream>
#include <memory>
#include <ranges>
#include <vector>

namespace {

constexpr unsigned time_limit_s = 4;
constexpr std::size_t most_frames = 64;
constexpr std::size_t most_threads = 8;
constexpr std::size_t most_processes = 4;
constexpr std::size_t most_name_bytes = 300;

std::string name_of(Dwfl_Module* module) {
    const char* path = dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    return std::filesystem::path(path).filename();
}

/// Its lines are never the user's, and to unpack them would take most of the time of a crash.
bool is_runtime(Dwfl_Module* module) {
    constexpr std::array names{"libc.so", "libc-2.", "libpthread", "libstdc++.so", "libgcc_s.so", "ld-linux"};
    return std::ranges::any_of(names, [name = name_of(module)](const char* start) { return name.starts_with(start); });
}

std::string describe(Dwfl* session, Dwarf_Addr address) {
    auto* module = dwfl_addrmodule(session, address);
    if (module == nullptr) return std::format("{:#x}", address);
    const char* symbol = dwfl_module_addrname(module, address);
    if (symbol == nullptr) symbol = "?";
    const std::unique_ptr<char, decltype(&std::free)> plain(
        std::string_view(symbol).starts_with("_Z") ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr) : nullptr,
        &std::free);
    const auto name = std::string(plain ? plain.get() : symbol).substr(0, most_name_bytes);
    int line = 0;
    auto* source = is_runtime(module) ? nullptr : dwfl_module_getsrc(module, address);
    if (const char* file =
            source != nullptr ? dwfl_lineinfo(source, nullptr, &line, nullptr, nullptr, nullptr) : nullptr) {
        const char* folder = dwfl_line_comp_dir(source);
        return std::format("{} at {}:{}", name,
                           (std::filesystem::path(folder != nullptr ? folder : "") / file).lexically_normal().string(),
                           line);
    }
    return std::format("{} in {}", name, name_of(module));
}

void print_thread(Dwfl* session, pid_t thread, bool is_in_handler) {
    struct Walk {
        bool is_in_handler;
        std::vector<Dwarf_Addr> addresses;
    } walk{is_in_handler, {}};
    const auto take = [](Dwfl_Frame* frame, void* data) -> int {
        auto& [in_handler, addresses] = *static_cast<Walk*>(data);
        Dwarf_Addr address = 0;
        bool was_interrupted = false;
        if (!dwfl_frame_pc(frame, &address, &was_interrupted)) return DWARF_CB_ABORT;
        if (in_handler && was_interrupted) addresses.clear();
        // Any other address is that of the instruction after a call.
        addresses.push_back(was_interrupted ? address : address - 1);
        return addresses.size() < most_frames ? DWARF_CB_OK : DWARF_CB_ABORT;
    };
    dwfl_getthread_frames(session, thread, take, &walk);
    for (const auto address : walk.addresses) {
        const auto frame = describe(session, address);
        if (!frame.contains(" in libgpu-testd-")) std::cout << frame << '\n' << std::flush;
    }
}

void print_process(pid_t process, pid_t crashed_thread) {
    // Files of debugging data are looked for on this host alone.
    static constexpr Dwfl_Callbacks callbacks{
        .find_elf = dwfl_linux_proc_find_elf, .find_debuginfo = [](Dwfl_Module* module, auto... rest) {
            return is_runtime(module) ? -1 : dwfl_standard_find_debuginfo(module, rest...);
        }};
    const std::unique_ptr<Dwfl, decltype(&dwfl_end)> session(dwfl_begin(&callbacks), &dwfl_end);
    if (dwfl_linux_proc_report(session.get(), process) != 0 || dwfl_report_end(session.get(), nullptr, nullptr) != 0 ||
        dwfl_linux_proc_attach(session.get(), process, false) != 0)
        return;
    print_thread(session.get(), crashed_thread != 0 ? crashed_thread : process, crashed_thread != 0);
    std::error_code ignored;
    std::size_t count = 1;
    for (const auto& entry : std::filesystem::directory_iterator(std::format("/proc/{}/task", process), ignored)) {
        const auto thread = std::stoi(entry.path().filename());
        if (crashed_thread != 0 || thread == process || ++count > most_threads) continue;
        std::cout << "thread " << thread << ":\n";
        print_thread(session.get(), thread, false);
    }
}

} // namespace

int main(int argc, char** argv) try {
    if (argc != 3) {
        std::cerr << "gpu-testd-stack is a part of gpu-testd, and does nothing alone\n";
        return 2;
    }
    alarm(time_limit_s);
    const auto thread = static_cast<pid_t>(std::strtol(argv[2], nullptr, 10));
    std::vector processes{static_cast<pid_t>(std::strtol(argv[1], nullptr, 10))};
    for (std::size_t next = 0; thread == 0 && next < processes.size() && processes.size() < most_processes; ++next) {
        std::ifstream children(std::format("/proc/{0}/task/{0}/children", processes[next]));
        for (pid_t child = 0; processes.size() < most_processes && children >> child;) processes.push_back(child);
    }
    // A parent mostly only waits, so the innermost comes first.
    for (const auto process : processes | std::views::reverse) {
        if (processes.size() > 1) std::cout << "process " << process << ":\n";
        print_process(process, thread);
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
