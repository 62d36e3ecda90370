#include "impact/observation.hpp"

#include "frameworks/executable.hpp"
#include "impact/suite_paths.hpp"
#include "model/text.hpp"
#include "probe/protocol.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <unordered_set>

namespace testd {
namespace {

namespace fs = std::filesystem;
using trace::Kind;
using trace::Type;

std::string real_path(const std::string& path) {
    std::error_code ignored;
    return fs::canonical(path, ignored);
}

std::vector<std::string_view> dynamic_symbols(const ElfImage& image) {
    const auto& table = image.find(SHT_DYNSYM);
    const auto name = [&](const Elf64_Sym& symbol) { return string_at(image.linked(table), symbol.st_name); };
    return image.entries<Elf64_Sym>(table) | std::views::transform(name) | std::ranges::to<std::vector>();
}

/// Each as the id of its place 0.
std::unordered_set<std::uint64_t> files_entered(const std::vector<ReadTrace>& traces) {
    std::unordered_set<std::uint64_t> files;
    const auto add = [&](const std::vector<Entered>& entered) {
        for (const auto& each : entered) files.insert(each.function - static_cast<std::uint32_t>(each.function));
    };
    for (const auto& trace : traces) {
        add(trace.shared);
        for (const auto& each : trace.cases) add(each.entered);
    }
    return files;
}

class Observer {
public:
    explicit Observer(Inputs& inputs) : inputs_(&inputs), places_(&inputs.places()), paths_(inputs) {
        for (const auto* name : {"LD_LIBRARY_PATH", "LD_PRELOAD"}) add_now(Fact::Kind::variable, name);
        add_now(Fact::Kind::content, "/etc/ld.so.cache");
        for (const auto folder : split(inputs_->variable("LD_LIBRARY_PATH"), ':')) library_path_.emplace_back(folder);
    }

    Observation observe(const std::vector<ReadTrace>& traces, const std::set<std::string>& programs) {
        std::vector notes(std::from_range, traces | std::views::transform(&ReadTrace::notes) | std::views::join);
        std::ranges::stable_sort(notes, {}, &Note::time);
        for (const auto& note : notes) survey(note);
        read_ahead(notes);
        outline_code(files_entered(traces));
        for (const auto& note : notes) take(note);
        for (const auto& program : programs) take_started(program);
        if (loaded_.empty()) obstruct("its program does not load libraries, so it cannot be followed");
        for (const auto& name : sought_) {
            for (const auto& folder : own_library_path_) add_if_absent(folder, name);
            for (const auto& folder : library_path_) add_if_absent(folder, name);
        }
        for (const auto& path : written_) {
            if (std::error_code ignored; fs::exists(path, ignored)) result_.outputs.push_back(places_->portable(path));
        }
        return std::move(result_);
    }

private:
    [[nodiscard]] std::string shown(const std::string& path) const { return places_->shown(places_->portable(path)); }

    void obstruct(std::string reason) {
        if (result_.obstacle.empty()) result_.obstacle = std::move(reason);
    }

    /// What the notes after it are judged by.
    void survey(const Note& note) {
        const auto kind = note.entry.kind;
        if (kind == Kind::interpreter) interpreters_.insert(note.entry.process);
        if (kind == Kind::listen) own_addresses_.insert(note.text);
        if (kind == Kind::code) code_.emplace(note.text, note.entry.second);
        if (kind == Kind::program) programs_.insert(note.text);
        if (kind == Kind::object || (kind == Kind::code && !note.text.ends_with(".py"))) loaded_.emplace(note.text);
    }

    void read_ahead(const std::vector<Note>& notes) {
        std::set<std::string> paths;
        auto at_the_end = paths_;
        for (const auto& [entry, time, text] : notes) {
            if (entry.kind == Kind::make) at_the_end.add_made(std::string(text));
            const bool is_read = entry.kind == Kind::read || entry.kind == Kind::program || entry.kind == Kind::object;
            if (is_read && trace::type_of(entry.first) == Type::file) paths.emplace(text);
        }
        std::erase_if(paths, [&](const std::string& path) { return !at_the_end.is_input(path); });
        inputs_->read_ahead({std::from_range, paths});
    }

