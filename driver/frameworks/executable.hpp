// What can be learned about a program by reading it, without running it.
#pragma once

#include "frameworks/elf_image.hpp"

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace testd {

class Executable {
public:
    /// A file that cannot be read, or is not ELF, has no sections.
    explicit Executable(const std::string& path);

    [[nodiscard]] bool is_elf() const { return is_elf_; }

    /// It is ELF, or names its interpreter.
    [[nodiscard]] bool is_program() const { return is_elf_ || file_.bytes.starts_with("#!"); }

    /// With no line that names its interpreter, a build system leaves it to the shell.
    [[nodiscard]] bool is_bare_script() const {
        return !file_.bytes.empty() && file_.bytes.front() != '\0' && !is_program();
    }

    /// False if it is static or changes its user, so that the loader would ignore LD_PRELOAD.
    [[nodiscard]] bool takes_preload() const { return takes_preload_; }

    [[nodiscard]] std::int64_t modified_ns() const;

    /// Whether its constants or its imports hold one of `words`.
    [[nodiscard]] bool mentions(std::initializer_list<std::string_view> words) const;

    /// The link-time address of a function that it defines, or 0.
    [[nodiscard]] std::uint64_t function_address(std::string_view name) const;

    /// The same, for the first function whose mangled name fits.
    [[nodiscard]] std::uint64_t find_function(const std::function<bool(std::string_view)>& fits) const;

private:
    MappedFile file_;
    ElfImage image_;
    std::vector<std::string_view> texts_;
    bool is_elf_;
    bool takes_preload_ = true;
};

} // namespace testd
