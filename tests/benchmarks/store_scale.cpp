// Fills a store through the product's own recorder, and times its writes and queries.
//
//   store_scale fill FILE [RUNS [CASES]]     failures, flakes, skips, and 1,000 measurements a run
//   store_scale passes FILE [RUNS [CASES]]   passing results alone, for their size
//   store_scale query FILE                   each query with its JSON: alone, and then while runs are being added

#include "store/history.hpp"
#include "store/recorder.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <random>

namespace testd {
namespace {

constexpr std::size_t suite_count = 50;
constexpr std::size_t lanes = 4;
constexpr std::size_t benchmark_count = 200;
constexpr const char* project = "kernels";

std::string case_name(std::size_t number) { return fmt::format("SegmentedRadixSort/{}.Keys{}", number % 16, number); }

std::string hash_of(std::size_t number) { return fmt::format("{:016x}{:024x}", std::mt19937_64(number)(), number); }

bool is_on_topic(std::size_t number) { return number % 5 == 2; }

/// Each run has a commit of its own. A topic leaves main, and has four.
std::vector<Commit> ancestry(std::size_t number) {
    std::vector<Commit> commits;
    while (number > 0 && commits.size() < ancestry_depth) {
        auto& commit = commits.emplace_back(hash_of(number), Timestamp(std::chrono::hours(number)));
        number -= is_on_topic(number) && number % 20 > 5 ? 5 : 1 + static_cast<std::size_t>(is_on_topic(number - 1));
        if (number > 0) commit.parents.push_back(hash_of(number));
    }
    return commits;
}

/// Makes the events of one run. Its number seeds it.
class MadeRun {
public:
    MadeRun(std::size_t number, std::size_t cases, bool mixed)
        : number_(number), cases_(cases), mixed_(mixed), random_(number) {}

    std::vector<Event> events() {
        Plan plan;
        for (std::size_t index = 0; index < cases_; ++index) {
            if (plan.suites.size() <= suite_of(index))
                plan.suites.push_back({.suite = {.name = fmt::format("suite_{}", suite_of(index))}});
            plan.suites.back().cases.push_back({.name = case_name(index)});
        }
        const Gpu gpu{"GPU-0", number_ % 4 == 3 ? "NVIDIA A100-SXM4-80GB" : "NVIDIA H100 80GB HBM3",
                      std::uint64_t{80} << 30U};
        std::vector<Event> events{
            Provenance{.host = "runner",
                       .gpus = {gpu},
                       .driver = "580.65",
                       .commit = hash_of(number_),
                       .branch = is_on_topic(number_) ? fmt::format("topic-{}", number_ / 20) : "main",
                       .commits = ancestry(number_)},
            std::move(plan)};
        // Each lane has a quarter of the cases, and their results interleave.
        const auto share = (cases_ + lanes - 1) / lanes;
        for (std::size_t turn = 0; turn < share * lanes; ++turn) {
            if (const auto index = (turn % lanes * share) + (turn / lanes); index < cases_)
                events.emplace_back(result(index, turn % lanes));
        }
        for (std::size_t child = 0; mixed_ && child < suite_count * lanes; ++child)
            events.emplace_back(
                ChildLife{.child = child, .suite = "suite", .device = 0, .ended = clocks_.at(child % lanes)});
        return events;
    }

    [[nodiscard]] Conclusion conclusion() const {
        return {failed_ ? RunStatus::failed : RunStatus::passed, failed_ ? 1 : 0};
    }

private:
    [[nodiscard]] std::size_t suite_of(std::size_t index) const { return index * suite_count / cases_; }
    double noise(double deviation) { return std::lognormal_distribution(0.0, deviation)(random_); }

    CaseResult result(std::size_t index, std::size_t lane) {
        const double usual_s = 1e-4 * std::pow(1.01, static_cast<double>(index * 7919 % 900));
        Attempt attempt{.status = Status::passed,
                        .started = clocks_.at(lane),
                        .duration = from_seconds(usual_s * noise(0.1)),
                        .child = (suite_of(index) * lanes) + lane,
                        .device = 0,
                        .gpu_memory = (610 + (index % 200)) << 20U};
        clocks_.at(lane) += attempt.duration;
        if (mixed_ && index < benchmark_count) measure(index, attempt);
        if (mixed_ && index >= benchmark_count) spoil(index, attempt);
        CaseResult made{.index = index, .status = attempt.status, .message = attempt.message, .attempts = {attempt}};
        if (!is_failure(made.status)) return made;
        failed_ = true;
        attempt.purpose = Purpose::alone;
        attempt.child = 1000 + index;
        attempt.started = std::exchange(clocks_.at(lane), clocks_.at(lane) + attempt.duration);
        if (index % 400 == 1)
            attempt = {.status = Status::passed,
                       .purpose = Purpose::alone,
                       .started = attempt.started,
                       .child = attempt.child};
        if (attempt.status == Status::passed) made.status = Status::flaky;
        made.attempts.push_back(std::move(attempt));
        return made;
    }

