// gpu-testd token

#include "cli/common.hpp"
#include "daemon/gate.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "process/random.hpp"
#include "report/table.hpp"
#include "report/terminal.hpp"
#include "store/service.hpp"

#include <fmt/ranges.h>

namespace testd {
namespace {

constexpr const char* about_tokens = R"(Scopes:
  read     runs, logs, history and metrics
  report   send runs that were made elsewhere, and join runs
  execute  submit and cancel runs. This is a shell on the daemon's host, and includes the other two

Tokens are kept in the daemon's store, so run this on its host. A change takes effect at once.

Examples:
  gpu-testd token create ci --scope execute
  gpu-testd token list
  gpu-testd token revoke ci)";

struct TokenOptions {
    std::string action;
    std::string name;
    std::vector<std::string> scopes;
};

void create(const Options& options, const TokenOptions& own) {
    constexpr std::size_t max_name = 64;
    const auto fits = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || std::string_view("-_.@").contains(static_cast<char>(letter));
    };
    if (own.name.size() > max_name || !std::ranges::all_of(own.name, fits) || own.name == own_token_name) {
        throw UsageError(fmt::format("a token's name has at most {} letters, digits and -_.@, and is not '{}'",
                                     max_name, own_token_name));
    }
    if (own.scopes.empty()) throw UsageError("say what the token may do: --scope read, report or execute");
    const auto given = [&](Permission scope) { return std::ranges::contains(own.scopes, name_of(scope)); };
    Token token{.name = own.name};
    for (const auto scope : {Permission::read, Permission::report, Permission::execute}) {
        if (given(scope) || given(Permission::execute)) token.scopes.push_back(scope);
    }
    const auto secret = "gtd_" + random_hex() + random_hex();
    Store store(store_path(options));
    add_token(store, token, stored_hash(secret));
    print(stdout, secret + "\n");
}

void list(const Options& options) {
    Page<Token> page;
    if (auto store = open_for_reading(options)) page.items = all_tokens(*store);
    write_file(options.json, [&](std::ostream& out) { out << encode(page) << '\n'; });
    if (options.json == "-") return;
    Table table{{"NAME", "CREATED", "SCOPES"}};
    for (const auto& token : page.items) {
        const auto scopes = token.scopes | std::views::transform(name_of<Permission>);
        table.push_back(
            {token.name, render_time(token.created_at.value_or(Timestamp{})), fmt::to_string(fmt::join(scopes, ", "))});
    }
    print(stdout, page.items.empty() ? "There are no named tokens.\n" : render_table(std::move(table)));
}

int manage_tokens(const Options& options, const TokenOptions& own) {
    check_reports(options);
    if ((own.action == "list") != own.name.empty())
        throw UsageError("'create' and 'revoke' take a name, and 'list' none");
    if (own.action != "create" && !own.scopes.empty()) throw UsageError("only 'create' takes --scope");
    if (own.action != "list" && !options.json.empty()) throw UsageError("only 'list' takes --json");
    if (own.action == "create") {
        create(options, own);
    } else if (own.action == "list") {
        list(options);
    } else if (auto store = open_for_reading(options); !store || !remove_token(*store, own.name)) {
        throw UsageError("there is no token named " + own.name);
    }
    return exit_status::passed;
}

} // namespace

Subcommand token_command(Options& options) {
    auto own = std::make_shared<TokenOptions>();
    auto action = required(text_option("ACTION", "", "create prints the new token, which is not kept", own->action));
    action.choices = {"create", "list", "revoke"};
    auto scope = list_option("--scope", "SCOPE", "What the new token may do", own->scopes);
    for (const auto name : names(Permission{})) scope.choices.emplace_back(name);
    return {.name = "token",
            .help = "Create, list and revoke the daemon's named tokens",
            .options = {{action, text_option("NAME", "", "The token's name", own->name), scope, json_option(options),
                         store_option(options)}},
            .footer = about_tokens,
            .run = [&options, own] { return manage_tokens(options, *own); }};
}

} // namespace testd
