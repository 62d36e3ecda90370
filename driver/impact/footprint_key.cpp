#include "impact/footprint_key.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

struct Digester {
    const ProjectRoots* places;
    Digest digest = 0;

    void operator()(const auto&... values) { (add(values), ...); }

    template <class Value>
    void add(const Value& value) {
        if constexpr (std::is_scalar_v<Value>) {
            digest = digest_of({reinterpret_cast<const char*>(&value), sizeof value}, digest);
        } else if constexpr (std::same_as<Value, std::string>) {
            digest = digest_of(places->portable(value), digest);
        } else if constexpr (requires { value.has_value(); }) {
            add(value.has_value());
            if (value) add(*value);
        } else if constexpr (std::ranges::range<Value>) {
            add(value.size());
            for (const auto& item : value) add(item);
        } else {
            add_members(value);
        }
    }

    // Taking these apart by position makes a new member a compile error here, so that none is forgotten.
    void add_members(const Pattern& pattern) { add(pattern.source()); }
    void add_members(const GpuVariable& variable) { (*this)(variable.name, variable.slots); }
    void add_members(const std::pair<const std::string, std::optional<std::string>>& variable) {
        (*this)(variable.first, variable.second);
    }
    void add_members(const TimeLimit& limit) {
        const auto& [seconds, outranks_caller, covers_unit] = limit;
        (*this)(seconds, outranks_caller, covers_unit);
    }
    void add_members(const Expectation& expectation) {
        const auto& [globs, fault, dies, signal, exit_code, message] = expectation;
        (*this)(globs, fault, dies, signal, exit_code, message);
    }
    void add_members(const Rules& rules) {
        const auto& [must_fail, signal_is_failure, pass_code, skip_code, error_code, any_code_is_error, exit_77_skips,
                     passing, failing, skipping, skip_outranks, timers, after_match] = rules;
        (*this)(must_fail, signal_is_failure, pass_code, skip_code, error_code, any_code_is_error, exit_77_skips,
                passing, failing, skipping, skip_outranks, timers, after_match.count());
    }
    void add_members(const Suite& suite) {
        [[maybe_unused]] const auto& [name, path, args, directory, framework, launcher, python, is_bare, project_path,
                                      environment, limit, disabled, unrunnable, isolated, split, priority,
                                      may_run_whole, entries, rules, expectations, quarantine, properties, attached,
                                      attached_on_failure, needs, ties] = suite;
        (*this)(path, args, directory, framework, launcher, python, is_bare, environment, limit, disabled, unrunnable,
                isolated, split, may_run_whole, entries.empty(), rules, expectations, attached, needs.gpus,
                needs.gpu_variables, needs.files, ties.after, ties.sets_up, ties.fixtures, ties.cleans_up);
        // The name of a target is as it was spelt, and that of a project's test is its own.
        if (!project_path.empty()) add(name);
    }
};

} // namespace

std::string footprint_key(const std::string& project, const Suite& suite, const Policy& policy,
                          const Provenance& machine, const ProjectRoots& places) {
    Digester digester{&places};
    digester(project, suite, machine.driver);
    digester(policy.expected_faults, policy.isolation, policy.split, policy.repeat, policy.timeout_s, policy.sanitizer,
             policy.suppressions);
    for (const auto& gpu : machine.gpus) digester(gpu.name);
    return fmt::format("{:016x}", digester.digest);
}

Digest digest_entries(const Suite& suite) {
    Digest digest = 0;
    for (const auto& entry : suite.entries)
        digest = digest_of(entry.name, digest_of(entry.case_name, digest_of(entry.disabled ? 1 : 0, digest)));
    return digest;
}

} // namespace testd
