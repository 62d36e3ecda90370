// Notes the machine code that a process loads, and the project's functions as they are entered.
//
// Each function starts with a breakpoint, which its first call takes out. So the cost is paid once a case.

#include "probe/tracer.hpp"

#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <span>
#include <utility>

namespace testd::trace {
namespace {

#ifdef __x86_64__
constexpr bool knows_architecture = true;
auto& program_counter(ucontext_t& state) { return state.uc_mcontext.gregs[REG_RIP]; }
std::uintptr_t return_address(const ucontext_t& state) {
    return *reinterpret_cast<const std::uintptr_t*>(state.uc_mcontext.gregs[REG_RSP]); // NOLINT(*int-to-ptr)
}
#else
constexpr bool knows_architecture = false;
auto& program_counter(ucontext_t& state) { return state.uc_flags; }
std::uintptr_t return_address(const ucontext_t& /*state*/) { return 0; }
#endif

constexpr std::uint8_t breakpoint = 0xcc;

// What is known of each byte of code.
constexpr std::uint8_t followed = 1;
constexpr std::uint8_t followed_once = 2;

/// The code of one file, whose functions are followed.
struct Text {
    std::uintptr_t start;
    std::size_t size;             ///< 0 once it is unloaded.
    std::uint64_t id;             ///< Of a function at `start`.
    const std::uint8_t* original; ///< In the file.
    std::uint8_t* marks;
};

std::array<Text, 1024> texts;
std::size_t text_count = 0;

/// The breakpoints that were taken out. A ring, since handlers in other threads add to it while it is read.
constexpr std::size_t ring_size = std::size_t{1} << 22U;
std::uintptr_t* ring = nullptr;
std::size_t ring_start = 0;
std::size_t ring_end = 0;

struct sigaction programs_action{};

template <class Function>
Function* next(const char* name) {
    const Unnoted unnoted;
    return reinterpret_cast<Function*>(next_function(name));
}

int real_sigaction(int signal, const struct sigaction* action, struct sigaction* old) {
    static decltype(sigaction)* real = nullptr;
    if (real == nullptr) real = next<decltype(sigaction)>("sigaction");
    return real(signal, action, old);
}

void* allocate(std::size_t size) {
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start != MAP_FAILED ? start : nullptr;
}

const Text* text_at(std::uintptr_t address) {
    const std::span known(texts.data(), __atomic_load_n(&text_count, __ATOMIC_ACQUIRE));
    const auto found = std::ranges::find_if(known, [&](const Text& text) { return address - text.start < text.size; });
    return found != known.end() ? &*found : nullptr;
}

void put(std::uintptr_t address, std::uint8_t byte) {
    __atomic_store_n(reinterpret_cast<std::uint8_t*>(address), byte, __ATOMIC_SEQ_CST); // NOLINT(*int-to-ptr)
}

void pass_on_trap(int signal, siginfo_t* cause, void* state) {
    const auto action = programs_action;
    if (action.sa_handler == SIG_IGN && cause->si_code <= 0) return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        const struct sigaction fatal{};
        real_sigaction(signal, &fatal, nullptr);
        raise(signal);
    } else {
        if ((static_cast<unsigned>(action.sa_flags) & SA_RESETHAND) != 0) programs_action = {};
        (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(signal, cause, state) : action.sa_handler(signal);
    }
}

void on_trap(int signal, siginfo_t* cause, void* context) {
    auto& state = *static_cast<ucontext_t*>(context);
    const auto address = static_cast<std::uintptr_t>(program_counter(state)) - 1;
    const auto* text = cause->si_code > 0 ? text_at(address) : nullptr;
    if (text == nullptr || text->marks[address - text->start] == 0) {
        pass_on_trap(signal, cause, context);
        return;
    }
    const auto offset = address - text->start;
    put(address, text->original[offset]);
    --program_counter(state);
    const bool is_once = text->marks[offset] == followed_once;
    if (!is_once) ring[__atomic_fetch_add(&ring_end, 1, __ATOMIC_RELAXED) % ring_size] = address;
    const auto back = return_address(state) - 1;
    const auto* caller = text_at(back);
    append({.kind = Kind::entered,
            .flags = is_once ? for_all_cases : std::uint8_t{0},
            .first = text->id + offset,
            .second = caller != nullptr ? caller->id + (back - caller->start) : 0});
}

bool take_traps() {
    if (ring != nullptr) return true;
    ring = static_cast<std::uintptr_t*>(allocate(ring_size * sizeof *ring));
    if (ring == nullptr) return false;
    struct sigaction action{};
    action.sa_sigaction = on_trap;
    action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK | SA_RESTART;
    real_sigaction(SIGTRAP, &action, &programs_action);
    sigset_t trap;
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    pthread_sigmask(SIG_UNBLOCK, &trap, nullptr);
    return true;
}

struct Symbols {
    std::span<const Elf64_Sym> table;
    const char* names = nullptr;
};

Symbols symbols_in(std::span<const std::uint8_t> file) {
    const auto& head = *reinterpret_cast<const Elf64_Ehdr*>(file.data());
    const auto fits = [&](std::uint64_t offset, std::uint64_t size) {
        return offset <= file.size() && size <= file.size() - offset;
    };
    // The addresses in a program that is not position-independent cannot be told from its numbers.
    if (head.e_type != ET_DYN || !fits(head.e_shoff, head.e_shnum * sizeof(Elf64_Shdr))) return {};
    const std::span sections(reinterpret_cast<const Elf64_Shdr*>(&file[head.e_shoff]), head.e_shnum);
    const auto table = std::ranges::find(sections, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
    if (table == sections.end() || table->sh_link >= sections.size()) return {};
    const auto& names = sections[table->sh_link];
    if (!fits(table->sh_offset, table->sh_size) || !fits(names.sh_offset, names.sh_size)) return {};
    return {{reinterpret_cast<const Elf64_Sym*>(&file[table->sh_offset]), table->sh_size / sizeof(Elf64_Sym)},
            reinterpret_cast<const char*>(&file[names.sh_offset])};
}

/// An object that calls `__gmon_start__` does so before its constructors, which is how this comes before them. Go's
/// runtime and Python's have signals of their own, or too many calls.
bool can_follow(const Symbols& symbols) {
    bool announces_start = false;
    for (const auto& symbol : symbols.table) {
        const std::string_view name = symbols.names + symbol.st_name;
        if (symbol.st_shndx == SHN_UNDEF) {
            announces_start = announces_start || name == "__gmon_start__";
        } else if (name == "runtime.main" || name == "Py_IsInitialized" || name == "__libc_start_main") {
            return false;
        }
    }
    return announces_start;
}

bool set_breakpoints(const dl_phdr_info& object, const char* path, std::span<const std::uint8_t> file) {
    const std::span segments(object.dlpi_phdr, object.dlpi_phnum);
    const auto is_code = [](const Elf64_Phdr& each) { return each.p_type == PT_LOAD && (each.p_flags & PF_X) != 0; };
    const auto symbols = symbols_in(file);
    if (std::ranges::count_if(segments, is_code) != 1 || !can_follow(symbols)) return false;
    const auto& code = *std::ranges::find_if(segments, is_code);
    if (code.p_vaddr + code.p_filesz > UINT32_MAX || code.p_offset + code.p_filesz > file.size()) return false;
    const Text text{object.dlpi_addr + code.p_vaddr, code.p_filesz,
                    function_id(path, static_cast<std::uint32_t>(code.p_vaddr)), &file[code.p_offset],
                    static_cast<std::uint8_t*>(allocate(code.p_filesz))};
    const auto margin = text.start % static_cast<std::size_t>(getpagesize());
    auto* page = reinterpret_cast<void*>(text.start - margin); // NOLINT(*int-to-ptr)
    if (text.marks == nullptr || !take_traps() ||
        mprotect(page, text.size + margin, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    texts[text_count] = text;
    __atomic_add_fetch(&text_count, 1, __ATOMIC_RELEASE);
    for (const auto& symbol : symbols.table) {
        const auto offset = symbol.st_value - code.p_vaddr;
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0 || offset >= text.size) continue;
        // Where the linker has folded equal functions into one, it may be a test's own.
        const bool is_once = is_framework_function(symbols.names + symbol.st_name) && text.marks[offset] != followed;
        if (text.original[offset] == breakpoint) {
            append({.kind = Kind::entered, .flags = for_all_cases, .first = text.id + offset});
            continue;
        }
        text.marks[offset] = is_once ? followed_once : followed;
        put(text.start + offset, breakpoint);
    }
    return true;
}

bool follow(const dl_phdr_info& object, const char* path) {
    if (!knows_architecture || text_count == texts.size() || !is_own_code(path, header().roots) ||
        strstr(path, "/libgpu-testd-") != nullptr)
        return false;
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const auto size = static_cast<std::size_t>(lseek(file, 0, SEEK_END));
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (start == MAP_FAILED) return false;
    const bool is_followed = set_breakpoints(object, path, {static_cast<const std::uint8_t*>(start), size});
    if (!is_followed) munmap(start, size);
    return is_followed;
}

/// The objects that were noted, each by the address of its segments' table.
std::array<const void*, 8192> noted_objects;
std::size_t noted_count = 0;
unsigned long long noted_additions = 0;

int note_object(dl_phdr_info* object, std::size_t /*size*/, void* may_follow) {
    const std::span known(noted_objects.data(), noted_count);
    if (std::ranges::contains(known, static_cast<const void*>(object->dlpi_phdr))) return 0;
    if (noted_count < noted_objects.size()) noted_objects[noted_count++] = object->dlpi_phdr;
    const bool is_program = *object->dlpi_name == '\0';
    Path path{};
    if (realpath(is_program ? "/proc/self/exe" : object->dlpi_name, path.data()) == nullptr) return 0;
    // A library is found through links, which can come to lead elsewhere.
    note_path(Kind::look, object->dlpi_name);
    const bool is_followed = *static_cast<bool*>(may_follow) && follow(*object, path.data());
    note_path(is_followed ? Kind::code : Kind::object, path.data());
    if (is_program) note_path(Kind::program, path.data());
    // A script, if the program is its interpreter.
    if (is_program) note_path(Kind::look, reinterpret_cast<const char*>(getauxval(AT_EXECFN))); // NOLINT(*int-to-ptr)
    return 0;
}

} // namespace

// The loader's lock, which `dl_iterate_phdr` holds, keeps threads apart here.
void note_objects(bool may_follow) {
    dl_iterate_phdr(
        [](dl_phdr_info* first, std::size_t, void* argument) {
            if (std::exchange(noted_additions, first->dlpi_adds) != first->dlpi_adds)
                dl_iterate_phdr(note_object, argument);
            return 1;
        },
        &may_follow);
}

void forget_objects() {
    dl_iterate_phdr(
        [](dl_phdr_info*, std::size_t, void*) {
            const auto is_gone = [](const void* address) {
                return dl_iterate_phdr(
                           [](dl_phdr_info* object, std::size_t, void* sought) {
                               const auto holds = [&](const Elf64_Phdr& segment) {
                                   const auto start = object->dlpi_addr + segment.p_vaddr;
                                   return reinterpret_cast<std::uintptr_t>(sought) - start < segment.p_memsz;
                               };
                               return static_cast<int>(
                                   std::ranges::any_of(std::span(object->dlpi_phdr, object->dlpi_phnum), holds));
                           },
                           const_cast<void*>(address)) == 0; // NOLINT(*const-cast)
            };
            for (auto& text : std::span(texts.data(), text_count)) {
                if (is_gone(reinterpret_cast<void*>(text.start))) text.size = 0; // NOLINT(*int-to-ptr)
            }
            noted_count -= std::ranges::remove_if(std::span(noted_objects.data(), noted_count), is_gone).size();
            return 1;
        },
        nullptr);
}

void follow_again() {
    const auto end = __atomic_load_n(&ring_end, __ATOMIC_RELAXED);
    if (end - ring_start > ring_size) header().lost = 1;
    for (; ring_start != end; ++ring_start) {
        // A handler in another thread has taken this place, and has yet to fill it.
        const auto address = __atomic_exchange_n(&ring[ring_start % ring_size], 0, __ATOMIC_RELAXED);
        if (address == 0) return;
        const auto* text = text_at(address);
        if (text != nullptr && text->marks[address - text->start] != 0) put(address, breakpoint);
    }
}

} // namespace testd::trace

using namespace testd::trace;

// A breakpoint that finds its signal blocked or taken would end the program, so these keep it ours.
extern "C" {
void hook_start_object() TESTD_EXPORT("__gmon_start__");
int hook_sigaction(int signal, const struct sigaction* action, struct sigaction* old) TESTD_EXPORT("sigaction");
sighandler_t hook_signal(int signal, sighandler_t handler) TESTD_EXPORT("signal");
int hook_sigprocmask(int how, const sigset_t* signals, sigset_t* old) TESTD_EXPORT("sigprocmask");
int hook_pthread_sigmask(int how, const sigset_t* signals, sigset_t* old) TESTD_EXPORT("pthread_sigmask");
}

namespace {

int change_mask(decltype(sigprocmask)*& real, const char* name, int how, const sigset_t* signals, sigset_t* old) {
    if (real == nullptr) real = next<decltype(sigprocmask)>(name);
    if (signals == nullptr || how == SIG_UNBLOCK) return real(how, signals, old);
    auto allowed = *signals;
    sigdelset(&allowed, SIGTRAP);
    return real(how, &allowed, old);
}

} // namespace

void hook_start_object() {
    if (const Unnoted unnoted; unnoted) note_objects(true);
}

int hook_sigaction(int signal, const struct sigaction* action, struct sigaction* old) {
    if (signal == SIGTRAP && ring != nullptr) {
        const auto earlier = std::exchange(programs_action, action != nullptr ? *action : programs_action);
        if (old != nullptr) *old = earlier;
        return 0;
    }
    if (action == nullptr) return real_sigaction(signal, action, old);
    auto allowed = *action;
    sigdelset(&allowed.sa_mask, SIGTRAP);
    return real_sigaction(signal, &allowed, old);
}

sighandler_t hook_signal(int signal, sighandler_t handler) {
    static decltype(hook_signal)* real = nullptr;
    if (real == nullptr) real = next<decltype(hook_signal)>("signal");
    if (signal != SIGTRAP || ring == nullptr) return real(signal, handler);
    struct sigaction action{};
    action.sa_handler = handler;
    return std::exchange(programs_action, action).sa_handler;
}

int hook_sigprocmask(int how, const sigset_t* signals, sigset_t* old) {
    static decltype(sigprocmask)* real = nullptr;
    return change_mask(real, "sigprocmask", how, signals, old);
}

int hook_pthread_sigmask(int how, const sigset_t* signals, sigset_t* old) {
    static decltype(sigprocmask)* real = nullptr;
    return change_mask(real, "pthread_sigmask", how, signals, old);
}
