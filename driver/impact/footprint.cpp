#include "impact/footprint.hpp"

#include "impact/bytes.hpp"
#include "model/error.hpp"

#include <numeric>

namespace testd {
namespace {

/// Raise it when a digest or a field changes its meaning. Older footprints then vouch for nothing.
constexpr std::uint64_t version = 1;

template <class Value, class Type>
concept Like = std::same_as<std::remove_const_t<Value>, Type>;

void members(auto& io, Like<Fact> auto& fact) { io(fact.kind, fact.name, fact.value, fact.stamp); }
void members(auto& io, Like<CodeFile> auto& file) { io(file.path, file.whole, file.stamp, file.rest); }
void members(auto& io, Like<Piece> auto& piece) { io(piece.file, piece.key, piece.digest); }
void members(auto& io, Like<Pass> auto& pass) { io(pass.name, pass.voucher, pass.uses, pass.inherits); }
void members(auto& io, Like<Case> auto& each) { io(each.name, each.disabled, each.left_out, each.group); }
void members(auto& io, Like<Footprint> auto& all) {
    io(all.vouchers, all.obstacle, all.facts, all.files, all.pieces, all.shared, all.passes, all.outputs, all.listing,
       all.entries);
}

void members(auto& io, Like<StoredFootprint> auto& stored) { io(stored.key, stored.bytes, stored.runs); }
void members(auto& io, const std::pair<const std::string, std::int64_t>& run) { io(run.first, run.second); }

struct Packer {
    std::string bytes;

    void operator()(const auto&... values) { (add(values), ...); }

    template <class Value>
    void add(const Value& value) {
        if constexpr (std::is_scalar_v<Value>) {
            auto number = static_cast<std::uint64_t>(value);
            for (; number >= 0x80; number >>= 7U) bytes += static_cast<char>(number | 0x80U);
            bytes += static_cast<char>(number);
        } else if constexpr (std::same_as<Value, std::string>) {
            add(value.size());
            bytes += value;
        } else if constexpr (std::same_as<Value, PieceNumbers>) {
            add(value.size());
            for (std::uint32_t last = 0; const auto number : value) add(number - std::exchange(last, number));
        } else if constexpr (std::ranges::range<Value>) {
            add(value.size());
            for (const auto& item : value) add(item);
        } else {
            members(*this, value);
        }
    }
};

struct Unpacker {
    ByteReader reader;

    void operator()(auto&... values) { (take(values), ...); }

    template <class Value>
    void take(Value& value) {
        if constexpr (std::is_scalar_v<Value>) {
            value = static_cast<Value>(reader.varying());
        } else if constexpr (std::same_as<Value, std::string>) {
            value = reader.take(reader.varying());
        } else if constexpr (requires { typename Value::mapped_type; }) {
            for (auto count = reader.varying(); count > 0 && !reader.has_overrun; --count)
                take(value[std::string(reader.take(reader.varying()))]);
        } else if constexpr (std::ranges::range<Value>) {
            for (auto count = reader.varying(); count > 0 && !reader.has_overrun; --count) take(value.emplace_back());
            if constexpr (std::same_as<Value, PieceNumbers>)
                std::partial_sum(value.begin(), value.end(), value.begin());
        } else {
            members(*this, value);
        }
    }
};

bool is_sound(const Footprint& footprint) {
    const auto exist = [&](const PieceNumbers& pieces) {
        return std::ranges::all_of(pieces, [&](std::size_t piece) { return piece < footprint.pieces.size(); });
    };
    return exist(footprint.shared) &&
           std::ranges::all_of(footprint.facts, [](const Fact& fact) { return fact.kind <= Fact::Kind::listener; }) &&
           std::ranges::all_of(footprint.pieces,
                               [&](const Piece& piece) { return piece.file < footprint.files.size(); }) &&
           std::ranges::all_of(footprint.passes, [&](const Pass& pass) {
               return pass.voucher < footprint.vouchers.size() && exist(pass.uses) && exist(pass.inherits);
           });
}

} // namespace

std::string pack_footprint(const Footprint& footprint) {
    Packer packer;
    packer(version, footprint);
    return std::move(packer.bytes);
}

std::optional<Footprint> unpack_footprint(std::string_view bytes) {
    Unpacker unpacker{{bytes}};
    if (unpacker.reader.varying() != version) return std::nullopt;
    Footprint footprint;
    unpacker(footprint);
    const bool is_whole = !unpacker.reader.has_overrun && unpacker.reader.rest.empty();
    return is_whole && is_sound(footprint) ? std::optional(std::move(footprint)) : std::nullopt;
}

std::string pack_footprints(const std::vector<StoredFootprint>& footprints) {
    Packer packer;
    packer(footprints);
    return std::move(packer.bytes);
}

std::vector<StoredFootprint> unpack_footprints(std::string_view bytes) {
    Unpacker unpacker{{bytes}};
    std::vector<StoredFootprint> footprints;
    unpacker(footprints);
    if (unpacker.reader.has_overrun || !unpacker.reader.rest.empty())
        throw UsageError("these are not whole footprints");
    return footprints;
}

std::vector<std::string> vouchers_in(std::string_view bytes) {
    Unpacker unpacker{{bytes}};
    std::vector<std::string> vouchers;
    if (unpacker.reader.varying() == version) unpacker(vouchers);
    return vouchers;
}

} // namespace testd
