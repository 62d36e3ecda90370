#include "store/service.hpp"

#include "model/error.hpp"
#include "model/text.hpp"
#include "store/rows.hpp"

namespace testd {
namespace {

Token read_token(Rows& row) {
    Token token{.name = row.bytes()};
    const auto scopes = row.bytes();
    for (const auto name : split(scopes, ' ')) {
        if (const auto scope = from_name<Permission>(name)) token.scopes.push_back(*scope);
    }
    token.created_at = timestamp_of(row.integer());
    return token;
}

} // namespace

void add_token(Store& store, const Token& token, const std::string& hash) {
    auto& database = store.database();
    std::string scopes;
    for (const auto scope : token.scopes) scopes.append(name_of(scope)).append(" ");
    Transaction transaction(database, Transaction::Mode::durable);
    if (database.integer("SELECT 1 FROM tokens WHERE name = ?", token.name) != 0) {
        throw UsageError("there is a token named " + token.name + " already: revoke it first");
    }
    database.run("INSERT INTO tokens (name, hash, scopes, created_at) VALUES (?, ?, ?, ?)", token.name, hash, scopes,
                 column_of(timestamp_now()));
    transaction.commit();
}

bool remove_token(Store& store, const std::string& name) {
    auto& database = store.database();
    Transaction transaction(database, Transaction::Mode::durable);
    database.run("DELETE FROM tokens WHERE name = ?", name);
    const bool removed = database.integer("SELECT changes()") > 0;
    transaction.commit();
    return removed;
}

std::optional<Token> find_token(Store& store, const std::string& hash) {
    auto row = store.database().query("SELECT name, scopes, created_at FROM tokens WHERE hash = ?", hash);
    return row.next() ? std::optional(read_token(row)) : std::nullopt;
}

std::vector<Token> all_tokens(Store& store) {
    std::vector<Token> tokens;
    for (auto rows = store.database().query("SELECT name, scopes, created_at FROM tokens ORDER BY name");
         rows.next();) {
        tokens.push_back(read_token(rows));
    }
    return tokens;
}

void add_session(Store& store, const std::string& hash, const std::string& token_hash, Timestamp expiry) {
    store.database().run("DELETE FROM sessions WHERE expires_at < ?", column_of(timestamp_now()));
    store.database().run("INSERT INTO sessions VALUES (?, ?, ?)", hash, token_hash, column_of(expiry));
}

void remove_session(Store& store, const std::string& hash) {
    Transaction transaction(store.database(), Transaction::Mode::durable);
    store.database().run("DELETE FROM sessions WHERE hash = ?", hash);
    transaction.commit();
}

std::optional<std::string> find_session(Store& store, const std::string& hash) {
    auto row = store.database().query("SELECT token_hash FROM sessions WHERE hash = ? AND expires_at > ?", hash,
                                      column_of(timestamp_now()));
    return row.next() ? std::optional(row.bytes()) : std::nullopt;
}

std::optional<RunId> redeem(Store& store, const Receipt& receipt) {
    auto row = store.database().query("SELECT run_id, digest FROM receipts WHERE key = ?", receipt.key);
    if (!row.next()) return std::nullopt;
    const auto id = row.integer();
    if (row.bytes() != receipt.digest) {
        throw UsageError("the idempotency key belongs to run " + std::to_string(id) + ", whose request was another");
    }
    return id;
}

Stored enqueue(Store& store, const RunRequest& request, const Belongings& belongings, const Receipt& receipt) {
    auto& database = store.database();
    Transaction transaction(database, Transaction::Mode::durable);
    if (const auto earlier = redeem(store, receipt)) return {.id = *earlier, .is_new = false};
    const auto id = store.create_run(request);
    database.run("UPDATE runs SET owner = '' WHERE id = ?", id);
    database.run("INSERT INTO submissions (run_id, upload, secrets) VALUES (?, ?, ?)", id, belongings.upload,
                 belongings.secrets);
    if (!receipt.key.empty()) {
        database.run("INSERT INTO receipts (key, digest, run_id) VALUES (?, ?, ?)", receipt.key, receipt.digest, id);
    }
    transaction.commit();
    return {.id = id};
}

bool claim(Store& store, RunId id) {
    auto& database = store.database();
    Transaction transaction(database, Transaction::Mode::write);
    if (database.integer("SELECT 1 FROM runs WHERE id = ? AND owner = '' AND finished_at IS NULL", id) == 0)
        return false;
    store.start_run(id);
    transaction.commit();
    return true;
}

Belongings belongings_of(Store& store, RunId id) {
    auto row = store.database().query("SELECT upload, secrets FROM submissions WHERE run_id = ?", id);
    return row.next() ? Belongings{.upload = row.bytes(), .secrets = row.bytes()} : Belongings{};
}

std::vector<RunId> open_submissions(Store& store) {
    return store.database().integers("SELECT id FROM runs WHERE finished_at IS NULL "
                                     "AND EXISTS (SELECT 1 FROM submissions WHERE run_id = id) ORDER BY id");
}

std::int64_t data_version(Store& store) { return store.database().integer("PRAGMA data_version"); }

} // namespace testd
