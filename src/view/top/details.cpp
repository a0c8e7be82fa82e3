#include "view/top/details.h"

#include "base/text.h"
#include "base/units.h"
#include "view/top/gpu_pane.h"
#include "view/top/meters.h"
#include "view/top/process_pane.h"
#include "view/top/stack_lines.h"

namespace gpuwhy::view {
namespace {

constexpr int kLabelWidth = 12;

constexpr auto kProcessMeters = std::to_array<Meter>({
    {"", "GPU utilization", Metric::ClientUtilization, {}, 1},
    {"", "GPU memory", Metric::ClientMemory, {}, 0, true, Ink::Accent},
    {"", "CPU", Metric::ProcessCpu, {}, 1},
    {"", "Host memory", Metric::ProcessResident, {}, 0, true, Ink::Accent},
    {"", "Storage reads", Metric::ProcessRead},
    {"", "Storage writes", Metric::ProcessWritten},
});

// Cells for as many of `count` graphs as fit.
std::vector<Area> tile(Area area, int count) {
  constexpr int kNarrowest = 36;
  constexpr int kShortest = 4;
  constexpr int kTallest = 14;
  constexpr int kGap = 3;
  const int across = std::clamp((area.width + kGap) / (kNarrowest + kGap), 1, 3);
  const int down = std::min((count + across - 1) / across, area.height / kShortest);
  std::vector<Area> cells;
  for (int row = 0; row < down; ++row) {
    Area strip = area.take_top(std::min(area.height / (down - row), kTallest));
    strip.take_top(strip.height > kShortest ? 1 : 0);
    const int width = (area.width + kGap) / across - kGap;
    for (int i = 0; i < across && std::ssize(cells) < count; ++i)
      cells.push_back(strip.take_left(width + kGap).take_left(width));
  }
  return cells;
}

std::string readings_text(const diagnose::GpuStatus& gpu, const Board& board) {
  std::vector<std::string> parts;
  for (const Meter* meter : meters_of(board))
    parts.push_back(sprint("{} {}", meter->label, reading_words(gpu, *meter, true).text));
  const auto generation = gpu.value(Metric::PcieGeneration);
  const auto lanes = gpu.value(Metric::PcieWidth);
  if (generation && lanes) parts.push_back(sprint("PCIe gen {:.0f} x{:.0f}", *generation, *lanes));
  return join(parts, " · ");
}

std::string gpus_text(const BoardProcess& process) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < process.gpus.size(); ++i) {
    const GpuProcess& gpu_process = process.on_gpus[i];
    parts.push_back(
        sprint("{}{}{}", gpu_label(*process.gpus[i]),
               gpu_process.memory_bytes ? sprint(", {}", human_bytes(*gpu_process.memory_bytes)) : "",
               gpu_process.utilization ? sprint(", {} utilization", percent(*gpu_process.utilization)) : ""));
  }
  return join(parts, " · ");
}

void add_whose(Document& page, const Entity& process, const Board& board) {
  const std::string job = owner_text(process);
  page.add({"Owner", kFaint}, kLabelWidth, {job.empty() ? process.user : sprint("{} · {}", process.user, job), kBold});
  if (const std::string age = age_text(process, board); !age.empty())
    page.add({"Started", kFaint}, kLabelWidth, {age + " ago"});
}

}  // namespace

void draw_gpu_detail(Screen& screen, Area area, const Board& board, const TopState& state) {
  const auto gpu =
      std::ranges::find(board.gpus, state.cursor->id, [](const diagnose::GpuStatus& any) { return any.gpu->id; });
  if (gpu == board.gpus.end()) {
    screen.grid.put(area, "This GPU is no longer listed.", kFaint);
    return;
  }
  draw_gpu_header(screen.grid, area.take_top(), *gpu);
  auto meters = graphed_meters(board, state);
  std::erase_if(meters, [&](const Meter* meter) { return board.series(gpu->gpu->id, meter->metric).empty(); });
  Document page(area);
  page.add({sprint("{} {}", gpu->gpu->uuid, gpu->gpu->pci_address), kFaint});
  page.add({readings_text(*gpu, board)});
  if (!meters.empty())
    page.add({sprint("{}: {}", meters.front()->title, info(meters.front()->metric).meaning), kFaint});
  const auto cells = tile(page.draw(screen, state), static_cast<int>(meters.size()));
  for (size_t i = 0; i < cells.size(); ++i)
    draw_titled_graph(screen.grid, cells[i], board, gpu->gpu->id, *meters[i], full_scale(*gpu, *meters[i]));
}

