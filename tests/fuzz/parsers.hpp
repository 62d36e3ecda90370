// Every parser of text that comes from outside, by name.
#pragma once

#include <functional>
#include <map>
#include <string>

namespace testd::fuzz {

using Parsers = std::map<std::string, std::function<void(std::string_view)>>;

const Parsers& parsers();

/// False if the parser refuses the bytes with a message.
bool accepts(const std::string& parser, std::string_view bytes);

} // namespace testd::fuzz
