#include "server/api.hpp"

#include "model/error.hpp"
#include "model/json.hpp"
#include "model/text.hpp"
#include "report/junit.hpp"

#include <fmt/ranges.h>

#include <filesystem>
#include <sstream>

namespace testd {
namespace {

constexpr std::size_t default_page = 100;
constexpr std::size_t max_page = 1000;
constexpr std::size_t max_page_bytes = std::size_t{4} << 20U;

/// Also how soon a stream notices the results of a run that another process is writing.
constexpr auto stream_wait = std::chrono::milliseconds(250);

/// An empty value counts as none.
std::string_view parameter(const Parameters& parameters, const std::string& name) {
    const auto found = parameters.find(name);
    return found != parameters.end() ? std::string_view(found->second) : "";
}

std::optional<std::size_t> positive_number(std::string_view name, std::string_view text) {
    if (text.empty()) return std::nullopt;
    const auto number = parse_number<std::int64_t>(text);
    if (!number || *number < 1) throw UsageError(fmt::format("{} must be a whole number above 0, not {}", name, text));
    return *number;
}

std::size_t page_size(const Parameters& parameters) {
    return std::min(max_page, positive_number("limit", parameter(parameters, "limit")).value_or(default_page));
}

} // namespace

Api::Lease Api::lease_store() {
    const auto give_back = [this](Store* store) {
        constexpr std::size_t max_idle = 8;
        std::unique_ptr<Store> owned(store);
        const std::scoped_lock lock(mutex_);
        if (idle_stores_.size() < max_idle) idle_stores_.push_back(std::move(owned));
    };
    std::unique_lock lock(mutex_);
    if (idle_stores_.empty()) {
        lock.unlock();
        return {new Store(store_path_), give_back};
    }
    Lease lease(idle_stores_.back().release(), give_back);
    idle_stores_.pop_back();
    return lease;
}

Run Api::existing_run(Store& store, std::string_view id) {
    auto run = queue_->find_run(store, parse_number<RunId>(id).value_or(0));
    if (!run) throw HttpError(404, fmt::format("there is no run {}", id));
    return std::move(*run);
}

RunId Api::submit(std::string_view body) {
    auto request = decode<RunRequest>(body);
    if (request.directory.empty()) request.directory = std::filesystem::current_path();
    return queue_->submit(*lease_store(), std::move(request));
}

std::string Api::runs(const Parameters& parameters) {
    const auto limit = page_size(parameters);
    Page<Run> page{.items = lease_store()->runs(positive_number("cursor", parameter(parameters, "cursor")), limit + 1)};
    if (page.items.size() > limit) {
        page.items.pop_back();
        page.next = std::to_string(page.items.back().id);
    }
    return encode(page);
}

std::string Api::run(std::string_view id) { return encode(existing_run(*lease_store(), id)); }

std::string Api::cases(std::string_view id, const Parameters& parameters) {
    const auto store = lease_store();
    const auto status = parameter(parameters, "status");
    ResultQuery query{.run = existing_run(*store, id).id,
                      .after = positive_number("cursor", parameter(parameters, "cursor")).value_or(0),
                      .status = from_name<Status>(status),
                      .limit = page_size(parameters),
                      .byte_limit = max_page_bytes};
    if (!status.empty() && !query.status) {
        throw UsageError(fmt::format("status must be one of {}, not {}", fmt::join(names(Status{}), ", "), status));
    }
    Page<CaseResult> page;
    for (auto& stored : store->results(query)) {
        query.after = stored.sequence;
        page.items.push_back(std::move(stored.result));
    }
    query.limit = 1;
    if (!page.items.empty() && !store->results(query).empty()) page.next = std::to_string(query.after);
    return encode(page);
}

std::string Api::junit(std::string_view id) {
    const auto store = lease_store();
    std::ostringstream out;
    write_junit(out, store->report(existing_run(*store, id).id).value_or(RunReport{}));
    return std::move(out).str();
}

std::string Api::cancel(std::string_view id) {
    const auto store = lease_store();
    const auto run = existing_run(*store, id);
    const bool cancelled = run.status == RunStatus::cancelled || queue_->cancel(*store, run.id);
    const auto now = existing_run(*store, id);
    if (cancelled) return encode(now);
    throw HttpError(409, is_over(now.status)
                             ? fmt::format("run {} is over: its status is {}", id, name_of(now.status))
                             : fmt::format("run {} belongs to another process: interrupt that one", id));
}

StreamPosition Api::open_stream(std::string_view id, std::string_view last_event_id) {
    return {.run = existing_run(*lease_store(), id).id,
            .sequence = positive_number("Last-Event-ID", last_event_id).value_or(0)};
}

std::string Api::next_events(StreamPosition& position) {
    const auto seen = queue_->changes();
    const bool last_chance = queue_->finished();
    std::string events;
    {
        const auto store = lease_store();
        // The run is read first: if it is over, every result is there to be read.
        const auto run = existing_run(*store, std::to_string(position.run));
        const auto results = store->results(
            {.run = run.id, .after = position.sequence, .limit = max_page, .byte_limit = max_page_bytes});
        const auto state = fmt::format("{} {} {}", name_of(run.status), run.total, run.problems.size());
        if (!is_over(run.status) && std::exchange(position.state, state) != state) {
            events += fmt::format("event: run\ndata: {}\n\n", encode(run));
        }
        for (const auto& [sequence, result] : results) {
            position.sequence = sequence;
            events += fmt::format("id: {}\nevent: case\ndata: {}\n\n", sequence, encode(result));
        }
        if (results.empty() && is_over(run.status)) events += fmt::format("event: end\ndata: {}\n\n", encode(run));
        position.ended = results.empty() && (is_over(run.status) || last_chance);
    }
    if (!events.empty()) return events;
    queue_->wait_for_change(seen, stream_wait);
    return ":\n\n";
}

} // namespace testd
