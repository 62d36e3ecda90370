// Untrusted bytes as text, and logs of any length.

#include "model/text.hpp"

#include "host/log_splitter.hpp"
#include "model/error.hpp"
#include "model/pattern.hpp"

#include <fnmatch.h>
#include <gtest/gtest.h>

#include <random>

namespace testd {
namespace {

std::string random_text(std::mt19937& random, std::string_view letters, std::size_t max_size) {
    std::string text(random() % (max_size + 1), ' ');
    for (auto& letter : text) letter = letters[random() % letters.size()];
    return text;
}

std::string output_of_bash(const std::string& script) {
    const auto input = make_memory_file(script);
    const auto output = make_memory_file("");
    const auto command = fmt::format("bash /proc/{0}/fd/{1} >/proc/{0}/fd/{2}", getpid(), input.get(), output.get());
    EXPECT_EQ(std::system(command.c_str()), 0); // NOLINT(*command-processor,cert-env33-c)
    return read_all(output);
}

TEST(Printable, KeepsTextAndEscapesTheRest) {
    EXPECT_EQ(printable("a\tb\né 漢 😀"), "a\tb\né 漢 😀");
    EXPECT_EQ(printable_line("a\nb"), "a\\x0ab");
    EXPECT_EQ(printable("\033[2J\r\x7f"), "\\x1b[2J\\x0d\\x7f");
    EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b") << "a C1 control";
    EXPECT_EQ(printable("\xc0\xaf"), "\\xc0\\xaf") << "an overlong form";
    EXPECT_EQ(printable("\xed\xa0\x80"), "\\xed\\xa0\\x80") << "a surrogate";
    EXPECT_EQ(printable("\xef\xbf\xbf"), "\\xef\\xbf\\xbf") << "not allowed in XML";
    EXPECT_EQ(printable("\xe6\xbc"), "\\xe6\\xbc") << "cut short";
}

TEST(LastLines, KeepTheirIndentation) {
    EXPECT_EQ(last_lines("a\n  b\n  c \n\n", 2), "  b\n  c");
    EXPECT_EQ(last_lines("\n  a\n", 5), "  a");
    EXPECT_EQ(last_lines(" \n", 1), "");
}

TEST(LiesIn, GoesByWholeParts) {
    for (const char* folder : {"/", "/a", "/a/", "/a/b"}) EXPECT_TRUE(lies_in("/a/b", folder)) << folder;
    for (const char* folder : {"", "a", "/a/b/c", "/a/bc"}) EXPECT_FALSE(lies_in("/a/b", folder)) << folder;
    EXPECT_FALSE(lies_in("/ab", "/a"));
    EXPECT_FALSE(lies_in("a", "/"));
    EXPECT_FALSE(lies_in("", "/"));
}

TEST(InterpreterOf, ReadsTheFirstLineOfAScript) {
    using Words = std::vector<std::string>;
    EXPECT_EQ(interpreter_of("#! /usr/bin/env \tpython3\r\nimport os"), (Words{"/usr/bin/env", "python3"}));
    EXPECT_EQ(interpreter_of("#!\n/bin/sh"), Words{});
    EXPECT_EQ(interpreter_of("# /bin/sh"), Words{});
}

TEST(ShellQuote, AShellReadsBackEveryWord) {
    std::mt19937 random(1);
    std::string script = "printf '%s|'";
    std::string expected;
    for (int count = 0; count < 500; ++count) {
        const auto word = random_text(random, "ab1 '\"\\$`!*?[];&\n\t\033\xff~#", 8);
        script += " " + shell_quote(word);
        expected += word + "|";
    }
    EXPECT_EQ(output_of_bash(script), expected);
}

TEST(ShellWords, AreThoseOfAShell) {
    std::mt19937 random(3);
    std::string script = "printf '%s|'";
    std::string found;
    int refused = 0;
    for (int count = 0; count < 500; ++count) {
        const auto command = random_text(random, "ab \t'\"\\", 10) + "z";
        try {
            for (const auto& word : shell_words(command)) found += word + "|";
            script += " " + command;
        } catch (const UsageError&) {
            ++refused;
        }
    }
    EXPECT_EQ(found, output_of_bash(script));
    EXPECT_LT(refused, 400);
    EXPECT_THROW(shell_words("mpiexec -x 'A=b"), UsageError);
    EXPECT_EQ(shell_words(" $HOME * "), (std::vector<std::string>{"$HOME", "*"}));
}

TEST(Glob, OneMadeForANameMatchesThatNameAlone) {
    std::mt19937 random(2);
    for (int count = 0; count < 5000; ++count) {
        const auto name = random_text(random, "a*?[]\\!", 4);
        const auto other = random_text(random, "a*?[]!", 4);
        EXPECT_TRUE(matches_any({glob_for(name)}, name)) << name;
        EXPECT_EQ(matches_any({glob_for(name)}, other), other == name) << name << " " << other;
        if (fnmatch(name.c_str(), other.c_str(), 0) == 0) {
            EXPECT_TRUE(matches_any({name}, other)) << name << " " << other;
        }
    }
}

TEST(LastLines, AreTheLastOnes) {
    EXPECT_EQ(last_lines("a\nb\nc\n\n", 2), "b\nc");
    EXPECT_EQ(last_lines("a\nb", 5), "a\nb");
    EXPECT_EQ(last_lines("", 1), "");
}

TEST(LogSplitter, PartsDoNotDependOnHowTheOutputArrives) {
    constexpr std::size_t half = 16;
    const std::string cut = "aab!";
    std::mt19937 random(3);
    for (int round = 0; round < 2000; ++round) {
        std::vector<std::string> parts(1 + (random() % 4));
        std::string output;
        for (auto& part : parts) {
            part = random_text(random, "ab", 100);
            output += part + (&part == &parts.back() ? "" : cut);
        }
        LogSplitter splitter(cut, half);
        for (std::string_view rest = output; !rest.empty();) {
            const auto piece = rest.substr(0, 1 + (random() % 20));
            splitter.append(piece);
            rest.remove_prefix(piece.size());
        }
        for (auto& part : parts) {
            const auto omitted = part.size() - std::min(part.size(), 2 * half);
            if (omitted > 0) part.replace(half, omitted, "\n[... " + std::to_string(omitted) + " bytes omitted ...]\n");
            ASSERT_EQ(&part == &parts.back() ? splitter.take_rest() : splitter.take_part(), part);
        }
    }
}

TEST(Pattern, FollowsTheDialectOfCMake) {
    EXPECT_TRUE(Pattern(R"(\[  SKIPPED \])").found_in("a [  SKIPPED ] b"));
    EXPECT_TRUE(Pattern(R"(^a{2}\d$)").found_in("a{2}d"));
    EXPECT_TRUE(Pattern(R"([]\{]+$)").found_in("]\\{"));
    EXPECT_TRUE(Pattern("one.*two").found_in("one\ntwo"));
    EXPECT_TRUE(Pattern("after").found_in(std::string_view("\0after", 6)));
    EXPECT_FALSE(Pattern("^two").found_in("one\ntwo"));
    EXPECT_FALSE(Pattern("one$").found_in("one\ntwo"));
    EXPECT_TRUE(Pattern("none|^one").found_in("one\ntwo"));
    // In quadratic time this would outlast the test's limit.
    std::string lines;
    while (lines.size() < 8'000'000) lines += "Test 12 passed\n";
    EXPECT_FALSE(Pattern("Test.*FAILED").found_in(lines));
    EXPECT_THROW(Pattern("[a"), UsageError);
}

} // namespace
} // namespace testd
