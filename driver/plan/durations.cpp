#include "plan/durations.hpp"

#include "model/error.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cstring>
#include <filesystem>
#include <fstream>

namespace testd {
namespace {

/// Picks the cases out of a report as it streams by, since a report holds every log too.
class ReportReader final : public nlohmann::json_sax<nlohmann::json> {
public:
    explicit ReportReader(Durations& durations) : durations_(&durations) {}

    bool null() override { return true; }
    bool boolean(bool /*value*/) override { return true; }
    bool binary(binary_t& /*value*/) override { return true; }
    bool number_integer(number_integer_t value) override { return number(static_cast<double>(value)); }
    bool number_unsigned(number_unsigned_t value) override { return number(static_cast<double>(value)); }
    bool number_float(number_float_t value, const string_t& /*text*/) override { return number(value); }

    bool string(string_t& value) override {
        if (at("suite")) entry_.suite = value;
        if (at("name")) entry_.name = value;
        if (at("status")) entry_.ran = value != name_of(Status::not_run);
        return true;
    }

    bool key(string_t& value) override {
        key_ = std::move(value);
        return true;
    }

    bool start_array(std::size_t /*size*/) override {
        if (++depth_ == list_depth && key_ == "cases") in_cases_ = saw_cases_ = true;
        return true;
    }

    bool end_array() override {
        if (depth_-- == list_depth) in_cases_ = false;
        return true;
    }

    bool start_object(std::size_t /*size*/) override {
        ++depth_;
        return true;
    }

    bool end_object() override {
        if (depth_-- == case_depth && in_cases_) take(std::exchange(entry_, {}));
        return true;
    }

    bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                     const nlohmann::json::exception& error) override {
        const std::string_view tagged = error.what();
        throw UsageError(std::string(tagged.substr(tagged.find("] ") + 2)));
    }

    [[nodiscard]] bool saw_cases() const { return saw_cases_; }

private:
    struct Entry {
        std::optional<std::string> suite;
        std::optional<std::string> name;
        std::optional<double> seconds;
        bool ran = true;
    };

    static constexpr int list_depth = 2;
    static constexpr int case_depth = 3;
    static constexpr double max_seconds = 1e7;

    [[nodiscard]] bool at(std::string_view key) const { return in_cases_ && depth_ == case_depth && key_ == key; }

    bool number(double value) {
        if (at("duration_s")) entry_.seconds = value;
        return true;
    }

    void take(const Entry& entry) {
        ++count_;
        if (!entry.suite || !entry.name || !entry.seconds || *entry.seconds < 0 || *entry.seconds > max_seconds) {
            throw UsageError(fmt::format(R"(case {} needs a "suite", a "name", and a "duration_s" from 0 to {:.0f})",
                                         count_, max_seconds));
        }
        if (entry.ran) (*durations_)[*entry.suite][*entry.name] = from_seconds(*entry.seconds);
    }

    Durations* durations_;
    std::string key_;
    Entry entry_;
    std::size_t count_ = 0;
    int depth_ = 0;
    bool in_cases_ = false;
    bool saw_cases_ = false;
};

} // namespace

Durations read_durations(const Selection& selection) {
    Durations durations;
    if (selection.shard.durations.empty()) return durations;
    const auto path = std::filesystem::path(selection.directory) / selection.shard.durations;
    try {
        std::ifstream file(path);
        if (!file) throw UsageError(std::strerror(errno));
        // A pipe would be empty when it is read again.
        if (!std::filesystem::is_regular_file(path)) throw UsageError("it is not a regular file");
        if (file.peek() >= 0xfe) throw UsageError("it is in UTF-16: save it as UTF-8");
        do {
            ReportReader reader(durations);
            nlohmann::json::sax_parse(file, &reader, nlohmann::json::input_format_t::json, false);
            if (!reader.saw_cases()) throw UsageError(R"(it has no "cases": give it what --json writes for a run)");
        } while (!(file >> std::ws).eof());
    } catch (const UsageError& error) {
        throw UsageError(fmt::format("cannot read the durations in {}: {}", selection.shard.durations, error.what()));
    }
    return durations;
}

} // namespace testd
