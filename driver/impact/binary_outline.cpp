// The outline of a program or library: its host functions, and then its kernels.
//
// A launch gives CUDA the address of the host function that has the kernel's name. So a function that takes that
// address needs the kernel, whether it launches it, captures it in a graph or hands it on.

#include "impact/bytes.hpp"
#include "impact/device_code.hpp"
#include "impact/handlers.hpp"
#include "impact/instructions.hpp"
#include "impact/outline.hpp"
#include "model/text.hpp"
#include "probe/trace.hpp"

#include <fmt/format.h>

#include <set>

namespace testd {
namespace {

/// nvcc writes these to make every kernel of a source file known to CUDA. They launch none.
bool registers_kernels(std::string_view name) {
    return name.contains("__sti____cudaRegisterAll") || name.contains("__nv_cudaEntityRegisterCallback") ||
           name.starts_with("__cudaRegisterLinkedBinary");
}

/// It may be static, or in a namespace with no name. The device mangles such a name in another way than the host.
bool may_be_internal(std::string_view mangled) {
    const auto marks_static = [](char first, char second) { return first == 'L' && second >= '1' && second <= '9'; };
    return mangled.contains("_GLOBAL__N_") || std::ranges::adjacent_find(mangled, marks_static) != mangled.end();
}

/// "scan<int>"
std::string short_name(std::string_view mangled) {
    auto name = demangle(mangled);
    for (constexpr std::string_view unnamed = "(anonymous namespace)::"; name.contains(unnamed);)
        name.erase(name.find(unnamed), unnamed.size());
    std::size_t start = 0;
    int depth = 0;
    for (std::size_t index = 0; index < name.size() && !name.contains("operator"); ++index) {
        depth += static_cast<int>(name[index] == '<') - static_cast<int>(name[index] == '>');
        if (depth == 0 && name[index] == ' ') start = index + 1;
        if (depth == 0 && name[index] == '(') name.resize(index);
    }
    constexpr std::size_t most = 120;
    return name.size() - start > most ? name.substr(start, most) + "..." : name.substr(start);
}

class BinaryOutline final : public Outline {
public:
    BinaryOutline(MappedFile file, ProjectRoots places, Digest whole)
        : file_(std::move(file)), places_(std::move(places)), whole_(whole) {
        for (const auto& function : map_.functions()) {
            add_key(function.key, number_of(function));
            for (const auto name : function.names) add_name(digest_of(name), number_of(function));
        }
        for (const auto& section : image_.sections()) {
            if (image_.name(section) == ".nv_fatbin") add_kernels(read_device_code(image_.contents(section), places_));
        }
    }

    Digest rest() override { return digest_of(device_rest_, map_.data()); }

    Links always() override {
        Links links;
        for (const auto [number, function] : std::views::enumerate(map_.functions())) {
            if (!function.is_entered) links.needs.push_back(static_cast<Part>(number));
        }
        const auto early = image_.find(SHT_PREINIT_ARRAY);
        for (const auto& pointer : map_.pointers()) {
            if (map_.is_import_slot(pointer.place) && pointer.type != R_X86_64_IRELATIVE) continue;
            // The loader calls some before any breakpoint is set. A kernel in a table is launched by no name.
            const auto* function = pointer.symbol.empty() ? map_.function_at(pointer.target) : nullptr;
            const bool is_early = pointer.type == R_X86_64_IRELATIVE || pointer.place - early.sh_addr < early.sh_size;
            if (function != nullptr && is_early) links.needs.push_back(number_of(*function));
            for (const auto name : function != nullptr ? function->names : std::vector{pointer.symbol})
                links.needs_named.push_back(kernel_name(name));
        }
        return links;
    }

    [[nodiscard]] std::optional<Part> part_at(std::uint32_t place) const override {
        const auto* function = map_.function_at(place);
        return function != nullptr ? std::optional(number_of(*function)) : std::nullopt;
    }

    [[nodiscard]] Digest key(Part part) const override {
        return is_kernel(part) ? kernel_name(kernel(part).first) : map_.functions()[part].key;
    }

