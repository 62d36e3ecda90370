#include "fleet/messages.hpp"

#include "model/run_fields.hpp"

namespace testd {

// The codec finds these by their arguments' namespace, which an unnamed one is not.
// NOLINTBEGIN(misc-use-anonymous-namespace)
static void fields(auto& io, Job& job) {
    io("request", job.request);
    io("settings", job.settings);
    io("patience", job.patience);
}

static void fields(auto& io, PlannedCase& planned) {
    io("index", planned.index);
    io("position", planned.position);
    io("name", planned.name);
    io("group", planned.group);
    io("duration", planned.history.duration);
    io("memory", planned.history.gpu_memory);
    io("alone", planned.history.runs_alone);
    io("card", planned.history.needs_card);
}

static void fields(auto& io, AssignedSuite& suite) {
    io("name", suite.name);
    io("cases", suite.cases);
    io("uses_gpu", suite.uses_gpu);
}

static void fields(auto& /*io*/, ListOrder& /*order*/) {}
static void fields(auto& io, Assignment& assignment) { io("suites", assignment.suites); }
static void fields(auto& /*io*/, Dismissal& /*order*/) {}
static void fields(auto& io, Arrival& arrival) { io("machine", arrival.machine); }

static void fields(auto& io, Case& listed) {
    io("name", listed.name);
    io("left_out", listed.left_out);
    io("group", listed.group);
}

static void fields(auto& io, ListedSuite& listed) {
    io("name", listed.suite.name);
    io("path", listed.suite.path);
    io("cases", listed.cases);
    io("problem", listed.problem);
}

static void fields(auto& io, Listed& listed) { io("catalog", listed.catalog); }
static void fields(auto& io, Remark& remark) { io("text", remark.text); }
static void fields(auto& io, Heartbeat& heartbeat) { io("oldest_case", heartbeat.oldest_case); }
static void fields(auto& /*io*/, PartDone& /*done*/) {}

static void fields(auto& io, LateProperties& late) {
    io("index", late.index);
    io("properties", late.properties);
}

static void fields(auto& io, Departure& departure) {
    io("error", departure.error);
    io("wrong_call", departure.wrong_call);
}
// NOLINTEND(misc-use-anonymous-namespace)

namespace {

/// JSON text cannot hold a name or a log that is not UTF-8, and MessagePack, which is made from a tree, can.
class TreeWriter {
public:
    template <class Value>
    static Json write(const Value& value) {
        if constexpr (codec::Native<Value>) {
            return value;
        } else if constexpr (Named<Value>) {
            return name_of(value);
        } else if constexpr (std::same_as<Value, Duration>) {
            return to_seconds(value);
        } else if constexpr (codec::Optional<Value>) {
            return value ? write(*value) : Json();
        } else if constexpr (codec::List<Value>) {
            auto list = Json::array();
            for (const auto& item : value) list.push_back(write(item));
            return list;
        } else {
            TreeWriter writer;
            // `fields` takes a mutable value for the reader's sake. A writer changes nothing.
            fields(writer, const_cast<Value&>(value));
            return std::move(writer.object_);
        }
    }

    void operator()(std::string_view key, const auto& value) { members().emplace_back(key, write(value)); }
    void derived(std::string_view key, const auto& value) { (*this)(key, value); }

private:
    // Growing an ordered object copies its members, since their keys are constant.
    static constexpr std::size_t most_fields = 24;

    TreeWriter() { members().reserve(most_fields); }
    Json::object_t& members() { return object_.get_ref<Json::object_t&>(); }

    Json object_ = Json::object();
};

template <class Message, std::size_t Kind = 0>
Message read_alternative(std::size_t kind, const Json& body) {
    if constexpr (Kind + 1 < std::variant_size_v<Message>) {
        if (kind != Kind) return read_alternative<Message, Kind + 1>(kind, body);
    }
    std::variant_alternative_t<Kind, Message> value;
    codec::Reader::read(body, value);
    return value;
}

} // namespace

// The first byte tells which alternative follows, as MessagePack.
template <class Message>
std::string pack(const Message& message) {
    std::string bytes(1, static_cast<char>(message.index()));
    Json::to_msgpack(std::visit([](const auto& value) { return TreeWriter::write(value); }, message), bytes);
    return bytes;
}

template <class Message>
Message unpack(std::string_view bytes) {
    return read_alternative<Message>(static_cast<unsigned char>(bytes.at(0)), Json::from_msgpack(bytes.substr(1)));
}

template std::string pack(const Order&);
template std::string pack(const Report&);
template Order unpack(std::string_view);
template Report unpack(std::string_view);

} // namespace testd
