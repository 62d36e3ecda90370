// Tells a webhook when a branch or a tag breaks or recovers.
#pragma once

#include "store/store.hpp"

#include <condition_variable>
#include <deque>
#include <thread>

namespace testd {

struct Webhook {
    std::string url; ///< Empty for none.
    std::string secret;
};

/// Throws UsageError.
void check_webhook(const Webhook& webhook);

/// It works in a thread of its own, so it never delays a run.
class Notices {
public:
    Notices(Webhook webhook, std::string store_path);

    /// The run may have ended. Any thread may call it.
    void consider(RunId id);

private:
    void work(const std::stop_token& stop);
    void deliver(const std::string& body, const std::stop_token& stop);

    Webhook webhook_;
    std::string store_path_;
    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::deque<RunId> waiting_;
    std::jthread thread_;
};

} // namespace testd
