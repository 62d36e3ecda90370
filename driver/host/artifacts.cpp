#include "host/artifacts.hpp"

#include "model/text.hpp"
#include "process/fd.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <mutex>
#include <set>

namespace testd {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_files = 50;
constexpr std::uint64_t most_attempt_bytes = std::uint64_t{16} << 20U;
constexpr std::uint64_t most_run_bytes = std::uint64_t{128} << 20U;

std::mutex lanes_mutex;
std::set<std::size_t> taken_lanes;

std::string left_out(std::string_view name) {
    return fmt::format(
        "the artifact {} was not kept: an attempt may have {} files of 16 MiB together, and a run 128 MiB", name,
        most_files);
}

void add_file(const fs::path& file, std::string name, Gathered& gathered) {
    std::error_code error;
    const auto size = fs::file_size(file, error);
    const auto sum =
        std::ranges::fold_left(gathered.artifacts | std::views::transform(&Artifact::size), size, std::plus{});
    if (error) {
        gathered.notes.push_back(fmt::format("the artifact {} could not be read: {}", name, error.message()));
    } else if (sum <= most_attempt_bytes && gathered.artifacts.size() < most_files) {
        const auto bytes = read_file(file);
        gathered.artifacts.push_back({std::move(name), bytes.size(), to_base64(bytes)});
    } else if (gathered.notes.empty()) {
        gathered.notes.push_back(left_out(name));
    }
}

} // namespace

LaneNumber::LaneNumber() {
    const std::scoped_lock lock(lanes_mutex);
    while (!taken_lanes.insert(number_).second) ++number_;
}

LaneNumber::~LaneNumber() {
    const std::scoped_lock lock(lanes_mutex);
    taken_lanes.erase(number_);
}

ArtifactFolder::ArtifactFolder() : path_(fs::temp_directory_path() / "gpu-testd-artifacts-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw_errno("make " + path_);
    constexpr std::array<timespec, 2> never{};
    utimensat(AT_FDCWD, path_.c_str(), never.data(), 0);
}

ArtifactFolder::~ArtifactFolder() {
    std::error_code ignored;
    if (rmdir(path_.c_str()) != 0) fs::remove_all(path_, ignored);
}

Gathered ArtifactFolder::gather() {
    Gathered gathered;
    for (const auto& file : changes_.take(path_))
        add_file(file, printable_line(file.substr(path_.size() + 1)), gathered);
    return gathered;
}

void add_attachments(const Suite& suite, Attempt& attempt) {
    if (suite.project_path.empty()) return;
    Gathered gathered{.artifacts = std::move(attempt.artifacts)};
    const auto attach = [&](const fs::path& file) {
        add_file(suite.directory / file, printable_line(file.filename().string()), gathered);
    };
    std::ranges::for_each(suite.attached_files, attach);
    if (is_failure(attempt.status)) std::ranges::for_each(suite.attached_on_failure, attach);
    for (const std::string_view start : {"<CTestMeasurement", "<DartMeasurement"}) {
        for (std::string_view rest = attempt.log; rest.contains(start);) {
            rest.remove_prefix(rest.find(start) + start.size());
            const auto tag = rest.substr(0, rest.find('>'));
            const std::string name(between(tag, "name=\"", "\"").value_or(""));
            const std::string value(trim(between(rest, ">", "</").value_or("")));
            char* end = nullptr;
            const double number = std::strtod(value.c_str(), &end);
            if (tag.starts_with("File")) {
                attach(value);
            } else if (tag.contains("numeric/") && !value.empty() && *end == '\0' && std::isfinite(number)) {
                attempt.measurements.push_back({name, number, "", number, number});
            } else {
                attempt.properties.push_back({name, value});
            }
        }
    }
    attempt.artifacts = std::move(gathered.artifacts);
    attempt.notes.append_range(gathered.notes);
}

void limit_attachments(Attempt& attempt, std::uint64_t& kept_bytes) {
    limit_properties(attempt.properties);
    std::erase_if(attempt.artifacts, [&](const Artifact& artifact) {
        const bool fits = kept_bytes + artifact.size <= most_run_bytes;
        kept_bytes += fits ? artifact.size : 0;
        if (!fits) attempt.notes.push_back(left_out(artifact.name));
        return !fits;
    });
}

void limit_properties(std::vector<Property>& properties) {
    constexpr std::size_t most_properties = 100;
    constexpr std::size_t most_bytes = 4096;
    properties.resize(std::min(properties.size(), most_properties));
    for (auto& property : properties) {
        for (auto* text : {&property.name, &property.value}) {
            if (text->size() > most_bytes) *text = text->substr(0, most_bytes) + "...";
        }
    }
}

} // namespace testd
