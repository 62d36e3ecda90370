#include "model/secrets.hpp"

#include "model/text.hpp"

#include <fmt/format.h>
#include <unistd.h>

namespace testd {
namespace {

constexpr std::string_view mask = "***";

/// A shorter value, such as "1" or "true", would be found everywhere.
constexpr std::size_t shortest_named = 6;
constexpr std::size_t shortest_other = 8;

/// Of a value that was cut at "...", an end of this length is hidden too.
constexpr std::size_t shortest_part = 6;

bool replace_each(std::string& text, std::string_view value) {
    std::string hidden;
    std::string_view rest = text;
    for (std::size_t found = 0; (found = rest.find(value)) != std::string_view::npos;) {
        hidden.append(rest.substr(0, found)).append(mask);
        rest.remove_prefix(found + value.size());
    }
    if (hidden.empty()) return false;
    text = std::move(hidden.append(rest));
    return true;
}

std::string in_url(std::string_view value) {
    std::string escaped;
    for (const unsigned char byte : value) {
        const bool is_plain = std::isalnum(byte) != 0 || std::string_view("-_.~").contains(static_cast<char>(byte));
        escaped += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
    }
    return escaped;
}

} // namespace

bool names_secret(std::string_view name) {
    auto spaced = lower_case(name);
    std::ranges::replace_if(spaced, [](unsigned char letter) { return std::isalnum(letter) == 0; }, ' ');
    auto words = split(trim(spaced), ' ');
    std::erase(words, "");
    // TOKEN_FILE only says where a secret is, and CACHE_KEY is none.
    if (words.empty() || is_among(words.back(), " file path dir url name id len length count size limit "))
        return false;
    const bool is_plain_key =
        words.size() > 1 && is_among(words[words.size() - 2], " cache sort primary public shard idempotency gpg ");
    if (words.back() == "key") return !is_plain_key;
    return is_among(words.back(), " auth pat pass pwd ")
               ? words.size() > 1 && words != std::vector<std::string_view>{"old", "pwd"}
               : std::ranges::any_of(words, [&](std::string_view word) {
                     return word.ends_with("token") || word.ends_with("password") ||
                            is_among(word, " secret passwd passphrase apikey credential credentials ");
                 });
}

Secrets::Secrets(const RunRequest& request) {
    const auto add_variable = [this](std::string_view variable, bool is_given) {
        const auto equals = std::min(variable.find('='), variable.size() - 1);
        const bool is_named = names_secret(variable.substr(0, equals));
        if (is_named || is_given) add(variable.substr(equals + 1), is_named);
    };
    for (char* const* variable = environ; *variable != nullptr; ++variable) add_variable(*variable, false);
    for (const auto& variable : request.selection.variables) add_variable(variable, false);
    for (const auto& variable : request.selection.environment) add_variable(variable, true);
    add_from_arguments(request.selection.args);
}

void Secrets::learn(const Suite& suite) {
    for (const auto& [name, value] : suite.environment) {
        if (value && names_secret(name)) add(*value, true);
    }
    add_from_arguments(suite.args);
}

void Secrets::add_from_arguments(const std::vector<std::string>& args) {
    for (std::size_t index = 0; index < args.size(); ++index) {
        const std::string_view arg = args[index];
        const auto equals = arg.find('=');
        if (!names_secret(arg.substr(0, equals))) continue;
        if (equals != std::string_view::npos) {
            add(arg.substr(equals + 1), true);
        } else if (arg.starts_with('-') && index + 1 < args.size() && !args[index + 1].starts_with('-')) {
            add(args[index + 1], true);
        }
    }
}

void Secrets::add(std::string_view value, bool is_named_secret) {
    // A terminal or a framework may change the line ends of a key, or indent it.
    for (const auto whole_line : split(value, '\n')) {
        const auto line = trim(whole_line);
        if (line.size() < (is_named_secret ? shortest_named : shortest_other)) continue;
        const std::array forms{std::string(line),
                               prefix_each(line, "\\", "\\"),
                               prefix_each(line, "\\'", "\\"),
                               prefix_each(line, "\\\"", "\\"),
                               glob_for(line),
                               in_url(line)};
        for (const auto& form : forms) {
            const auto place = std::ranges::upper_bound(values_, form.size(), std::greater{}, &std::string::size);
            if (!std::ranges::contains(values_, form)) values_.insert(place, form);
        }
    }
}

bool Secrets::hide_in(std::string& text) const {
    bool found = false;
    for (const auto& value : values_) found = replace_each(text, value) || found;
    return (!values_.empty() && hide_shortened(text)) || found;
}

/// pytest shows a long value as its start, "..." and its end.
bool Secrets::hide_shortened(std::string& text) const {
    std::string hidden;
    std::string_view rest = text;
    bool found = false;
    for (std::size_t dots = 0; (dots = rest.find("...")) != std::string_view::npos;) {
        auto before = rest.substr(0, dots);
        rest.remove_prefix(dots + 3);
        std::size_t start = 0;
        std::size_t end = 0;
        for (const std::string_view value : values_) {
            for (auto size = std::min(value.size(), std::max(before.size(), rest.size())); size >= shortest_part;
                 --size) {
                if (before.ends_with(value.substr(0, size))) start = std::max(start, size);
                if (rest.starts_with(value.substr(value.size() - size))) end = std::max(end, size);
            }
        }
        hidden.append(before.substr(0, before.size() - start))
            .append(start > 0 ? mask : "")
            .append("...")
            .append(end > 0 ? mask : "");
        rest.remove_prefix(end);
        found = found || start + end > 0;
    }
    if (found) text = std::move(hidden.append(rest));
    return found;
}

void Secrets::hide_in_names(std::vector<Case>& cases) const {
    std::map<std::string, std::size_t> uses;
    for (auto& each : cases) {
        if (!hide_in(each.name)) continue;
        if (const auto count = ++uses[each.name]; count > 1) each.name += fmt::format(" #{}", count);
    }
}

void Secrets::hide_in(RunRequest& request) const {
    auto& selection = request.selection;
    for (auto* words : {&selection.args, &selection.variables, &selection.filters, &selection.excludes}) {
        for (auto& word : *words) hide_in(word);
    }
    hide_in(selection.launcher);
    // It may give suites their own.
    selection.settings.text.clear();
}

void Secrets::hide_in(std::vector<Property>& properties) const {
    for (auto& [name, value] : properties) {
        hide_in(name);
        hide_in(value);
    }
}

void Secrets::hide_in(Attempt& attempt) const {
    for (auto* text : {&attempt.message, &attempt.log, &attempt.stack}) hide_in(*text);
    for (auto& note : attempt.notes) hide_in(note);
    for (auto& measurement : attempt.measurements) hide_in(measurement.name);
    for (auto& failure : attempt.failures.kept) {
        for (auto* text : {&failure.message, &failure.expression, &failure.values}) hide_in(*text);
    }
    for (auto& artifact : attempt.artifacts) {
        hide_in(artifact.name);
        if (auto bytes = from_base64(artifact.base64); hide_in(bytes))
            artifact = {artifact.name, bytes.size(), to_base64(bytes)};
    }
}

void Secrets::hide_in(Event& event) const {
    if (values_.empty()) return;
    const auto in_result = [this](CaseResult& result) {
        hide_in(result.message);
        hide_in(result.reproduce);
        hide_in(result.properties);
        for (auto& note : result.notes) hide_in(note);
        for (auto& attempt : result.attempts) hide_in(attempt);
    };
    const auto in_problem = [this](Problem& problem) {
        hide_in(problem.message);
        hide_in(problem.log);
    };
    std::visit(Overloaded{in_result, in_problem, [this](Remark& remark) { hide_in(remark.text); },
                          [this](LateProperties& late) { hide_in(late.properties); },
                          [this](Heartbeat& heartbeat) { hide_in(heartbeat.output); }, [](auto&) {}},
               event);
}

} // namespace testd
