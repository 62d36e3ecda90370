#include "impact/device_code.hpp"

#include "frameworks/elf_image.hpp"
#include "impact/bytes.hpp"
#include "model/text.hpp"

#include <lz4.h>
#include <zstd.h>

#include <set>

namespace testd {
namespace {

/// One cubin or one text of PTX.
struct Module {
    struct Function {
        Digest digest = 0;
        bool is_kernel = false;
        std::set<std::string_view> mentions;
    };

    std::map<std::string_view, Function> functions;
    Function data;

    /// Adds what `start` reaches to `reached`, and gives the digest of all that.
    Digest follow(const Function& start, std::set<std::string_view>& reached) const {
        auto digest = start.digest;
        for (std::vector pending{&start}; !pending.empty();) {
            const auto* function = pending.back();
            pending.pop_back();
            for (const auto name : function->mentions) {
                const auto found = functions.find(name);
                if (found == functions.end() || !reached.insert(name).second) continue;
                digest += digest_of(name, found->second.digest);
                pending.push_back(&found->second);
            }
        }
        return digest;
    }

    void add_to(DeviceCode& code) const {
        std::set<std::string_view> placed;
        code.rest += follow(data, placed);
        for (const auto& [name, function] : functions) {
            if (!function.is_kernel) continue;
            std::set reached{name};
            code.kernels[std::string(name)] += digest_of(name, follow(function, reached));
            placed.merge(reached);
        }
        for (const auto& [name, function] : functions) {
            if (!placed.contains(name)) code.rest += digest_of(name, function.digest);
        }
    }
};

/// They describe the code to tools, or by numbers that change with any other function.
bool only_describes(std::string_view section) {
    constexpr std::array parts{"debug_", "symtab", "strtab", ".note.", ".nv.callgraph", ".nv.prototype"};
    return section.ends_with(".nv.info") ||
           std::ranges::any_of(parts, [&](const char* part) { return section.contains(part); });
}

void add_relocations(const ElfImage& image, const Elf64_Shdr& section, Module::Function& owner) {
    auto digest = digest_of(image.name(section));
    const auto& table =
        section.sh_link < image.sections().size() ? image.sections()[section.sh_link] : image.find(SHT_SYMTAB);
    const auto symbols = image.entries<Elf64_Sym>(table);
    for (ByteReader reader{image.contents(section)}; !reader.rest.empty();) {
        const auto relocation = reader.fixed<Elf64_Rel>();
        const auto addend = section.sh_type != SHT_REL ? reader.fixed<std::uint64_t>() : 0;
        const auto index = ELF64_R_SYM(relocation.r_info);
        const auto symbol = index < symbols.size() ? symbols[index] : Elf64_Sym{};
        const auto target = string_at(image.linked(table), symbol.st_name);
        owner.mentions.insert(target);
        for (const auto number : {relocation.r_offset, ELF64_R_TYPE(relocation.r_info), addend, symbol.st_value})
            digest = digest_of(number, digest);
        digest = digest_of(target, digest);
    }
    owner.digest += digest;
}

Module read_cubin(const ElfImage& image, const ProjectRoots& places) {
    constexpr unsigned char entry_flag = 0x10;
    Module module;
    const auto& own_table = image.find(SHT_SYMTAB);
    for (const auto& symbol : image.entries<Elf64_Sym>(own_table)) {
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx >= image.sections().size()) continue;
        const auto name = string_at(image.linked(own_table), symbol.st_name);
        const auto section = image.name(image.sections()[symbol.st_shndx]);
        if (section.starts_with(".text.") && section.substr(6) == name)
            module.functions[name].is_kernel = (symbol.st_other & entry_flag) != 0;
    }
    // A function's sections end in its name: .text.NAME, .nv.info.NAME, .rela.text.NAME.
    const auto owner_of = [&](std::string_view section) -> Module::Function& {
        for (auto dot = section.find('.', 1); dot != std::string_view::npos; dot = section.find('.', dot + 1)) {
            if (const auto found = module.functions.find(section.substr(dot + 1)); found != module.functions.end())
                return found->second;
        }
        return module.data;
    };
    for (const auto& section : image.sections()) {
        const auto name = image.name(section);
        if (only_describes(name)) continue;
        auto& owner = owner_of(name);
        auto digest = digest_of(name, section.sh_type);
        if (section.sh_type != SHT_REL && section.sh_type != SHT_RELA && !name.contains(".rela.")) {
            const auto bytes = image.contents(section);
            digest = &owner == &module.data ? digest_of(places.portable(bytes), digest) : digest_of(bytes, digest);
            // Before sm_90 the high byte of this holds a function's count of registers.
            owner.digest += digest_of(bytes.empty() ? section.sh_size : section.sh_info >> 24U, digest);
            continue;
        }
        add_relocations(image, section, owner);
    }
    return module;
}

/// The name in a line that starts a function, or nothing.
std::string_view function_started_by(std::string_view line) {
    auto start = line.find(".entry ");
    if (start == std::string_view::npos) start = line.find(".func ");
    if (start == std::string_view::npos || line.contains(".extern")) return {};
    auto rest = trim(line.substr(line.find(' ', start)));
    if (rest.starts_with('(')) rest = trim(rest.substr(std::min(rest.find(')'), rest.size() - 1) + 1));
    return rest.substr(0, rest.find_first_of("( \t;"));
}

Module read_ptx(std::string_view text) {
    Module module;
    Module::Function ignored;
    auto* current = &module.data;
    std::ptrdiff_t depth = 0;
    for (auto line : split(text, '\n')) {
        line = trim(line.substr(0, line.find("//")));
        if (line.empty() || line.starts_with(".loc\t") || line.starts_with(".loc ") || line.starts_with(".file"))
            continue;
        // A name with a dollar sign would not be found where it is mentioned, so its function stays with the data.
        if (const auto name = current == &module.data ? function_started_by(line) : "";
            !name.empty() && !name.contains('$')) {
            current = &module.functions[name];
            current->is_kernel = line.contains(".entry ");
        } else if (current == &module.data && line.starts_with(".section") && line.contains("debug")) {
            current = &ignored;
        }
        current->digest = digest_of(line, current->digest);
        // Most lines compute, load or store, and cannot name a function.
        if (!line.contains("%f") && !line.starts_with("ld.") && !line.starts_with("st.")) {
            for (const auto word : words_in(line)) current->mentions.insert(word);
        }
        depth += std::ranges::count(line, '{') - std::ranges::count(line, '}');
        if (depth == 0 && (line.ends_with('}') || line.ends_with(';'))) current = &module.data;
    }
    return module;
}

/// Nothing if it is packed in a way that is not known.
std::optional<std::string> unpack(std::string_view header, std::string_view payload) {
    constexpr std::uint64_t lz4_flag = 0x2000;
    constexpr std::uint64_t zstd_flag = 0x8000;
    const auto flags = number_at<std::uint64_t>(header, 40);
    if ((flags & (lz4_flag | zstd_flag)) == 0) return std::string(payload);
    const auto packed = payload.substr(0, number_at<std::uint32_t>(header, 16));
    const auto size = number_at<std::uint64_t>(header, 56);
    // A damaged header must not cost gigabytes.
    constexpr std::uint64_t best_ratio = 4096;
    if (size > INT32_MAX || packed.size() > INT32_MAX || size > best_ratio * packed.size()) return std::nullopt;
    std::string bytes(size, '\0');
    const auto unpacked =
        (flags & zstd_flag) != 0
            ? ZSTD_decompress(bytes.data(), size, packed.data(), packed.size())
            : static_cast<std::size_t>(LZ4_decompress_safe(packed.data(), bytes.data(), static_cast<int>(packed.size()),
                                                           static_cast<int>(size)));
    return unpacked == size ? std::optional(std::move(bytes)) : std::nullopt;
}

void read_fat_binary(std::string_view entries, const ProjectRoots& places, DeviceCode& code) {
    constexpr std::uint16_t ptx_kind = 1;
    constexpr std::size_t least_header = 64;
    for (ByteReader reader{entries}; !reader.rest.empty();) {
        const auto size = number_at<std::uint32_t>(reader.rest, 4);
        const auto header = reader.take(size >= least_header ? size : reader.rest.size());
        const auto payload = reader.take(number_at<std::uint64_t>(header, 8));
        const auto bytes = unpack(header, payload).value_or("");
        const ElfImage image(bytes);
        if (!image.sections().empty()) {
            read_cubin(image, places).add_to(code);
        } else if (number_at<std::uint16_t>(header, 0) == ptx_kind && bytes.contains(".version")) {
            read_ptx(string_at(bytes, 0)).add_to(code);
        } else {
            code.rest += digest_of(payload, digest_of(header));
        }
        // The architecture that it is for.
        code.rest += digest_of(header.substr(std::min(header.size(), 28UZ), 4));
    }
}

} // namespace

DeviceCode read_device_code(std::string_view section, const ProjectRoots& places) {
    constexpr std::uint32_t magic = 0xba55ed50;
    DeviceCode code;
    for (ByteReader reader{section}; !reader.rest.empty();) {
        reader.take(std::min(reader.rest.find_first_not_of('\0'), reader.rest.size()));
        constexpr std::size_t header_size = 16;
        if (number_at<std::uint32_t>(reader.rest, 0) != magic ||
            number_at<std::uint16_t>(reader.rest, 6) != header_size) {
            if (!reader.rest.empty()) code.rest += digest_of(reader.rest);
            break;
        }
        const auto header = reader.take(header_size);
        read_fat_binary(reader.take(number_at<std::uint64_t>(header, 8)), places, code);
    }
    return code;
}

} // namespace testd
