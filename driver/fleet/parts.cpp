#include "fleet/parts.hpp"

#include <algorithm>
#include <numeric>
#include <queue>

namespace testd {
namespace {

using namespace std::chrono_literals;

/// A shorter part would spend too much of its time on starting.
constexpr Duration shortest_part = 20s;

Duration sum_of(std::span<const Duration> pieces) { return std::reduce(pieces.begin(), pieces.end()); }

/// Each round gives every task a part, and takes a third of the work that is left.
std::vector<Duration> part_sizes(Duration total, std::size_t tasks) {
    std::vector<Duration> sizes;
    auto left = total / static_cast<Duration::rep>(tasks);
    while (left > Duration{}) {
        const auto size = left < 2 * shortest_part ? left : std::max(left / 3, shortest_part);
        sizes.insert(sizes.end(), tasks, size);
        left -= size;
    }
    return sizes;
}

/// Puts each piece, longest first, where there is most room.
void spread(std::span<const Duration> pieces, Part chosen, std::vector<Part>& parts, std::vector<Duration>& rooms) {
    std::ranges::stable_sort(chosen, std::greater{}, [&](std::size_t piece) { return pieces[piece]; });
    std::priority_queue<std::pair<Duration, std::size_t>> roomiest;
    for (std::size_t part = 0; part < rooms.size(); ++part) roomiest.emplace(rooms[part], part);
    for (const auto piece : chosen) {
        const auto part = roomiest.top().second;
        roomiest.pop();
        parts[part].push_back(piece);
        roomiest.emplace(rooms[part] -= pieces[piece], part);
    }
}

/// Fills the parts in turn. Where long pieces have overfilled some, the others all stay a little short.
void pour(std::span<const Duration> pieces, std::span<const std::size_t> chosen, std::vector<Part>& parts,
          std::vector<Duration>& rooms) {
    for (auto& room : rooms) room = std::max(room, Duration{1});
    Duration work{};
    for (const auto piece : chosen) work += pieces[piece];
    const auto fill = to_seconds(work) / to_seconds(sum_of(rooms));

    std::size_t part = 0;
    auto room = fill * to_seconds(rooms.front());
    for (const auto piece : chosen) {
        const auto seconds = to_seconds(pieces[piece]);
        while (room < seconds / 2 && part + 1 < parts.size()) room += fill * to_seconds(rooms[++part]);
        parts[part].push_back(piece);
        room -= seconds;
        rooms[part] -= pieces[piece];
    }
}

} // namespace

std::vector<Duration> estimate(std::span<const std::optional<Duration>> known) {
    constexpr Duration least = 100us;
    Duration sum{};
    Duration::rep count = 0;
    for (const auto& duration : known) {
        sum += duration.value_or(Duration{});
        count += duration ? 1 : 0;
    }
    const Duration usual = count > 0 ? sum / count : 1s;
    std::vector<Duration> estimates;
    estimates.reserve(known.size());
    for (const auto& duration : known) estimates.push_back(std::max(duration.value_or(usual), least));
    return estimates;
}

std::size_t tasks_worth_having(std::span<const Duration> pieces) {
    constexpr std::size_t most = 8;
    return std::min(
        {static_cast<std::size_t>(sum_of(pieces) / shortest_part) + 1, most, std::max<std::size_t>(pieces.size(), 1)});
}

std::vector<Part> plan_parts(std::span<const Duration> pieces, std::size_t tasks, Basis basis) {
    if (pieces.empty()) return {};
    auto rooms = part_sizes(sum_of(pieces), tasks);
    const auto longest_poured = rooms.back() / 4;
    Part long_pieces;
    Part short_pieces;
    for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
        (pieces[piece] > longest_poured ? long_pieces : short_pieces).push_back(piece);
    }
    std::vector<Part> parts(rooms.size());
    spread(pieces, std::move(long_pieces), parts, rooms);
    // Slow cases are often neighbours. If nothing tells where they are, each part draws on several stretches of the
    // run.
    const std::size_t stretches = basis == Basis::guess ? 12 : 1;
    for (std::size_t stretch = 0; stretch < stretches; ++stretch) {
        const auto first = short_pieces.size() * stretch / stretches;
        const auto end = short_pieces.size() * (stretch + 1) / stretches;
        pour(pieces, std::span(short_pieces).subspan(first, end - first), parts, rooms);
    }

    std::erase_if(parts, [](const Part& part) { return part.empty(); });
    for (auto& part : parts) std::ranges::sort(part);
    return parts;
}

} // namespace testd
