// The folder, on a shared file system, through which a run and its tasks talk. No port is opened, and no file has two
// writers. Every access opens and closes its file, which is when NFS makes changes known.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

namespace testd {

/// A file of messages, which one process appends to and another reads.
class Channel {
public:
    explicit Channel(std::filesystem::path path) : path_(std::move(path)) {}

    /// The run makes each file before its task exists, so that no host remembers it as missing.
    void create() const;

    /// Adds a message to what `flush` will write.
    void add(std::string_view message);
    void flush();

    /// Hands over the messages that have arrived whole since the last call. False if the file is gone.
    bool receive(const std::function<void(std::string_view)>& take);

private:
    std::filesystem::path path_;
    std::string unwritten_;
    std::uint64_t offset_ = 0;
};

class Spool {
public:
    explicit Spool(std::filesystem::path folder) : folder_(std::move(folder)) {}

    [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
    [[nodiscard]] Channel orders(std::size_t task) const { return Channel(file(task, ".orders")); }
    [[nodiscard]] Channel reports(std::size_t task) const { return Channel(file(task, ".reports")); }

    /// The run changes this file for as long as it lives.
    [[nodiscard]] std::filesystem::path pulse() const { return folder_ / "pulse"; }

private:
    [[nodiscard]] std::filesystem::path file(std::size_t task, const char* suffix) const {
        return folder_ / (std::to_string(task) + suffix);
    }

    std::filesystem::path folder_;
};

/// A new spool that only its user can read. It is removed with this, which tells any task that is left to end.
class OwnedSpool : public Spool {
public:
    explicit OwnedSpool(const std::filesystem::path& parent);
    OwnedSpool(const OwnedSpool&) = delete;
    OwnedSpool& operator=(const OwnedSpool&) = delete;
    OwnedSpool(OwnedSpool&&) = delete;
    OwnedSpool& operator=(OwnedSpool&&) = delete;
    ~OwnedSpool();

    void write(const std::filesystem::path& file, std::string_view contents) const;
};

} // namespace testd
