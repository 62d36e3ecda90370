// Gives any bytes to one of the parsers. It must answer or refuse them, and never crash or throw anything else.
//
// FUZZ_PARSER names the parser, as does each folder in inputs/. Without libFuzzer, parsers_test.cpp calls this.

#include "parsers.hpp"

#include "client/archive.hpp"
#include "fleet/kubernetes_objects.hpp"
#include "fleet/likeness.hpp"
#include "fleet/messages.hpp"
#include "fleet/slurm.hpp"
#include "frameworks/adapter.hpp"
#include "host/judge.hpp"
#include "host/sanitizer_report.hpp"
#include "http/access.hpp"
#include "http/files.hpp"
#include "http/finally.hpp"
#include "impact/device_code.hpp"
#include "impact/footprint.hpp"
#include "impact/outline.hpp"
#include "impact/reach.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "model/secrets.hpp"
#include "model/text.hpp"
#include "plan/durations.hpp"
#include "process/fd.hpp"
#include "process/random.hpp"
#include "projects/cmake_wrappers.hpp"
#include "projects/launchers.hpp"
#include "projects/manifest.hpp"
#include "projects/presets.hpp"
#include "report/export.hpp"
#include "report/import.hpp"

#include <fstream>
#include <sstream>

namespace testd::fuzz {
namespace {

using Bytes = std::string_view;

struct File {
    explicit File(Bytes bytes) : descriptor(make_memory_file(bytes)) {}
    Fd descriptor;
    std::string path = "/proc/self/fd/" + std::to_string(descriptor.get());
};

/// The input is a listing, "#run", and a report in which "#start" and "#end" stand for the probe's marks.
void framework(const char* name, Bytes bytes) {
    const auto listing = bytes.substr(0, bytes.find("#run\n"));
    auto report = bytes.substr(std::min(bytes.size(), listing.size() + 5));
    const Suite suite{.name = "suite", .path = "suite", .framework = name};
    const auto adapter = make_adapter(suite, Executable(""), {});
    const auto cases = adapter->read_listing(
        {.report = std::string(listing), .log = std::string(listing), .probed = bytes.size() % 4 != 0});
    if (!cases || cases->empty()) return;

    std::vector<std::size_t> chosen;
    for (std::size_t index = 0; index < cases->size(); ++index) {
        if (!(*cases)[index].alone) chosen.push_back(index);
    }
    if (chosen.empty()) chosen = {0};
    const auto batch = adapter->batch(adapter->quick_part(chosen));
    while (batch.announces_cases && !report.empty()) {
        const auto mark = std::min(report.find("#start\n"), report.find("#end\n"));
        const auto piece = report.substr(0, std::min(mark, first_line(report).size() + 1));
        batch.decoder->feed(piece, static_cast<probe::Skipping>(piece.size() % 3));
        report.remove_prefix(piece.size());
        if (report.starts_with("#start\n")) batch.decoder->begin_case();
        if (report.starts_with("#end\n")) batch.decoder->end_case();
        if (piece.size() == mark) report.remove_prefix(report.find('\n') + 1);
    }
    batch.decoder->finish({}, report);
    Attempt attempt;
    judge({.report = batch.decoder->end_case()}, attempt);
}

void case_log(Bytes bytes) {
    for (const int cuda_error : {0, 710, 719}) {
        Evidence evidence{.log = std::string(bytes), .exit = Exit{.code = 1}, .cuda_error = cuda_error};
        evidence.report = {.progress = CaseReport::Progress::decided, .log_gives_reason = true};
        evidence.report.failures.add({.message = std::string(bytes)});
        Attempt attempt;
        judge(std::move(evidence), attempt);
    }
}

void import_file(Bytes bytes) {
    for (const auto& report : read_imports(std::array{ImportFile{"results", std::string(bytes)}}, {})) {
        std::ostringstream exported;
        for (const auto format : {ExportFormat::junit, ExportFormat::csv, ExportFormat::markdown})
            write_export(exported, report, format);
        exported.str("");
        write_json(exported, report);
        try {
            if (read_json(exported.str()).value_or(RunReport{}).cases.size() != report.cases.size()) std::abort();
        } catch (const UsageError& error) {
            throw std::logic_error(std::string("what was exported cannot be imported: ") + error.what());
        }
    }
}

void ctest_description(Bytes bytes) {
    for (auto& test : read_description(bytes)) {
        unwrap(test, {});
        suite_of(test, "/", {});
    }
}

/// toml++ marks as unreachable a branch that some letters beyond ASCII reach, harmlessly. UBSan would stop at each.
void manifest(Bytes bytes) {
    std::string ascii(bytes);
    for (auto& byte : ascii) byte &= 0x7f;
    read_manifest(File(ascii).path);
}

void executable(Bytes bytes) {
    const Executable read(File(bytes).path);
    recognise(read);
    std::ignore = read.function_address("main");
}

void untrusted_text(Bytes bytes) {
    const auto shown = printable(bytes);
    if (printable(shown) != shown || (printable_line(bytes) + shell_quote(bytes)).contains("\n")) std::abort();
    const std::string name(bytes.substr(0, bytes.find('\0')));
    if (!matches_any({glob_for(name)}, name)) std::abort();
    decode_hex_escapes(bytes, "%");
}

void pattern(Bytes bytes) { std::ignore = Pattern(std::string(first_line(bytes))).found_in(bytes); }

/// The spool is the run's own, so a damaged message may end the run with any error.
void slurm_report(Bytes bytes) {
    try {
        pack(unpack<Report>(bytes));
    } catch (const std::exception& error) {
        throw UsageError(error.what());
    }
}

void binary_outline(Bytes bytes) {
    const auto outline = outline_binary(File(bytes).path, {{}, {}}, 0);
    if (!outline) return;
    std::ignore = outline->rest();
    std::ignore = outline->always();
    for (std::uint32_t place = 0; place < bytes.size(); place += 4) {
        const auto part = outline->part_at(place);
        if (part) std::ignore = std::pair(outline->digest(*part), outline->describe_use(*part));
    }
}

/// The first line is a secret, and the rest is output that may hold it.
void secret(Bytes bytes) {
    const std::string value(trim(first_line(bytes)));
    constexpr std::size_t shortest = 6;
    std::string text(bytes);
    Secrets({.selection = {.args = {"--token=" + value}}}).hide_in(text);
    // The mask's own letters can spell such a value again.
    if (value.size() >= shortest && !value.contains('*') && text.contains(value)) std::abort();
}

void trace_entries(Bytes bytes) {
    const ChildTrace trace{.entries = std::string(bytes), .cases = {0, std::nullopt, 2, 0}};
    const auto read = read_trace(trace);
    find_reach({read}, {}, {{}, {}});
    require(read.is_whole, "the trace is cut short");
}

/// The first letter tells which message follows.
void joined_message(Bytes bytes) {
    const auto body = bytes.substr(std::min(bytes.size(), 1UZ));
    if (bytes.starts_with('a')) to_wire(from_wire<Admission>(body));
    if (bytes.starts_with('b')) to_wire(from_wire<Bulletin>(body));
    if (bytes.starts_with('r')) to_wire(from_wire<Reply>(body));
    if (!bytes.starts_with('o')) return;
    const auto proposal = from_wire<Offer>(body).proposal.value_or(Proposal{});
    differences(proposal, {});
    differences({}, proposal);
}

void test_preset(Bytes bytes) {
    const auto folder = private_folder(std::filesystem::temp_directory_path() / ("gpu-testd-" + random_hex()));
    const Finally remove([&] { remove_tree(folder); });
    std::ofstream(folder / "CMakePresets.json") << bytes;
    read_test_preset(folder, "ci");
}

void launcher(Bytes bytes) {
    auto words = read_launcher(std::string(bytes));
    Suite suite{.path = "suite"};
    put_under_launcher(words, suite);
    if (!words.empty()) take_launcher(words, "/");
}

void kubectl_list(Bytes bytes) {
    read_job_and_pods(bytes);
    read_events(bytes, "FailedCreate");
    most_gpus_of_a_node(bytes);
}

void slurm_queue(Bytes bytes) {
    for (const auto& task : read_queue(bytes, {{"41", 0}, {"42", 3}}) | std::views::values)
        std::ignore = task.has_ended() || task.cannot_start();
}

void uploaded_archive(Bytes bytes) {
    const File file(bytes);
    read_from_archive(file.path, {"build/gpu-testd.toml", manifest_name}, max_manifest_bytes);
    check_archive(file.path);
}

} // namespace

const Parsers& parsers() {
    static const auto all = [] {
        Parsers made{
            {"address", [](Bytes bytes) { std::ignore = parse_url(bytes).is_loopback(); }},
            {"archive", uploaded_archive},
            {"ctest", ctest_description},
            {"durations", [](Bytes bytes) { read_durations({.shard = {.durations = File(bytes).path}}); }},
            {"executable", executable},
            {"fat-binary", [](Bytes bytes) { read_device_code(bytes, {{}, {}}); }},
            {"footprint",
             [](Bytes bytes) {
                 std::ranges::for_each(unpack_footprints(bytes), unpack_footprint, &StoredFootprint::bytes);
             }},
            {"import", import_file},
            {"joined", joined_message},
            {"kubectl", kubectl_list},
            {"launcher", launcher},
            {"log", case_log},
            {"manifest", manifest},
            {"outline", binary_outline},
            {"pattern", pattern},
            {"pod-template", [](Bytes bytes) { job_object("job", {}, std::string(bytes), ""); }},
            {"presets", test_preset},
            {"request", [](Bytes bytes) { encode(decode<RunRequest>(bytes)); }},
            {"resources", [](Bytes bytes) { read_resource_spec(File(bytes).path); }},
            {"sanitizer", [](Bytes bytes) { read_sanitizer_report(bytes); }},
            {"secrets", secret},
            {"slurm", slurm_report},
            {"squeue", slurm_queue},
            {"text", untrusted_text},
            {"trace", trace_entries},
        };
        for (const auto& name : framework_names()) {
            if (name != "plain") made[name] = [name](Bytes bytes) { framework(name.c_str(), bytes); };
        }
        return made;
    }();
    return all;
}

bool accepts(const std::string& parser, std::string_view bytes) {
    try {
        parsers().at(parser)(bytes);
        return true;
    } catch (const UsageError&) {
        return false;
    }
}

} // namespace testd::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
    static const auto parser = testd::environment_variable("FUZZ_PARSER");
    testd::fuzz::accepts(parser, {bytes, size});
    return 0;
}
