// The parameters of the questions about history.
#pragma once

#include "client/query.hpp"
#include "store/history.hpp"

namespace testd {

inline Query within(Scope& scope, Query others) {
    others.insert(others.end(), {field("project", "NAME", "Only runs of this project", scope.project),
                                 field("branch", "NAME", "Only runs of this branch", scope.branch),
                                 field("gpu", "MODEL", "Only runs on this model of GPU, by its full name", scope.gpu)});
    return others;
}

inline Query query_of(CaseQuery& query) {
    return within(query.scope,
                  {field("name", "GLOB", "The case's full name, or a glob", query.name).needed(),
                   field("suite", "NAME", "Its suite, if several have such a case", query.suite),
                   field("around", "RUN", "The outcomes around this run, and not the latest", query.around),
                   limit_field(query.limit), cursor_field(query.cursor)});
}

inline Query query_of(HealthQuery& query) {
    return within(query.scope, {field("runs", "N", "Look at this many of the latest runs", query.runs),
                                limit_field(query.limit), cursor_field(query.cursor)});
}

inline Query query_of(SeriesQuery& query) {
    return within(query.scope, {field("name", "GLOB", "The benchmark's full name, or a glob", query.name),
                                field("suite", "NAME", "Only benchmarks of this suite", query.suite),
                                limit_field(query.limit), cursor_field(query.cursor)});
}

inline Query query_of(ChangesQuery& query) {
    return {
        field("candidate", "RUN", "The later run", query.run).needed(),
        field("base", "RUN", "The earlier run. The default is the nearest that covers the candidate", query.base),
        field("or_none", "", "If no run can be the base, answer with the base 0, and not with an error", query.or_none),
        limit_field(query.limit), cursor_field(query.cursor)};
}

inline Query query_of(ComparisonQuery& query) {
    return {field("candidate", "RUN", "The later run", query.candidate).needed(),
            field("base", "RUN", "The earlier run", query.base).needed(),
            field("min_effect", "SHARE", "The least slowdown that counts, as a share", query.min_effect),
            field("filters", "GLOBS", "Only cases whose names fit one of these globs, one a line", query.filters)};
}

inline Query query_of(TimesQuery& query) {
    return {field("project", "NAME", "Only runs of this project", query.project),
            field("gpu", "MODEL", "The model of GPU, by its full name. The default is hosts with none", query.gpu),
            field("except", "RUN", "A run to leave out", query.except)};
}

} // namespace testd
