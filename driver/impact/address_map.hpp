// Says what lies at each address of a program or library, in terms that do not change when things move.
#pragma once

#include "frameworks/elf_image.hpp"
#include "impact/digest.hpp"
#include "impact/places.hpp"

namespace testd {

/// A stretch of code or data.
struct Extent {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::vector<std::string_view> names; ///< In order. Some code has none.
    Digest key = 0;
    bool is_entered = false; ///< The tracer sees a call of it.
};

/// A word of data that the loader fills in.
struct Pointer {
    std::uint64_t place = 0;
    std::uint32_t type = 0;
    std::string_view symbol;  ///< Empty if it leads into this file.
    std::uint64_t target = 0; ///< Or what is added to the symbol.
};

class AddressMap {
public:
    /// Both outlive it.
    AddressMap(const ElfImage& image, const ProjectRoots& places);

    [[nodiscard]] const std::vector<Extent>& functions() const { return functions_; }
    [[nodiscard]] const std::vector<Pointer>& pointers() const { return pointers_; }

    [[nodiscard]] const Extent* function_at(std::uint64_t address) const;
    [[nodiscard]] const Extent* object_at(std::uint64_t address) const;
    [[nodiscard]] std::span<const Pointer> pointers_in(std::uint64_t start, std::uint64_t end) const;

    /// The pointer behind a stub of the PLT or a slot of the GOT, or null.
    [[nodiscard]] const Pointer* import_at(std::uint64_t address) const;
    [[nodiscard]] bool is_import_slot(std::uint64_t address) const;

    /// From there to the end of its section.
    [[nodiscard]] std::string_view bytes_at(std::uint64_t address) const;

    /// A constant with no name, such as a string or the table of a switch.
    [[nodiscard]] bool is_literal(std::uint64_t address) const;

    /// The bytes of one, as far as they may reach.
    [[nodiscard]] std::string_view literal_at(std::uint64_t address) const;

    /// The bytes from there to the start of the next literal.
    [[nodiscard]] std::size_t table_size(std::uint64_t address) const;

    /// A function or an object by its name, and a literal by its contents.
    [[nodiscard]] Digest identify(std::uint64_t address) const;

    /// Of all the data but the literals, and of what the file imports and exports.
    [[nodiscard]] Digest data() const;

private:
    void read_symbols();
    void fill_gaps();
    void read_pointers();
    void find_literals();
    [[nodiscard]] const Elf64_Shdr* section_at(std::uint64_t address) const;
    [[nodiscard]] Digest identify(const Pointer& pointer) const;
    [[nodiscard]] Digest identify_own(std::uint64_t address) const;
    [[nodiscard]] Digest contents(std::uint64_t start, std::uint64_t end) const;
    [[nodiscard]] Digest unnamed_contents(const Elf64_Shdr& section) const;
    [[nodiscard]] Digest interface() const;

    const ElfImage* image_;
    const ProjectRoots* places_;
    std::vector<const Elf64_Shdr*> sections_; ///< Those that are loaded, by address.
    std::vector<Extent> functions_;
    std::vector<Extent> objects_;
    std::vector<Pointer> pointers_;
    std::vector<std::uint64_t> literal_starts_;
};

} // namespace testd
