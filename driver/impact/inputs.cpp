#include "impact/inputs.hpp"

#include "host/listing.hpp"
#include "probe/trace.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <future>
#include <thread>

namespace testd {
namespace {

/// A file system may keep its times no finer than this.
constexpr std::time_t settling_s = 2;

/// It is read, not mapped, since a file that shrinks under a mapping would end the process.
std::optional<Digest> digest_file(const std::string& path, const ProjectRoots* places) {
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return std::nullopt;
    const Fd file(descriptor, "open " + path);
    constexpr std::size_t chunk = std::size_t{256} << 10U;
    std::string buffer;
    std::string part;
    bool has_failed = false;
    const auto read_more = [&](std::size_t kept) {
        buffer.resize_and_overwrite(kept + chunk, [&](char* bytes, std::size_t) {
            const auto size = read(file.get(), bytes + kept, chunk);
            has_failed = has_failed || size < 0;
            return kept + static_cast<std::size_t>(std::max<ssize_t>(size, 0));
        });
        return buffer.size() > kept;
    };
    const auto digest = digest_of_stream([&]() -> std::string_view {
        const bool has_more = read_more(places != nullptr ? buffer.size() : 0);
        if (places == nullptr) return buffer;
        // No path is cut in two at a zero or a line end.
        const auto last = has_more ? buffer.find_last_of(std::string_view("\0\n", 2)) : std::string::npos;
        const auto whole = last != std::string::npos ? last + 1 : buffer.size();
        part = places->portable({buffer.data(), whole});
        buffer.erase(0, whole);
        return part;
    });
    return has_failed ? std::nullopt : std::optional(digest);
}

/// `address` is "port 80" or "socket NAME". It asks the kernel's tables, since a connection would disturb the listener.
bool has_listener(std::string_view address) {
    const std::string name(address.substr(address.find(' ') + 1));
    const auto lists = [](const char* table, const std::string& text) {
        return access(table, R_OK) == 0 && read_file(table).contains(text);
    };
    if (!address.starts_with("port ")) return access(name.c_str(), F_OK) == 0 || lists("/proc/net/unix", name);
    const auto port = fmt::format(":{:04X} 00000000", std::strtoul(name.c_str(), nullptr, 10));
    return lists("/proc/net/tcp", port) || lists("/proc/net/tcp6", port);
}

} // namespace

bool is_job_variable(std::string_view name) {
    constexpr std::array starts{"ACTIONS_", "BUILDKITE_", "BUILD_",       "CI_",        "GITHUB_",
                                "GITLAB_",  "JOURNAL_",   "RUNNER_",      "SLURM_",     "SSH_",
                                "SYSTEMD_", "TMUX",       "XDG_SESSION_", "KUBERNETES_"};
    constexpr std::array names{"_",      "COLUMNS", "HOSTNAME", "INVOCATION_ID", "LINES",
                               "OLDPWD", "SHLVL",   "TERM",     "WINDOWID"};
    return std::ranges::contains(names, name) ||
           std::ranges::any_of(starts, [&](const char* start) { return name.starts_with(start); });
}

Inputs::Inputs(Readings& readings, const Suite& suite, const Selection& selection)
    : readings_(&readings), places_(suite, selection), environment_(child_environment(suite, selection)),
      interpreter_(suite.python) {
    // Which card a child gets is ours to choose, and its model is among the settings.
    std::erase_if(environment_, [](const auto& variable) {
        return variable.first.starts_with("GPU_TESTD_") || variable.first == "CUDA_VISIBLE_DEVICES";
    });
}

/// What is read of a file in the project depends on where the project lies.
Digest Inputs::key_of(const std::string& path, std::uint64_t raw_stamp) const {
    const auto portable = places_.portable(path);
    const auto& [first, second] = places_.roots();
    return ProjectRoots::is_inside(portable) ? digest_of(first, digest_of(second, raw_stamp)) : raw_stamp;
}

std::optional<FileContent> Inputs::content(const std::string& path, const FileContent& known) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    FileContent file{.raw_stamp = trace::stamp_of(status)};
    const auto key = key_of(path, file.raw_stamp);
    if (status.st_ctime + settling_s < std::time(nullptr)) file.stamp = key;
    std::unique_lock lock(readings_->digests_mutex);
    if (key == known.stamp) readings_->digests.emplace(key, known.digest);
    if (!readings_->digests.contains(key)) {
        lock.unlock();
        const auto digest = digest_file(path, key != file.raw_stamp ? &places_ : nullptr);
        if (!digest) return std::nullopt;
        lock.lock();
        readings_->digests.emplace(key, digest_of(status.st_mode & S_IXUSR, *digest));
    }
    file.digest = readings_->digests.at(key);
    return file;
}

