#include "impact/reach.hpp"

#include <deque>
#include <unordered_set>

namespace testd {
namespace {

/// A part of any of the files.
using Node = std::uint32_t;
using Nodes = std::vector<Node>;

/// A set that is emptied at no cost.
class Marks {
public:
    void clear() { ++round_; }
    [[nodiscard]] bool has(Node node) const { return node < rounds_.size() && rounds_[node] == round_; }

    /// Returns whether it is new.
    bool add(Node node) {
        if (node >= rounds_.size()) rounds_.resize((std::size_t{node} + 1) * 2);
        return std::exchange(rounds_[node], round_) != round_;
    }

private:
    std::vector<std::uint32_t> rounds_;
    std::uint32_t round_ = 1;
};

/// The parts of all files, with their links resolved as they are asked for.
class Graph {
public:
    struct Vertex {
        std::uint32_t file = 0;
        Part part = 0;
        const Links* links = nullptr; ///< Null until it is resolved.
        Nodes needs;
        Nodes calls;
    };

    Graph(const Observation& observation, const ProjectRoots& places) : observation_(&observation) {
        for (const auto [number, file] : std::views::enumerate(observation.files))
            by_id_.emplace(trace::function_id(places.local(file.path), 0), static_cast<std::uint32_t>(number));
    }

    [[nodiscard]] bool is_source(Node node) const {
        return observation_->files[vertices_[node].file].path.ends_with(".py");
    }

    /// Two paths can have one id, and then both files count.
    const Nodes& at(std::uint64_t function) {
        const auto [entry, is_new] = by_function_.try_emplace(function);
        const auto place = static_cast<std::uint32_t>(function);
        for (auto [file, end] = by_id_.equal_range(function - place); is_new && file != end; ++file) {
            if (const auto part = outline(file->second).part_at(place))
                entry->second.push_back(node(file->second, *part));
        }
        return entry->second;
    }

    Nodes always() {
        auto nodes = resolve(0, {}, observation_->of_others.needs_named);
        for (std::uint32_t file = 0; file < observation_->files.size(); ++file) {
            const auto links = outline(file).always();
            nodes.append_range(resolve(file, links.needs, links.needs_named));
        }
        return nodes;
    }

    const Vertex& operator[](Node node) {
        auto& vertex = vertices_[node];
        if (vertex.links != nullptr) return vertex;
        vertex.links = &outline(vertex.file).links(vertex.part);
        vertex.needs = resolve(vertex.file, vertex.links->needs, vertex.links->needs_named);
        if (!vertex.links->is_called_for_all)
            vertex.calls = resolve(vertex.file, vertex.links->calls, vertex.links->calls_named);
        return vertex;
    }

    Piece piece(Node node) {
        const auto& vertex = vertices_[node];
        return {vertex.file, outline(vertex.file).key(vertex.part), outline(vertex.file).digest(vertex.part)};
    }

private:
    [[nodiscard]] Outline& outline(std::uint32_t file) const { return *observation_->outlines[file]; }

    Node node(std::uint32_t file, Part part) {
        const auto [entry, is_new] = numbers_.try_emplace((std::uint64_t{file} << 32U) | part, vertices_.size());
        if (is_new) vertices_.push_back({file, part});
        return entry->second;
    }

    Nodes resolve(std::uint32_t file, const std::vector<Part>& parts, const std::vector<Digest>& names) {
        Nodes nodes;
        for (const auto part : parts) nodes.push_back(node(file, part));
        for (const auto name : names) {
            const auto [entry, is_new] = by_name_.try_emplace(name);
            for (std::uint32_t other = 0; is_new && other < observation_->files.size(); ++other) {
                for (const auto part : outline(other).named(name)) entry->second.push_back(node(other, part));
            }
            nodes.append_range(entry->second);
        }
        sort_unique(nodes);
        return nodes;
    }

    const Observation* observation_;
    std::deque<Vertex> vertices_;
    std::unordered_map<std::uint64_t, Node> numbers_;
    std::unordered_multimap<std::uint64_t, std::uint32_t> by_id_;
    std::unordered_map<std::uint64_t, Nodes> by_function_;
    std::unordered_map<Digest, Nodes> by_name_;
};

/// Adds what the nodes need, and drops those that `marks` has already.
Nodes with_needs(Nodes pending, Graph& graph, Marks& marks) {
    Nodes nodes;
    while (!pending.empty()) {
        const auto node = pending.back();
        pending.pop_back();
        if (!marks.add(node)) continue;
        nodes.push_back(node);
        pending.append_range(graph[node].needs);
    }
    return nodes;
}

/// Follows the cases of one process in their order.
class Process {
public:
    Process(Graph& graph, Nodes& shared) : graph_(&graph), shared_(&shared) {}

