#include "report/junit.hpp"

#include "model/text.hpp"
#include "report/render.hpp"

#include <fmt/format.h>
#include <pugixml.hpp>

#include <map>

namespace testd {
namespace {

void set(pugi::xml_node node, const char* name, std::string_view value) {
    node.append_attribute(name) = printable(value).c_str();
}

void add_text(pugi::xml_node node, std::string_view text) {
    if (!text.empty()) node.text() = printable(text).c_str();
}

/// The counts of a `testsuite` or of `testsuites`.
struct Totals {
    std::map<std::string_view, std::size_t> elements;
    Duration time{};

    void write(pugi::xml_node node) {
        node.append_attribute("tests") = elements["testcase"];
        node.append_attribute("failures") = elements["failure"];
        node.append_attribute("errors") = elements["error"];
        node.append_attribute("skipped") = elements["skipped"];
        set(node, "time", fmt::format("{:.6f}", to_seconds(time)));
    }
};

struct JunitCase {
    std::string_view suite;
    std::string name;
    Duration time{};
    const char* element = nullptr; ///< Null for a pass.
    std::string_view type;
    std::string_view message;
    std::string body;
    std::string log;
    std::vector<Property> properties;
};

class Document {
public:
    void add(const JunitCase& entry) {
        auto& [suite, totals] = suites_[entry.suite];
        if (suite.empty()) {
            suite = root_.append_child("testsuite");
            set(suite, "name", entry.suite);
        }
        auto node = suite.append_child("testcase");
        set(node, "classname", entry.suite);
        set(node, "name", entry.name);
        set(node, "time", fmt::format("{:.6f}", to_seconds(entry.time)));
        auto list = entry.properties.empty() ? pugi::xml_node() : node.append_child("properties");
        for (const auto& [name, value] : entry.properties) {
            const auto property = list.append_child("property");
            set(property, "name", name);
            set(property, "value", value);
        }
        if (entry.element != nullptr) {
            auto outcome = node.append_child(entry.element);
            set(outcome, "type", entry.type);
            set(outcome, "message", entry.message);
            add_text(outcome, entry.body);
        }
        if (!entry.log.empty()) add_text(node.append_child("system-out"), entry.log);
        for (auto* counted : {&totals, &totals_}) {
            ++counted->elements["testcase"];
            if (entry.element != nullptr) ++counted->elements[entry.element];
            counted->time += entry.time;
        }
    }

    void save(std::ostream& out) {
        for (auto& [name, suite] : suites_) suite.second.write(suite.first);
        totals_.write(root_);
        document_.save(out, "  ");
    }

private:
    pugi::xml_document document_;
    pugi::xml_node root_ = document_.append_child("testsuites");
    std::map<std::string_view, std::pair<pugi::xml_node, Totals>> suites_;
    Totals totals_;
};

const char* element_for(const CaseResult& result, const RunRequest& request) {
    const auto status = result.status;
    if (status == Status::skipped || (result.quarantined && is_failure(status))) return "skipped";
    if (!request.policy.fails_on(status)) return nullptr;
    return status == Status::failed || status == Status::flaky ? "failure" : "error";
}

/// GitLab reads no report above 30 MB, so the logs of passes and those of the rest each share a budget.
class LogBudget {
public:
    explicit LogBudget(const RunReport& report) {
        for (const auto& result : report.cases)
            sizes_.at(is_failure(result.status) ? 1 : 0).push_back(written_size(result.deciding_attempt().log));
        for (const auto& problem : report.run.problems) sizes_[1].push_back(written_size(problem.log));
        for (auto [sizes, most] : std::views::zip(sizes_, most_)) most = fair_share(sizes);
    }

    /// Its end, if it is too long.
    [[nodiscard]] std::string fit(std::string_view log, bool went_wrong) const {
        auto room = most_.at(went_wrong ? 1 : 0);
        auto start = log.size();
        for (; start > 0 && cost(log[start - 1]) <= room; --start) room -= cost(log[start - 1]);
        if (start == 0) return std::string(log);
        return fmt::format("[{} left out: gpu-testd show --log has them]\n{}", count_of(start, "byte"),
                           log.substr(start));
    }

private:
    /// At most, once it is escaped.
    static std::size_t cost(char byte) {
        const bool is_plain = (byte >= ' ' && byte <= '~' && byte != '<' && byte != '>' && byte != '&') || byte == '\n';
        return is_plain ? 1 : 5;
    }

    static std::size_t written_size(std::string_view log) {
        return std::ranges::fold_left(log | std::views::transform(cost), 0UZ, std::plus{});
    }

    /// Short logs stay whole, and the long ones divide what is left.
    static std::size_t fair_share(std::vector<std::size_t> sizes) {
        auto left = std::size_t{10'000'000};
        std::ranges::sort(sizes);
        for (auto count = sizes.size(); const auto size : sizes) {
            if (size > left / count) return left / count;
            left -= size;
            --count;
        }
        return std::numeric_limits<std::size_t>::max();
    }

    std::array<std::vector<std::size_t>, 2> sizes_;
    std::array<std::size_t, 2> most_{};
};

std::vector<Property> properties_of(const CaseResult& result) {
    auto properties = result.properties;
    if (is_cached(result))
        properties.push_back(
            {"cached_from", result.cached_from ? std::to_string(*result.cached_from) : result.cached_from_uid});
    return properties;
}

} // namespace

void write_junit(std::ostream& out, const RunReport& report) {
    const auto& run = report.run;
    const LogBudget logs(report);
    Document document;
    for (const auto& result : report.cases) {
        const auto& attempt = result.deciding_attempt();
        document.add({.suite = result.suite,
                      .name = result.name,
                      .time = attempt.duration,
                      .element = element_for(result, run.request),
                      .type = name_of(result.status),
                      .message = result.message,
                      .body = is_failure(result.status) ? explain(result) : "",
                      .log = is_cached(result) ? "cached: it passed with the same inputs in " + name_voucher(result)
                                               : logs.fit(attempt.log, is_failure(result.status)),
                      .properties = properties_of(result)});
    }
    std::map<std::pair<std::string_view, ProblemKind>, std::size_t> counts;
    for (const auto& problem : run.problems) {
        // Readers keep only one of the cases that share a name.
        const auto count = ++counts[{problem.suite, problem.kind}];
        document.add(
            {.suite = problem.suite,
             .name = fmt::format("({} problem){}", name_of(problem.kind), count > 1 ? fmt::format(" {}", count) : ""),
             .element = "error",
             .type = name_of(problem.kind),
             .message = problem.message,
             .log = logs.fit(problem.log, true)});
    }
    if (run.status != RunStatus::passed && run.status != RunStatus::failed) {
        document.add({.suite = "gpu-testd",
                      .name = "(run)",
                      .element = "error",
                      .type = name_of(run.status),
                      .message = is_over(run.status) ? std::string_view(run.message) : "the run is not over"});
    }
    document.save(out);
}

} // namespace testd
