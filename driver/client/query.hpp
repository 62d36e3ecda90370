// Describes the parameters of a query once, in a function `query_of`. From that a route reads and documents them, a
// client sends them, and a command makes its options.
#pragma once

#include "http/http.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "store/store.hpp"

#include <fmt/ranges.h>

namespace testd {

/// One parameter, bound to a member of the query that it was made from.
struct QueryField {
    std::string_view name;
    std::string_view value; ///< What a command's help calls its value: "NAME".
    std::string_view description;
    std::string_view type; ///< As JSON Schema names it.
    std::vector<std::string> choices;
    std::function<void(const std::string&)> take; ///< Throws UsageError.
    std::function<std::string()> text;            ///< The member's value. Empty if it is unset or 0.
    bool required = false;

    [[nodiscard]] QueryField needed() && {
        required = true;
        return std::move(*this);
    }
};

using Query = std::vector<QueryField>;

// Each throws UsageError that names the parameter.
std::size_t parse_count(std::string_view name, const std::string& text, std::size_t least);
double parse_amount(std::string_view name, const std::string& text);
bool parse_truth(std::string_view name, const std::string& text);

template <Named Enum>
Enum parse_choice(std::string_view name, const std::string& text) {
    if (const auto value = from_name<Enum>(text)) return *value;
    throw UsageError(fmt::format("{} must be one of {}, not {}", name, fmt::join(names(Enum{}), ", "), text));
}

/// `Value` is text, a number, a truth value or an enum, and `member` is one, or an optional one. A whole number must
/// be `least` or more.
template <class Value, class Member>
QueryField field_as(QueryField field, Member& member, std::size_t least = 1) {
    const auto name = field.name;
    const auto bind = [&](std::string_view type, auto parse, auto spell) {
        field.type = type;
        field.take = [&member, parse](const std::string& text) { member = static_cast<Value>(parse(text)); };
        field.text = [&member, spell] {
            const std::optional<Value> value = member;
            return value ? std::string(spell(*value)) : "";
        };
    };
    const auto spell = [](const auto& value) { return fmt::format("{}", value); };
    if constexpr (std::same_as<Value, std::string>) {
        bind("string", std::identity{}, std::identity{});
    } else if constexpr (std::same_as<Value, bool>) {
        bind("boolean", std::bind_front(parse_truth, name), spell);
    } else if constexpr (std::is_integral_v<Value>) {
        bind("integer", std::bind_back(std::bind_front(parse_count, name), least),
             [](Value value) { return value == 0 ? "" : std::to_string(value); });
    } else if constexpr (std::is_floating_point_v<Value>) {
        bind("number", std::bind_front(parse_amount, name), spell);
    } else {
        const auto all = names(Value{});
        field.choices.assign(all.begin(), all.end());
        bind("string", std::bind_front(parse_choice<Value>, name), [](Value value) { return name_of(value); });
    }
    return field;
}

template <class Value>
QueryField field(std::string_view name, std::string_view value, std::string_view description, Value& member) {
    return field_as<Value>({name, value, description}, member);
}

template <class Value>
QueryField field(std::string_view name, std::string_view value, std::string_view description,
                 std::optional<Value>& member) {
    return field_as<Value>({name, value, description}, member);
}

QueryField limit_field(std::size_t& limit);

/// Clients are to treat a cursor as text, though each is a number.
QueryField cursor_field(auto& cursor) {
    auto field = field_as<std::int64_t>({"cursor", "CURSOR", "The `next` of the page before"}, cursor, 0);
    field.type = "string";
    return field;
}

/// What a client sends to ask that question.
template <class Question>
Parameters values_of(Question question) {
    Parameters values;
    for (const auto& each : query_of(question)) values.emplace(each.name, each.text());
    return values;
}

/// For a list that has no filters.
struct PageQuery {
    std::size_t limit = 100;
    std::size_t cursor = 0;
};

/// For the run that a host has joined.
struct OwnReportQuery {
    bool only_wrong = false;
};

struct FootprintQuery {
    std::string keys;
    std::string project;
    std::string branch;
};

Query query_of(PageQuery& query);
Query query_of(OwnReportQuery& query);
Query query_of(FootprintQuery& query);
Query query_of(RunQuery& query);
Query query_of(ResultQuery& query);

} // namespace testd
