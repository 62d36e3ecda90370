#include "impact/instructions.hpp"

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <stdexcept>

namespace testd {
namespace {

/// Its tables take longer to load than most commands take to run, so it is loaded only when it is needed.
template <class Function>
Function* from_capstone(const char* name) {
    static const auto file = fmt::format("libcapstone.so.{}", CS_API_MAJOR);
    static void* const library = dlopen(file.c_str(), RTLD_NOW);
    if (library == nullptr) throw std::runtime_error("--changed needs Capstone: cannot load " + file);
    return reinterpret_cast<Function*>(dlsym(library, name));
}

struct Disassembler {
    Disassembler() {
        from_capstone<decltype(cs_open)>("cs_open")(CS_ARCH_X86, CS_MODE_64, &handle);
        from_capstone<decltype(cs_option)>("cs_option")(handle, CS_OPT_DETAIL, CS_OPT_ON);
        instruction = from_capstone<decltype(cs_malloc)>("cs_malloc")(handle);
    }
    Disassembler(const Disassembler&) = delete;
    Disassembler& operator=(const Disassembler&) = delete;
    Disassembler(Disassembler&&) = delete;
    Disassembler& operator=(Disassembler&&) = delete;
    ~Disassembler() {
        release(instruction, 1);
        close(&handle);
    }

    decltype(cs_disasm_iter)* next = from_capstone<decltype(cs_disasm_iter)>("cs_disasm_iter");
    decltype(cs_free)* release = from_capstone<decltype(cs_free)>("cs_free");
    decltype(cs_close)* close = from_capstone<decltype(cs_close)>("cs_close");
    csh handle = 0;
    cs_insn* instruction = nullptr;
};

} // namespace

// NOLINTBEGIN(*-union-access)
Disassembly disassemble(std::string_view code, std::uint64_t address) {
    thread_local const Disassembler disassembler;
    Disassembly result;
    std::size_t nop_bytes = 0;
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(code.data());
    auto left = code.size();
    while (disassembler.next(disassembler.handle, &bytes, &left, &address, disassembler.instruction)) {
        const auto& instruction = *disassembler.instruction;
        if (instruction.id == X86_INS_NOP) {
            result.nops[address] = nop_bytes += instruction.size;
            continue;
        }
        const auto start = result.bytes.size();
        result.bytes += code.substr(code.size() - left - instruction.size, instruction.size);
        const auto& details = instruction.detail->x86;
        const std::span groups(&instruction.detail->groups[0], instruction.detail->groups_count);
        const auto is_in = [&](int group) { return std::ranges::contains(groups, static_cast<std::uint8_t>(group)); };
        for (const auto& operand : std::span(&details.operands[0], details.op_count)) {
            if (operand.type == X86_OP_IMM && is_in(CS_GRP_BRANCH_RELATIVE)) {
                const std::size_t width = instruction.size >= 5 ? 4 : 1;
                result.bytes.replace(result.bytes.size() - width, width, width, '\0');
                result.references.push_back({.target = static_cast<std::uint64_t>(operand.imm)});
            } else if (operand.type == X86_OP_MEM && operand.mem.base == X86_REG_RIP) {
                result.bytes.replace(start + details.encoding.disp_offset, 4, 4, '\0');
                result.references.push_back(
                    {.kind = instruction.id == X86_INS_LEA ? Reference::Kind::address : Reference::Kind::memory,
                     .is_call = is_in(CS_GRP_CALL) || is_in(CS_GRP_JUMP),
                     .target = address + static_cast<std::uint64_t>(operand.mem.disp),
                     .size = operand.size});
            }
        }
    }
    result.is_whole = left == 0;
    return result;
}
// NOLINTEND(*-union-access)

} // namespace testd
