// JSON Schemas, made from the `fields` functions that also write the JSON.
#pragma once

#include "model/codec.hpp"
#include "model/text.hpp"

#include <typeinfo>

namespace testd {

inline Json schema_reference(std::string_view name) { return {{"$ref", fmt::format("#/components/schemas/{}", name)}}; }

class Schemas {
public:
    /// The schema of a value. That of a structure is a reference, and its definition is added to `defined`.
    template <class Value>
    Json of() {
        if constexpr (std::same_as<Value, bool>) {
            return {{"type", "boolean"}};
        } else if constexpr (std::is_integral_v<Value>) {
            return {{"type", "integer"}};
        } else if constexpr (std::is_floating_point_v<Value>) {
            return {{"type", Json::array({"number", "null"})}}; // JSON has no infinity.
        } else if constexpr (std::same_as<Value, Duration>) {
            return {{"type", "number"}};
        } else if constexpr (std::same_as<Value, std::string>) {
            return {{"type", "string"}};
        } else if constexpr (std::same_as<Value, Timestamp>) {
            return {{"type", "string"}, {"format", "date-time"}};
        } else if constexpr (Named<Value>) {
            return {{"type", "string"}, {"enum", names(Value{})}};
        } else if constexpr (codec::Optional<Value>) {
            return {{"anyOf", Json::array({of<typename Value::value_type>(), Json{{"type", "null"}}})}};
        } else if constexpr (codec::List<Value> || std::same_as<Value, Dim3>) {
            return {{"type", "array"}, {"items", of<typename Value::value_type>()}};
        } else {
            return define<Value>();
        }
    }

    Json defined = Json::object();

private:
    struct Members {
        template <class Value>
        void operator()(std::string_view key, const Value& /*value*/) {
            properties[std::string(key)] = schemas->of<Value>();
        }
        void derived(std::string_view key, const auto& value) { (*this)(key, value); }

        Schemas* schemas;
        Json properties = Json::object();
    };

    template <class Value>
    Json define() {
        const auto name = name_of_type(typeid(Value));
        if (defined.contains(name)) return schema_reference(name);
        Members members{this};
        Value example{};
        fields(members, example);
        // Options may be left out, and no others may be added. A result has all its fields, and may gain more.
        Json schema{{"type", "object"}, {"properties", members.properties}};
        if constexpr (carries_options<Value>) {
            schema["additionalProperties"] = false;
        } else {
            for (const auto& member : members.properties.items()) schema["required"].push_back(member.key());
        }
        defined[name] = std::move(schema);
        return schema_reference(name);
    }

    /// "Run", or "RunPage" for Page<Run>.
    static std::string name_of_type(const std::type_info& type) {
        auto name = demangle(type.name());
        name.erase(0, name.rfind(':') + 1);
        return name.ends_with('>') ? name.substr(0, name.size() - 1) + "Page" : name;
    }
};

} // namespace testd
