#include "frameworks/executable.hpp"

#include "process/fd.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

namespace testd {
namespace {

std::string_view string_at(std::string_view strings, std::size_t offset) {
    const auto rest = strings.substr(std::min(offset, strings.size()));
    return rest.substr(0, rest.find('\0'));
}

} // namespace

Executable::Executable(const std::string& path) {
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return;
    const Fd file(descriptor, "open " + path);
    struct stat status{};
    fstat(file.get(), &status);
    modified_ns_ = (status.st_mtim.tv_sec * 1'000'000'000LL) + status.st_mtim.tv_nsec;
    const auto size = static_cast<std::size_t>(status.st_size);
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (start == MAP_FAILED) return;
    mapping_ = std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); });
    bytes_ = {static_cast<const char*>(start), size};

    const auto headers = table<Elf64_Ehdr>(0, 1);
    is_elf_ = bytes_.starts_with(ELFMAG) && !headers.empty();
    if (!is_elf_) return;
    const auto& header = headers.front();
    if (header.e_ident[EI_CLASS] != ELFCLASS64) {
        takes_preload_ = false;
        return;
    }
    takes_preload_ = (status.st_mode & (S_ISUID | S_ISGID)) == 0 &&
                     std::ranges::any_of(table<Elf64_Phdr>(header.e_phoff, header.e_phnum),
                                         [](const auto& segment) { return segment.p_type == PT_INTERP; });

    // Device code can make a test binary gigabytes long, so only these sections are searched.
    sections_ = table<Elf64_Shdr>(header.e_shoff, header.e_shnum);
    for (std::size_t index = 0; index < sections_.size(); ++index) {
        const auto name = string_at(contents(header.e_shstrndx), sections_[index].sh_name);
        if (name == ".dynstr" || name == ".rodata") texts_.push_back(contents(index));
    }
    if (sections_.empty()) texts_.push_back(bytes_);
}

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
    for (const auto& section : sections_) {
        if (section.sh_type != SHT_SYMTAB) continue;
        const auto names = contents(section.sh_link);
        for (const auto& symbol : table<Elf64_Sym>(section.sh_offset, section.sh_size / sizeof(Elf64_Sym))) {
            const bool defined_function = ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF;
            if (defined_function && fits(string_at(names, symbol.st_name))) return symbol.st_value;
        }
    }
    return 0;
}

/// Empty unless all of it lies inside the file.
template <class Entry>
std::span<const Entry> Executable::table(std::uint64_t offset, std::uint64_t count) const {
    if (offset > bytes_.size() || offset % alignof(Entry) != 0 || count > (bytes_.size() - offset) / sizeof(Entry)) {
        return {};
    }
    return {reinterpret_cast<const Entry*>(bytes_.data() + offset), count};
}

std::string_view Executable::contents(std::size_t section) const {
    if (section >= sections_.size()) return {};
    const auto letters = table<char>(sections_[section].sh_offset, sections_[section].sh_size);
    return {letters.data(), letters.size()};
}

} // namespace testd
