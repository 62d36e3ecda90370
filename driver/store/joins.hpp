// The runs that hosts join by a key, and those hosts. What the daemon keeps of each is bytes to the store.
#pragma once

#include "store/store.hpp"

namespace testd {

/// Runs of different projects may have one key, if they name their projects.
struct JoinKey {
    std::string key;
    std::string project;
};

/// The run is queued, and belongs to no process. `token_hash` may be empty.
RunId add_join(Store& store, const Run& run, const JoinKey& key, const std::string& token_hash);
void start_join(Store& store, RunId id);

/// The newest.
std::optional<RunId> find_join(Store& store, const JoinKey& key);

/// The run of that token, while it is open and for a minute after, so that its hosts can still hear of its end.
std::optional<RunId> find_join_of_token(Store& store, const std::string& token_hash);

/// Oldest first.
std::vector<RunId> open_joins(Store& store);

enum class JoinPart : bool { listing, progress };
void write_join(Store& store, RunId id, JoinPart part, std::string_view bytes);

/// Empty if it was never written, or the run is not a joined one.
std::string read_join(Store& store, RunId id, JoinPart part);

struct SeatNumber {
    RunId run = 0;
    std::size_t number = 0;
};

void add_seat(Store& store, const std::string& ticket_hash, SeatNumber seat);
void write_seat(Store& store, SeatNumber seat, std::string_view bytes);
std::optional<SeatNumber> find_seat(Store& store, const std::string& ticket_hash);

/// By their numbers, which count from 0.
std::vector<std::string> read_seats(Store& store, RunId id);

void forget_problems(Store& store, RunId id);

/// By default SQLite checkpoints its write-ahead log during a commit, which makes that commit slow. After
/// `defer_moving_log` a connection seldom does, and `move_log` is to be called from a thread that no host waits for.
void defer_moving_log(Store& store);
void move_log(Store& store);

} // namespace testd
