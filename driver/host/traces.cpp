#include "host/traces.hpp"

#include <ranges>

namespace testd {
namespace {

Fd make_trace_file(const SuiteTraces& traces) {
    trace::Header header{};
    for (const auto& [root, folder] : std::views::zip(traces.roots, header.roots))
        root.copy(folder.data(), folder.size() - 1);
    auto file = make_memory_file({reinterpret_cast<const char*>(&header), sizeof header});
    if (ftruncate(file.get(), trace::capacity) != 0) throw_errno("make a trace");
    return file;
}

} // namespace

OpenTrace::OpenTrace(SuiteTraces& traces) : traces_(&traces), file_(make_trace_file(traces)) {}

OpenTrace::~OpenTrace() {
    trace::Header header{};
    trace_.is_lost = pread(file_.get(), &header, sizeof header, 0) != sizeof header || header.lost != 0;
    trace_.entries.resize(trace_.is_lost ? 0 : std::min<std::size_t>(header.used, trace::capacity));
    const auto size = pread(file_.get(), trace_.entries.data(), trace_.entries.size(), sizeof header);
    trace_.is_lost = trace_.is_lost || std::cmp_not_equal(size, trace_.entries.size());
    traces_->children.push_back(std::move(trace_));
}

} // namespace testd
