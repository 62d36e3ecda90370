#include "impact/address_map.hpp"

#include "impact/bytes.hpp"

#include <algorithm>
#include <unordered_map>

namespace testd {
namespace {

constexpr Elf64_Word packed_relocations = 19; // SHT_RELR

const Extent* extent_at(const std::vector<Extent>& extents, std::uint64_t address) {
    const auto after = std::ranges::upper_bound(extents, address, {}, &Extent::start);
    return after != extents.begin() && address < std::prev(after)->end ? &*std::prev(after) : nullptr;
}

bool is_code(const Elf64_Shdr& section) { return (section.sh_flags & SHF_EXECINSTR) != 0; }

bool is_stubs(std::string_view section) { return section.starts_with(".plt") || section == ".iplt"; }

/// These are the loader's or the unwinder's, or hold device code, and are compared in other ways.
bool is_bookkeeping(std::string_view section) {
    constexpr std::array starts{".got",
                                ".eh_frame",
                                ".gcc_except_table",
                                ".sframe",
                                ".dyn",
                                ".gnu.",
                                ".hash",
                                ".rela.",
                                ".relr.",
                                ".note",
                                ".nv_fatbin",
                                "__nv_relfatbin",
                                "__nv_module_id",
                                ".nvFatBinSegment",
                                ".relro_padding"};
    return std::ranges::any_of(starts, [&](const char* start) { return section.starts_with(start); });
}

/// Joins the extents that start together, and gives each a key. Namesakes are told apart by their order.
void settle(std::vector<Extent>& extents) {
    std::ranges::sort(extents, {}, [](const Extent& each) { return std::tie(each.start, each.names); });
    std::vector<Extent> joined;
    for (auto& extent : extents) {
        if (joined.empty() || joined.back().start != extent.start) {
            joined.push_back(std::move(extent));
            continue;
        }
        joined.back().end = std::max(joined.back().end, extent.end);
        joined.back().is_entered = joined.back().is_entered || extent.is_entered;
        joined.back().names.append_range(extent.names);
    }
    std::unordered_map<Digest, std::uint64_t> counts;
    for (auto& extent : joined) {
        const auto name = digest_of(extent.names.front());
        extent.key = digest_of(counts[name]++, name);
    }
    extents = std::move(joined);
}

bool is_padding(std::string_view code) {
    // The bytes of every form of nop.
    using namespace std::string_view_literals;
    return code.find_first_not_of("\x00\x0f\x1f\x2e\x40\x44\x66\x80\x84\x90\xcc"sv) == std::string_view::npos;
}

} // namespace

AddressMap::AddressMap(const ElfImage& image, const ProjectRoots& places) : image_(&image), places_(&places) {
    for (const auto& section : image.sections()) {
        const bool takes_room = section.sh_type != SHT_NOBITS || (section.sh_flags & SHF_TLS) == 0;
        if ((section.sh_flags & SHF_ALLOC) != 0 && section.sh_size > 0 && takes_room) sections_.push_back(&section);
    }
    std::ranges::sort(sections_, {}, &Elf64_Shdr::sh_addr);
    read_symbols();
    fill_gaps();
    read_pointers();
    find_literals();
}

void AddressMap::read_symbols() {
    const auto& table = image_->find(SHT_SYMTAB);
    const auto names = image_->linked(table);
    for (const auto& symbol : image_->entries<Elf64_Sym>(table)) {
        const auto type = ELF64_ST_TYPE(symbol.st_info);
        const auto name = string_at(names, symbol.st_name);
        const auto* section = section_at(symbol.st_value);
        if (section == nullptr || name.empty() || type == STT_TLS || symbol.st_shndx == SHN_UNDEF ||
            symbol.st_shndx >= SHN_LORESERVE || name.starts_with(".L"))
            continue;
        const auto end = std::min(symbol.st_value + symbol.st_size, section->sh_addr + section->sh_size);
        if (!is_code(*section)) {
            objects_.push_back({symbol.st_value, end, {name}});
        } else if (symbol.st_size > 0) {
            functions_.push_back({symbol.st_value, end, {name}, 0, type == STT_FUNC});
        }
    }
    settle(objects_);
    // A label that an assembler has left in the data reaches to the next one.
    for (auto object = objects_.begin(); object != objects_.end(); ++object) {
        if (object->end > object->start) continue;
        const auto* section = section_at(object->start);
        const auto next = std::next(object) != objects_.end() ? std::next(object)->start : UINT64_MAX;
        object->end = std::min(next, section->sh_addr + section->sh_size);
    }
}

void AddressMap::fill_gaps() {
    settle(functions_);
    std::vector<Extent> gaps;
    const auto add_gap = [&](std::uint64_t start, std::uint64_t end) {
        if (start < end && !is_padding(bytes_at(start).substr(0, end - start))) gaps.push_back({start, end});
    };
    for (const auto* section : sections_) {
        if (!is_code(*section) || is_stubs(image_->name(*section))) continue;
        auto covered = section->sh_addr;
        const auto end = section->sh_addr + section->sh_size;
        for (auto each = std::ranges::lower_bound(functions_, covered, {}, &Extent::start);
             each != functions_.end() && each->start < end; ++each) {
            add_gap(covered, each->start);
            covered = std::max(covered, each->end);
        }
        add_gap(covered, end);
    }
    // What has no name is known by its place among its like, since the function before it can change.
    for (const auto [number, gap] : std::views::enumerate(gaps))
        gap.key = digest_of(static_cast<std::uint64_t>(number), 0);
    functions_.append_range(gaps);
    std::ranges::sort(functions_, {}, &Extent::start);
}

void AddressMap::read_pointers() {
    const auto& table = image_->find(SHT_DYNSYM);
    const auto symbols = image_->entries<Elf64_Sym>(table);
    const auto add_relative = [&](std::uint64_t place) {
        pointers_.push_back({place, R_X86_64_RELATIVE, {}, number_at<std::uint64_t>(bytes_at(place), 0)});
    };
    for (const auto* section : sections_) {
        for (const auto& each :
             section->sh_type == SHT_RELA ? image_->entries<Elf64_Rela>(*section) : std::span<const Elf64_Rela>{}) {
            const auto index = ELF64_R_SYM(each.r_info);
            pointers_.push_back({each.r_offset, static_cast<std::uint32_t>(ELF64_R_TYPE(each.r_info)),
                                 index < symbols.size() ? string_at(image_->linked(table), symbols[index].st_name) : "",
                                 static_cast<std::uint64_t>(each.r_addend)});
        }
        if (section->sh_type != packed_relocations) continue;
        // An even word is a place, and an odd one has a bit for each of the 63 that follow.
        std::uint64_t next = 0;
        for (const auto word : image_->entries<std::uint64_t>(*section)) {
            if (word % 2 == 0) add_relative(word);
            for (std::uint64_t bit = 1; word % 2 == 1 && bit < 64; ++bit) {
                if (((word >> bit) & 1U) != 0) add_relative(next + ((bit - 1) * 8));
            }
            next = word % 2 == 0 ? word + 8 : next + (63UL * 8);
        }
    }
    std::ranges::sort(pointers_, {}, &Pointer::place);
}

/// A literal ends where another begins. Searching for the bytes of `lea` is far quicker than decoding all the code.
void AddressMap::find_literals() {
    for (const auto* section : sections_) {
        const auto code = is_code(*section) ? image_->contents(*section) : std::string_view{};
        for (auto at = code.find('\x8d', 1); at != std::string_view::npos; at = code.find('\x8d', at + 1)) {
            const bool is_wide = (number_at<std::uint8_t>(code, at - 1) & 0xfbU) == 0x48;
            if (!is_wide || (number_at<std::uint8_t>(code, at + 1) & 0xc7U) != 0x05) continue;
            const auto target =
                section->sh_addr + at + 6 + static_cast<std::uint64_t>(number_at<std::int32_t>(code, at + 2));
            if (is_literal(target)) literal_starts_.push_back(target);
        }
    }
    for (const auto& pointer : pointers_) {
        if (pointer.symbol.empty() && is_literal(pointer.target)) literal_starts_.push_back(pointer.target);
    }
    literal_starts_.append_range(objects_ | std::views::transform(&Extent::start));
    std::ranges::sort(literal_starts_);
}

const Elf64_Shdr* AddressMap::section_at(std::uint64_t address) const {
    const auto after = std::ranges::upper_bound(sections_, address, {}, &Elf64_Shdr::sh_addr);
    if (after == sections_.begin()) return nullptr;
    const auto* section = *std::prev(after);
    return address - section->sh_addr < section->sh_size ? section : nullptr;
}

const Extent* AddressMap::function_at(std::uint64_t address) const { return extent_at(functions_, address); }

const Extent* AddressMap::object_at(std::uint64_t address) const { return extent_at(objects_, address); }

std::span<const Pointer> AddressMap::pointers_in(std::uint64_t start, std::uint64_t end) const {
    return {std::ranges::lower_bound(pointers_, start, {}, &Pointer::place),
            std::ranges::lower_bound(pointers_, std::max(start, end), {}, &Pointer::place)};
}

std::string_view AddressMap::bytes_at(std::uint64_t address) const {
    const auto* section = section_at(address);
    const auto bytes = section != nullptr ? image_->contents(*section) : std::string_view{};
    return bytes.empty() ? bytes : bytes.substr(address - section->sh_addr);
}

bool AddressMap::is_import_slot(std::uint64_t address) const {
    const auto* section = section_at(address);
    return section != nullptr && image_->name(*section).starts_with(".got");
}

const Pointer* AddressMap::import_at(std::uint64_t address) const {
    if (const auto* section = section_at(address); section != nullptr && is_stubs(image_->name(*section))) {
        const auto stub = bytes_at(address).substr(0, 16);
        const auto jump = stub.find("\xff\x25");
        if (jump == std::string_view::npos) return nullptr;
        address += jump + 6 + static_cast<std::uint64_t>(number_at<std::int32_t>(stub, jump + 2));
    }
    const auto found = pointers_in(address, address + 1);
    return !found.empty() && is_import_slot(address) ? &found.front() : nullptr;
}

bool AddressMap::is_literal(std::uint64_t address) const {
    const auto* section = section_at(address);
    return section != nullptr && image_->name(*section).starts_with(".rodata") && object_at(address) == nullptr;
}

std::string_view AddressMap::literal_at(std::uint64_t address) const {
    const auto bytes = bytes_at(address);
    // The linker lets a string be the end of a longer one, so a start within it does not end it.
    auto least = bytes.find('\0');
    if (address % 4 == 0 && number_at<std::uint16_t>(bytes, 2) == 0) {
        for (least = 0; least < bytes.size() && number_at<std::uint32_t>(bytes, least) != 0;) least += 4;
    }
    const auto next = std::ranges::upper_bound(literal_starts_, address + std::min(least, bytes.size()));
    const auto literal = bytes.substr(0, next != literal_starts_.end() ? *next - address : bytes.size());
    return literal.substr(0, literal.find_last_not_of('\0') + 1);
}

std::size_t AddressMap::table_size(std::uint64_t address) const {
    const auto next = std::ranges::upper_bound(literal_starts_, address);
    return std::min(bytes_at(address).size(), next != literal_starts_.end() ? *next - address : SIZE_MAX);
}

Digest AddressMap::identify(const Pointer& pointer) const {
    const bool is_address = pointer.type == R_X86_64_RELATIVE || pointer.type == R_X86_64_IRELATIVE;
    if (is_address && import_at(pointer.target) == nullptr) return identify_own(pointer.target);
    return digest_of(pointer.symbol, digest_of(pointer.target, pointer.type));
}

Digest AddressMap::identify(std::uint64_t address) const {
    const auto* import = import_at(address);
    return import != nullptr ? identify(*import) : identify_own(address);
}

Digest AddressMap::identify_own(std::uint64_t address) const {
    if (const auto* function = function_at(address)) return digest_of(address - function->start, function->key);
    const auto* section = section_at(address);
    if (section == nullptr) return address == 0 ? 1 : 0;
    const auto name = image_->name(*section);
    if (is_bookkeeping(name)) return digest_of(name);
    if (const auto* object = object_at(address))
        return digest_of(address - object->start, digest_of(object->end - object->start, object->key));
    if (is_literal(address)) return digest_of(places_->portable(literal_at(address)));
    // Just past an object, or in data that has lost its symbols.
    const auto after = std::ranges::upper_bound(objects_, address, {}, &Extent::start);
    const bool has_neighbour = after != objects_.begin() && std::prev(after)->start >= section->sh_addr;
    return has_neighbour ? digest_of(address - std::prev(after)->start, std::prev(after)->key)
                         : digest_of(address - section->sh_addr, digest_of(name));
}

Digest AddressMap::contents(std::uint64_t start, std::uint64_t end) const {
    std::string bytes(bytes_at(start).substr(0, end - start));
    Digest digest = 0;
    for (const auto& pointer : pointers_in(start, end)) {
        const auto offset = pointer.place - start;
        if (offset + 8 <= bytes.size()) bytes.replace(offset, 8, 8, '\0');
        digest = digest_of(identify(pointer), digest_of(offset, digest));
    }
    bytes.erase(bytes.find_last_not_of('\0') + 1);
    return bytes.empty() ? digest : digest_of(places_->portable(bytes), digest);
}

Digest AddressMap::unnamed_contents(const Elf64_Shdr& section) const {
    Digest digest = 0;
    const auto add = [&](std::uint64_t start, std::uint64_t end) {
        if (const auto part = start < end ? contents(start, end) : 0; part != 0) digest = digest_of(part, digest);
    };
    auto covered = section.sh_addr;
    const auto end = section.sh_addr + section.sh_size;
    for (auto each = std::ranges::lower_bound(objects_, covered, {}, &Extent::start);
         each != objects_.end() && each->start < end; ++each) {
        add(covered, each->start);
        covered = std::max(covered, each->end);
    }
    add(covered, end);
    return digest;
}

/// A weak symbol is left out, since each use of a template can add one, and any copy of it is as good as another.
Digest AddressMap::interface() const {
    Digest digest = 0;
    const auto& table = image_->find(SHT_DYNSYM);
    for (const auto& symbol : image_->entries<Elf64_Sym>(table)) {
        const auto size = ELF64_ST_TYPE(symbol.st_info) == STT_FUNC ? 0 : symbol.st_size;
        if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL)
            digest += digest_of(string_at(image_->linked(table), symbol.st_name), size);
    }
    const auto& dynamic = image_->find(SHT_DYNAMIC);
    for (const auto& entry : image_->entries<Elf64_Dyn>(dynamic)) {
        const auto value = entry.d_un.d_val; // NOLINT(*-union-access)
        if (entry.d_tag == DT_NEEDED || entry.d_tag == DT_SONAME || entry.d_tag == DT_RPATH ||
            entry.d_tag == DT_RUNPATH)
            digest = digest_of(places_->portable(string_at(image_->linked(dynamic), value)), digest);
        if (entry.d_tag == DT_FLAGS || entry.d_tag == DT_FLAGS_1) digest = digest_of(value, digest);
    }
    return digest;
}

Digest AddressMap::data() const {
    auto digest = interface();
    const auto is_compared = [&](const Elf64_Shdr& section) {
        return !is_code(section) && section.sh_type != SHT_NOBITS && !is_bookkeeping(image_->name(section));
    };
    for (const auto& object : objects_) {
        // Such an object only points to the type of its name, for the tables of handlers.
        if (is_compared(*section_at(object.start)) && !object.names.front().starts_with("DW.ref."))
            digest += digest_of(contents(object.start, object.end), object.key);
    }
    for (const auto* section : sections_) {
        const auto name = image_->name(*section);
        if (is_compared(*section) && !name.starts_with(".rodata"))
            digest += digest_of(name, unnamed_contents(*section));
    }
    return digest;
}

} // namespace testd