    void measure(std::size_t index, Attempt& attempt) {
        const double steps = number_ > 400 + (index * 3) ? 1.15 : 1;
        const double time = 2e-6 * std::pow(1.04, static_cast<double>(index)) * steps * noise(0.01);
        auto& headline =
            attempt.measurements.emplace_back(Measurement{"time", time, "s", time * 0.995, time * 1.005, true});
        for (int sample = 0; sample < 32; ++sample) headline.samples.push_back(static_cast<float>(time * noise(0.02)));
        for (const auto& [name, value, unit] : {std::tuple("bytes_per_second", 1e7 / time, "B/s"),
                                                {"spread", 0.02, "share"},
                                                {"samples", 32, "count"},
                                                {"sm_clock", 1.98e9, "Hz"}})
            attempt.measurements.push_back({name, value, unit, value, value});
    }

    /// One case in 100 skips, one in 200 fails one time in ten, and ten cases at a time are broken for ten runs.
    void spoil(std::size_t index, Attempt& attempt) {
        const bool broken = number_ % 20 >= 10 && index / 10 == (number_ / 20 * 37 % ((cases_ / 10) + 1));
        if (index % 100 == 50) {
            attempt.status = Status::skipped;
            attempt.message = fmt::format("needs {} GPUs", 2 + (index % 3));
        } else if (broken || (index % 200 == 1 && random_() % 10 == 0)) {
            attempt.status = Status::failed;
            attempt.message = fmt::format("Expected equality of keys[{0}] and sorted[{0}]", index);
            attempt.failures.add({"radix_sort.cu", static_cast<int>(index / 10), attempt.message});
            for (int line = 0; line < 40; ++line)
                attempt.log += fmt::format("pass {}: digit {} holds {} keys\n", line, line % 8, random_() % 4096);
        }
    }

