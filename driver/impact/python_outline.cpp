// The outline of a Python source file: its functions and methods. Python's own parser finds them.

#include "impact/outline.hpp"
#include "model/text.hpp"
#include "process/child.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <future>
#include <thread>

namespace testd {
namespace {

class PythonOutline final : public Outline {
public:
    explicit PythonOutline(Digest rest) : rest_(rest) {}

    PythonOutline(const nlohmann::json& file, const std::string& path, const ProjectRoots& places)
        : rest_(digest_of(places.portable(file.at("rest").get<std::string>()))) {
        std::map<std::string, std::uint64_t> counts;
        for (const auto& each : file.at("functions")) {
            Function function{.name = each.at("name"),
                              .first = each.at("first"),
                              .last = each.at("last"),
                              .digest = digest_of(places.portable(each.at("text").get<std::string>())),
                              .links = read_links(each, digest_of(path))};
            const auto own_name = function.name.substr(function.name.rfind('.') + 1);
            function.key = digest_of(counts[function.name]++, digest_of(function.name));
            function.links.is_test = own_name.starts_with("test");
            add_name(digest_of(own_name), functions_.size());
            add_key(function.key, functions_.size());
            functions_.push_back(std::move(function));
        }
    }

    Digest rest() override { return rest_; }

    [[nodiscard]] std::optional<Part> part_at(std::uint32_t place) const override {
        const auto after = std::ranges::upper_bound(functions_, place, {}, &Function::first);
        if (after == functions_.begin() || place > std::prev(after)->last) return std::nullopt;
        return static_cast<Part>(after - functions_.begin() - 1);
    }

    [[nodiscard]] Digest key(Part part) const override { return functions_[part].key; }
    Digest digest(Part part) override { return functions_[part].digest; }
    const Links& links(Part part) override { return functions_[part].links; }

    [[nodiscard]] std::string describe_use(Part part) const override {
        return fmt::format("uses `{}`", functions_[part].name);
    }

private:
    struct Function {
        std::string name;
        std::uint32_t first = 0;
        std::uint32_t last = 0;
        Digest digest = 0;
        Links links;
        Digest key = 0;
    };

    /// An attribute that a method sets on its own object is looked up only in that file: its name alone is too common.
    static Links read_links(const nlohmann::json& function, Digest file) {
        Links links{.may_remember = function.at("remembers"), .looks_up = {digest_of("*")}};
        for (const std::string name : function.at("mentions")) {
            links.calls_named.push_back(digest_of(name));
            links.looks_up.insert(links.looks_up.end(), {digest_of(name), digest_of(name, file)});
        }
        for (const std::string name : function.at("stores")) links.stores.push_back(digest_of(name));
        for (const std::string name : function.at("attributes")) links.stores.push_back(digest_of(name, file));
        return links;
    }

    Digest rest_;
    std::vector<Function> functions_;
};

} // namespace

std::unique_ptr<Outline> outline_of_rest(Digest rest) { return std::make_unique<PythonOutline>(rest); }

std::vector<std::unique_ptr<Outline>> outline_python(const std::vector<std::string>& paths, const ProjectRoots& places,
                                                     const std::string& interpreter) {
    constexpr std::size_t least_share = 16;
    constexpr std::size_t most_share = 2000;
    const auto share = std::clamp((paths.size() / std::thread::hardware_concurrency()) + 1, least_share, most_share);
    std::vector<std::unique_ptr<Outline>> outlines(paths.size());
    const auto read_share = [&](std::size_t first) {
        Command command{{interpreter.empty() ? "python3" : interpreter, "-I", "-S", "-W", "ignore",
                         helper_path("gpu_testd_pytest") + "/outline.py"},
                        inherited_environment({})};
        const auto own = std::span(paths).subspan(first, std::min(share, paths.size() - first));
        command.argv.append_range(own);
        const auto output = output_of(command, std::chrono::minutes(5)).value_or("");
        for (const auto [path, line] : std::views::zip(own, split(output, '\n'))) {
            const auto file = nlohmann::json::parse(line, nullptr, false);
            if (file.is_object()) outlines[first] = std::make_unique<PythonOutline>(file, path, places);
            ++first;
        }
    };
    std::vector<std::future<void>> shares;
    for (std::size_t first = 0; first < paths.size(); first += share)
        shares.push_back(std::async(std::launch::async, read_share, first));
    for (auto& each : shares) each.get();
    return outlines;
}

} // namespace testd
