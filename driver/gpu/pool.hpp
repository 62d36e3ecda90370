// The host's lanes and cards, shared out among all the runs of this process.
#pragma once

#include "gpu/card.hpp"
#include "gpu/inventory.hpp"
#include "gpu/lease.hpp"

#include <list>
#include <set>
#include <thread>

namespace testd {

class Tenant;

/// One child's lanes and cards, until it is destroyed.
class Grant {
public:
    Grant(Tenant& tenant, const Demand& demand) : tenant_(&tenant), demand_(demand) {}
    Grant(const Grant&) = delete;
    Grant& operator=(const Grant&) = delete;
    Grant(Grant&&) = delete;
    Grant& operator=(Grant&&) = delete;
    ~Grant();

    /// Indices into the inventory. Card 0 stands for the caller's first device, even on a host with none.
    [[nodiscard]] const std::vector<std::size_t>& cards() const { return cards_; }

    /// Names the process whose descendants' memory is this grant's.
    void assign(pid_t root);

    /// The most bytes that its child could hold on each of its cards, beside the others there.
    [[nodiscard]] std::uint64_t memory_room() const;

    /// Its child may now need that many bytes.
    void promise(std::uint64_t memory);

    /// Reads its cards now, and not at the next sampling.
    void observe();

    /// What has been seen since the last call.
    Usage take_usage();

private:
    friend class Tenant;

    Tenant* tenant_;
    Demand demand_;
    std::vector<std::size_t> cards_{0};
    std::list<Seat> seats_; ///< One a card.
    std::vector<Lease> leases_;
};

/// One run, as the pool sees it: it asks for a `Grant` for each child. Runs take turns by priority, which waiting
/// raises.
class Tenant {
public:
    Tenant(int priority, Inventory inventory, std::size_t lanes);
    Tenant(const Tenant&) = delete;
    Tenant& operator=(const Tenant&) = delete;
    Tenant(Tenant&&) = delete;
    Tenant& operator=(Tenant&&) = delete;
    ~Tenant();

    [[nodiscard]] const Inventory& inventory() const { return inventory_; }

    /// Null if the run must wait. It then keeps its place in line until it gets a grant, or calls `withdraw`.
    std::unique_ptr<Grant> request(Demand demand);
    void withdraw();

    /// Gives no more of this card.
    void retire(std::size_t card) { retired_.insert(card); }
    [[nodiscard]] bool is_retired(std::size_t card) const { return retired_.contains(card); }
    [[nodiscard]] std::vector<std::size_t> good_cards() const;

private:
    friend class Grant;

    enum class Wait : std::uint8_t { nothing, lane, place };

    [[nodiscard]] Wait obstacle(const Demand& demand, Clock::time_point now) const;
    [[nodiscard]] double rank(Clock::time_point now) const;
    bool place(Grant& grant, Clock::time_point now);
    bool lease_exclusively(Grant& grant);
    void observe(std::size_t card);
    void sample(const std::stop_token& stop);

    int priority_;
    std::size_t lanes_;
    Inventory inventory_;
    std::vector<Card*> cards_;
    std::set<std::size_t> retired_;
    std::vector<Grant*> grants_;
    Wait waits_for_ = Wait::nothing;
    Clock::time_point waiting_since_;
    std::vector<std::size_t> wanted_cards_; ///< The cards of `wanted_leases_`, which keep a place in line.
    std::vector<Lease> wanted_leases_;

    std::jthread sampler_; ///< Last, so that it stops first.
};

} // namespace testd
