// The account of a card, and the turns that runs take in the pool.

#include "gpu/pool.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

namespace testd {
namespace {

using namespace std::chrono_literals;

constexpr Clock::time_point start{1h};

TEST(Card, AdmitsWhatIsNeitherUsedNorPromised) {
    Card card(100);
    card.observe({.used_bytes = 10}, start);
    EXPECT_TRUE(card.admits({.memory = 500}, start)) << "an empty card is the best chance that it has";

    Seat seat{.demand = {.memory = 50}, .root = getppid()};
    card.join(seat);
    EXPECT_TRUE(card.admits({.memory = 40}, start));
    EXPECT_FALSE(card.admits({.memory = 41}, start));

    card.observe({.used_bytes = 80, .processes = {{getpid(), 70}}}, start);
    EXPECT_EQ(seat.usage.peak, 70U);
    EXPECT_FALSE(card.admits({.memory = 21}, start));
    EXPECT_FALSE(card.admits({.own_cards = true}, start));
    EXPECT_TRUE(card.admits({}, start));
}

TEST(Card, WaitsForTheMemoryOfAChildThatHasEndedButNotForEver) {
    for (const bool comes_back : {true, false}) {
        Card card(100);
        Seat seat;
        card.join(seat);
        card.observe({.used_bytes = 80}, start);
        card.leave(seat, start);
        EXPECT_FALSE(card.admits({}, start));
        card.observe({.used_bytes = comes_back ? 5U : 80U}, start + 1s);
        EXPECT_EQ(card.admits({}, start + 1s), comes_back);
        EXPECT_TRUE(card.admits({}, start + 11s));
    }
}

TEST(Card, WaitsOnlyBrieflyForMemoryThatTheHostMayKeep) {
    Card card(100);
    Seat seat;
    card.join(seat);
    card.observe({.used_bytes = 80, .is_hosts_too = true}, start);
    card.leave(seat, start);
    EXPECT_FALSE(card.admits({}, start));
    EXPECT_TRUE(card.admits({}, start + 1s));
}

TEST(Pool, EveryRunHasOneLaneAndTheRestGoByPriority) {
    Tenant low(0, {}, 3);
    Tenant high(5, {}, 3);
    std::vector<std::unique_ptr<Grant>> of_low;
    while (auto grant = low.request({})) of_low.push_back(std::move(grant));
    ASSERT_EQ(of_low.size(), 3U);

    const auto first = high.request({});
    EXPECT_NE(first, nullptr);
    EXPECT_EQ(high.request({}), nullptr);
    of_low.resize(1);
    EXPECT_EQ(low.request({}), nullptr) << "it has waited longer, but not by five steps";
    EXPECT_NE(high.request({}), nullptr);
}

TEST(Pool, ARunThatWaitsForTheHostIsNotOvertaken) {
    Tenant busy(0, {}, 4);
    Tenant timing(0, {}, 4);
    auto running = busy.request({});
    EXPECT_EQ(timing.request({.own_host = true}), nullptr);
    EXPECT_EQ(busy.request({}), nullptr);

    running.reset();
    auto alone = timing.request({.own_host = true});
    EXPECT_NE(alone, nullptr);
    EXPECT_EQ(busy.request({}), nullptr);
    alone.reset();
    EXPECT_NE(busy.request({}), nullptr);
}

} // namespace
} // namespace testd