void draw_process_detail(Screen& screen, Area area, const Board& board, const TopState& state) {
  const BoardProcess* process = chosen_process(board, state);
  if (process == nullptr) {
    screen.grid.put(area, "This process has ended.", kFaint);
    return;
  }
  const Entity& entity = *process->entity;
  draw_heading(screen.grid, area.take_top(), sprint("Process {}", entity.pid.value_or(0)), entity.name);
  std::vector<const Meter*> meters;
  std::vector<std::string> now;
  for (const Meter& meter : kProcessMeters) {
    if (!board.series(entity.id, meter.metric).empty()) meters.push_back(&meter);
    const auto value = board.recent(entity.id, meter.metric);
    if (value && info(meter.metric).scope != EntityKind::Client)
      now.push_back(sprint("{} {}", meter.title, brief(meter.metric, *value)));
  }
  if (!entity.cpus.empty())
    now.push_back(sprint("allowed to use {}", counted(static_cast<double>(entity.cpus.size()), "core")));
  Document page(area);
  add_whose(page, entity, board);
  page.add({"GPUs", kFaint}, kLabelWidth, {gpus_text(*process)});
  page.add({"Host", kFaint}, kLabelWidth, {join(now, " · ")});
  page.add({"Command", kFaint}, kLabelWidth, {command_text(*process)});
  add_python(page, kLabelWidth, *process);
  const auto cells = tile(page.draw(screen, state), static_cast<int>(meters.size()));
  for (size_t i = 0; i < cells.size(); ++i)
    draw_titled_graph(screen.grid, cells[i], board, entity.id, *meters[i], meters[i]->full);
}

void draw_signal_question(Screen& screen, const Board& board, const SignalPrompt& question) {
  Grid& grid = screen.grid;
  const Area whole = grid.area();
  const int width = std::min(whole.width, 68);
  const int height = std::min(whole.height, static_cast<int>(kSignalChoices.size()) + 10);
  Area box{(whole.width - width) / 2, (whole.height - height) / 2, width, height};
  screen.hotspots.clear();
  grid.fill(box, U' ');
  const Style frame{Ink::Warning};
  for (auto [edge, corners] : {std::pair{box.take_top(), U"┌┐"}, std::pair{box.take_bottom(), U"└┘"}}) {
    grid.fill(edge.take_left(1), corners[0], frame);
    grid.fill(edge.take_right(1), corners[1], frame);
    grid.fill(edge, U'─', frame);
  }
  grid.fill(box.take_left(2).take_left(1), U'│', frame);
  grid.fill(box.take_right(2).take_right(1), U'│', frame);

  const Entity& process = *question.process;
  grid.put(box.take_top(),
           sprint("Send {} to process {}?", kSignalChoices[question.choice].first, process.pid.value_or(0)), kBold);
  Area answers = grid.put(box.take_bottom(), "y sends it", {Ink::Warning, true});
  grid.put(answers, "   ↑↓ other signal   any other key cancels", kFaint);
  Area choices = box.take_bottom(static_cast<int>(kSignalChoices.size()) + 1);
  Document page(box);
  add_whose(page, process, board);
  page.add({"Command", kFaint}, kLabelWidth, {process_label(process, 2 * (box.width - kLabelWidth) - 24)});
  page.draw(screen, {});
  for (size_t i = 0; i < kSignalChoices.size(); ++i) {
    const Area line = choices.take_top();
    grid.put(grid.put(line, sprint("{:<{}}", kSignalChoices[i].first, kLabelWidth)), kSignalChoices[i].second, kFaint);
    if (i == question.choice) grid.highlight(line);
  }
}

}  // namespace gpuwhy::view
