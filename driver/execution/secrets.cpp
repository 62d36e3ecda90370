#include "execution/secrets.hpp"

#include "model/text.hpp"

namespace testd {

Secrets::Secrets(const std::vector<std::string>& environment) {
    constexpr std::size_t shortest = 8;
    for (const std::string_view variable : environment) {
        // A terminal or a framework may change the line ends of a key, or indent it.
        for (const auto line : split(variable.substr(variable.find('=') + 1), '\n')) {
            if (trim(line).size() >= shortest) values_.emplace_back(trim(line));
        }
    }
    std::ranges::sort(values_, std::greater{}, &std::string::size);
}

void Secrets::hide_in(std::string& text) const {
    for (const auto& value : values_) {
        std::string hidden;
        std::string_view rest = text;
        for (std::size_t found = 0; (found = rest.find(value)) != std::string_view::npos;) {
            hidden.append(rest.substr(0, found)).append("***");
            rest.remove_prefix(found + value.size());
        }
        if (!hidden.empty()) text = std::move(hidden.append(rest));
    }
}

void Secrets::hide_in(Attempt& attempt) const {
    hide_in(attempt.message);
    hide_in(attempt.log);
    for (auto& note : attempt.notes) hide_in(note);
    for (auto& failure : attempt.failures.kept) {
        for (auto* text : {&failure.message, &failure.expression, &failure.values}) hide_in(*text);
    }
}

void Secrets::hide_in(Event& event) const {
    if (values_.empty()) return;
    if (auto* result = std::get_if<CaseResult>(&event)) {
        hide_in(result->message);
        hide_in(result->reproduce);
        for (auto& note : result->notes) hide_in(note);
        for (auto& attempt : result->attempts) hide_in(attempt);
    } else if (auto* problem = std::get_if<Problem>(&event)) {
        hide_in(problem->message);
        hide_in(problem->log);
    } else if (auto* remark = std::get_if<Remark>(&event)) {
        hide_in(remark->text);
    }
}

} // namespace testd