std::string_view Inputs::variable(std::string_view name) const {
    const auto found = environment_.find(name);
    return found != environment_.end() ? std::string_view(found->second) : "";
}

void Inputs::read_ahead(const std::vector<std::string>& paths) {
    constexpr std::size_t least_share = 8;
    std::atomic<std::size_t> next = 0;
    std::vector<std::future<void>> readers(
        std::min<std::size_t>(std::thread::hardware_concurrency(), paths.size() / least_share));
    for (auto& reader : readers) {
        reader = std::async(std::launch::async, [&] {
            for (auto each = next++; each < paths.size(); each = next++) content(paths[each]);
        });
    }
}

Fact Inputs::now(Fact fact) {
    const auto path = places_.local(fact.name);
    struct stat status{};
    std::error_code ignored;
    switch (fact.kind) {
    case Fact::Kind::state: fact.value = trace::state_of(path.c_str(), status); break;
    case Fact::Kind::target:
        fact.value = digest_of(places_.portable(std::filesystem::canonical(path, ignored).native()));
        break;
    case Fact::Kind::content: {
        const auto file = content(path, {.stamp = fact.stamp, .digest = fact.value}).value_or(FileContent{});
        fact.value = file.digest;
        fact.stamp = file.stamp;
        break;
    }
    case Fact::Kind::names:
    case Fact::Kind::listed: fact.value = trace::names_in(path.c_str()).all; break;
    case Fact::Kind::modules: fact.value = trace::names_in(path.c_str()).importable; break;
    case Fact::Kind::variable: {
        const auto found = environment_.find(fact.name);
        fact.value = found != environment_.end() ? digest_of(places_.portable(found->second)) : 0;
        break;
    }
    case Fact::Kind::listener: fact.value = has_listener(path) ? 1 : 0; break;
    case Fact::Kind::variable_names:
        fact.value = 0;
        for (const auto& name : environment_ | std::views::keys)
            fact.value += is_job_variable(name) ? 0 : digest_of(name);
        break;
    }
    return fact;
}

std::vector<std::shared_ptr<Outline>> Inputs::outlines(const std::vector<std::string>& paths) {
    auto& known = readings_->outlines;
    std::vector<Digest> keys;
    std::vector<std::string> sources;
    std::vector<Digest> source_keys;
    for (const auto& path : paths) {
        const auto file = content(path);
        const auto key = keys.emplace_back(file ? digest_of(path, key_of(path, file->raw_stamp)) : 0);
        if (!known.try_emplace(key).second || !file) continue;
        if (path.ends_with(".py")) {
            sources.push_back(path);
            source_keys.push_back(key);
        } else {
            known[key] = outline_binary(path, places_, file->digest);
        }
    }
    auto read = outline_python(sources, places_, interpreter_);
    for (const auto& [key, outline] : std::views::zip(source_keys, read)) known[key] = std::move(outline);
    return keys | std::views::transform([&](Digest key) { return known.at(key); }) | std::ranges::to<std::vector>();
}

void Inputs::learn_rest(const CodeFile& file) {
    if (file.path.ends_with(".py")) readings_->rests.emplace(digest_of(file.path, file.whole), file.rest);
}

std::shared_ptr<Outline> Inputs::recall_rest(const std::string& path) {
    const auto file = content(path);
    const auto found =
        file ? readings_->rests.find(digest_of(places_.portable(path), file->digest)) : readings_->rests.end();
    return found != readings_->rests.end() ? outline_of_rest(found->second) : nullptr;
}

} // namespace testd
