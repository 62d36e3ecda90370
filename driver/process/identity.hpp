// A name for this process that another can check later, to learn whether it has died.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace testd {

std::string host_name();

std::string own_identity();

/// False when that cannot be seen from here: on another host, or in another container.
bool known_dead(const std::string& identity);

std::vector<pid_t> members_of(pid_t session);

/// 0 if the process is gone.
pid_t parent_of(pid_t process);

} // namespace testd
