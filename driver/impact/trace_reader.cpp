#include "impact/trace_reader.hpp"

#include "impact/bytes.hpp"

#include <set>

namespace testd {
namespace {

using trace::Kind;

/// Returns whether it got to the end.
bool for_each_entry(std::string_view bytes, const auto& visit) {
    while (!bytes.empty()) {
        const auto entry = number_at<trace::Entry>(bytes, 0);
        if (entry.size < sizeof entry || entry.size > bytes.size()) return false;
        visit(entry, bytes.substr(sizeof entry, entry.size - sizeof entry));
        bytes.remove_prefix(entry.size);
    }
    return true;
}

/// Drops what git did between the start of the program that says so and its note.
void set_git_aside(std::vector<Note>& notes) {
    const auto last = std::ranges::find(notes, Kind::git_aside, [](const Note& note) { return note.entry.kind; });
    if (last == notes.end()) return;
    const auto process_of = [](const Note& note) { return note.entry.process; };
    std::set<std::uint32_t> gits;
    for (const auto& note : std::ranges::subrange(std::ranges::find(notes, last->entry.process, process_of), last)) {
        if (note.entry.kind == Kind::object && note.text.ends_with("/git")) gits.insert(note.entry.process);
    }
    std::erase_if(notes, [&](const Note& note) { return gits.contains(note.entry.process); });
}

} // namespace

ReadTrace read_trace(const ChildTrace& trace) {
    std::set<std::uint32_t> survivors;
    ReadTrace read;
    read.is_whole = !trace.is_lost && for_each_entry(trace.entries, [&](const trace::Entry& entry, std::string_view) {
        if (entry.kind == Kind::outlived) survivors.insert(entry.process);
    });
    bool is_in_case = false;
    for_each_entry(trace.entries, [&](const trace::Entry& entry, std::string_view rest) {
        if (entry.kind >= Kind::look) {
            ByteReader reader{rest};
            const auto time = reader.fixed<std::int64_t>();
            read.notes.push_back({entry, time, reader.rest.substr(0, reader.rest.find_last_not_of('\0') + 1)});
        } else if (entry.kind == Kind::entered) {
            const bool is_shared =
                !is_in_case || (entry.flags & trace::for_all_cases) != 0 || survivors.contains(entry.process);
            (is_shared ? read.shared : read.cases.back().entered)
                .push_back({entry.first, entry.second, (entry.flags & trace::for_later_cases) != 0});
        } else if (entry.kind == Kind::case_start) {
            const auto number = read.cases.size();
            read.cases.push_back({number < trace.cases.size() ? trace.cases[number] : std::nullopt});
        }
        if (entry.kind == Kind::outside) is_in_case = false;
        // What a case that is not known has entered may matter to any.
        if (entry.kind == Kind::case_start || entry.kind == Kind::case_resumed)
            is_in_case = !read.cases.empty() && read.cases.back().position;
    });
    set_git_aside(read.notes);
    return read;
}

} // namespace testd
