// What the driver and the probe inside a child say to each other.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace testd::probe {

// Descriptors that a child inherits. They are high, to stay clear of those that shell scripts use.
inline constexpr int captured_out_fd = 190; ///< This and the next hold what a framework captures.
inline constexpr int captured_err_fd = 191;
inline constexpr int journal_fd = 192;       ///< Shared by all children of a suite.
inline constexpr int fork_requests_fd = 193; ///< See `Child::fork_from`.
inline constexpr int sanitizer_fd = 194;
inline constexpr int input_fd = 195;
inline constexpr int output_fd = 196;

/// Where compute-sanitizer writes, apart from the log.
inline constexpr const char* sanitizer_path = "/proc/self/fd/194";

/// A file that the driver wrote for the framework.
inline constexpr const char* input_path = "/proc/self/fd/195";

/// A file for the framework to write. In a dialect that has a report, the probe turns it into frames.
inline constexpr const char* output_path = "/proc/self/fd/196";

/// Where GoogleTest is told to stream. Nothing can listen on port 0: the probe answers the call itself.
inline constexpr const char* gtest_stream_variable = "GTEST_STREAM_RESULT_TO";
inline constexpr const char* gtest_stream_target = "127.71.84.68:0";
inline constexpr const char* gtest_stream_host = "127.71.84.68";

/// `testing::Test::IsSkipped()`. GoogleTest's stream shows a skip and a failure alike, and this tells them apart.
inline constexpr const char* gtest_is_skipped_symbol = "_ZN7testing4Test9IsSkippedEv";

/// Whether a tag that follows Catch2's <OverallResult> ends the case. Its name may be any: when an exception has left
/// an element open, Catch2 closes that one instead.
constexpr bool closes_catch2_case(std::string_view tag) {
    return tag.starts_with("</") && !tag.starts_with("</Std") && !tag.starts_with("</OverallResult>");
}

/// What Google Benchmark has just written when it flushes its report: before the first state, after each, and at the
/// end.
inline constexpr std::string_view google_benchmark_report_start = "\"benchmarks\": [\n";
inline constexpr std::string_view google_benchmark_record_end = "\n    }";
inline constexpr std::string_view google_benchmark_report_end = "\n  ]\n}\n";

/// "DIALECT SOCKET CUT IS_SKIPPED_ADDRESS MODIFIED_NS". The last two are 0, or locate `gtest_is_skipped_symbol`
/// in an executable that was modified at that time.
inline constexpr const char* settings_variable = "GPU_TESTD_PROBE";
inline constexpr const char* library_name = "libgpu-testd-probe.so";

inline constexpr const char* artifacts_variable = "GPU_TESTD_ARTIFACTS";

/// The probe writes the settings' CUT, a random word, into the log wherever a case starts or ends. So the log is
/// divided exactly, and the child need not wait for the driver to read it.
/// The probe also sends it first on each connection, to show that it is the driver's own. SOCKET has this size too.
inline constexpr std::size_t word_size = 32;

/// The driver listens for each child under a name of its own, in the abstract namespace.
inline sockaddr_un address_of(const char* name) {
    sockaddr_un address{.sun_family = AF_UNIX};
    std::copy_n(name, word_size, &address.sun_path[1]);
    return address;
}

/// GCC's ASan refuses to start unless it is the first library, or has this option.
inline constexpr const char* asan_option = "verify_asan_link_order=0";

constexpr std::int64_t nanoseconds(const timespec& time) { return (time.tv_sec * 1'000'000'000LL) + time.tv_nsec; }

enum class Dialect : char {
    gtest = 'g',
    xml = 'x',              ///< Catch2's or doctest's.
    lines = 'l',            ///< Lines of JSON, each in one call, whose first member is "event".
    google_benchmark = 'b', ///< Its JSON, where each state has one record.
    program = 'p',          ///< No reports: only its end is watched.
    script = 's',           ///< The same, and the probe stays in the environment, to follow it through `exec`.
};

enum class Kind : std::uint8_t {
    hello,       ///< After a cut. value: 1 if reports will carry `Skipping`
    report,      ///< Bytes that the framework wrote. value: `Skipping`
    report_end,  ///< After a cut. Google Benchmark has closed its report, and so has printed all of its listing.
    case_start,  ///< After a cut. value: a sticky CUDA error or 0
    draining,    ///< CUDA is loaded, the case has ended, and the probe waits for the device.
    case_end,    ///< After a cut. value: a sticky CUDA error or 0
    exiting,     ///< The process is ending, and the probe waits for the device. value: the exit code
    last_check,  ///< value: a sticky CUDA error or 0
    measurement, ///< A double, then its unit, a line end and its name.
    ask,         ///< The probe waits for an order before the case that it has just announced.
    crashing,    ///< The probe waits for an order in a fatal signal's handler. value: the thread
    artifacts,   ///< The probe waits for an order, since the case that is ending may have left files to keep.
    descendant,  ///< Made by the driver, of a `Call` from a process that has ended.
};

enum class Skipping : std::uint8_t { unknown, no, yes };

/// `size` bytes follow it.
struct Header {
    std::int64_t time_ns; ///< CLOCK_MONOTONIC
    std::int32_t value;
    std::uint32_t size;
    Kind kind;
    bool has_context; ///< In frames that give the device's health.
};

/// One byte from the driver.
enum class Order : char {
    ask_first = 'a',
    go = 'g',
    stop = 's',
};

} // namespace testd::probe
