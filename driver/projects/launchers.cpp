#include "projects/launchers.hpp"

#include "model/error.hpp"
#include "model/text.hpp"
#include "process/child.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

namespace testd {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

std::string name_of_program(const std::string& word) { return fs::path(word).filename(); }

/// How many words name torchrun, or 0.
std::size_t torchrun_words(const Words& command) {
    if (name_of_program(command.front()) == "torchrun") return 1;
    return command.size() > 2 && command[1] == "-m" && command[2] == "torch.distributed.run" ? 3 : 0;
}

bool starts_ranks(const std::string& program) {
    const auto name = name_of_program(program);
    return name.starts_with("mpiexec") || name.starts_with("mpirun") || name == "srun" || name == "orterun";
}

/// The values of other options are passed over because they name no program.
std::size_t values_of(std::string_view option) {
    if (is_among(option, " --mca -mca --gmca -gmca --prtemca --pmixmca -env -genv ")) return 2;
    return is_among(option,
                    " -x -H --host -host -hosts -f --hostfile -hostfile -machinefile --map-by -map-by --bind-to "
                    "-bind-to -wdir --wdir -wd -launcher -launcher-exec -bootstrap --path -p --partition -J "
                    "--job-name -A --account -w -D --chdir --mpi --role --rdzv-id --rdzv_id --log-dir --prolog "
                    "--epilog --task-prolog --task-epilog ")
               ? 1
               : 0;
}

bool is_program(const std::string& word, const std::string& directory, bool may_be_script) {
    std::error_code ignored;
    const auto path = fs::path(directory) / word;
    if (fs::is_regular_file(path, ignored) && (may_be_script ? word.ends_with(".py") : access(path.c_str(), X_OK) == 0))
        return true;
    return !may_be_script && !word.contains('/') && find_program(word, environment_variable("PATH"));
}

/// The interpreter with which torchrun would run a script.
std::string python_of(const Words& command) {
    if (torchrun_words(command) > 1) return command.front();
    const auto path = command.front().contains('/')
                          ? command.front()
                          : find_program(command.front(), environment_variable("PATH")).value_or("");
    const auto interpreter = interpreter_of(read_file(path));
    const bool is_python =
        interpreter.size() == 1 && interpreter[0].starts_with('/') && interpreter[0].contains("python");
    return is_python ? interpreter[0] : (fs::path(path).parent_path() / "python3").string();
}

std::size_t count_ranks(const Words& launcher) {
    for (const auto& [word, next] : launcher | std::views::pairwise) {
        if (is_among(word, " -n -np --np --n --ntasks --nproc-per-node --nproc_per_node "))
            return parse_number<std::size_t>(next).value_or(1);
    }
    for (const std::string_view word : launcher) {
        if (word.starts_with("--ntasks=") || word.starts_with("--nproc") ||
            (word.starts_with("-n") && word.size() > 2)) {
            const auto value = word.substr(word.contains('=') ? word.find('=') + 1 : 2);
            if (const auto count = parse_number<std::size_t>(value)) return *count;
        }
    }
    return 1;
}

bool names_other_hosts(const Words& launcher) {
    return std::ranges::any_of(launcher, [](const std::string& word) {
        return is_among(word.substr(0, word.find('=')), " --nnodes --max-restarts --max_restarts ") &&
               !word.ends_with("=1") && !word.ends_with("=0");
    });
}

} // namespace

Words take_launcher(Words& command, const std::string& directory) {
    if (command.empty() || std::ranges::contains(command, ":") || names_other_hosts(command)) return {};
    const auto torchrun = torchrun_words(command);
    if (torchrun == 0 && !starts_ranks(command.front())) return {};
    Words launcher(std::from_range, command | std::views::take(std::max(torchrun, 1UZ)));
    bool is_python = torchrun > 0;
    bool is_module = false;
    for (auto next = launcher.size(); next < command.size(); ++next) {
        const auto& word = command[next];
        const bool names_module = is_module && !word.starts_with('-') && values_of(command[next - 1]) == 0 &&
                                  !parse_number<int>(word) && !command[next - 1].starts_with("--nproc");
        if (torchrun > 0 && is_among(word, " -m --module --no-python --no_python ")) {
            (word.starts_with("--no") ? is_python : is_module) = !word.starts_with("--no");
        } else if (word == "--run-path" || word == "--run_path") {
            return {};
        } else if (names_module || (!word.starts_with('-') && is_program(word, directory, is_python))) {
            Words program;
            if (is_python) program = {python_of(command)};
            if (is_module) program.emplace_back("-m");
            program.append_range(command | std::views::drop(next));
            command = std::move(program);
            if (torchrun > 0) launcher.emplace_back("--no-python");
            return launcher;
        } else {
            const auto count = std::min(values_of(word) + 1, command.size() - next);
            launcher.append_range(command | std::views::drop(next) | std::views::take(count));
            next += count - 1;
        }
    }
    return {};
}

Words read_launcher(const std::string& text) {
    auto words = shell_words(text);
    if (words.empty()) return words;
    if (torchrun_words(words) == 0 && !starts_ranks(words.front()))
        throw UsageError(fmt::format("a launcher is mpiexec, mpirun, srun or torchrun, with its options, and not {}",
                                     words.front()));
    if (torchrun_words(words) > 0 && !std::ranges::contains(words, "--no-python")) words.emplace_back("--no-python");
    return words;
}

void put_under_launcher(Words launcher, Suite& suite) {
    if (launcher.empty()) return;
    suite.needs.processors = std::max(suite.needs.processors, count_ranks(launcher));
    suite.launcher = std::move(launcher);
    const bool runs_module = suite.args.size() > 1 && suite.args[0] == "-m" && suite.args[1] == "pytest";
    if (!suite.framework.empty() || (!runs_module && name_of_program(suite.path) != "pytest")) return;
    suite.framework = "pytest";
    suite.is_bare = true;
    if (!runs_module) return;
    suite.python = suite.path;
    suite.args.erase(suite.args.begin(), suite.args.begin() + 2);
}

} // namespace testd
