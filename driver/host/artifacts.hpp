// What a child has to itself, and the files and properties that its cases leave to be kept.
#pragma once

#include "host/changed_files.hpp"
#include "model/suite.hpp"

namespace testd {

/// A number that no other child of this process has, until this is destroyed.
class LaneNumber {
public:
    LaneNumber();
    LaneNumber(const LaneNumber&) = delete;
    LaneNumber& operator=(const LaneNumber&) = delete;
    LaneNumber(LaneNumber&&) = delete;
    LaneNumber& operator=(LaneNumber&&) = delete;
    ~LaneNumber();

    [[nodiscard]] std::size_t get() const { return number_; }

private:
    std::size_t number_ = 0;
};

struct Gathered {
    std::vector<Artifact> artifacts;
    std::vector<std::string> notes; ///< On the files that were left out.
};

/// A private folder, which is removed with this object. Its modification time is set to 0, so the probe can see cheaply
/// whether a case has put a file in it.
class ArtifactFolder {
public:
    ArtifactFolder();
    ArtifactFolder(const ArtifactFolder&) = delete;
    ArtifactFolder& operator=(const ArtifactFolder&) = delete;
    ArtifactFolder(ArtifactFolder&&) = delete;
    ArtifactFolder& operator=(ArtifactFolder&&) = delete;
    ~ArtifactFolder();

    [[nodiscard]] const std::string& path() const { return path_; }

    /// The files that are new or changed since the last call.
    Gathered gather();

private:
    std::string path_;
    ChangedFiles changes_;
};

/// Adds CTest's attached files, and the measurements that the log gives in CTest's tags.
void add_attachments(const Suite& suite, Attempt& attempt);

/// Leaves out what passes the limits for one attempt, and for a run of which `kept_bytes` is the sum so far.
void limit_attachments(Attempt& attempt, std::uint64_t& kept_bytes);

void limit_properties(std::vector<Property>& properties);

} // namespace testd
