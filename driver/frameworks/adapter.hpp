// What the runner needs from a test framework: to recognise it, list its cases, select some, and decode its reports.
#pragma once

#include "frameworks/decoder.hpp"
#include "frameworks/executable.hpp"
#include "model/suite.hpp"

#include <memory>
#include <span>

namespace testd {

/// Linux refuses a single argument past 128 KiB.
inline constexpr std::size_t max_filter_argument = 100'000;

struct ProbeSettings {
    probe::Dialect dialect = probe::Dialect::program;
    std::uint64_t is_skipped_address = 0;
    std::int64_t modified_ns = 0;
    bool only_starts_others = false; ///< It is a script or a launcher.
};

/// For a program that reports nothing while it runs.
inline ProbeSettings whole_program(const Executable& executable) {
    const bool may_exec = !executable.is_elf() || executable.mentions({"execv", "execl", "posix_spawn"});
    return {.dialect = may_exec ? probe::Dialect::script : probe::Dialect::program,
            .only_starts_others = may_exec && !(executable.is_elf() && executable.mentions({"libcuda"}))};
}

struct SuiteTraces;

/// How to start one child.
struct Launch {
    Command command;
    std::optional<ProbeSettings> probe;
    std::string input;              ///< The contents of `probe::input_path`.
    bool stdout_is_report = false;  ///< It goes to `probe::output_path`, and only stderr to the log.
    bool keeps_descendants = false; ///< What it leaves running stays, and is no problem.
    bool is_sanitized = false;      ///< It writes to `probe::sanitizer_path`.
    bool captures = false;          ///< It holds output back in `probe::captured_out_fd` and the next.
    bool is_followed = false;       ///< Its descendants that use CUDA report how their device ended.
    bool runs_cases = false;        ///< It gets a lane's number, and a folder for artifacts.
    bool takes_stacks = false;      ///< At a crash or a hang.
    std::string* output = nullptr;  ///< All that it prints is added to this too.
    bool has_ranks = false;         ///< It is a launcher, whose ranks will call.
    SuiteTraces* traces = nullptr;  ///< The tracer follows it, and its trace is added to these.
    std::vector<Inherited> shared;  ///< Descriptors of the adapter's.

    /// The socket of a waiting copy that can fork the child, and the variables with which that copy's process started.
    const Fd* copy = nullptr;
    const Environment* copy_environment = nullptr;
};

struct BatchLaunch {
    Launch launch;
    std::unique_ptr<Decoder> decoder;
    /// The probe tells when each case starts and ends. If not, a lone case counts as running from the start, and
    /// several cases are known only from the report that they leave.
    bool announces_cases = true;
    std::size_t rounds = 1; ///< How often the framework runs each case.
};

struct ListingOutput {
    std::string report; ///< What the framework wrote to `probe::output_path`.
    std::string log;    ///< With the probe: only what was printed once the framework had opened its report.
    Exit exit;
    bool probed = false;
    bool tells_skips = false;
};

enum class Probing : bool { off, on };

/// For a framework whose report the probe reads in `dialect`.
inline Launch reporting_launch(const Command& command, Probing probing, probe::Dialect dialect) {
    Launch launch{.command = command};
    if (probing == Probing::on) launch.probe = {.dialect = dialect};
    return launch;
}

/// What a child is started for.
struct Errand {
    std::span<const std::size_t> cases;
    Purpose purpose = Purpose::first;
    bool is_all = false;  ///< `cases` are all that the run selected of this suite.
    bool pulls = false;   ///< It asks for more cases when it has run these.
    std::size_t slot = 0; ///< No other child of its suite has this number now.
};

/// What pytest's adapter has beyond `Adapter`. pytest is slow to start, so its processes can wait for orders. The child
/// that lists the cases goes on to run some. A split session also has a controller, which lives from before the listing
/// until the end.
class Sessions {
public:
    Sessions() = default;
    Sessions(const Sessions&) = delete;
    Sessions& operator=(const Sessions&) = delete;
    Sessions(Sessions&&) = delete;
    Sessions& operator=(Sessions&&) = delete;
    virtual ~Sessions() = default;

