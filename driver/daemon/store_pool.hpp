// A few connections to the store, which any number of threads take turns with.
#pragma once

#include "store/store.hpp"

#include <condition_variable>
#include <functional>
#include <mutex>

namespace testd {

class StorePool {
public:
    using Lease = std::unique_ptr<Store, std::function<void(Store*)>>;

    StorePool(std::string path, std::size_t size) : path_(std::move(path)), free_(size) { idle_.reserve(size); }

    /// Waits for its turn. A thread must not hold two.
    Lease lease() {
        std::unique_lock lock(mutex_);
        given_back_.wait(lock, [this] { return free_ > 0; });
        if (idle_.empty()) idle_.push_back(std::make_unique<Store>(path_));
        --free_;
        Lease lease(idle_.back().release(), [this](Store* store) { give_back(store); });
        idle_.pop_back();
        return lease;
    }

private:
    void give_back(Store* store) {
        const std::scoped_lock lock(mutex_);
        idle_.emplace_back(store);
        ++free_;
        given_back_.notify_one();
    }

    std::string path_;
    std::mutex mutex_;
    std::condition_variable given_back_;
    std::size_t free_;
    std::vector<std::unique_ptr<Store>> idle_;
};

} // namespace testd
