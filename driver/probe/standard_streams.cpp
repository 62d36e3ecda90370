#include "probe/standard_streams.hpp"

#include <dlfcn.h>

#include <array>
#include <ostream>

namespace testd::probe {
namespace {

struct Stream {
    const char* symbol;
    std::ios* stream = nullptr;
    std::streambuf* buffer = nullptr;
};

// The probe links libc alone, so it looks for these in the program.
constinit std::array<Stream, 3> streams{{{"_ZSt4cout"}, {"_ZSt4cerr"}, {"_ZSt4clog"}}};
constexpr const char* set_buffer_symbol = "_ZNSt9basic_iosIcSt11char_traitsIcEE5rdbufEPSt15basic_streambufIcS1_E";
std::streambuf* (*set_buffer)(std::ios*, std::streambuf*) = nullptr;

} // namespace

void remember_standard_streams() {
    set_buffer = reinterpret_cast<decltype(set_buffer)>(dlsym(RTLD_DEFAULT, set_buffer_symbol));
    for (auto& [symbol, stream, buffer] : streams) {
        stream = static_cast<std::ostream*>(dlsym(RTLD_DEFAULT, symbol));
        if (stream != nullptr) buffer = stream->rdbuf();
    }
}

void restore_standard_streams() {
    for (const auto& [symbol, stream, buffer] : streams) {
        if (buffer != nullptr && set_buffer != nullptr) set_buffer(stream, buffer);
    }
}

} // namespace testd::probe
