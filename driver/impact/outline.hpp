// A file of code, divided into parts that can be compared one by one: functions and kernels.
#pragma once

#include "impact/digest.hpp"
#include "impact/places.hpp"

#include <memory>

namespace testd {

/// The number of a part in its outline.
using Part = std::uint32_t;

/// A kernel has the name of its host function, so it is known by another digest of that.
inline Digest kernel_name(std::string_view name) { return digest_of(name, 1); }

/// How a part stands to others. A name is given by its digest, and stands for the parts of that name in any file.
struct Links {
    std::vector<Part> needs; ///< They run when it does, and are not seen to be entered.
    std::vector<Digest> needs_named;
    std::vector<Part> calls; ///< It may call them, or hands their addresses on.
    std::vector<Digest> calls_named;

    bool may_remember = true;       ///< It may keep what its calls gave, and so leave them out the next time.
    std::vector<Digest> stores;     ///< The names under which it keeps things,
    std::vector<Digest> looks_up;   ///< and those under which it may find them.
    bool is_called_for_all = false; ///< It is the framework's, and what it calls is no work of its own.
    bool is_test = false;
    bool reads_all_variables = false;
};

class Outline {
public:
    Outline() = default;
    Outline(const Outline&) = delete;
    Outline& operator=(const Outline&) = delete;
    Outline(Outline&&) = delete;
    Outline& operator=(Outline&&) = delete;
    virtual ~Outline() = default;

    /// Of all that is in no part, and that any part may read.
    [[nodiscard]] virtual Digest rest() = 0;

    /// What every user of the file needs.
    [[nodiscard]] virtual Links always() { return {}; }

    /// The part that holds an address, or in a source file a line.
    [[nodiscard]] virtual std::optional<Part> part_at(std::uint32_t place) const = 0;

    /// It is the same in every version of the file, and no other part has it.
    [[nodiscard]] virtual Digest key(Part part) const = 0;

    [[nodiscard]] std::optional<Part> find(Digest key) const {
        const auto found = by_key_.find(key);
        return found != by_key_.end() ? std::optional(found->second) : std::nullopt;
    }

    [[nodiscard]] std::vector<Part> named(Digest name) const {
        const auto [first, last] = by_name_.equal_range(name);
        return std::ranges::subrange(first, last) | std::views::values | std::ranges::to<std::vector>();
    }

    virtual Digest digest(Part part) = 0;
    virtual const Links& links(Part part) = 0;

    /// "launches `scan<int>`"
    [[nodiscard]] virtual std::string describe_use(Part part) const = 0;

protected:
    void add_key(Digest key, std::size_t part) { by_key_.emplace(key, static_cast<Part>(part)); }
    void add_name(Digest name, std::size_t part) { by_name_.emplace(name, static_cast<Part>(part)); }

private:
    std::unordered_map<Digest, Part> by_key_;
    std::unordered_multimap<Digest, Part> by_name_;
};

/// Null unless it is a position-independent program or library for x86-64, with its symbols. `whole` is its digest.
std::unique_ptr<Outline> outline_binary(const std::string& path, const ProjectRoots& places, Digest whole);

/// One for each path, which is null if that interpreter cannot read the file.
std::vector<std::unique_ptr<Outline>> outline_python(const std::vector<std::string>& paths, const ProjectRoots& places,
                                                     const std::string& interpreter);

/// Stands for a source file of which no function was entered, so that only its `rest` matters.
std::unique_ptr<Outline> outline_of_rest(Digest rest);

} // namespace testd
