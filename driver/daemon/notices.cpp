#include "daemon/notices.hpp"

#include "client/transport.hpp"
#include "http/digest.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "model/text.hpp"
#include "report/render.hpp"
#include "store/commits.hpp"
#include "store/history.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <ranges>

namespace testd {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_waiting = 10'000;
constexpr int most_tries = 6;

/// "https://host:port" and "/path".
std::pair<std::string, std::string> divide_url(const std::string& url) {
    const auto path = url.find('/', url.find("://") + 3);
    return {url.substr(0, path), path == std::string::npos ? "/" : url.substr(path)};
}

/// Equal for runs of the same cases on the same kind of card, which alone can be compared.
std::string selection_key(const Run& run) {
    const auto& selection = run.request.selection;
    const auto names =
        selection.targets |
        std::views::transform([](const std::filesystem::path& target) { return target.filename().string(); }) |
        std::ranges::to<std::vector>();
    const auto& entries = selection.entries;
    return fmt::format("{} {} {} {} {} {} {} {} {}/{} {} {} {}", names, selection.args, selection.filters,
                       selection.excludes, entries.names, entries.excluded_names, entries.labels,
                       entries.excluded_labels, selection.shard.index, selection.shard.count, selection.rerun_failed,
                       run.request.policy.sanitizer ? name_of(*run.request.policy.sanitizer) : "",
                       run.provenance.gpu_model());
}

bool has_verdict(const Run& run) {
    return (run.status == RunStatus::passed || run.status == RunStatus::failed) && !run.provenance.modified &&
           run.origin != Origin::imported;
}

/// Chat services take these for markup, with which a case's name could call everyone or pose as a link.
std::string for_chat(std::string_view text) {
    std::string plain;
    for (const char letter : printable_line(text.substr(0, 200))) {
        switch (letter) {
        case '&': plain += "&amp;"; break;
        case '<': plain += "&lt;"; break;
        case '>': plain += "&gt;"; break;
        case '@':
        case ']': plain += std::string(1, letter) + "\u200b"; break;
        default: plain += letter;
        }
    }
    return plain;
}

/// The notice for one branch or tag, which `query` names, if this run broke or mended it. `earlier` is this same run's
/// status before it was tried again, if it was.
std::optional<std::string> notice_for(Store& store, const Run& run, RunQuery query, std::optional<RunStatus> earlier) {
    constexpr std::size_t runs_searched = 200;
    constexpr std::size_t most_named = 5;
    query.limit = runs_searched;
    query.project = run.provenance.project;
    auto alike = store.runs(query);
    std::erase_if(alike, [&](const Run& other) {
        return other.id == run.id || !has_verdict(other) || selection_key(other) != selection_key(run);
    });
    const auto position = [&](const Run& each) { return position_of(store.database(), each.id); };
    const auto latest = std::ranges::max_element(alike, {}, position);
    // A run of a later commit has told how things stand.
    if (latest != alike.end() && position(*latest) > position(run)) return std::nullopt;
    if (earlier.value_or(latest == alike.end() ? RunStatus::passed : latest->status) == run.status) return std::nullopt;

    const bool broke = run.status == RunStatus::failed;
    std::vector<std::string> cases;
    for (const auto& failure : marked_failures(store, run.id, 0, runs_searched).items) {
        if (broke && !failure.quarantined && cases.size() < most_named) cases.push_back(printable_line(failure.name));
    }
    auto text = fmt::format("{} {} {}{}. {}", for_chat(query.project), for_chat(query.branch + query.tag),
                            broke ? "broke" : "recovered",
                            run.provenance.commit.empty() ? "" : " at " + for_chat(run.provenance.commit.substr(0, 8)),
                            trim(render_conclusion(run, Colour::off)));
    for (const auto& name : cases) text += "\n- " + for_chat(name);
    return nlohmann::json{{"text", text},
                          {"event", broke ? "broke" : "recovered"},
                          {"project", printable_line(query.project)},
                          {query.tag.empty() ? "branch" : "tag", printable_line(query.branch + query.tag)},
                          {"commit", printable_line(run.provenance.commit)},
                          {"run", run.id},
                          {"cases", cases}}
        .dump();
}

} // namespace

void check_webhook(const Webhook& webhook) {
    if (webhook.url.empty()) return;
    if (!webhook.url.starts_with("https://") && !webhook.url.starts_with("http://"))
        throw UsageError("a webhook's URL starts with https:// or http://");
    if (webhook.secret.empty())
        throw UsageError("a webhook needs GPU_TESTD_WEBHOOK_SECRET, with which its notices are signed");
}

Notices::Notices(Webhook webhook, std::string store_path)
    : webhook_(std::move(webhook)), store_path_(std::move(store_path)) {
    if (!webhook_.url.empty()) thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
}

void Notices::consider(RunId id) {
    const std::scoped_lock lock(mutex_);
    if (!webhook_.url.empty() && waiting_.size() < most_waiting) waiting_.push_back(id);
    changed_.notify_all();
}

void Notices::work(const std::stop_token& stop) {
    std::map<RunId, std::optional<RunStatus>> statuses;
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return !waiting_.empty(); }) && !stop.stop_requested()) {
        const auto id = waiting_.front();
        waiting_.pop_front();
        lock.unlock();
        try {
            Store store(store_path_);
            const auto run = store.find_run(id).value_or(Run{});
            std::vector<RunQuery> lines;
            if (!run.provenance.branch.empty()) lines.push_back({.branch = run.provenance.branch});
            for (const auto& tag : run.request.filing.tags) lines.push_back({.tag = tag});
            if (!has_verdict(run)) lines.clear();
            const auto earlier = lines.empty() ? std::nullopt : std::exchange(statuses[id], run.status);
            if (statuses.size() > most_waiting) statuses.erase(statuses.begin());
            for (const auto& line : lines) {
                if (const auto body = notice_for(store, run, line, earlier)) deliver(*body, stop);
            }
        } catch (const std::exception& error) {
            std::fputs(fmt::format("gpu-testd: no notice of run {}: {}\n", id, printable_line(error.what())).c_str(),
                       stderr);
        }
        lock.lock();
    }
}

/// The URL is in no message, since it often holds a secret.
void Notices::deliver(const std::string& body, const std::stop_token& stop) {
    const auto [host, path] = divide_url(webhook_.url);
    const HeaderList headers{{"X-GPU-Testd-Signature", "sha256=" + hmac_sha256(webhook_.secret, body)}};
    auto pause = 1s;
    for (int tries = 1;; ++tries, pause *= 3) {
        const auto status = post_elsewhere(host, path, headers, body);
        if (status && *status / 100 == 2) return;
        const bool is_refused = status && *status < 500 && *status != 408 && *status != 429;
        if (is_refused || tries == most_tries || stop.stop_requested())
            throw std::runtime_error("the webhook gave " + (status ? fmt::format("HTTP {}", *status) : status.error()));
        std::unique_lock lock(mutex_);
        changed_.wait_for(lock, stop, pause, [] { return false; });
    }
}

} // namespace testd