    Digest digest(Part part) override { return study(part).digest; }
    const Links& links(Part part) override { return study(part).links; }

    [[nodiscard]] std::string describe_use(Part part) const override {
        if (is_kernel(part)) return fmt::format("launches `{}`", short_name(kernel(part).first));
        const auto& names = map_.functions()[part].names;
        return names.empty() ? "runs code that has no name" : fmt::format("enters `{}`", short_name(names.front()));
    }

private:
    struct Study {
        Digest digest = 0;
        Links links;
    };

    [[nodiscard]] Part number_of(const Extent& function) const {
        return static_cast<Part>(&function - map_.functions().data());
    }
    [[nodiscard]] bool is_kernel(Part part) const { return part >= map_.functions().size(); }
    [[nodiscard]] const std::pair<std::string, Digest>& kernel(Part part) const {
        return kernels_[part - map_.functions().size()];
    }

    void add_kernels(const DeviceCode& code) {
        device_rest_ += code.rest;
        std::multimap<std::string, std::string_view> internal;
        for (const auto name : map_.functions() | std::views::transform(&Extent::names) | std::views::join) {
            if (may_be_internal(name)) internal.emplace(demangle(name), name);
        }
        std::map<std::string, Digest> by_host_name;
        for (const auto& [name, digest] : code.kernels) {
            // With separate compilation a static kernel's name has a prefix.
            const auto prefix = name.starts_with("__nv_static_") ? name.find("__Z") + 1 : 0;
            const auto [first, last] = internal.equal_range(demangle(std::string_view(name).substr(prefix)));
            auto hosts = std::ranges::subrange(first, last) | std::views::values | std::ranges::to<std::set>();
            if (!named(digest_of(name)).empty()) hosts.insert(name);
            if (hosts.empty()) device_rest_ += digest;
            for (const auto host : hosts) by_host_name[std::string(host)] += digest;
        }
        for (const auto& [name, digest] : by_host_name) {
            const auto part = static_cast<Part>(map_.functions().size() + kernels_.size());
            kernels_.emplace_back(name, digest);
            add_key(kernel_name(name), part);
            add_name(kernel_name(name), part);
        }
    }

    const Study& study(Part part) {
        const auto [entry, is_new] = studies_.try_emplace(part);
        auto& study = entry->second;
        if (is_new && is_kernel(part)) study.digest = kernel(part).second;
        if (!is_new || is_kernel(part)) return study;

        const auto& function = map_.functions()[part];
        auto& links = study.links;
        links.is_called_for_all =
            !function.names.empty() && std::ranges::all_of(function.names, trace::is_framework_function);
        if (std::ranges::any_of(function.names, registers_kernels)) return study;
        for (const auto name : function.names) {
            study.digest = digest_of(name, study.digest);
            links.needs_named.push_back(kernel_name(name));
            links.needs.append_range(named(digest_of(std::string(name) + ".cold")));
        }
        const auto code =
            disassemble(map_.bytes_at(function.start).substr(0, function.end - function.start), function.start);
        for (const auto& reference : code.references) {
            study.digest = digest_of(identify(reference, function, code), study.digest);
            if (map_.function_at(reference.target) != &function) link(reference, links);
        }
        const auto handlers = handlers_.digest(function.start, function.end);
        // What is not understood counts as changed whenever its file is.
        study.digest = digest_of(code.bytes, digest_of(code.is_whole && handlers ? *handlers : whole_, study.digest));
        return study;
    }

    /// A place in the function's own code, or in the cold part that belongs to it.
    static Digest identify_place(std::uint64_t address, const Extent& owner, const Extent& function,
                                 const Disassembly& code) {
        return digest_of((&owner == &function ? code.without_nops(address) : address) - owner.start, owner.key);
    }

