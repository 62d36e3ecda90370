// The formats are those of the Linux Standard Base for .eh_frame, and of the Itanium C++ ABI for the tables.

#include "impact/handlers.hpp"

#include "impact/bytes.hpp"

#include <unordered_map>

namespace testd {
namespace {

// How a pointer is written.
constexpr std::uint8_t omitted = 0xff;
constexpr std::uint8_t as_varying = 0x01;
constexpr std::uint8_t as_four_bytes = 0x03;
constexpr std::uint8_t as_distance = 0x1b;
constexpr std::uint8_t indirect = 0x80;

/// What a common entry says of the frames that share it.
struct FrameForm {
    bool has_table = false;
    bool is_known = true;
};

FrameForm read_form(ByteReader entry) {
    entry.take(1);
    const auto letters = string_at(entry.rest, 0);
    entry.take(letters.size() + 1);
    for (int field = 0; field < 4; ++field) entry.varying();
    FrameForm form{.has_table = letters.contains('L')};
    for (const char letter : form.has_table ? letters.substr(1) : "") {
        if (letter == 'S') continue;
        form.is_known = form.is_known && (entry.fixed<std::uint8_t>() | indirect) == (as_distance | indirect);
        if (letter == 'P') entry.take(4);
    }
    return form;
}

} // namespace

Handlers::Handlers(const ElfImage& image, const AddressMap& map) : map_(&map) {
    const auto sections = image.sections();
    const auto frames = std::ranges::find(sections, ".eh_frame", [&](const auto& each) { return image.name(each); });
    if (frames == sections.end()) return;
    const auto all = image.contents(*frames);
    std::unordered_map<std::size_t, FrameForm> forms;
    for (ByteReader reader{all}; !reader.rest.empty();) {
        const auto offset = all.size() - reader.rest.size();
        ByteReader entry{reader.take(reader.fixed<std::uint32_t>())};
        const auto distance = entry.fixed<std::uint32_t>();
        if (distance == 0) forms[offset] = read_form(entry);
        const auto form = distance != 0 ? forms[offset + 4 - distance] : FrameForm{};
        is_understood_ = is_understood_ && form.is_known;
        if (!form.has_table) continue;
        const auto pointer = [&] {
            const auto place = frames->sh_addr + static_cast<std::uint64_t>(entry.rest.data() - all.data());
            const auto value = entry.fixed<std::int32_t>();
            return value != 0 ? place + static_cast<std::uint64_t>(value) : 0;
        };
        const auto code = pointer();
        entry.take(4);
        entry.varying();
        if (const auto table = pointer(); table != 0) tables_.emplace(code, table);
    }
}

std::optional<Digest> Handlers::digest(std::uint64_t start, std::uint64_t end) const {
    if (!is_understood_) return std::nullopt;
    Digest digest = 0;
    for (const auto& [code, table] : std::ranges::subrange(tables_.lower_bound(start), tables_.lower_bound(end))) {
        const auto own = digest_table(table);
        if (!own) return std::nullopt;
        digest = digest_of(*own, digest);
    }
    return digest;
}

std::optional<Digest> Handlers::digest_table(std::uint64_t address) const {
    const auto all = map_->bytes_at(address);
    ByteReader reader{all};
    if (reader.fixed<std::uint8_t>() != omitted) return std::nullopt;
    const auto type_form = reader.fixed<std::uint8_t>();
    const auto types_distance = type_form != omitted ? reader.varying() : 0;
    const auto types_end = all.size() - reader.rest.size() + types_distance;
    const auto site_form = reader.fixed<std::uint8_t>();
    if ((type_form != omitted && type_form != (as_distance | indirect)) ||
        (site_form != as_varying && site_form != as_four_bytes))
        return std::nullopt;

    ByteReader sites{reader.take(reader.varying())};
    const auto actions = reader.rest;
    auto digest = digest_of(sites.rest);
    while (!sites.rest.empty()) {
        for (int field = 0; field < 3; ++field)
            site_form == as_varying ? sites.varying() : sites.fixed<std::uint32_t>();
        // Each action names a type, and the distance to the next one.
        constexpr int most_actions = 1000;
        auto next = sites.varying();
        for (int count = 0; next != 0 && next <= actions.size() && count < most_actions; ++count) {
            ByteReader action{actions.substr(next - 1)};
            const auto filter = static_cast<std::int64_t>(action.varying(true));
            if (filter < 0) return std::nullopt;
            const auto offset = types_end - (static_cast<std::uint64_t>(filter) * 4);
            const auto type = filter > 0 ? number_at<std::int32_t>(all, offset) : 0;
            digest = digest_of(static_cast<std::uint64_t>(filter), digest);
            if (type != 0)
                digest = digest_of(map_->identify(address + offset + static_cast<std::uint64_t>(type)), digest);
            const auto here = actions.size() - action.rest.size();
            const auto distance = action.varying(true);
            next = distance != 0 ? here + distance + 1 : 0;
        }
    }
    return reader.has_overrun ? std::nullopt : std::optional(digest);
}

} // namespace testd