    Reach::OfCase run(const std::vector<Entered>& entered) {
        auto& graph = *graph_;
        Nodes seen;
        for (const auto& each : entered) {
            seen.append_range(graph.at(each.function));
            if (each.lasts) lasting_.insert_range(graph.at(each.function));
        }
        counted_.clear();
        auto uses = with_needs(std::move(seen), graph, counted_);
        auto inherits = with_needs(find_done_before(uses), graph, counted_);
        learn(entered, uses);
        return {std::move(uses), std::move(inherits)};
    }

private:
    Nodes find_done_before(const Nodes& uses) {
        auto& graph = *graph_;
        Nodes found(std::from_range, lasting_);
        Nodes pending;
        visited_.clear();
        const auto visit = [&](Node node) {
            if ((warm_.has(node) || counted_.has(node)) && visited_.add(node)) pending.push_back(node);
        };
        for (const auto node : uses) {
            const auto& links = *graph[node].links;
            if (links.may_remember) visit(node);
            for (const auto name : links.looks_up) {
                if (const auto keepers = keepers_.find(name); keepers != keepers_.end())
                    std::ranges::for_each(keepers->second, visit);
            }
        }
        while (!pending.empty()) {
            const auto node = pending.back();
            pending.pop_back();
            found.push_back(node);
            for (const auto callee : graph[node].calls) {
                if (warm_.has(callee) && !graph[callee].links->is_test) visit(callee);
            }
            if (const auto called = called_.find(node); called != called_.end())
                std::ranges::for_each(called->second, visit);
            if (const auto native = native_after_.find(node); native != native_after_.end())
                found.append_range(native->second);
        }
        return found;
    }

    void learn(const std::vector<Entered>& entered, const Nodes& uses) {
        auto& graph = *graph_;
        // A callback that the case itself has supplied is found through the code that supplies it.
        visited_.clear();
        Nodes native;
        for (const auto node : uses) {
            if (graph.is_source(node)) continue;
            native.push_back(node);
            for (const auto callee : graph[node].calls) visited_.add(callee);
        }
        for (const auto& each : entered) {
            for (const auto [caller, callee] :
                 std::views::cartesian_product(graph.at(each.caller), graph.at(each.function))) {
                if (!visited_.has(callee) && !graph[caller].links->is_called_for_all && !graph[callee].links->is_test)
                    add_call(caller, callee);
            }
        }
        for (const auto node : uses) {
            const auto& links = *graph[node].links;
            const bool keeps = !links.is_test && graph.is_source(node) && (links.may_remember || !links.stores.empty());
            // Which calls of an extension module a Python function made is not known.
            if (keeps && !native.empty()) native_after_[node].insert_range(native);
            if (!warm_.add(node) || !keeps) continue;
            for (const auto name : links.stores) keepers_[name].push_back(node);
        }
    }

    /// With very many callees, each case would inherit all before it. Sharing them is as safe, and far smaller.
    void add_call(Node caller, Node callee) {
        constexpr std::size_t most_callees = 256;
        auto& callees = called_[caller];
        if (callees.size() < most_callees) {
            callees.insert(callee);
        } else if (graph_->operator[](caller).links->may_remember && !callees.contains(callee)) {
            shared_->push_back(callee);
        }
    }

    Graph* graph_;
    Nodes* shared_;
    Marks warm_;    ///< Used by an earlier case.
    Marks counted_; ///< For the present case.
    Marks visited_;
    std::set<Node> lasting_;
    std::unordered_map<Digest, Nodes> keepers_;
    std::unordered_map<Node, std::set<Node>> called_; ///< In ways that the code does not show.
    std::unordered_map<Node, std::set<Node>> native_after_;
};

} // namespace

Reach find_reach(const std::vector<ReadTrace>& traces, const Observation& observation, const ProjectRoots& places) {
    Graph graph(observation, places);
    Reach reach;
    auto shared = graph.always();
    for (const auto& trace : traces) {
        for (const auto& each : trace.shared) shared.append_range(graph.at(each.function));
        Process process(graph, shared);
        for (const auto& [position, entered] : trace.cases) {
            if (!position) continue;
            const auto [uses, inherits] = process.run(entered);
            reach.cases[*position].uses.append_range(uses);
            reach.cases[*position].inherits.append_range(inherits);
        }
    }

    Marks is_shared;
    reach.shared = with_needs(std::move(shared), graph, is_shared);
    std::unordered_map<Node, std::uint32_t> numbers;
    const auto number = [&](Nodes& nodes) {
        for (auto& node : nodes) {
            const auto [entry, is_new] = numbers.try_emplace(node, reach.pieces.size());
            if (is_new) {
                const auto& links = *graph[node].links;
                reach.reads_all_variables =
                    reach.reads_all_variables || (links.reads_all_variables && !links.is_called_for_all);
                reach.pieces.push_back(graph.piece(node));
            }
            node = entry->second;
        }
        sort_unique(nodes);
    };
    number(reach.shared);
    for (auto& [uses, inherits] : reach.cases | std::views::values) {
        for (auto* nodes : {&uses, &inherits}) {
            std::erase_if(*nodes, [&](Node node) { return is_shared.has(node); });
            number(*nodes);
        }
    }
    return reach;
}

} // namespace testd
