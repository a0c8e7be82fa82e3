#include "view/top/screen.h"

#include "view/top/details.h"
#include "view/top/findings_pane.h"
#include "view/top/frame.h"
#include "view/top/gpu_pane.h"
#include "view/top/help.h"
#include "view/top/process_pane.h"
#include "view/top/server_pane.h"

namespace gpuwhy::view {
namespace {

// A saved scrape has no GPUs and no processes.
void draw_servers_alone(Screen& screen, Area area, const Servers& servers, const Board& board, const TopState& state) {
  area.take_top();
  const FindingsPane findings(board, state, area.width);
  const int for_findings =
      findings.height_in(std::max(area.height / 2, std::min(findings.wanted_height(), area.height - 3)));
  draw_servers(screen, area.take_top(std::min(servers_height(servers), area.height - for_findings - 1)), servers,
               state);
  area.take_top();
  findings.draw(screen, area);
}

// Rows go first to the worst finding with its first advice, then to a row for each GPU, the rest of that advice, the
// model servers (up to a quarter of all), the other findings and the processes. The pane with the cursor in it takes
// what it needs from those above it. The GPUs' share changes only where that advice would not fit, so their layout
// holds still.
void draw_overview(Screen& screen, Area area, const Board& board, const TopState& state) {
  constexpr int kLeastForTheRest = 3;
  constexpr int kRestBesideCards = 10;
  constexpr int kLeastForGpus = 4;
  constexpr int kForOneProcess = 3;
  const Servers servers = servers_shown(board, state);
  if (board.gpus.empty() && !servers.empty()) return draw_servers_alone(screen, area, servers, board, state);
  const FindingsPane findings(board, state, area.width);
  const std::vector<ProcessLine> lines = process_lines(board, state);
  const int for_processes = 2 + static_cast<int>(lines.size());
  const Pane focus = state.mode == Mode::Filter ? Pane::ProcessList : state.cursor.value_or(Item{}).pane;
  const int compact_height = compact_gpu_height(board, state, area.width);
  const int spare_for_servers = std::max(area.height - compact_height - findings.wanted_height() - 1, 2);
  const int for_servers = std::min({servers_height(servers), area.height / 4, spare_for_servers});
  const int for_the_rest = findings.wanted_height() + kForOneProcess;
  const int gap = area.height >= compact_height + for_servers + std::max(12, for_the_rest + 3) ? 1 : 0;
  area.take_top(gap);
  // Set aside while the GPUs' share is worked out.
  const int servers_and_gap = for_servers < 2 ? 0 : for_servers + gap;
  area.height -= servers_and_gap;

  const int for_cards =
      std::min({area.height * 5 / 7, area.height - kRestBesideCards, area.height - gap - for_the_rest});
  const int for_rows = std::max(area.height - std::max(findings.least_height(), kLeastForTheRest), kLeastForGpus);
  int for_gpus = std::max(for_cards, std::min({compact_height, for_rows, area.height - kLeastForTheRest}));
  const int wanted = focus == Pane::ProcessList ? for_processes + 2 : findings.list_height() + 1;
  const int left = area.height - std::min(for_gpus, compact_height);
  if (focus != Pane::GpuList && left < std::min(wanted, 8)) for_gpus = std::max(area.height - wanted, kLeastForGpus);
  area.take_top(draw_gpus(screen, Area(area).take_top(for_gpus), board, state));
  draw_gpu_legend(screen.grid, area.take_top(gap), board, state);
  area.height += servers_and_gap;
  draw_servers(screen, area.take_top(servers_and_gap).take_top(for_servers), servers, state);

  const int spare = area.height - gap - std::min(for_processes, focus == Pane::ProcessList ? 10 : 6);
  const int listed = std::min(findings.list_height(), focus == Pane::FindingList ? area.height : area.height / 2 + 1);
  const int claimed =
      std::max(findings.least_height(), std::min(std::max(findings.wanted_height(), listed), area.height - 1));
  const int for_findings = focus == Pane::ProcessList ? spare : std::max(spare, claimed);
  findings.draw(screen, area.take_top(findings.height_in(std::max(for_findings, 2))));
  area.take_top(area.height > for_processes ? gap : 0);
  if (area.height == 1 && !lines.empty()) {
    draw_heading(screen.grid, area, "Processes", sprint("{} · Tab shows them", lines.size()));
  } else {
    draw_processes(screen, area, lines, board, state);
  }
}

}  // namespace

Screen draw_top(Grid blank, const Board& board, const TopState& state) {
  Screen screen{std::move(blank)};
  Area area = draw_frame(screen, board, state);
  if (state.mode == Mode::Help || state.mode == Mode::Detail) area.take_top();
  if (state.mode == Mode::Help) {
    draw_help(screen, area, board, state);
  } else if (state.mode == Mode::Detail) {
    constexpr std::array kPages{draw_gpu_detail, draw_finding_detail, draw_process_detail};
    kPages[static_cast<size_t>(state.cursor->pane)](screen, area, board, state);
  } else if (board.time || !board.verdicts.findings.empty()) {
    draw_overview(screen, area, board, state);
  } else {
    area.take_top();
    screen.grid.put(area, "Waiting for the first reading.", kFaint);
  }
  if (state.question) draw_signal_question(screen, board, *state.question);
  return screen;
}

}  // namespace gpuwhy::view
