// Which failures are the same failure.
#pragma once

#include "model/outcome.hpp"

namespace testd {

/// Where its first assertion failed, or else the start of its message.
std::string place_of(const Attempt& attempt);

/// Equal for attempts with one status, kind of fault and place. A crash's place is left out: it comes from a stack,
/// which cannot always be read, and a verdict must not depend on that.
std::string cause_key(const Attempt& attempt);

/// The suite and the `cause_key` as it was before any diagnosis. Only one fault of each symptom is diagnosed.
std::string symptom_of(const CaseResult& result);

/// The place of the fault or the first assertion, or else the status and the start of the message.
std::string site_of(const CaseResult& result);

/// The site, with whatever more is needed to keep unrelated failures at one site apart.
std::string cause_of(const CaseResult& result);

} // namespace testd
