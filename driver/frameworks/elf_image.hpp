// Reads the tables of a 64-bit ELF file, whatever they hold: nothing is taken from beyond its end.
#pragma once

#include <elf.h>
#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace testd {

/// A file that cannot be read has no bytes.
struct MappedFile {
    explicit MappedFile(const std::string& path);

    std::shared_ptr<void> mapping;
    std::string_view bytes;
    struct stat status{};
};

/// Up to the next zero.
std::string_view string_at(std::string_view strings, std::size_t offset);

class ElfImage {
public:
    /// Bytes that are not 64-bit ELF give a header of zeros, and no sections.
    explicit ElfImage(std::string_view bytes);

    [[nodiscard]] const Elf64_Ehdr& header() const { return header_; }
    [[nodiscard]] std::span<const Elf64_Phdr> segments() const {
        return table<Elf64_Phdr>(header_.e_phoff, header_.e_phnum);
    }
    [[nodiscard]] std::span<const Elf64_Shdr> sections() const { return sections_; }
    [[nodiscard]] std::string_view name(const Elf64_Shdr& section) const;
    [[nodiscard]] std::string_view contents(const Elf64_Shdr& section) const;

    /// The contents of the section that it links to, which for a table of symbols holds their names.
    [[nodiscard]] std::string_view linked(const Elf64_Shdr& section) const { return contents_at(section.sh_link); }

    /// The first of that type, or one of zeros.
    [[nodiscard]] const Elf64_Shdr& find(Elf64_Word type) const;

    template <class Entry>
    [[nodiscard]] std::span<const Entry> entries(const Elf64_Shdr& section) const {
        return table<Entry>(section.sh_offset, section.sh_size / sizeof(Entry));
    }

private:
    [[nodiscard]] std::string_view contents_at(std::size_t index) const;

    template <class Entry>
    [[nodiscard]] std::span<const Entry> table(std::uint64_t offset, std::uint64_t count) const {
        if (offset > bytes_.size() || count > (bytes_.size() - offset) / sizeof(Entry) ||
            reinterpret_cast<std::uintptr_t>(bytes_.data() + offset) % alignof(Entry) != 0)
            return {};
        return {reinterpret_cast<const Entry*>(bytes_.data() + offset), count};
    }

    std::string_view bytes_;
    Elf64_Ehdr header_{};
    std::span<const Elf64_Shdr> sections_;
};

} // namespace testd