    void outline_code(const std::unordered_set<std::uint64_t>& entered) {
        std::map<std::string, std::shared_ptr<Outline>> outlines;
        std::vector<std::string> unknown;
        for (const auto& path : code_ | std::views::keys) {
            if (!entered.contains(trace::function_id(path, 0))) outlines[path] = inputs_->recall_rest(path);
            if (!outlines[path]) unknown.push_back(path);
        }
        for (const auto& [path, outline] : std::views::zip(unknown, inputs_->outlines(unknown)))
            outlines[path] = outline;
        for (const auto& [path, outline] : outlines) {
            const auto file = inputs_->content(path);
            if (!outline || !file || file->raw_stamp != code_.at(path)) {
                code_.erase(path);
                continue;
            }
            result_.files.push_back({places_->portable(path), file->digest, file->stamp, outline->rest()});
            result_.outlines.push_back(outline);
        }
    }

    void take_file_note(const Note& note) {
        const auto given = normal_path(note.text);
        const auto path = paths_.through_links(given);
        if (!paths_.is_input(path)) return;
        auto entry = note.entry;
        // A look at "link/." finds a folder, and one at "link" also finds where it leads.
        const bool is_respelt_folder = given != note.text && trace::type_of(entry.first) == Type::folder;
        if (struct stat status{}; (path != given || is_respelt_folder) && entry.kind != Kind::list)
            entry.first = trace::state_of(path.c_str(), status);
        take_path(entry, path);
    }

    void take(const Note& note) {
        const auto kind = note.entry.kind;
        if (kind <= Kind::code && kind != Kind::link) {
            take_file_note(note);
        } else if (kind == Kind::link) {
            paths_.add_link(string_at(note.text, 0), string_at(note.text, note.text.find('\0') + 1));
        } else if (kind == Kind::library) {
            sought_.emplace(note.text);
        } else if (kind == Kind::variable) {
            add_now(Fact::Kind::variable, std::string(note.text));
        } else if (kind == Kind::connect || kind == Kind::refused) {
            take_connection(note.text, kind == Kind::refused);
        } else if (kind == Kind::obstacle) {
            obstruct("it " + std::string(note.text));
        }
        result_.reads_all_variables = result_.reads_all_variables || kind == Kind::all_variables;
        result_.has_steady_list = result_.has_steady_list && kind != Kind::unsteady_list;
    }

    void take_connection(std::string_view address, bool was_refused) {
        const auto name = address.substr(address.find(' ') + 1);
        // Port 0 is where GoogleTest streams to the probe.
        const bool is_ours = address == "port 0" || (name.size() == probe::word_size && !name.contains('/'));
        const bool is_drivers = name.contains("nvidia") || name.contains("cuda-");
        if (own_addresses_.contains(address) || is_ours || is_drivers) return;
        if (address.empty()) {
            obstruct("it reaches the network");
        } else if (was_refused) {
            // MPI libraries try the X display in this way.
            add({Fact::Kind::listener, std::string(address), 0});
        } else {
            obstruct(fmt::format("it connects to {}, which it did not open", address));
        }
    }

    void take_path(const trace::Entry& entry, const std::string& path) {
        const auto type = trace::type_of(entry.first);
        const bool is_reported = (entry.flags & trace::by_interpreter) != 0 && interpreters_.contains(entry.process);
        if (entry.kind == Kind::make || entry.kind == Kind::write) {
            written_.insert(path);
            if (entry.kind == Kind::make) paths_.add_made(path);
            const auto folder = fs::path(path).parent_path().string();
            if (!holds_project(folder)) add_now(Fact::Kind::state, folder);
        } else if (entry.kind == Kind::list) {
            add({is_reported ? Fact::Kind::listed : Fact::Kind::names, path, entry.first});
            if (is_reported) add({Fact::Kind::modules, path, entry.second});
        } else if (type == Type::other && entry.kind == Kind::read) {
            obstruct(fmt::format("it reads `{}`, which is no file", shown(path)));
        } else if (type != Type::file) {
            if (type != Type::folder || !holds_project(path)) add({Fact::Kind::state, path, entry.first});
        } else {
            take_file(entry, path, is_reported);
        }
    }

