// The axes of a benchmark: named lists of values, of which each combination is a state.
#pragma once

#include "gputest/error.hpp"

#include <algorithm>
#include <cstdint>
#include <sstream>
#include <string>
#include <vector>

namespace gputest::detail {

template <class Number>
Number parse_whole(const std::string& text, const std::string& what) {
    std::istringstream in(text);
    Number number{};
    const bool fits = std::is_signed_v<Number> || text.find('-') == std::string::npos;
    if (!fits || !(in >> number) || !in.eof()) throw logic_error("'" + text + "' is no value for " + what);
    return number;
}

inline std::vector<std::string> split_list(const std::string& text) {
    std::vector<std::string> parts;
    std::istringstream in(text);
    for (std::string part; std::getline(in, part, ',');) parts.push_back(part);
    return parts;
}

/// The fewest digits that read back as the same number.
inline std::string spell_float(double number) {
    std::ostringstream out;
    for (const int digits : {6, 15, 17}) {
        out.str("");
        out.precision(digits);
        out << number;
        if (std::strtod(out.str().c_str(), nullptr) == number) break;
    }
    return out.str();
}

/// Values are kept as they are spelt in a state's name.
struct axis {
    enum class kind : std::uint8_t { integer, power_of_two, real, string, type };

    /// Takes the values of "--axis NAME=A,B". Those of a power-of-two axis are exponents.
    void override_with(const std::string& list) {
        std::vector<std::string> given;
        for (const auto& text : split_list(list)) given.push_back(spell(text));
        if (given.empty()) throw logic_error("the axis " + name + " needs a value");
        values = given;
    }

    [[nodiscard]] std::string spell(const std::string& text) const {
        const auto what = "the axis " + name;
        if (type == kind::integer) return std::to_string(parse_whole<std::int64_t>(text, what));
        if (type == kind::real) return spell_float(parse_whole<double>(text, what));
        if (type == kind::power_of_two) {
            const auto exponent = parse_whole<unsigned>(text.rfind("2^", 0) == 0 ? text.substr(2) : text, what);
            if (exponent > 62) throw logic_error(what + " takes exponents up to 62, not " + text);
            return "2^" + std::to_string(exponent);
        }
        if (type == kind::type && std::count(values.begin(), values.end(), text) == 0) {
            throw logic_error(what + " was not compiled for the type " + text);
        }
        return text;
    }

    std::string name;
    kind type = kind::integer;
    std::vector<std::string> values;
};

/// One value of each axis. Each axis here has exactly that one.
using point = std::vector<axis>;

/// The last axis changes fastest.
inline std::vector<point> combinations(const std::vector<axis>& axes) {
    std::vector<point> points(1);
    for (const auto& each : axes) {
        std::vector<point> longer;
        for (const auto& start : points) {
            for (const auto& chosen : each.values)
                longer.emplace_back(start).push_back({each.name, each.type, {chosen}});
        }
        points = std::move(longer);
    }
    return points;
}

} // namespace gputest::detail
