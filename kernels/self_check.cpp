// The device self-check: makes a context on the first visible GPU, runs a kernel there, and checks what it wrote.
//
// It prints one line: "good", "full", "broken" or "unknown", and then the reason. The kernel is PTX and the driver's
// library is loaded at run time, so that this builds with no CUDA toolkit and runs on every architecture.
//
// With --list it prints a line for each GPU instead: "device", its UUID, its memory and its name, with tabs between.

#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace {

constexpr unsigned threads = 256;

// Each thread stores the square of its number.
constexpr const char* kernel = R"ptx(
.version 6.0
.target sm_50
.address_size 64
.visible .entry squares(.param .u64 target) {
    .reg .b32 %r<2>;
    .reg .b64 %rd<3>;
    ld.param.u64 %rd0, [target];
    cvta.to.global.u64 %rd0, %rd0;
    mov.u32 %r0, %tid.x;
    mul.lo.u32 %r1, %r0, %r0;
    mul.wide.u32 %rd1, %r0, 4;
    add.u64 %rd2, %rd0, %rd1;
    st.global.u32 [%rd2], %r1;
    ret;
}
)ptx";

void* library = nullptr;

[[noreturn]] void conclude(const char* state, const char* subject, const char* verb, const char* object) {
    std::printf("%s %s %s %s\n", state, subject, verb, object);
    std::exit(0);
}

const char* state_after(int error) {
    constexpr int out_of_memory = 2;
    constexpr int device_unavailable = 46; // Another process has it, in the exclusive compute mode.
    constexpr int invalid_ptx = 218;
    constexpr int no_compiler = 221;
    constexpr int compiler_disabled = 223;
    constexpr int mps_not_ready = 807;
    if (error == mps_not_ready) return "recovering";
    if (error == out_of_memory || error == device_unavailable) return "full";
    return error == invalid_ptx || (error >= no_compiler && error <= compiler_disabled) ? "unknown" : "broken";
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
    void* function = dlsym(library, name);
    if (function == nullptr) conclude("unknown", "NVIDIA's driver", "lacks", name);
    const int error = reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
    if (error == 0) return;
    const char* error_name = "an unknown error";
    if (void* get_name = dlsym(library, "cuGetErrorName")) {
        const char* found = nullptr;
        if (reinterpret_cast<int (*)(int, const char**)>(get_name)(error, &found) == 0) error_name = found;
    }
    conclude(state_after(error), name, "gave", error_name);
}

int list_devices() {
    int count = 0;
    call("cuDeviceGetCount", &count);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        int device = 0;
        std::array<unsigned char, 16> uuid{};
        std::array<char, 256> name{};
        std::size_t bytes = 0;
        call("cuDeviceGet", &device, ordinal);
        call("cuDeviceGetUuid", uuid.data(), device);
        call("cuDeviceGetName", name.data(), static_cast<int>(name.size()), device);
        call("cuDeviceTotalMem_v2", &bytes, device);
        std::printf("device\tGPU");
        for (unsigned at = 0; at < uuid.size(); ++at)
            std::printf(at == 0 || (at >= 4 && at <= 10 && at % 2 == 0) ? "-%02x" : "%02x", uuid[at]);
        std::printf("\t%zu\t%s\n", bytes, name.data());
    }
    return 0;
}

} // namespace

int main(int argc, char** /*argv*/) {
    library = dlopen("libcuda.so.1", RTLD_NOW);
    if (library == nullptr) conclude("unknown", "libcuda.so.1", "could not be", "loaded");
    int device = 0;
    void* context = nullptr;
    call("cuInit", 0U);
    if (argc > 1) return list_devices();
    call("cuDeviceGet", &device, 0);
    call("cuDevicePrimaryCtxRetain", &context, device);
    call("cuCtxPushCurrent_v2", context);

    std::array<unsigned, threads> squares{};
    void* module = nullptr;
    void* function = nullptr;
    unsigned long long target = 0;
    void* parameter = &target;
    call("cuMemAlloc_v2", &target, sizeof squares);
    call("cuModuleLoadData", &module, kernel);
    call("cuModuleGetFunction", &function, module, static_cast<const char*>("squares"));
    call("cuLaunchKernel", function, 1U, 1U, 1U, threads, 1U, 1U, 0U, static_cast<void*>(nullptr), &parameter,
         static_cast<void**>(nullptr));
    call("cuMemcpyDtoH_v2", static_cast<void*>(squares.data()), target, sizeof squares);
    for (unsigned thread = 0; thread < threads; ++thread) {
        if (squares[thread] != thread * thread) conclude("broken", "the kernel", "gave", "a wrong result");
    }
    conclude("good", "the kernel", "gave", "the right result");
}
