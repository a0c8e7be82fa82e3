#include "view/top/gpu_pane.h"

#include <span>

#include "base/sprint.h"
#include "model/hardware/instance.h"
#include "view/top/machine_grid.h"
#include "view/top/meters.h"

namespace gpuwhy::view {
namespace {

constexpr int kNarrowestCard = 78;
constexpr int kGap = 3;
constexpr int kShortestBody = 3;
constexpr int kOneColumnBody = 6;  // the six meters that matter most
constexpr int kTallestBody = 10;
constexpr int kNarrowestGraph = 40;

void draw_meter(Grid& grid, Area line, const diagnose::GpuStatus& gpu, const Meter& meter) {
  grid.put(line.take_left(9), meter.label, kFaint);
  const Words reading = reading_words(gpu, meter, true);
  grid.put_right(line.take_right(10), reading.text, reading.style);
  draw_bar(grid, line, share_of(gpu, meter), meter.ink);
}

// How full the GPU is stands right under how busy it reads.
std::vector<const Meter*> meters_for_card(std::vector<const Meter*> meters, size_t room) {
  meters.resize(std::min(meters.size(), room));
  std::ranges::stable_partition(meters, [](const Meter* meter) { return meter->graphed && meter->ink == Ink::Good; });
  return meters;
}

// What all the cards show.
struct CardContents {
  std::vector<const Meter*> meters;
  std::vector<const Meter*> graphs;
};

void draw_card(Screen& screen, Area area, const diagnose::GpuStatus& gpu, const CardContents& contents,
               const Board& board, const TopState& state) {
  const Item item{Pane::GpuList, gpu.gpu->id};
  screen.hotspots.push_back({area, item});
  const Area header = area.take_top();
  draw_gpu_header(screen.grid, header, gpu);
  if (item == state.cursor) screen.grid.highlight(header);

  const int columns = area.height >= kOneColumnBody ? 1 : 2;
  Area column;
  for (const Meter* meter : contents.meters) {
    if (column.height == 0) {
      area.take_left(2);
      column = area.take_left(columns == 1 ? 34 : 26).take_top(columns == 1 ? area.height : kShortestBody);
    }
    draw_meter(screen.grid, column.take_top(), gpu, *meter);
  }
  const auto& graphs = contents.graphs;
  const int count = std::clamp(area.width / (kNarrowestGraph + kGap), 1, static_cast<int>(graphs.size()));
  for (int i = 0; i < count; ++i) {
    Area graph = area.take_left(area.width / (count - i));
    graph.take_left(kGap);
    draw_titled_graph(screen.grid, graph, board, gpu.gpu->id, *graphs[i], full_scale(gpu, *graphs[i]));
  }
}

std::vector<TableColumn> compact_columns(Grid& grid, const GpuRefs& gpus, const Board& board, const TopState& state) {
  const auto widest = [&](const auto& text_of) {
    int width = 0;
    for (const diagnose::GpuStatus& gpu : gpus) width = std::max(width, columns_of(text_of(gpu)));
    return width;
  };
  const auto meters = meters_of(board);
  std::vector<TableColumn> columns;
  const auto add_words = [&](const char* title, int width, int need, Words (*words_of)(const diagnose::GpuStatus&)) {
    columns.push_back({title, width, need, 0, false, [&gpus, words_of](size_t row) { return words_of(gpus[row]); }});
  };
  const auto add_number = [&](const char* title, Metric metric, int width, int need) {
    const Meter& meter = meter_for(metric);
    if (std::ranges::find(meters, &meter) == meters.end()) return;
    const bool with_limit = metric != Metric::Power || grid.area().width >= 120;
    const auto words = [&gpus, &meter, with_limit](size_t row) {
      // Its state says why, and a column has no room to.
      const diagnose::GpuStatus& gpu = gpus[row];
      const bool unread = gpu.health != Health::Ok && !gpu.value(meter.metric);
      return unread ? Words{"-", kFaint} : reading_words(gpu, meter, with_limit);
    };
    for (size_t row = 0; row < gpus.size(); ++row) width = std::max(width, columns_of(words(row).text));
    columns.push_back({title, width, need, 0, true, words});
  };
  const auto add_bar = [&](Metric metric, int width, int need) {
    const Meter& meter = meter_for(metric);
    if (std::ranges::find(meters, &meter) == meters.end()) return;
    const auto draw = [&](Area cell, size_t row) { draw_bar(grid, cell, share_of(gpus[row], meter), meter.ink); };
    columns.push_back({.width = width, .need = need, .draw = draw});
  };

  add_words("GPU", std::max(3, widest([](const diagnose::GpuStatus& gpu) { return short_label(*gpu.gpu); })), 20,
            [](const diagnose::GpuStatus& gpu) { return Words{short_label(*gpu.gpu), kBold}; });
  // The title line names GPUs that are all alike.
  if (std::ranges::any_of(
          gpus, [&](const diagnose::GpuStatus& gpu) { return gpu.gpu->name != gpus.front().get().gpu->name; })) {
    add_words(
        "NAME",
        std::min(grid.area().width / 7, widest([](const diagnose::GpuStatus& gpu) { return short_name(*gpu.gpu); })), 9,
        [](const diagnose::GpuStatus& gpu) { return Words{short_name(*gpu.gpu)}; });
  }
  add_words("STATE", 14, 19, state_words);
  add_number("UTIL", Metric::Utilization, 4, 18);
  add_bar(Metric::Utilization, grid.area().width / 14, 8);
  const Meter& graphed = *graphed_meters(board, state).front();
  const auto history = [&](Area cell, size_t row) {
    const diagnose::GpuStatus& gpu = gpus[row];
    draw_graph(grid, cell, board.series(gpu.gpu->id, graphed.metric), full_scale(gpu, graphed).value_or(0),
               graphed.ink);
  };
  columns.push_back({graphed.metric == Metric::Utilization ? "HISTORY" : graphed.title, 8, 10, 1, false, {}, history});
  add_number("SM", Metric::SmActive, 4, 14);
  add_number("TENSOR", Metric::TensorActive, 6, 13);
  add_number("DRAM", Metric::DramActive, 4, 12);
  add_number("MEMORY", Metric::MemoryUsed, 8, 17);
  add_bar(Metric::MemoryUsed, 8, 3);
  add_number("POWER", Metric::Power, 5, 16);
  add_number("CLOCK", Metric::SmClock, 7, 4);
  add_number("TEMP", Metric::Temperature, 4, 11);
  add_number("FAN", Metric::Fan, 4, 2);
  add_words("THROTTLE", grid.area().width >= 120 ? 16 : 8, 15, throttle_words);
  return columns;
}

// Idle for long enough that a pause in a job, or the moment between two, does not move the layout.
bool has_nothing_to_show(const diagnose::GpuStatus& gpu, const Board& board) {
  constexpr size_t kQuietReadings = 30;
  constexpr float kSomeWork = 0.05F;
  const auto is_only_a_display = [](const GpuProcess& process) { return process.client->graphics_only; };
  if (gpu.state != State::Idle || gpu.health != Health::Ok || !std::ranges::all_of(gpu.processes, is_only_a_display))
    return false;
  const std::span<const float> history = board.series(gpu.gpu->id, Metric::Utilization);
  const auto recent = history.last(std::min(history.size(), kQuietReadings));
  const auto is_wrong_with_it = [&](const Finding& finding) {
    return finding.id != FindingId::UnusedGpu && concerns(finding, gpu.gpu->id);
  };
  return std::ranges::none_of(recent, [](float busy) { return busy > kSomeWork; }) &&
         std::ranges::none_of(board.verdicts.findings, is_wrong_with_it);
}

struct ListedGpus {
  GpuRefs shown;
  std::vector<EntityPtr> folded;
  bool are_all_idle = false;  // then none is folded, since nothing else needs the room; but none gets graphs
};

ListedGpus listed_gpus(const Board& board, const TopState& state) {
  GpuRefs all = gpus_shown(board, state);
  if (state.shows_idle || all.size() < 2) return {std::move(all)};
  ListedGpus listed;
  for (const diagnose::GpuStatus& gpu : all) {
    if (has_nothing_to_show(gpu, board)) {
      listed.folded.push_back(gpu.gpu);
    } else {
      listed.shown.emplace_back(gpu);
    }
  }
  if (listed.shown.empty()) return {.shown = std::move(all), .are_all_idle = true};
  return listed;
}

void draw_folded(Screen& screen, Area line, const std::vector<EntityPtr>& gpus) {
  const bool is_one = gpus.size() == 1;
  screen.hotspots.push_back({.area = line, .key = Key{.character = 'i'}});
  const std::string label = gpus_label(gpus);
  line = screen.grid.put(
      line,
      sprint("{} {} idle. ", columns_of(label) > line.width / 2 && !is_one ? sprint("{} GPUs", gpus.size()) : label,
             is_one ? "is" : "are"));
  screen.grid.put(line, sprint("Press i to show {}.", is_one ? "it" : "them"), kFaint);
}

// Returns the rows used.
int draw_listed(Screen& screen, Area area, const ListedGpus& listed, const Board& board, const TopState& state) {
  const GpuRefs& gpus = listed.shown;
  const int count = static_cast<int>(gpus.size());
  if (count == 0) return 0;
  // Side by side only as far as it takes, since a wide card has the longer history.
  const int most_across = std::clamp((area.width + kGap) / (kNarrowestCard + kGap), 1, count);
  int across = 1;
  const auto down = [&] { return (count + across - 1) / across; };
  const auto body = [&] { return (area.height + 1) / down() - 2; };
  while (across < most_across && body() < kOneColumnBody) ++across;

  if (state.compact || listed.are_all_idle || body() < kShortestBody || area.width < kNarrowestCard) {
    const bool all_fit = area.height > count;
    const int used = std::min(area.height, count + 1);
    const Area more = all_fit ? Area{} : area.take_bottom();
    const int hidden =
        draw_table(screen, area, compact_columns(screen.grid, gpus, board, state), gpu_items(board, state), state);
    screen.grid.put(more, sprint("and {} more; the arrow keys scroll", hidden), kFaint);
    return used;
  }
  const std::vector<const Meter*> meters = meters_of(board);
  const int useful = std::clamp(static_cast<int>(meters.size()), kOneColumnBody, kTallestBody);
  const int height = std::min(body(), useful) + 1;
  const CardContents contents{meters_for_card(meters, std::max(height - 1, kOneColumnBody)),
                              graphed_meters(board, state)};
  Area row;
  for (int i = 0; i < count; ++i) {
    if (i % across == 0) row = area.take_top(height + 1).take_top(height);
    const int width = (area.width + kGap) / across - kGap;
    draw_card(screen, row.take_left(width + kGap).take_left(width), gpus[i], contents, board, state);
  }
  return down() * (height + 1) - 1;
}

}  // namespace

std::vector<Item> gpu_items(const Board& board, const TopState& state) {
  if (shows_grid(board, state)) return machine_items(board);
  std::vector<Item> items;
  const GpuRefs gpus = listed_gpus(board, state).shown;
  items.reserve(gpus.size());
  for (const diagnose::GpuStatus& gpu : gpus) items.push_back({Pane::GpuList, gpu.gpu->id});
  return items;
}

int compact_gpu_height(const Board& board, const TopState& state, int width) {
  if (shows_grid(board, state)) return grid_height(board, width);
  const ListedGpus listed = listed_gpus(board, state);
  return 1 + static_cast<int>(listed.shown.size()) + (listed.folded.empty() ? 0 : 1);
}

void draw_gpu_header(Grid& grid, Area line, const diagnose::GpuStatus& gpu) {
  line = grid.put(line, gpu_label(*gpu.gpu) + "  ", kBold);
  if (const auto celsius = gpu.value(Metric::Temperature))
    line = grid.put_right(line, sprint("  {}", brief(Metric::Temperature, *celsius)));
  if (const Words throttle = throttle_words(gpu); !throttle.text.empty())
    line = grid.put_right(line, sprint("  throttled: {}", throttle.text), throttle.style);
  const Words state = state_words(gpu);
  if (const std::string name = short_name(*gpu.gpu); !name.empty()) {
    grid.put(line.take_left(std::min(columns_of(name), line.width - columns_of(state.text) - 2)), name);
    line.take_left(2);
  }
  line = grid.put(line, state.text, state.style);
  const std::string meaning = sprint(": {}", meaning_of(gpu.state));
  if (gpu.health == Health::Ok && !is_split(*gpu.gpu) && columns_of(meaning) <= line.width)
    grid.put(line, meaning, kFaint);
}

int draw_gpus(Screen& screen, Area area, const Board& board, const TopState& state) {
  if (shows_grid(board, state)) return draw_machine_grid(screen, area, board, state);
  const ListedGpus listed = listed_gpus(board, state);
  if (listed.folded.empty()) return draw_listed(screen, area, listed, board, state);
  const int used = draw_listed(screen, Area(area).take_top(area.height - 1), listed, board, state);
  area.take_top(used);
  draw_folded(screen, area.take_top(), listed.folded);
  return used + 1;
}

void draw_gpu_legend(Grid& grid, Area line, const Board& board, const TopState& state) {
  constexpr std::string_view kLegend = "SM = streaming multiprocessors, TENSOR = tensor cores, DRAM = memory bandwidth";
  if (!shows_grid(board, state) && std::ranges::count(meters_of(board), &meter_for(Metric::SmActive)) > 0 &&
      columns_of(kLegend) <= line.width)
    grid.put(line, kLegend, kFaint);
}

}  // namespace gpuwhy::view
