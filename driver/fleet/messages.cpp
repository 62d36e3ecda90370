#include "fleet/messages.hpp"

#include "fleet/wire.hpp"

namespace testd {
namespace {

template <class Message, std::size_t Kind = 0>
Message read_alternative(std::size_t kind, std::string_view body) {
    if constexpr (Kind + 1 < std::variant_size_v<Message>) {
        if (kind != Kind) return read_alternative<Message, Kind + 1>(kind, body);
    }
    return from_wire<std::variant_alternative_t<Kind, Message>>(body);
}

} // namespace

// The first letter tells which alternative follows.
template <class Message>
std::string pack(Message message) {
    return static_cast<char>('a' + message.index()) +
           std::visit([](auto& value) { return to_wire(std::move(value)); }, message);
}

template <class Message>
Message unpack(std::string_view bytes) {
    return read_alternative<Message>(static_cast<unsigned char>(bytes.at(0) - 'a'), bytes.substr(1));
}

template std::string pack(Order);
template std::string pack(Report);
template Order unpack(std::string_view);
template Report unpack(std::string_view);
template std::string encode(const RunHosts&);
TESTD_WIRE(Admission);
TESTD_WIRE(Bulletin);
TESTD_WIRE(Offer);
TESTD_WIRE(Reply);

} // namespace testd
