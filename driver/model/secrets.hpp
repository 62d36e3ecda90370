// Keeps secret values out of all that a run stores, sends or prints.
#pragma once

#include "model/event.hpp"

namespace testd {

/// Whether the name of a variable or an option marks its value as secret: "HF_TOKEN", "--api-key".
bool names_secret(std::string_view name);

class Secrets {
public:
    /// The values of `--env`, and those of this process's variables and the request's options that have such names.
    explicit Secrets(const RunRequest& request);

    /// Adds the values that a project gives the suite.
    void learn(const Suite& suite);

    void hide_in(Event& event) const;
    void hide_in(RunRequest& request) const;

    /// Returns whether there was one.
    bool hide_in(std::string& text) const;

    /// A name that holds a secret also gets its number among those that would otherwise be equal.
    void hide_in_names(std::vector<Case>& cases) const;

private:
    void add(std::string_view value, bool is_named_secret);
    void add_from_arguments(const std::vector<std::string>& args);
    void hide_in(Attempt& attempt) const;
    void hide_in(std::vector<Property>& properties) const;
    bool hide_shortened(std::string& text) const;

    std::vector<std::string> values_; ///< With their escaped forms. The longest first, since one may hold another.
};

} // namespace testd
