#include "frameworks/pytest_stream.hpp"

#include "frameworks/capped_log.hpp"
#include "model/text.hpp"

#include <nlohmann/json.hpp>

namespace testd {
namespace {

using Json = nlohmann::json;

std::string text(const Json& object, const char* key) {
    const auto found = object.find(key);
    return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

/// The end of a process can cut a line short. Such a line is passed over.
void for_each_event(std::string_view lines, const auto& handle) {
    for (const auto line : split(lines, '\n')) {
        try {
            const auto event = Json::parse(line);
            handle(text(event, "event"), event);
        } catch (const Json::exception&) {
            continue;
        }
    }
}

CaseReport read_end(const Json& event) {
    CaseReport report{.progress = CaseReport::Progress::decided,
                      .status = from_name<Status>(text(event, "status")).value_or(Status::failed),
                      .message = text(event, "message"),
                      .output = text(event, "output")};
    if (const auto note = text(event, "note"); !note.empty()) report.notes.push_back(note);
    if (event.contains("xfail")) {
        const auto reason = text(event, "xfail");
        report.notes.push_back((event.value("failed", false) ? std::string(allowed_failure) + "xfail allows"
                                                             : "passed, in spite of its xfail") +
                               (reason.empty() ? "" : ": " + reason));
    }
    for (const auto& failure : event.value("failures", Json::array())) {
        report.failures.add(
            {.file = text(failure, "file"), .line = failure.value("line", 0), .message = text(failure, "message")});
    }
    for (const auto& property : event.value("properties", Json::array()))
        report.properties.push_back({text(property, "name"), text(property, "value")});
    return report;
}

Duration seconds_in(const Json& event, const char* key) {
    constexpr double most = 1e7;
    return std::chrono::duration_cast<Duration>(
        std::chrono::duration<double>(std::clamp(event.value(key, 0.0), 0.0, most)));
}

class PytestDecoder final : public Decoder {
public:
    PytestDecoder(std::size_t case_count, bool closes, PytestMemory& memory)
        : case_count_(case_count), closes_(closes), memory_(&memory) {}

    void feed(std::string_view bytes, probe::Skipping /*skipping*/) override {
        unread_ += bytes;
        if (unread_.ends_with('\n'))
            for_each_event(std::exchange(unread_, {}), std::bind_front(&PytestDecoder::take, this));
    }

    std::optional<std::size_t> begin_case() override {
        return position_ < case_count_ ? std::optional(position_) : std::nullopt;
    }

    CaseReport end_case() override { return report_; }

    void finish(const Exit& /*exit*/, std::string_view output) override {
        feed(output, probe::Skipping::unknown);
        if (in_setup()) memory_->broken_fixtures.insert(fixture_);
    }

    [[nodiscard]] bool in_setup() const override { return !fixture_.empty(); }

private:
    void take(const std::string& kind, const Json& event) {
        fixture_ = text(event, "fixture");
        if (kind == "start") {
            position_ = event.value("position", case_count_);
            report_ = {};
        } else if (kind == "end" || kind == "shared") {
            // "shared" comes when a fixture of a wider scope is entered. Its status counts only if the process dies
            // there, which is no fault of the case.
            report_ = read_end(event);
        } else if (kind == "own") {
            report_ = {};
        } else if (kind == "problem") {
            findings.problems.push_back(
                {.kind = from_name<ProblemKind>(text(event, "kind")).value_or(ProblemKind::setup),
                 .message = text(event, "message"),
                 .log = capped(text(event, "output"))});
        } else if (kind == "wants") {
            findings.wants_cases = true;
        } else if (kind == "stopped") {
            findings.stop_reason = "pytest stopped: " + text(event, "message");
        } else if (kind == "done") {
            findings.complete = true;
            findings.explains_exit_code = event.value("explains_exit_code", false);
            if (closes_) memory_->needs_closing = false;
            if (auto summary = text(event, "summary"); closes_ && !summary.empty())
                findings.summary = std::move(summary);
        }
    }

    std::size_t case_count_;
    bool closes_;
    PytestMemory* memory_;
    std::string unread_;
    std::size_t position_ = 0;
    CaseReport report_;
    std::string fixture_; ///< The shared one that is being set up.
};

} // namespace

PytestListing read_pytest_listing(std::string_view report) {
    PytestListing listing;
    for_each_event(report, [&](const std::string& kind, const Json& event) {
        if (kind == "case") {
            listing.cases.push_back({.name = text(event, "name"),
                                     .disabled = text(event, "skip"),
                                     .group = event.value("group", 0UZ),
                                     .scope = event.value("scope", 0UZ),
                                     .limit = seconds_in(event, "limit")});
        } else if (kind == "problem") {
            listing.problem = {
                .kind = ProblemKind::listing, .message = text(event, "message"), .log = capped(text(event, "output"))};
        } else if (kind == "controls") {
            listing.workers = event.value("workers", 0UZ);
        } else if (kind == "pin") {
            listing.pinning_args.push_back(text(event, "argument"));
        } else if (kind == "copy") {
            listing.has_copy = event.value("exists", false);
            listing.start_time = seconds_in(event, "seconds");
        }
    });
    return listing;
}

std::unique_ptr<Decoder> make_pytest_decoder(std::size_t case_count, bool closes, PytestMemory& memory) {
    return std::make_unique<PytestDecoder>(case_count, closes, memory);
}

} // namespace testd
