// Wakes those who wait on a run when the store has news of it.
#pragma once

#include "model/run.hpp"

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>

namespace testd {

class News {
public:
    /// One waiter on one run. It misses nothing that is announced after it was made.
    class Watch {
    public:
        Watch(News& news, RunId run) : news_(&news) {
            const std::scoped_lock lock(news.mutex_);
            place_ = news.watches_.emplace(run, this);
        }
        Watch(const Watch&) = delete;
        Watch& operator=(const Watch&) = delete;
        Watch(Watch&&) = delete;
        Watch& operator=(Watch&&) = delete;
        ~Watch() {
            const std::scoped_lock lock(news_->mutex_);
            news_->watches_.erase(place_);
        }

        void wait(Duration limit) {
            std::unique_lock lock(news_->mutex_);
            woken_.wait_for(lock, limit, [this] { return has_news_ || news_->closed_; });
            has_news_ = false;
        }

    private:
        friend class News;
        News* news_;
        std::multimap<RunId, Watch*>::iterator place_;
        std::condition_variable woken_;
        bool has_news_ = false;
    };

    void announce(RunId run) {
        const std::scoped_lock lock(mutex_);
        for (auto [at, end] = watches_.equal_range(run); at != end; ++at) {
            at->second->has_news_ = true;
            at->second->woken_.notify_one();
        }
    }

    /// There will be no more.
    void close() {
        const std::scoped_lock lock(mutex_);
        closed_ = true;
        for (const auto& [run, watch] : watches_) watch->woken_.notify_one();
    }

    [[nodiscard]] bool closed() const { return closed_; }

    [[nodiscard]] std::size_t watchers() {
        const std::scoped_lock lock(mutex_);
        return watches_.size();
    }

private:
    std::mutex mutex_;
    std::multimap<RunId, Watch*> watches_;
    std::atomic<bool> closed_ = false;
};

} // namespace testd