    std::size_t number_;
    std::size_t cases_;
    bool mixed_;
    bool failed_ = false;
    std::mt19937_64 random_;
    std::array<Duration, lanes> clocks_{};
};

/// Returns the time from the run's creation to its end, which leaves out the making of its events.
Duration add_run(Store& store, std::size_t number, std::size_t cases, bool mixed) {
    MadeRun made(number, cases, mixed);
    auto events = made.events();
    const auto start = Clock::now();
    const auto id = store.create_run({.selection = {.targets = {"build"}},
                                      .filing = {.project = project, .tags = {number % 10 == 0 ? "nightly" : "push"}}});
    store.start_run(id);
    Recorder recorder(store, id, [] {});
    for (auto& event : events) recorder.add(std::move(event));
    recorder.close();
    store.finish_run(id, made.conclusion());
    return Clock::now() - start;
}

void fill(const std::string& path, std::size_t runs, std::size_t cases, bool mixed) {
    if (std::filesystem::exists(path)) throw std::runtime_error(path + " exists already");
    Duration spent{};
    {
        Store store(path);
        for (std::size_t number = 1; number <= runs; ++number) spent += add_run(store, number, cases, mixed);
    }
    const auto results = static_cast<double>(runs * cases);
    fmt::print("{} runs of {} cases: {:.0f} results a second, {:.1f} bytes a result\n", runs, cases,
               results / to_seconds(spent), static_cast<double>(std::filesystem::file_size(path)) / results);
}

/// Each takes a random number, and returns the size of its answer.
std::vector<std::pair<const char*, std::function<std::size_t(std::size_t)>>> queries(Store& store) {
    const auto latest = store.runs({.status = RunStatus::failed}).at(0);
    const auto run = [=](std::size_t random) {
        return 1 + static_cast<RunId>(random % static_cast<std::size_t>(latest.id));
    };
    const auto size = [](const auto& answer) { return encode(answer).size(); };
    const auto cases = [&store, size](const ResultQuery& query) {
        Page<CaseResult> page;
        for (auto& stored : store.results(query)) page.items.push_back(std::move(stored.result));
        return size(page);
    };
    const Scope scope{.project = project};
    return {
        {"runs", [=, &store](auto n) { return size(Page<Run>{store.runs({.before = run(n) + 1, .limit = 100})}); }},
        {"runs by tag",
         [=, &store](auto) {
             return size(Page<Run>{store.runs({.limit = 100, .project = project, .tag = "nightly"})});
         }},
        {"projects", [=, &store](auto) { return size(projects(store)); }},
        {"cases", [=](auto n) { return cases({.run = run(n), .after = n % latest.total, .limit = 100}); }},
        {"cases by status", [=](auto n) { return cases({.run = run(n), .status = Status::failed, .limit = 100}); }},
        {"measured cases", [=](auto n) { return cases({.run = run(n), .measured_only = true, .limit = 100}); }},
        {"one case", [=](auto n) { return cases({.run = run(n), .index = n % latest.total}); }},
        {"index of 10,000",
         [=, &store](auto n) {
             std::size_t bytes = 0;
             each_case(store, run(n), 0, 10'000, [&](const CaseRow& row) { bytes += row.name.size(); });
             return bytes;
         }},
        {"failures", [=, &store](auto n) { return size(marked_failures(store, run(n), 0, 100)); }},
        {"timeline", [=, &store](auto n) { return size(timeline(store, run(n))); }},
        {"history",
         [=, &store](auto n) {
             return size(
                 case_record(store, {.scope = scope, .name = case_name(n % latest.total), .limit = 100}).value());
         }},
        {"flakiest", [=, &store](auto) { return size(flakiest_cases(store, {scope})); }},
        {"slowest", [=, &store](auto) { return size(slowest_cases(store, {scope})); }},
        {"skips", [=, &store](auto) { return size(skips_by_reason(store, {scope})); }},
        {"changes", [=, &store](auto n) { return size(run_changes(store, {.run = run(n), .base = run(n / 1009)})); }},
        {"changes, usual base",
         [=, &store](auto n) { return size(run_changes(store, {.run = run(n), .or_none = true})); }},
        {"benchmarks", [=, &store](auto) { return size(benchmark_series(store, {scope})); }},
        {"series",
         [=, &store](auto n) {
             return size(benchmark_trend(store, {.scope = scope, .name = case_name(n % benchmark_count)}).value());
         }},
        {"series of 1,000",
         [=, &store](auto n) {
             return size(benchmark_trend(store, {.scope = scope, .name = case_name(n % benchmark_count), .limit = 1000})
                             .value());
         }},
    };
}

/// The queries take turns, so that none finds its own pages in the connection's cache.
void time_queries(Store& store, const char* title) {
    constexpr std::size_t rounds = 200;
    const auto all = queries(store);
    std::mt19937_64 random(store.runs({}).size());
    std::vector<std::vector<Duration>> times(all.size());
    std::vector<std::size_t> bytes(all.size());
    for (std::size_t turn = 0; turn < rounds * all.size(); ++turn) {
        const auto which = turn % all.size();
        const auto start = Clock::now();
        bytes[which] += all[which].second(random());
        times[which].push_back(Clock::now() - start);
    }
    fmt::print("{:20} {:>9} {:>9} {:>9}\n", title, "p50 ms", "p99 ms", "bytes");
    for (std::size_t which = 0; which < all.size(); ++which) {
        std::ranges::sort(times[which]);
        const auto ms = [&](std::size_t percent) {
            return 1000 * to_seconds(times[which][(rounds * percent / 100) - 1]);
        };
        fmt::print("{:20} {:9.2f} {:9.2f} {:9}\n", all[which].first, ms(50), ms(99), bytes[which] / rounds);
    }
}

void query(const std::string& path) {
    if (!std::filesystem::exists(path)) throw std::runtime_error("there is no store at " + path);
    Store store(path);
    time_queries(store, "alone");
    const auto latest = store.runs({}).at(0);
    const std::jthread writer([&](const std::stop_token& stop) {
        Store own(path);
        for (auto number = static_cast<std::size_t>(latest.id); !stop.stop_requested();)
            add_run(own, ++number, latest.total, true);
    });
    time_queries(store, "while writing");
}

} // namespace
} // namespace testd

int main(int argc, char** argv) try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    const auto number = [&](std::size_t at, std::size_t usual) {
        return at < words.size() ? std::stoul(words[at]) : usual;
    };
    if (words.size() >= 2 && (words[0] == "fill" || words[0] == "passes")) {
        testd::fill(words[1], number(2, 1000), number(3, 10'000), words[0] == "fill");
    } else if (words.size() == 2 && words[0] == "query") {
        testd::query(words[1]);
    } else {
        throw std::runtime_error("usage: store_scale fill|passes FILE [RUNS [CASES]], or store_scale query FILE");
    }
    return 0;
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    std::fputs("\n", stderr);
    return 2;
}