    /// The folders above the project differ from checkout to checkout.
    [[nodiscard]] bool holds_project(const std::string& folder) const {
        return folder == "/" ||
               std::ranges::any_of(places_->roots(), [&](auto& root) { return lies_in(root, folder); });
    }

    void take_file(const trace::Entry& entry, const std::string& path, bool is_reported) {
        const auto kind = entry.kind;
        const bool is_source = path.ends_with(".py");
        const bool may_be_code = is_source ? ProjectRoots::is_inside(places_->portable(path)) : kind != Kind::read;
        const auto real = may_be_code ? real_path(path) : path;
        // The plugin says so when Python reads a source file for any other reason than to run it.
        const bool is_outlined = may_be_code && code_.contains(real) && kind != Kind::object &&
                                 (!is_source || is_reported || kind == Kind::code);
        if (is_outlined || (kind == Kind::look && loaded_.contains(real))) {
            if (real != path) add_now(Fact::Kind::target, path);
        } else if (kind == Kind::look && !is_source) {
            add({Fact::Kind::state, path, entry.first});
        } else {
            // Python may look at a source file, and then load what it compiled from it before.
            add_content(path, entry.second);
        }
        if (kind == Kind::program) check_program(path);
        if ((kind == Kind::object || kind == Kind::code) && !is_source) take_object(entry, path, is_outlined);
    }

    void take_object(const trace::Entry& entry, const std::string& path, bool is_outlined) {
        const bool is_opaque =
            !is_outlined && (programs_.contains(path) || ProjectRoots::is_inside(places_->portable(path)));
        const bool takes_environment = is_opaque && !interpreters_.contains(entry.process);
        if (!seen_.insert(digest_of(path, 10 + (is_opaque ? 1 : 0) + (takes_environment ? 1 : 0))).second) return;
        const MappedFile file(path);
        const ElfImage image(file.bytes);
        const bool may_launch = is_opaque && !path.contains("-packages/");
        for (const auto name :
             takes_environment || may_launch ? dynamic_symbols(image) : std::vector<std::string_view>{}) {
            if (takes_environment && (name == "environ" || name == "__environ")) result_.reads_all_variables = true;
            if (may_launch) result_.of_others.needs_named.push_back(kernel_name(name));
        }
        if (std::ranges::contains(image.sections(), ".go.buildinfo", [&](auto& each) { return image.name(each); }))
            obstruct(fmt::format("`{}` is written in Go, which cannot be followed", shown(path)));
        take_search_path(path, image);
    }

    /// A library that appears earlier on the search path would be loaded in the place of another.
    void take_search_path(const std::string& path, const ElfImage& image) {
        const auto& dynamic = image.find(SHT_DYNAMIC);
        auto folders = library_path_;
        std::vector<std::string_view> needed;
        for (const auto& each : image.entries<Elf64_Dyn>(dynamic)) {
            const auto text = string_at(image.linked(dynamic), each.d_un.d_val); // NOLINT(*-union-access)
            if (each.d_tag == DT_NEEDED) needed.push_back(text);
            if (each.d_tag != DT_RPATH && each.d_tag != DT_RUNPATH) continue;
            for (const auto folder : split(text, ':')) {
                const auto rest = folder.substr(std::min(folder.find('/'), folder.size()));
                folders.push_back(folder.starts_with('$') ? fs::path(path).parent_path().concat(rest) : folder);
                if (ProjectRoots::is_inside(places_->portable(path))) own_library_path_.insert(folders.back());
            }
        }
        for (const auto& [folder, name] : std::views::cartesian_product(folders, needed)) add_if_absent(folder, name);
    }

    void check_program(const std::string& path) {
        if (!seen_.insert(digest_of(path, 3)).second) return;
        const MappedFile file(path);
        const auto interpreter = interpreter_of(file.bytes);
        const auto& program = interpreter.empty() ? path : interpreter.front();
        if (!interpreter.empty()) add_now(Fact::Kind::target, program);
        if (!Executable(program).takes_preload())
            obstruct(fmt::format("`{}` is static or changes its user, so it cannot be followed", shown(program)));
    }

