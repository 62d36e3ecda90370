// The parameters of a question, as a command's options.
#pragma once

#include "cli/command.hpp"
#include "client/query.hpp"

namespace testd {

/// Of those that are named, in the query's order. The help of each tells the value that it has now.
inline OptionList query_options(const Query& query, std::initializer_list<std::string_view> wanted) {
    OptionList options;
    for (const auto& each : query) {
        if (!std::ranges::contains(wanted, each.name)) continue;
        auto name = fmt::format("--{}", each.name);
        std::ranges::replace(name, '_', '-');
        const bool is_flag = each.type == "boolean";
        const auto usual = is_flag || each.text().empty() ? "" : fmt::format(" (default: {})", each.text());
        const auto take = [each, is_flag](const std::string& text) {
            try {
                each.take(is_flag ? "true" : text);
            } catch (const UsageError& error) {
                throw UsageError(fmt::format("--{}", error.what()));
            }
        };
        options.push_back({.names = name,
                           .value = is_flag ? "" : std::string(each.value),
                           .help = fmt::format("{}{}", each.description, usual),
                           .take = take,
                           .choices = each.choices});
    }
    return options;
}

} // namespace testd
