#include "view/text/servers_text.h"

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "model/servers/server.h"
#include "view/wording/server_phrases.h"

namespace gpuwhy::view {
namespace {

using diagnose::ServerFigures;

// A little is not shown as none.
std::string amount_phrase(double value) { return value > 0 && value < 0.05 ? "<0.1" : human_number(value); }

std::string if_known(std::optional<double> value, std::string (*show)(double), const std::string& before = "",
                     const std::string& after = "") {
  return value ? before + show(*value) + after : "";
}

std::string known_parts(std::vector<std::string> parts, std::string_view separator = ", ") {
  std::erase(parts, "");
  return join(parts, separator);
}

std::string token_price(const ServerFigures& figures) {
  return figures.cost_per_million_tokens ? diagnose::money(*figures.cost_per_million_tokens, figures.currency) : "";
}

std::string model_name(const ServerFigures& figures) {
  return shortened(setting_of(*figures.server, ServerSetting::Model), 60);
}

std::optional<double> unless_zero(std::optional<double> value) { return value > 0.0 ? value : std::nullopt; }

constexpr auto kServerColumns = std::to_array<ServerColumn>({
    {"GPUs", "GPU", 3,
     [](const ServerFigures& one) {
       const std::string label = one.gpus.empty() ? "" : gpus_label(one.gpus);
       return shortened(label.substr(label.find(' ') + 1), 24);
     }},
    {"Running", "RUN", 12, [](const ServerFigures& one) { return if_known(one.load.running, amount_phrase); }},
    {"Waiting", "WAIT", 13, [](const ServerFigures& one) { return if_known(one.load.waiting, amount_phrase); }},
    {"KV cache", "KV", 10, [](const ServerFigures& one) { return if_known(one.load.kv_use, percent); }},
    {"First token", "TTFT", 8,
     [](const ServerFigures& one) { return if_known(one.load.first_token_seconds, latency); }},
    {"Between tokens", "ITL", 7,
     [](const ServerFigures& one) { return if_known(one.load.token_gap_seconds, latency); }},
    {"Tokens/s", "TOK/S", 11,
     [](const ServerFigures& one) { return if_known(one.load.tokens_per_second, amount_phrase); }},
    {"Requests/s", "REQ/S", 2,
     [](const ServerFigures& one) {
       return one.load.tokens_per_second ? "" : if_known(one.load.requests_per_second, amount_phrase);
     }},
    {"On the CPU", "ON CPU", 9, [](const ServerFigures& one) { return if_known(unless_zero(one.offloaded), percent); }},
    {"MBU", "MBU", 5, [](const ServerFigures& one) { return if_known(one.mbu, percent); }},
    {"Million tokens", "1M TOK", 6, token_price},
    {"Model", "MODEL", 1, model_name},
});

std::string request_counts(const diagnose::ServerLoad& load) {
  const std::string limit = if_known(load.request_limit, amount_phrase, " (limit ", ")");
  return known_parts({if_known(load.running, amount_phrase, "", " running" + limit),
                      if_known(load.waiting, amount_phrase, "", " waiting"),
                      if_known(load.requests_per_second, amount_phrase, "", " finished per second"),
                      if_known(load.requests_in_a_step, amount_phrase, "mean batch ")});
}

std::string latencies_phrase(const ServerFigures& figures) {
  const diagnose::ServerLoad& load = figures.load;
  const std::string text = known_parts({if_known(load.first_token_seconds, latency, "", " to first token"),
                                        if_known(load.token_gap_seconds, latency, "", " between tokens"),
                                        if_known(load.compute_seconds, latency, "", " in the model"),
                                        if_known(load.queue_seconds, latency, "", " in the queue")});
  return !text.empty() && figures.is_one_scrape ? text + " (means since it started)" : text;
}

std::string tokens_phrase(const ServerFigures& figures) {
  const std::string price = token_price(figures);
  return known_parts(
      {known_parts({if_known(figures.load.tokens_per_second, amount_phrase, "", "/s generated"),
                    if_known(figures.load.prompt_tokens_per_second, amount_phrase, "", "/s of prompts")}),
       if_known(figures.mbu, percent, "MBU ", " (model bandwidth utilization)"),
       price.empty() ? "" : price + " for a million tokens"},
      "; ");
}

}  // namespace

std::span<const ServerColumn> server_columns() { return kServerColumns; }

std::string server_name(const Entity& server, const Servers& among) {
  const auto is_elsewhere = [&](const ServerFigures& other) { return other.server->host != server.host; };
  const bool names_host = !server.host.empty() && std::ranges::any_of(among, is_elsewhere);
  return (names_host ? shortened(server.host, 40) + ": " : "") + server_label(server);
}

std::string server_named_in(const Facts& facts) {
  const auto product = product_named(facts.text(Fact::Server));
  return product ? server_label(make_server(*product, "", facts.text(Fact::ServerAddress))) : "";
}

Servers busiest(Servers servers, size_t most) {
  if (servers.size() <= most) return servers;
  std::ranges::stable_sort(servers, std::greater{},
                           [](const ServerFigures& one) { return std::pair(one.load.waiting, one.load.running); });
  servers.resize(most);
  std::ranges::sort(servers, {}, [](const ServerFigures& one) { return one.server->id; });
  return servers;
}

Rows server_block(const ServerFigures& figures, const Servers& among) {
  Rows rows;
  const auto add = [&](const char* label, const std::string& text) {
    if (!text.empty()) rows.push_back({{label, Tone::Faint}, {text}});
  };
  const diagnose::ServerLoad& load = figures.load;
  add("Server", known_parts({server_name(*figures.server, among), figures.gpus.empty() ? "" : gpus_label(figures.gpus),
                             figures.is_down ? "no metrics" : ""}));
  add("Model", known_parts({model_name(figures), if_known(unless_zero(figures.model_bytes), human_bytes),
                            if_known(unless_zero(figures.offloaded), percent, "", " of it on the CPU")}));
  add("Requests", request_counts(load));
  add("KV cache",
      known_parts({if_known(load.kv_use, percent, "", " full"),
                   if_known(unless_zero(load.preemptions_per_second), amount_phrase, "", " preemptions per second")}));
  add("Latency", latencies_phrase(figures));
  add("Tokens", tokens_phrase(figures));
  return rows;
}

Table servers_table(const Servers& servers, ServerTitles titles) {
  if (servers.empty()) return {};
  const bool is_short = titles == ServerTitles::Short;
  Table table{.header = {is_short ? "SERVER" : "Server"}};
  for (const ServerColumn& column : kServerColumns)
    table.header.emplace_back(is_short ? column.short_title : column.title);
  for (const ServerFigures& one : busiest(servers, kMostServersListed)) {
    auto& row = table.rows.emplace_back();
    row.push_back(one.is_down ? Cell{server_name(*one.server, servers) + " (down)", Tone::Warning}
                              : Cell{server_name(*one.server, servers)});
    for (const ServerColumn& column : kServerColumns) row.push_back({column.text(one)});
  }
  if (servers.size() > kMostServersListed) {
    table.rows.push_back({{sprint("{} more, in the JSON", servers.size() - kMostServersListed), Tone::Faint}});
    table.rows.back().resize(table.header.size());
  }
  return without_empty_columns(table);
}

std::string one_scrape_note(const Servers& servers) {
  const auto has_old_times = [](const ServerFigures& one) {
    return one.is_one_scrape && (one.load.first_token_seconds || one.load.token_gap_seconds);
  };
  return std::ranges::any_of(servers, has_old_times)
             ? "The metrics were read only once, so these times are means since the server started."
             : "";
}

void add_servers_table(Page& page, const Servers& servers, size_t indent) {
  constexpr auto kAbbreviations =
      std::to_array<std::pair<const char*, const char*>>({{"KV", "KV cache in use"},
                                                          {"TTFT", "time to first token"},
                                                          {"ITL", "time between tokens"},
                                                          {"MBU", "model bandwidth utilization"}});
  const Table table = servers_table(servers, ServerTitles::Short);
  auto by_need = kServerColumns;
  std::ranges::sort(by_need, {}, &ServerColumn::need);
  TableFit fit;
  fit.may_drop.reserve(by_need.size());
  for (const ServerColumn& column : by_need) fit.may_drop.emplace_back(column.short_title);
  page.table(with_header(table), indent, fit);
  std::vector<std::string> legend;
  for (const auto& [title, meaning] : kAbbreviations) {
    if (page.is_a_terminal() && std::ranges::count(table.header, title) > 0)
      legend.push_back(sprint("{} = {}", title, meaning));
  }
  for (const std::string& note : {join(legend, ", "), one_scrape_note(servers)}) {
    if (!note.empty()) page.paragraph({std::string(indent, ' ')}, {note, Tone::Faint});
  }
}

std::string servers_text(const Servers& servers, const os::Display& display) {
  Page page(display);
  if (!servers.empty()) add_servers_table(page, servers, 0);
  return page.text();
}

}  // namespace gpuwhy::view
