#include "frameworks/elf_image.hpp"

#include "process/fd.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>

namespace testd {

MappedFile::MappedFile(const std::string& path) {
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return;
    const Fd file(descriptor, "open " + path);
    fstat(file.get(), &status);
    const auto size = static_cast<std::size_t>(status.st_size);
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (start == MAP_FAILED) return;
    mapping = std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); });
    bytes = {static_cast<const char*>(start), size};
}

std::string_view string_at(std::string_view strings, std::size_t offset) {
    const auto rest = strings.substr(std::min(offset, strings.size()));
    return rest.substr(0, rest.find('\0'));
}

ElfImage::ElfImage(std::string_view bytes) : bytes_(bytes) {
    const auto headers = table<Elf64_Ehdr>(0, 1);
    if (!bytes.starts_with(ELFMAG) || headers.empty() || headers.front().e_ident[EI_CLASS] != ELFCLASS64) return;
    header_ = headers.front();
    sections_ = table<Elf64_Shdr>(header_.e_shoff, header_.e_shnum);
}

std::string_view ElfImage::name(const Elf64_Shdr& section) const {
    return string_at(contents_at(header_.e_shstrndx), section.sh_name);
}

std::string_view ElfImage::contents(const Elf64_Shdr& section) const {
    const auto letters = section.sh_type != SHT_NOBITS ? entries<char>(section) : std::span<const char>{};
    return {letters.data(), letters.size()};
}

std::string_view ElfImage::contents_at(std::size_t index) const {
    return index < sections_.size() ? contents(sections_[index]) : std::string_view{};
}

const Elf64_Shdr& ElfImage::find(Elf64_Word type) const {
    static constexpr Elf64_Shdr none{};
    const auto found = std::ranges::find(sections_, type, &Elf64_Shdr::sh_type);
    return found != sections_.end() ? *found : none;
}

} // namespace testd