    /// Comes before the listing. With no value for `split`, the framework's own options decide.
    virtual void arrange(std::optional<bool> split, std::size_t lanes) = 0;

    /// Whether the listing's child, having reported this, is the controller. Another must then list the cases.
    virtual bool finds_controller(std::string_view report) = 0;

    /// Whether the listing's child, having reported this, is waiting to be given a batch's input.
    [[nodiscard]] virtual bool listing_waits(std::string_view report) const = 0;

    /// The most children that a split session may have, or 0 if it is not split.
    [[nodiscard]] virtual std::size_t workers() const = 0;

    virtual BatchLaunch launch(const Errand& errand) = 0;

    /// A child that gets ready, and then waits for the input of a launch.
    [[nodiscard]] virtual Launch spare() const = 0;

    /// The input that gives more cases to a child that pulls.
    [[nodiscard]] virtual std::string portion(std::span<const std::size_t> cases) const = 0;

    /// Whether a child with the purpose `closing` has yet to write the session's files and judge it as a whole.
    [[nodiscard]] virtual bool needs_closing() const = 0;
};

/// One adapter serves one suite, and outlives the decoders that it makes.
class Adapter {
public:
    Adapter() = default;
    Adapter(const Adapter&) = delete;
    Adapter& operator=(const Adapter&) = delete;
    Adapter(Adapter&&) = delete;
    Adapter& operator=(Adapter&&) = delete;
    virtual ~Adapter() = default;

    /// Nothing if the cases are known without starting the program.
    [[nodiscard]] virtual std::optional<Launch> listing(Probing probing) const = 0;

    /// Nothing if the output holds no whole list.
    virtual std::optional<std::vector<Case>> read_listing(const ListingOutput& output) = 0;

    /// Null for all frameworks but pytest. Otherwise `Sessions::launch` takes the place of `batch`.
    virtual Sessions* sessions() { return nullptr; }

    /// What went wrong in a listing that gave some cases all the same.
    [[nodiscard]] virtual std::optional<Problem> listing_problem() const { return std::nullopt; }

    /// Equal for a case's name as it is listed, and as a build system spells it.
    [[nodiscard]] virtual std::string entry_key(std::string_view name) const { return std::string(name); }

    /// Where selecting all of `cases` would take the framework long, a part that it selects quickly.
    [[nodiscard]] virtual std::span<const std::size_t> quick_part(std::span<const std::size_t> cases) const {
        return cases;
    }

    /// About what it takes a child to select half of the cases, where that is long.
    [[nodiscard]] virtual Duration selection_time() const { return {}; }

    /// How to run `cases`, which are ascending indices into the listing. The caller gives a case that is `alone` a
    /// batch of its own. One that is `ambiguous` also has its own, unless the batch is the whole suite.
    [[nodiscard]] virtual BatchLaunch batch(std::span<const std::size_t> cases) const = 0;

    /// Its cases need the host and their card to themselves.
    [[nodiscard]] virtual bool is_benchmark() const { return false; }

    /// Arguments that fix this run's random seeds, for the command that reproduces a failure.
    [[nodiscard]] virtual std::vector<std::string> pinning_args() const { return {}; }
};

/// What an adapter is made from. `command` starts the suite as its user would.
struct AdapterInput {
    const Suite& suite;
    const Executable& executable;
    Command command;
};

struct Framework {
    std::string_view name;
    bool (*recognises)(const Executable&);
    std::unique_ptr<Adapter> (*make)(AdapterInput);
};

/// The names that `--framework` takes.
std::vector<std::string> framework_names();

/// The name of the framework that an executable shows.
std::string_view recognise(const Executable& executable);

/// The framework that the suite names, or else the one that its executable shows.
std::unique_ptr<Adapter> make_adapter(const Suite& suite, const Executable& executable, Environment environment);

} // namespace testd
