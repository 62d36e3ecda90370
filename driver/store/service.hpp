// What the daemon keeps in the store for itself: its tokens, its sessions, and its queue.
#pragma once

#include "model/service.hpp"
#include "store/store.hpp"

namespace testd {

/// Throws UsageError if the name is taken.
void add_token(Store& store, const Token& token, const std::string& hash);
bool remove_token(Store& store, const std::string& name);
std::optional<Token> find_token(Store& store, const std::string& hash);
std::vector<Token> all_tokens(Store& store);

/// A browser that has signed in, by the hash of its cookie. Adding one removes those that have expired.
void add_session(Store& store, const std::string& hash, const std::string& token_hash, Timestamp expiry);
void remove_session(Store& store, const std::string& hash);

/// The hash of the token that the session was made with.
std::optional<std::string> find_session(Store& store, const std::string& hash);

/// Lets a request be sent again without a second effect.
struct Receipt {
    std::string key;    ///< Empty for none.
    std::string digest; ///< Of the request.
};

/// Throws UsageError if the key came with another request before.
std::optional<RunId> redeem(Store& store, const Receipt& receipt);

/// The files that a submitted run needs, by name. Either may be empty.
struct Belongings {
    std::string upload;
    std::string secrets;
};

/// The run outlives this process and a power cut, and belongs to no process until it is claimed.
Stored enqueue(Store& store, const RunRequest& request, const Belongings& belongings, const Receipt& receipt);

/// Starts a queued run as this process's. False if another has it, or it is over.
bool claim(Store& store, RunId id);

/// Empty for a run that was not submitted.
Belongings belongings_of(Store& store, RunId id);

/// The submitted runs that are not over, oldest first.
std::vector<RunId> open_submissions(Store& store);

/// It changes whenever another connection has written.
std::int64_t data_version(Store& store);

} // namespace testd