    void take_started(const std::string& name) {
        const auto path = name.contains('/') ? name : find_program(name, inputs_->variable("PATH")).value_or("");
        if (path.empty()) return;
        check_program(path);
        add_now(Fact::Kind::target, path);
        if (name.contains('/')) return;
        add_now(Fact::Kind::variable, "PATH");
        for (const auto folder : split(inputs_->variable("PATH"), ':')) add_if_absent(folder, name);
    }

    void add_if_absent(std::string_view folder, std::string_view name) {
        const auto path = fmt::format("{}/{}", folder, name);
        if (!folder.starts_with('/') || !seen_.insert(digest_of(path, 4)).second) return;
        if (access(path.c_str(), F_OK) != 0) add({Fact::Kind::state, normal_path(path), 0});
    }

    void add_content(const std::string& path, std::uint64_t stamp_then) {
        if (!seen_.insert(digest_of(path, stamp_then)).second) return;
        const auto file = inputs_->content(path);
        struct stat status{};
        if (file && file->raw_stamp == stamp_then) {
            add({Fact::Kind::content, path, file->digest, file->stamp});
        } else if (const auto state = trace::state_of(path.c_str(), status); trace::stamp_of(status) == stamp_then) {
            // It may not be read.
            add({Fact::Kind::state, path, state});
        } else {
            obstruct(fmt::format("`{}`, which it reads, changed while it ran", shown(path)));
        }
    }

    void add_now(Fact::Kind kind, const std::string& name) {
        if (seen_.insert(digest_of(name, digest_of(std::to_underlying(kind), 5))).second)
            result_.facts.push_back(inputs_->now({kind, places_->portable(name)}));
    }

    void add(Fact fact) {
        fact.name = places_->portable(fact.name);
        if (seen_.insert(digest_of(fact.name, digest_of(std::to_underlying(fact.kind), fact.value))).second)
            result_.facts.push_back(std::move(fact));
    }

    Inputs* inputs_;
    const ProjectRoots* places_;
    SuitePaths paths_;
    Observation result_;
    std::unordered_set<Digest> seen_; ///< What has been dealt with.
    std::vector<std::string> library_path_;
    std::set<std::string> own_library_path_;
    std::set<std::string> sought_; ///< The libraries that were asked for by name.
    std::set<std::uint32_t> interpreters_;
    std::set<std::string_view> own_addresses_;
    std::set<std::string_view> programs_;
    std::set<std::string> loaded_;
    std::map<std::string, std::uint64_t> code_; ///< With its stamp as it was seen.
    std::set<std::string> written_;
};

} // namespace

Observation observe(const std::vector<ReadTrace>& traces, const std::set<std::string>& programs, Inputs& inputs) {
    return Observer(inputs).observe(traces, programs);
}

void add_all_variables(Observation& observation, const std::vector<std::string>& words, Inputs& inputs) {
    // A variable of the job counts only where a script of the project names it.
    constexpr std::uintmax_t longest_script = 1U << 20U;
    auto text = words | std::views::join_with(' ') | std::ranges::to<std::string>();
    const auto add_text = [&](const std::string& name) {
        const auto path = inputs.places().local(name);
        if (std::error_code ignored; ProjectRoots::is_inside(name) && fs::file_size(path, ignored) <= longest_script)
            text += read_file(path);
    };
    for (const auto& fact : observation.facts) {
        if (fact.kind == Fact::Kind::content) add_text(fact.name);
    }
    for (const auto& file : observation.files) {
        if (file.path.ends_with(".py")) add_text(file.path);
    }
    std::set<std::string> names(std::from_range, inputs.environment() | std::views::keys);
    std::erase_if(names, is_job_variable);
    for (const auto word : words_in(text)) {
        if (word.size() > 1 && is_job_variable(word)) names.emplace(word);
    }
    for (const auto& name : names) observation.facts.push_back(inputs.now({Fact::Kind::variable, name}));
    observation.facts.push_back(inputs.now({Fact::Kind::variable_names}));
}

} // namespace testd
