#include "probe/reports.hpp"

#include "probe/link.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace testd::probe {
namespace {

constexpr std::size_t piece_size = 8192;

bool in_case = false;

void pass_on(std::string_view report, bool starts_case, bool ends_case, Send when = Send::now) {
    ends_case = ends_case && in_case;
    send_report(report, starts_case || ends_case ? Send::with_next_frame : when);
    in_case = starts_case || (in_case && !ends_case);
    if (starts_case) on_case_start();
    if (ends_case) on_case_end();
}

/// Catch2 and doctest write their XML in pieces of any size, down to one letter. This gathers them into whole tags.
class XmlScanner {
public:
    void feed(char letter) {
        // A tag must not be split where the driver looks for its name.
        if (letter == '<' && pending_size_ > pending_.size() / 2) {
            pass_on({pending_.data(), std::exchange(pending_size_, 0)}, false, false);
        }
        pending_[pending_size_++] = letter;
        if (letter == '<') {
            in_tag_ = true;
            in_quotes_ = false;
            tag_size_ = 0;
        }
        if (in_tag_ && tag_size_ < tag_.size()) tag_[tag_size_++] = letter;
        if (in_tag_ && letter == '"') in_quotes_ = !in_quotes_;

        const bool tag_ended = in_tag_ && !in_quotes_ && letter == '>';
        if (!tag_ended && pending_size_ < pending_.size()) return;
        in_tag_ = in_tag_ && !tag_ended;
        const std::string_view tag(tag_.data(), tag_ended ? tag_size_ : 0);
        const std::string_view report(pending_.data(), pending_size_);
        pending_size_ = 0;
        // doctest closes at once the tag of a case that it lists or skips.
        const bool opens = !tag.empty() && !tag.starts_with("</") && !tag.starts_with("<?") && !tag.starts_with("<!") &&
                           !report.ends_with("/>");
        depth_ += static_cast<int>(opens) - static_cast<int>(tag.starts_with("</"));
        // Each call wakes the driver. Only the report's end and a failure must not die with the process.
        const bool is_urgent =
            depth_ == 0 || tag.starts_with("</Ex") || tag.starts_with("</Fa") || tag.starts_with("</Message");
        const bool ends_case = tag == "</TestCase>" || (has_result_ && closes_catch2_case(tag));
        has_result_ = !ends_case && (has_result_ || tag.starts_with("<OverallResult "));
        pass_on(report, opens && tag.starts_with("<TestCase "), ends_case,
                is_urgent ? Send::now : Send::with_next_frame);
    }

private:
    std::array<char, piece_size> pending_{};
    std::size_t pending_size_ = 0;
    std::array<char, 16> tag_{};
    std::size_t tag_size_ = 0;
    int depth_ = 0;
    bool in_tag_ = false;
    bool in_quotes_ = false;
    bool has_result_ = false;
};

constinit XmlScanner scanner;

/// The end of one state is the start of the next. After the last comes one that the driver does not expect, which ends
/// with the report.
void on_google_benchmark_bytes(std::string_view report) {
    static std::array<char, google_benchmark_report_start.size()> latest{};
    if (report.empty()) return;
    const auto fresh = std::min(report.size(), latest.size());
    std::copy(report.end() - fresh, report.end(), std::copy(latest.begin() + fresh, latest.end(), latest.begin()));
    const std::string_view tail(latest.data(), latest.size());
    const bool ends_state = tail.ends_with(google_benchmark_record_end);
    pass_on(report, false, ends_state || tail.ends_with(google_benchmark_report_end));
    if (ends_state || tail == google_benchmark_report_start) pass_on("", true, false);
}

} // namespace

void on_report_bytes(const char* bytes, std::size_t size) {
    const std::string_view report(bytes, size);
    if (expects(Dialect::gtest)) {
        // GoogleTest writes each event in one call.
        pass_on(report, report.starts_with("event=TestStart&"), report.starts_with("event=TestEnd&"));
    } else if (expects(Dialect::lines)) {
        pass_on(report, report.starts_with(R"({"event":"start")"), report.starts_with(R"({"event":"end")"));
    } else if (expects(Dialect::google_benchmark)) {
        on_google_benchmark_bytes(report);
    } else {
        for (const char letter : report) scanner.feed(letter);
    }
}

} // namespace testd::probe
