// Reads XML that a framework is still writing.
#pragma once

#include "model/text.hpp"

#include <pugixml.hpp>

namespace testd {

/// Parses as much of `xml` as there is.
inline pugi::xml_node parse_fragment(pugi::xml_document& document, std::string_view xml) {
    document.load_buffer(xml.data(), xml.size(), pugi::parse_escapes | pugi::parse_fragment, pugi::encoding_utf8);
    return document.first_child();
}

inline std::string text_of(const pugi::xml_node& node) { return std::string(trim(node.child_value())); }

} // namespace testd
