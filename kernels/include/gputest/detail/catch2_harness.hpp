// The harness, on Catch2 v3.
#pragma once

#include "gputest/detail/harness.hpp"

#include <catch2/catch_get_random_seed.hpp>
#include <catch2/catch_test_case_info.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>

#include <set>
#include <string>

namespace gputest::detail {

inline Catch::ResultDisposition::Flags catch2_disposition(severity how) {
    return how == severity::ends_case ? Catch::ResultDisposition::Normal : Catch::ResultDisposition::ContinueOnFailure;
}

inline void tell_catch2(Catch::ResultWas::OfType type, const char* file, int line, const char* message, severity how) {
    Catch::AssertionHandler handler("gputest", {file, static_cast<std::size_t>(line)}, {}, catch2_disposition(how));
    handler.handleMessage(type, std::string(message));
    handler.complete();
}

inline void fail_in_catch2(const char* file, int line, const char* message, severity how) {
    // Catch2 keeps the pointer, and the name of a file on the device is in a buffer of ours.
    static std::set<std::string> files;
    tell_catch2(Catch::ResultWas::ExplicitFailure, files.insert(file).first->c_str(), line, message, how);
}

inline void skip_in_catch2(const char* reason) {
    tell_catch2(Catch::ResultWas::ExplicitSkip, __FILE__, __LINE__, reason, severity::ends_case);
}

GPUTEST_SHARED inline const Catch::TestCaseInfo* catch2_case = nullptr;

inline void describe_catch2_case(word_sink add, void* name, void* arguments) {
    const auto full_name = catch2_case != nullptr ? catch2_case->name : "";
    add(name, full_name.c_str());
    std::string spec = "\"";
    for (const char letter : full_name) {
        if (std::strchr("\\\",[]", letter) != nullptr) spec += '\\';
        spec += letter;
    }
    for (const auto& word : {spec + "\"", std::string("--rng-seed"), std::to_string(Catch::getSeed())}) {
        add(arguments, word.c_str());
    }
}

inline constexpr framework catch2_framework{fail_in_catch2, skip_in_catch2, describe_catch2_case};

class catch2_listener final : public Catch::EventListenerBase {
public:
    using EventListenerBase::EventListenerBase;

    static std::string getDescription() { return "Reports the failed checks of kernels"; } // NOLINT(*identifier-naming)

    void testCaseStarting(const Catch::TestCaseInfo& info) override {
        catch2_case = &info;
        begin_case(catch2_framework);
    }

    void sectionStarting(const Catch::SectionInfo& /*info*/) override { ++depth_; }

    // This is the last moment at which reporters take an assertion: each still has the case's own section open.
    void sectionEnded(const Catch::SectionStats& stats) override {
        if (--depth_ > 0 || dying_) return;
        failures_ = 0;
        settle();
        // Reporters see these counts after this listener, and the JUnit reporter leaves out a section with no
        // assertion.
        const_cast<Catch::SectionStats&>(stats).assertions.failed += failures_;
    }

    void assertionEnded(const Catch::AssertionStats& stats) override {
        failures_ += stats.assertionResult.isOk() ? 0 : 1;
    }

    void fatalErrorEncountered(Catch::StringRef /*error*/) override { dying_ = true; }
    void testRunEnded(const Catch::TestRunStats& /*stats*/) override { harness.active = nullptr; }

private:
    int depth_ = 0;
    unsigned failures_ = 0;
    bool dying_ = false;
};

GPUTEST_SHARED inline const Catch::ListenerRegistrar<catch2_listener> catch2_connected("gputest");

} // namespace gputest::detail