    [[nodiscard]] Digest identify(const Reference& reference, const Extent& function, const Disassembly& code) const {
        if (map_.function_at(reference.target) == &function)
            return identify_place(reference.target, function, function, code);
        if (!map_.is_literal(reference.target)) return map_.identify(reference.target);
        const auto bytes = map_.bytes_at(reference.target);
        if (reference.kind == Reference::Kind::memory && reference.size > 0)
            return digest_of(bytes.substr(0, reference.size));
        // The table of a switch holds the distances from itself to its function's code.
        const auto destination = [&](std::size_t offset) {
            return reference.target + static_cast<std::uint64_t>(number_at<std::int32_t>(bytes, offset));
        };
        const auto is_own = [&](const Extent* other) {
            return other == &function ||
                   (other != nullptr && !other->names.empty() && other->names.front().contains(".cold"));
        };
        // A case that cannot happen leads to the function's end.
        const auto owner = [&](std::size_t offset) {
            return destination(offset) == function.end ? &function : map_.function_at(destination(offset));
        };
        if (!is_own(owner(0))) return map_.identify(reference.target);
        Digest digest = 0;
        const auto size = map_.table_size(reference.target);
        for (std::size_t offset = 0; offset + 4 <= size && owner(offset) != nullptr; offset += 4)
            digest = digest_of(identify_place(destination(offset), *owner(offset), function, code), digest);
        return digest;
    }

    static void link_name(std::string_view name, bool takes_address, Links& links) {
        links.calls_named.push_back(digest_of(name));
        if (takes_address) links.needs_named.push_back(kernel_name(name));
        links.reads_all_variables = links.reads_all_variables || name == "environ" || name == "__environ";
    }

    void link(const Reference& reference, Links& links) const {
        const bool takes_address = reference.kind != Reference::Kind::branch && !reference.is_call;
        auto target = reference.target;
        const auto* import = map_.import_at(target);
        if (import != nullptr && import->symbol.empty()) target = import->target;
        if (import != nullptr && !import->symbol.empty()) {
            link_name(import->symbol, takes_address, links);
        } else if (const auto* function = map_.function_at(target)) {
            // A jump into the middle of a function passes no breakpoint.
            (target == function->start ? links.calls : links.needs).push_back(number_of(*function));
            for (const auto name : function->names) {
                if (takes_address) links.needs_named.push_back(kernel_name(name));
            }
        } else if (const auto* object = map_.object_at(target)) {
            link_data(*object, links);
        }
    }

    /// The functions that the data leads to, as a virtual table does.
    void link_data(const Extent& first, Links& links) const {
        links.reads_all_variables =
            links.reads_all_variables || std::ranges::any_of(first.names, [](auto name) {
                return name == "environ" || name.starts_with("environ@") || name.starts_with("__environ");
            });
        std::set seen{&first};
        for (std::vector pending{&first}; !pending.empty();) {
            const auto* object = pending.back();
            pending.pop_back();
            for (const auto& pointer : map_.pointers_in(object->start, object->end)) {
                const auto* function = pointer.symbol.empty() ? map_.function_at(pointer.target) : nullptr;
                const auto* data = pointer.symbol.empty() ? map_.object_at(pointer.target) : nullptr;
                if (!pointer.symbol.empty()) link_name(pointer.symbol, false, links);
                if (function != nullptr) links.calls.push_back(number_of(*function));
                if (data != nullptr && seen.insert(data).second) pending.push_back(data);
            }
        }
    }

    MappedFile file_;
    ProjectRoots places_;
    Digest whole_;
    ElfImage image_{file_.bytes};
    AddressMap map_{image_, places_};
    Handlers handlers_{image_, map_};
    std::vector<std::pair<std::string, Digest>> kernels_;
    Digest device_rest_ = 0;
    std::unordered_map<Part, Study> studies_;
};

} // namespace

std::unique_ptr<Outline> outline_binary(const std::string& path, const ProjectRoots& places, Digest whole) {
    MappedFile file(path);
    const ElfImage image(file.bytes);
    if (image.header().e_machine != EM_X86_64 || image.header().e_type != ET_DYN || image.find(SHT_SYMTAB).sh_size == 0)
        return nullptr;
    return std::make_unique<BinaryOutline>(std::move(file), places, whole);
}

} // namespace testd
