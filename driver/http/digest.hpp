// SHA-256, for the names of uploads and for what is kept of tokens.
#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace testd {

class Sha256 {
public:
    Sha256();

    void add(std::string_view bytes);

    /// 64 hexadecimal digits. Nothing can be added afterwards.
    std::string finish();

private:
    std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);

} // namespace testd
