#include "frameworks/executable.hpp"

#include "probe/protocol.hpp"

#include <algorithm>
#include <cstring>

namespace testd {

Executable::Executable(const std::string& path)
    : file_(path), image_(file_.bytes), is_elf_(file_.bytes.starts_with(ELFMAG)) {
    if (!is_elf_) return;
    takes_preload_ = (file_.status.st_mode & (S_ISUID | S_ISGID)) == 0 &&
                     std::ranges::contains(image_.segments(), Elf64_Word{PT_INTERP}, &Elf64_Phdr::p_type);

    // Device code can make a test binary gigabytes long, so only these sections are searched.
    for (const auto& section : image_.sections()) {
        const auto name = image_.name(section);
        if (name == ".dynstr" || name == ".rodata") texts_.push_back(image_.contents(section));
    }
    if (image_.sections().empty()) texts_.push_back(file_.bytes);
}

std::int64_t Executable::modified_ns() const { return probe::nanoseconds(file_.status.st_mtim); }

bool Executable::mentions(std::initializer_list<std::string_view> words) const {
    return std::ranges::any_of(texts_, [&](std::string_view text) {
        return std::ranges::any_of(words, [&](std::string_view word) {
            return !text.empty() && memmem(text.data(), text.size(), word.data(), word.size()) != nullptr;
        });
    });
}

std::uint64_t Executable::function_address(std::string_view name) const {
    return find_function([&](std::string_view each) { return each == name; });
}

std::uint64_t Executable::find_function(const std::function<bool(std::string_view)>& fits) const {
    const auto& table = image_.find(SHT_SYMTAB);
    const auto names = image_.linked(table);
    for (const auto& symbol : image_.entries<Elf64_Sym>(table)) {
        const bool defined_function = ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF;
        if (defined_function && fits(string_at(names, symbol.st_name))) return symbol.st_value;
    }
    return 0;
}

} // namespace testd
