#pragma once

#include <span>
#include <string>
#include <vector>

#include "diagnose/account/server_figures.h"
#include "view/text/table.h"

// Model servers' figures in words.
namespace gpuwhy::view {

using Servers = std::vector<diagnose::ServerFigures>;

// More would crowd out the verdict.
inline constexpr size_t kMostServerBlocks = 3;
inline constexpr size_t kMostServersListed = 20;

struct ServerColumn {
  std::string_view title;
  std::string_view short_title;  // for a terminal
  int need = 0;                  // a narrow terminal drops those with the least

  std::string (*text)(const diagnose::ServerFigures&) = nullptr;  // empty if the figure is not known
};

// The figures that stand beside a server's name in any table.
std::span<const ServerColumn> server_columns();

// "vLLM on 127.0.0.1:8000", after its host if `among` are on several.
std::string server_name(const Entity& server, const Servers& among);

// The same, from a finding's facts and with no host. Empty if it is about no server.
std::string server_named_in(const Facts& facts);

// If there are over `most`, those with the longest queues. They keep their order.
Servers busiest(Servers servers, size_t most);

// Rows of a label and its figures.
Rows server_block(const diagnose::ServerFigures& figures, const Servers& among);

enum class ServerTitles : uint8_t { Short, Full };

// A row for each, up to kMostServersListed, and no column that is empty.
Table servers_table(const Servers& servers, ServerTitles titles);

// What to say beside that table if some of its times are not of the present. Otherwise empty.
std::string one_scrape_note(const Servers& servers);

// Both, and on a terminal what the short titles stand for.
void add_servers_table(Page& page, const Servers& servers, size_t indent);

// That, for `status`. Empty if there are none.
std::string servers_text(const Servers& servers, const os::Display& display);

}  // namespace gpuwhy::view
