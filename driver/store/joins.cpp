#include "store/joins.hpp"

#include "store/rows.hpp"

namespace testd {

RunId add_join(Store& store, const Run& run, const JoinKey& key, const std::string& token_hash) {
    const auto id = insert_run(store.database(), run, "");
    store.database().run("INSERT INTO joins VALUES (?, ?, ?, ?, '', '')", id, key.key, key.project, token_hash);
    return id;
}

void start_join(Store& store, RunId id) {
    store.database().run("UPDATE runs SET status = ?, started_at = ? WHERE id = ?", name_of(RunStatus::running),
                         column_of(timestamp_now()), id);
}

std::optional<RunId> find_join(Store& store, const JoinKey& key) {
    const auto id =
        store.database().integer("SELECT max(run_id) FROM joins WHERE key = ? AND project = ?", key.key, key.project);
    return id != 0 ? std::optional(id) : std::nullopt;
}

std::optional<RunId> find_join_of_token(Store& store, const std::string& token_hash) {
    const auto id = store.database().integer("SELECT id FROM joins JOIN runs ON id = run_id WHERE token_hash = ? "
                                             "AND (finished_at IS NULL OR finished_at > ?)",
                                             token_hash, column_of(timestamp_now() - std::chrono::minutes(1)));
    return id != 0 ? std::optional(id) : std::nullopt;
}

std::vector<RunId> open_joins(Store& store) {
    return store.database().integers("SELECT id FROM runs WHERE finished_at IS NULL "
                                     "AND EXISTS (SELECT 1 FROM joins WHERE run_id = id) ORDER BY id");
}

void write_join(Store& store, RunId id, JoinPart part, std::string_view bytes) {
    store.database().run(part == JoinPart::listing ? "UPDATE joins SET listing = ? WHERE run_id = ?"
                                                   : "UPDATE joins SET progress = ? WHERE run_id = ?",
                         Blob{compress(bytes)}, id);
}

std::string read_join(Store& store, RunId id, JoinPart part) {
    auto row = store.database().query(part == JoinPart::listing ? "SELECT listing FROM joins WHERE run_id = ?"
                                                                : "SELECT progress FROM joins WHERE run_id = ?",
                                      id);
    return row.next() ? decompress(row.text()) : "";
}

void add_seat(Store& store, const std::string& ticket_hash, SeatNumber seat) {
    store.database().run("INSERT INTO joined_hosts VALUES (?, ?, ?, '')", ticket_hash, seat.run, seat.number);
}

void write_seat(Store& store, SeatNumber seat, std::string_view bytes) {
    store.database().run("UPDATE joined_hosts SET state = ? WHERE run_id = ? AND number = ?", Blob{bytes}, seat.run,
                         seat.number);
}

std::optional<SeatNumber> find_seat(Store& store, const std::string& ticket_hash) {
    auto row = store.database().query("SELECT run_id, number FROM joined_hosts WHERE ticket = ?", ticket_hash);
    return row.next() ? std::optional(SeatNumber{row.integer(), row.count()}) : std::nullopt;
}

std::vector<std::string> read_seats(Store& store, RunId id) {
    std::vector<std::string> seats;
    for (auto rows = store.database().query("SELECT state FROM joined_hosts WHERE run_id = ? ORDER BY number", id);
         rows.next();) {
        seats.push_back(rows.bytes());
    }
    return seats;
}

void defer_moving_log(Store& store) { store.database().run_script("PRAGMA wal_autocheckpoint = 16000"); }

void move_log(Store& store) { store.database().run_script("PRAGMA wal_checkpoint(PASSIVE)"); }

void forget_problems(Store& store, RunId id) { store.database().run("DELETE FROM problems WHERE run_id = ?", id); }

} // namespace testd
