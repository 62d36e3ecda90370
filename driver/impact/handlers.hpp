// Which exceptions a function catches, and where. That stands in tables apart from its code.
#pragma once

#include "impact/address_map.hpp"

namespace testd {

class Handlers {
public:
    /// `map` outlives it.
    Handlers(const ElfImage& image, const AddressMap& map);

    /// Of the tables of the code between those addresses. Nothing if they have a form that is not known.
    [[nodiscard]] std::optional<Digest> digest(std::uint64_t start, std::uint64_t end) const;

private:
    [[nodiscard]] std::optional<Digest> digest_table(std::uint64_t address) const;

    const AddressMap* map_;
    std::multimap<std::uint64_t, std::uint64_t> tables_; ///< By the address of their code.
    bool is_understood_ = true;
};

} // namespace testd
