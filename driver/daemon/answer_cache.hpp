// Keeps answers until anything is written to the store, since many clients ask the same questions.
#pragma once

#include "http/http.hpp"
#include "store/service.hpp"

#include <mutex>
#include <unordered_map>

namespace testd {

/// Any thread may use it.
class AnswerCache {
public:
    explicit AnswerCache(const std::string& store_path) : store_(store_path) {}

    HttpResponse get(const std::string& question, const std::function<HttpResponse()>& answer) {
        std::unique_lock lock(mutex_);
        if (const auto version = data_version(store_); std::exchange(version_, version) != version) clear();
        if (const auto found = answers_.find(question); found != answers_.end()) return found->second;
        const auto era = era_;
        lock.unlock();

        auto response = answer();
        const auto bytes = sizeof response + question.size() + response.body.size();
        lock.lock();
        if (era != era_ || bytes > max_bytes / 16) return response;
        if (bytes_ + bytes > max_bytes) clear();
        if (answers_.emplace(question, response).second) bytes_ += bytes;
        return response;
    }

    /// For a change that the store does not show.
    void forget() {
        const std::scoped_lock lock(mutex_);
        clear();
    }

private:
    static constexpr std::size_t max_bytes = std::size_t{8} << 20U;

    void clear() {
        answers_.clear();
        bytes_ = 0;
        ++era_;
    }

    std::mutex mutex_;
    Store store_; ///< Read only, since SQLite's data_version ignores a connection's own writes.
    std::int64_t version_ = 0;
    std::uint64_t era_ = 0;
    std::unordered_map<std::string, HttpResponse> answers_;
    std::size_t bytes_ = 0;
};

} // namespace testd
