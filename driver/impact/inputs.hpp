// The inputs of a suite as they are now: files, folders, variables and the outlines of its code.
#pragma once

#include "impact/footprint.hpp"
#include "impact/outline.hpp"
#include "process/environment.hpp"

#include <mutex>

namespace testd {

/// What has been read of the files, which all suites of a run share. It is by their stamps, so it cannot go stale.
struct Readings {
    std::mutex digests_mutex;
    std::unordered_map<Digest, Digest> digests;
    std::unordered_map<Digest, std::shared_ptr<Outline>> outlines;
    std::unordered_map<Digest, Digest> rests; ///< What footprints say of source files, by their path and content.
};

struct FileContent {
    std::uint64_t raw_stamp = 0; ///< `trace::stamp_of` it.
    Digest stamp = 0;            ///< For a footprint. It is 0 if the file is so new that it could change unnoticed.
    Digest digest = 0;
};

/// It differs from job to job of a CI service, or from shell to shell, and seldom means anything to a test.
bool is_job_variable(std::string_view name);

class Inputs {
public:
    /// `readings` outlives it.
    Inputs(Readings& readings, const Suite& suite, const Selection& selection);

    [[nodiscard]] const ProjectRoots& places() const { return places_; }
    [[nodiscard]] const Environment& environment() const { return environment_; }

    /// Empty if it is not set.
    [[nodiscard]] std::string_view variable(std::string_view name) const;

    /// Nothing unless a file can be read there. It is not read if it has the stamp of `known`.
    std::optional<FileContent> content(const std::string& path, const FileContent& known = {});

    /// Reads the files on all processors, so that `content` need not. PyTorch alone loads gigabytes of libraries.
    void read_ahead(const std::vector<std::string>& paths);

    /// The same input with its present value.
    Fact now(Fact fact);

    /// One for each, or null. Source files are best asked for together.
    std::vector<std::shared_ptr<Outline>> outlines(const std::vector<std::string>& paths);

    /// Keeps what a footprint says of a file, for `recall_rest`.
    void learn_rest(const CodeFile& file);

    /// An outline with no parts, if a footprint has told of that source file as it is now. Parsing takes far longer.
    std::shared_ptr<Outline> recall_rest(const std::string& path);

private:
    [[nodiscard]] Digest key_of(const std::string& path, std::uint64_t raw_stamp) const;

    Readings* readings_;
    ProjectRoots places_;
    Environment environment_;
    std::string interpreter_;
};

} // namespace testd
