// Logs as the store holds them.

#include "store/rows.hpp"

#include <zstd.h>

namespace testd {
namespace {

std::size_t checked(std::size_t result) {
    if (ZSTD_isError(result) != 0)
        throw std::runtime_error(std::string("a log of the store: ") + ZSTD_getErrorName(result));
    return result;
}

} // namespace

std::string compress(std::string_view bytes) {
    thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
    std::string frame(ZSTD_compressBound(bytes.size()), '\0');
    frame.resize(checked(ZSTD_compressCCtx(context.get(), frame.data(), frame.size(), bytes.data(), bytes.size(), 1)));
    return frame;
}

std::string decompress(std::string_view frame) {
    if (frame.empty()) return "";
    std::string bytes(checked(ZSTD_getFrameContentSize(frame.data(), frame.size())), '\0');
    checked(ZSTD_decompress(bytes.data(), bytes.size(), frame.data(), frame.size()));
    return bytes;
}

} // namespace testd
