#include "view/top/process_pane.h"

#include <map>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "view/top/machine_grid.h"
#include "view/top/meters.h"
#include "view/top/stack_lines.h"

namespace gpuwhy::view {
namespace {

std::string gpus_text(const BoardProcess& process) {
  if (process.gpus.empty()) return "";
  const std::string label = gpus_label(process.gpus);
  return replaced(label.substr(label.find(' ') + 1), " ", "");
}

// By the id of the GPU process that they descend from.
std::map<std::string_view, Stat> cpu_of_children(const Board& board) {
  std::map<std::string_view, Stat> cpu;
  for (const BoardProcess& process : board.processes) {
    const Entity& child = *process.entity;
    if (child.owner == child.id) continue;
    if (const auto cores = board.recent(child.id, Metric::ProcessCpu)) cpu[child.owner].merge(Stat::of(*cores, 1));
  }
  return cpu;
}

// "8 × 97%": loaders at their limit are the commonest cause of a slow job.
std::string children_text(const Stat& cpu) {
  return cpu.count == 0 ? "" : sprint("{} × {}", cpu.count, percent(cpu.mean()));
}

// The interpreter's folder would take the room that the script's name needs. The detail page has all of it.
std::string command_cell(const ProcessLine& line, int scroll) {
  std::string command = command_text(*line.process);
  const std::string_view program = std::string_view(command).substr(0, command.find(' '));
  if (program.starts_with('/')) command.erase(0, program.size() - base_name(program).size());
  const std::string& name = line.process->entity->name;
  if (!line.branch.empty() && !command.starts_with(name)) command = sprint("[{}] {}", name, command);
  if (scroll == 0) return line.branch + command;
  const std::u32string characters = printable_characters(command);
  std::string text = line.branch;
  for (size_t i = scroll; i < characters.size(); ++i) append_utf8(text, characters[i]);
  return text;
}

// Their widths are fixed, and they stay while sampling pauses, so that the table holds still. Returns whether any.
bool add_python_columns(std::vector<TableColumn>& columns, const std::vector<ProcessLine>& lines, int width) {
  if (std::ranges::none_of(lines, [](const ProcessLine& line) { return line.process->doing.was_sampled; }))
    return false;
  const int line_width = std::clamp(width / 7, 12, 32);
  const auto activity = [&lines](size_t row) { return Words{activity_cell(lines[row].process->doing)}; };
  const auto line = [&lines, line_width](size_t row) {
    return Words{line_cell(lines[row].process->doing, line_width)};
  };
  columns.push_back({"DOING", 10, 9, 0, false, activity});
  columns.push_back({"LINE", line_width, 7, 0, false, line});
  return true;
}

std::vector<TableColumn> columns_for(const std::vector<ProcessLine>& lines, const Board& board, const TopState& state,
                                     int width) {
  std::vector<TableColumn> columns;
  // As wide as its longest text, within bounds. A column with none is left out.
  const auto add_text = [&](const char* title, int most, int need, bool right, std::optional<SortKey> sort,
                            const std::function<std::string(const BoardProcess&)>& text_of) {
    auto texts = std::make_shared<std::vector<std::string>>();
    int longest = 0;
    for (const ProcessLine& line : lines)
      longest = std::max(longest, columns_of(texts->emplace_back(text_of(*line.process))));
    if (longest == 0) return;
    const auto words = [texts](size_t row) { return Words{(*texts)[row]}; };
    columns.push_back({title, std::max(columns_of(title), std::min(longest, most)), need, 0, right, words, {}, sort});
  };
  const auto add_number = [&](const char* title, Metric metric, int need, SortKey sort) {
    const auto words = [&lines, &board, metric](size_t row) {
      const BoardProcess& process = *lines[row].process;
      if (const auto value = board.recent(process.entity->id, metric)) return Words{brief(metric, *value)};
      return Words{info(metric).scope == EntityKind::Client && process.gpus.empty() ? "" : "n/a", kFaint};
    };
    columns.push_back({title, std::max(columns_of(title), 5), need, 0, true, words, {}, sort});
  };
  add_text("GPU", 9, 12, false, SortKey::Gpu, gpus_text);
  add_text("PID", 10, 13, true, SortKey::Pid,
           [](const BoardProcess& p) { return p.entity->pid ? std::to_string(*p.entity->pid) : "-"; });
  add_text("USER", width / 9, 11, false, SortKey::User, [](const BoardProcess& p) { return p.entity->user; });
  add_text("JOB", width / 5, 7, false, SortKey::Owner,
           [](const BoardProcess& p) { return p.entity->belongs_to.label(); });
  add_text("RANK", 6, 6, true, {},
           [](const BoardProcess& p) { return p.entity->rank ? std::to_string(*p.entity->rank) : ""; });
  add_number("UTIL", Metric::ClientUtilization, 9, SortKey::GpuUse);
  add_number("GPU MEM", Metric::ClientMemory, 10, SortKey::GpuMemory);
  add_number("CPU", Metric::ProcessCpu, 8, SortKey::Cpu);
  auto children = cpu_of_children(board);
  add_text("CHILDREN", 10, 5, true, {}, [&](const BoardProcess& p) { return children_text(children[p.entity->id]); });
  add_number("HOST MEM", Metric::ProcessResident, 4, SortKey::HostMemory);
  add_text("AGE", 9, 3, true, SortKey::Age, [&](const BoardProcess& p) { return age_text(*p.entity, board); });
  const int command_width = add_python_columns(columns, lines, width) ? width / 4 : width * 3 / 10;
  const auto command = [&](size_t row) { return Words{command_cell(lines[row], state.command_scroll)}; };
  columns.push_back({"COMMAND", std::min(command_width, 32), 14, 1, false, command, {}, SortKey::Command});
  return columns;
}

std::string why_there_are_none(const Board& board, const TopState& state) {
  if (std::ranges::any_of(board.processes, [&](const BoardProcess& process) { return state.shows(*process.entity); }))
    return "No process matches the filter. Esc clears it.";
  const GpuRefs gpus = gpus_shown(board, state);
  std::vector<EntityPtr> unlisted;
  for (const diagnose::GpuStatus& gpu : gpus) {
    if (!gpu.metrics.contains(Metric::ProcessCount) && gpu.health != Health::Asleep) unlisted.push_back(gpu.gpu);
  }
  if (unlisted.empty()) return "No process is using a GPU.";
  if (unlisted.size() == gpus.size()) return "These readings do not list processes.";
  return sprint("The processes on {} cannot be listed. The other GPUs have none.", gpus_label(unlisted));
}

}  // namespace

std::string age_text(const Entity& process, const Board& board) {
  if (!process.started || !board.time) return "";
  return human_duration(std::max(0.0, std::round(to_seconds(*board.time - *process.started))));
}

void draw_processes(Screen& screen, Area area, const std::vector<ProcessLine>& lines, const Board& board,
                    const TopState& state) {
  // With only two rows, the table's own header has to do as the heading.
  const Area heading = area.height > 2 || lines.empty() ? area.take_top() : Area{};
  std::vector<std::string> asides;
  if (lines.empty()) {
    screen.grid.put(area, why_there_are_none(board, state), kFaint);
  } else if (const int hidden =
                 draw_table(screen, area, columns_for(lines, board, state, area.width), process_items(lines), state);
             hidden > 0) {
    asides.push_back(sprint("and {} more", hidden));
  }
  if (!state.filter.empty()) asides.push_back(sprint("filter '{}'", shortened(state.filter, 24)));
  if (!lines.empty())
    asides.push_back(sprint("sorted by {}{}", name_of(state.sort), state.reversed ? ", reversed" : ""));
  draw_heading(screen.grid, heading, "Processes", join(asides, " · "));
}

}  // namespace gpuwhy::view
