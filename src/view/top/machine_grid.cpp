#include "view/top/machine_grid.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "base/units.h"
#include "view/text/fleet_text.h"
#include "view/top/findings_pane.h"
#include "view/top/widgets.h"

namespace gpuwhy::view {
namespace {

constexpr int kLongestName = 18;
constexpr int kMostMarks = 16;

using MachineGpus = std::span<const diagnose::GpuStatus>;

// The board has them by host.
std::vector<MachineGpus> machines_on(const Board& board) {
  std::vector<MachineGpus> machines;
  for (auto first = board.gpus.begin(), end = first; first != board.gpus.end(); first = end) {
    end = std::find_if(first, board.gpus.end(),
                       [&](const diagnose::GpuStatus& gpu) { return gpu.gpu->host != first->gpu->host; });
    machines.emplace_back(first, end);
  }
  return machines;
}

std::string machine_name(MachineGpus gpus) {
  const std::string& host = gpus.front().gpu->host;
  return host.empty() || is_digit(host.front()) ? host : host.substr(0, host.find('.'));
}

struct GridLayout {
  int name = 0;
  int marks = 0;
  int across = 1;

  GridLayout(const std::vector<MachineGpus>& machines, int width) {
    for (const MachineGpus gpus : machines) {
      name = std::clamp(columns_of(machine_name(gpus)), name, kLongestName);
      marks = std::clamp(static_cast<int>(gpus.size()), marks, kMostMarks);
    }
    across = std::max(1, (width + 2) / cell());
  }

  int cell() const { return name + marks + 3; }
  int rows(size_t machines) const { return (static_cast<int>(machines) + across - 1) / across; }
};

// They differ without colour too.
Words mark_of(const diagnose::GpuStatus& gpu) {
  if (gpu.health == Health::Lost || gpu.health == Health::Unresponsive) return {"X", {Ink::Critical, true}};
  switch (gpu.state) {
    case State::Idle:
      return {".", kFaint};
    case State::Held:
      return {"o", {Ink::Accent}};
    case State::Waiting:
    case State::LaunchBound:
    case State::TransferBound:
      return {"+", {Ink::Warning}};
    case State::Spinning:
      return {"!", {Ink::Critical, true}};
    case State::Unknown:
      return {"?", kFaint};
    default:
      return {"#", {Ink::Good}};
  }
}

std::map<std::string, Severity> worst_by_machine(const Findings& findings) {
  std::map<std::string, Severity> worst;
  for (const Finding& finding : findings) {
    for (const EntityPtr& gpu : finding.gpus) worst[gpu->host] = std::max(worst[gpu->host], finding.severity);
  }
  return worst;
}

}  // namespace

bool has_many_machines(const Board& board) {
  return board.gpus.size() > kMostGpusListed && board.gpus.front().gpu->host != board.gpus.back().gpu->host;
}

GpuRefs gpus_shown(const Board& board, const TopState& state) {
  GpuRefs gpus;
  std::ranges::copy_if(board.gpus, std::back_inserter(gpus),
                       [&](const diagnose::GpuStatus& gpu) { return state.shows(*gpu.gpu); });
  return gpus;
}

std::vector<Item> machine_items(const Board& board) {
  std::vector<Item> items;
  for (const MachineGpus gpus : machines_on(board)) items.push_back({Pane::GpuList, gpus.front().gpu->host});
  return items;
}

int grid_height(const Board& board, int width) {
  const auto machines = machines_on(board);
  return 1 + GridLayout(machines, width).rows(machines.size());
}

int draw_machine_grid(Screen& screen, Area area, const Board& board, const TopState& state) {
  Grid& grid = screen.grid;
  const auto machines = machines_on(board);
  const auto items = machine_items(board);
  const auto worst = worst_by_machine(board.verdicts.findings);
  const GridLayout layout(machines, area.width);
  const int rows = std::clamp(area.height - 1, 1, layout.rows(machines.size()));
  const size_t on_a_page = static_cast<size_t>(rows) * layout.across;
  const size_t cursor = std::ranges::find(items, state.cursor) - items.begin();
  const size_t first = cursor == items.size() ? 0 : cursor / on_a_page * on_a_page;
  const size_t count = std::min(on_a_page, machines.size() - first);
  draw_heading(grid, area.take_top(),
               count == machines.size() ? counted(static_cast<double>(count), "machine")
                                        : sprint("Machines {}-{} of {}", first + 1, first + count, machines.size()),
               "# busy  + partly busy  ! spinning  o held  . idle  X lost");
  // Down each column in turn, so that the arrows move as they point.
  for (size_t i = 0; i < count; ++i) {
    const int at = static_cast<int>(i);
    const Area place{area.x + at / rows * layout.cell(), area.y + at % rows, std::min(layout.cell() - 2, area.width),
                     std::min(1, area.height)};
    const Item& item = items[first + i];
    const auto trouble = worst.find(item.id);
    const bool is_troubled = trouble != worst.end() && trouble->second > Severity::Info;
    Area line = place;
    grid.put(line.take_left(layout.name + 1).take_left(layout.name), machine_name(machines[first + i]),
             is_troubled ? Style{ink_of(trouble->second), true} : Style{});
    for (const diagnose::GpuStatus& gpu : machines[first + i]) {
      const Words mark = mark_of(gpu);
      grid.put(line.take_left(1), mark.text, mark.style);
    }
    if (item == state.cursor) grid.highlight(place);
    screen.hotspots.push_back({place, item});
  }
  return rows + 1;
}

}  // namespace gpuwhy::view
