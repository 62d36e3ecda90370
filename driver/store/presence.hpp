// Lets a process show that it lives to others that use the same store, even from other containers, where its id means
// nothing. It holds a lock on the store's folder, which the kernel drops when it dies.
#pragma once

#include <string>

namespace testd {

/// Takes the lock for the rest of this process's life, and returns its name. Empty if the folder takes no locks.
std::string show_presence(const std::string& folder);

/// Whether that lock is gone. False if it was on another folder or under another kernel, and so cannot be seen.
bool is_absent(const std::string& folder, const std::string& lock);

} // namespace testd
