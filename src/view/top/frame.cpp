#include "view/top/frame.h"

#include "base/text.h"
#include "base/units.h"
#include "view/text/time_text.h"
#include "view/top/findings_pane.h"
#include "view/top/machine_grid.h"
#include "view/top/meters.h"

namespace gpuwhy::view {
namespace {

// "2 × H200, 1 × L40S"
std::string models_of(const Board& board) {
  std::map<std::string, int> counts;
  for (const diagnose::GpuStatus& gpu : board.gpus) {
    if (!gpu.gpu->name.empty() && !gpu.gpu->instance) ++counts[short_name(*gpu.gpu)];
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [name, count] : counts) parts.push_back(sprint("{} × {}", count, name));
  return join(parts, ", ");
}

void draw_title(Grid& grid, Area line, const Board& board, const TopState& state) {
  line = grid.put(line, "gpuwhy", {Ink::Accent, true});
  if (board.source.simulated) line = grid.put(line, "  SIMULATED", {Ink::Warning, true});
  if (board.paused && !board.playback) line = grid.put_right(line, "  PAUSED", {Ink::Warning, true});
  if (board.time && board.source.time_base != TimeBase::Relative) {
    // A live view's date is today's.
    const std::string when = describe_time(*board.time, board.source.time_base);
    line = grid.put_right(line, sprint("  {}", board.playback ? when : when.substr(when.find(' ') + 1)), kFaint);
  }
  std::vector<std::string> parts{std::string(base_name(board.source.name))};
  if (!board.gpus.empty()) {
    const Entity& first = *board.gpus.front().gpu;
    if (!board.playback && !first.host.empty() && first.host == board.gpus.back().gpu->host) parts.front() = first.host;
    if (!state.machine.empty()) parts.front() = state.machine + " of " + parts.front();
    const bool alike =
        std::ranges::all_of(board.gpus, [&](const diagnose::GpuStatus& gpu) { return gpu.gpu->name == first.name; });
    if (const std::string models = models_of(board); board.gpus.size() > 1 && !models.empty()) parts.push_back(models);
    if (alike && !first.driver_version.empty()) parts.push_back(sprint("driver {}", first.driver_version));
  }
  if (board.source.simulated && parts.size() > 1 && line.width < 60) parts.erase(parts.begin());
  line.take_left(2);
  grid.put(line, join(parts, " · "));
}

void draw_host_strip(Grid& grid, Area line, const Board& board, const Entity& host) {
  const auto latest = [&](Metric metric) { return board.latest(host.id, metric); };
  const bool roomy = line.width >= 130;
  const auto add = [&](const char* label, const std::string& text, std::optional<double> bar = {}, bool high = false) {
    if (text.empty()) return;
    line = grid.put(line, sprint("{} ", label), kFaint);
    if (bar && roomy) draw_bar(grid, line.take_left(11).take_left(10), bar, Ink::Accent);
    line = grid.put(line, text, {high ? Ink::Warning : Ink::Plain});
    line.take_left(roomy ? 4 : 2);
  };
  const auto rates = [&](Metric in, Metric out, const char* in_word, const char* out_word) -> std::string {
    const auto side = [&](Metric metric) { return latest(metric) ? human_number(*latest(metric) / 1e6) : "n/a"; };
    if (!latest(in) && !latest(out)) return "";
    return roomy ? sprint("{} {}, {} {} MB/s", side(in), in_word, side(out), out_word)
                 : sprint("{}/{} MB/s", side(in), side(out));
  };
  const auto cores = latest(Metric::HostCpus);
  const auto busy = ratio(latest(Metric::HostCpuBusy), cores);
  const auto iowait = ratio(latest(Metric::HostIowait), cores);
  add("CPU",
      busy ? sprint("{} of {:.0f}{}", percent(std::min(*busy, 1.0)), *cores, line.width >= 90 ? " cores" : "") : "n/a",
      busy, at_least(busy, 0.9));
  add("iowait", iowait ? percent(*iowait) : "", {}, at_least(iowait, 0.1));
  const auto total = latest(Metric::HostMemoryTotal);
  if (const auto free = ratio(latest(Metric::HostMemoryAvailable), total))
    add("mem", sprint("{}/{:.0f}G", human_number((1 - *free) * *total / kGiB), *total / kGiB), 1 - *free, *free < 0.05);
  add("disk", rates(Metric::HostDiskRead, Metric::HostDiskWritten, "read", "written"));
  add("net", rates(Metric::HostNetworkReceived, Metric::HostNetworkSent, "in", "out"));
  if (const auto infiniband = latest(Metric::HostInfiniband)) add(roomy ? "InfiniBand" : "IB", human_rate(*infiniband));
}

void draw_timeline(Screen& screen, Area line, const Board& board) {
  Grid& grid = screen.grid;
  const Playback& playback = *board.playback;
  const Time now = board.time.value_or(playback.start);
  const Area button = line.take_left(9);
  grid.put(button, board.paused ? "paused" : sprint("▶ {}x", human_number(playback.speed)), {Ink::Accent, true});
  screen.hotspots.push_back({.area = button, .key = Key{.character = ' '}});
  line = grid.put_right(line, sprint("  {} of {}{}", offset_phrase(now - playback.start),
                                     offset_phrase(playback.end - playback.start), playback.loading ? " so far" : ""));
  screen.hotspots.push_back({.area = line, .seeks = true});
  const auto share = [&](Time time) {
    return ratio(to_seconds(time - playback.start), to_seconds(playback.end - playback.start)).value_or(1);
  };
  const auto mark = [&](Time time, char32_t code, Ink ink) {
    const int column = static_cast<int>(std::lround(std::clamp(share(time), 0.0, 1.0) * (line.width - 1)));
    if (line.width > 0) grid.fill({line.x + column, line.y, 1, line.height}, code, {ink});
  };
  draw_bar(grid, line, share(now), Ink::Accent);
  for (const Severity severity : {Severity::Info, Severity::Warning, Severity::Critical}) {
    for (const auto& [time, its_severity] : playback.marks) {
      if (its_severity == severity) mark(time, U'▲', ink_of(severity));
    }
  }
  mark(now, U'●', Ink::Plain);
}

struct Hint {
  const char* name;
  const char* effect;
  Key key;
};

// The most useful first, since a narrow terminal drops the last.
std::vector<Hint> hints_for(const Board& board, const TopState& state) {
  const auto letter = [](char32_t character) { return Key{.character = character}; };
  const bool overview = state.mode == Mode::Overview;
  const bool on_a_process = state.cursor && state.cursor->pane == Pane::ProcessList;
  std::vector<Hint> hints{{"?", "help", letter('?')}, {"q", "quit", letter('q')}};
  if (!overview) hints = {{"Esc", "back", {Key::Kind::Escape}}, {"↑↓", "scroll", {Key::Kind::Down}}};
  if (state.mode == Mode::Help) return hints;
  if (overview && state.shows_idle) hints.push_back({"i", "hide idle GPUs", letter('i')});
  if (overview && !state.machine.empty()) hints.push_back({"Esc", "all machines", {Key::Kind::Escape}});
  if (overview && state.cursor) hints.push_back({"Enter", "details", {Key::Kind::Enter}});
  if (overview && !state.cursor) hints.push_back({"↑↓", "choose", {Key::Kind::Down}});
  if (on_a_process && board.can_signal) hints.push_back({"k", "signal", letter('k')});
  if (board.playback) {
    hints.insert(hints.end(), {{"Space", board.paused ? "play" : "pause", letter(' ')},
                               {"n", "next finding", letter('n')},
                               {"←→", "step", {Key::Kind::Right}},
                               {"+-", "speed", letter('+')}});
  }
  if (overview || !on_a_process) hints.push_back({"g", "graph", letter('g')});
  if (overview) {
    hints.insert(hints.end(), {{"s", "sort", letter('s')},
                               {"/", "filter", letter('/')},
                               {"t", "tree", letter('t')},
                               {"Tab", "next pane", {Key::Kind::Tab}},
                               {"c", "compact", letter('c')}});
  }
  return hints;
}

void draw_keys(Screen& screen, Area line, const Board& board, const TopState& state) {
  Grid& grid = screen.grid;
  if (state.mode == Mode::Filter) {
    line = grid.put(grid.put(line, "Filter: ", {Ink::Accent, true}), state.filter);
    grid.put(grid.put(line, " ", {.reverse = true}), "  Enter keeps it, Esc clears it", kFaint);
    return;
  }
  for (const Hint& hint : hints_for(board, state)) {
    const int width = columns_of(hint.name) + 1 + columns_of(hint.effect);
    if (width > line.width) break;
    const Area place = line.take_left(width + 2);
    grid.put(grid.put(place, hint.name, {Ink::Accent, true}), sprint(" {}", hint.effect), kFaint);
    screen.hotspots.push_back({.area = place, .key = hint.key});
  }
}

// It takes at most a quarter of the screen. The help page has each note in full.
std::vector<std::string> message_lines(const Board& board, const TopState& state, Area screen) {
  const auto most = static_cast<size_t>(std::max(screen.height / 4, 3));
  std::vector<std::string> lines = wrap_words(split_words(state.message), screen.width, LongWords::Split);
  if (lines.size() <= most) return lines;
  lines.resize(most);
  const bool is_a_note = !board.notes.empty() && state.message.starts_with(board.notes.back());
  lines.back() = is_a_note ? "... Press ? for the whole note." : "...";
  return lines;
}

}  // namespace

Area draw_frame(Screen& screen, const Board& board, const TopState& state) {
  Area area = screen.grid.area();
  draw_title(screen.grid, area.take_top(), board, state);
  const auto host =
      state.machine.empty() && board.hosts.size() == 1 ? board.hosts.begin() : board.hosts.find(state.machine);
  if (host != board.hosts.end()) draw_host_strip(screen.grid, area.take_top(), board, *host->second);
  const std::vector<std::string> message = message_lines(board, state, screen.grid.area());
  if (message.empty()) draw_keys(screen, area.take_bottom(), board, state);
  Area lines = area.take_bottom(static_cast<int>(message.size()));
  for (const std::string& text : message) screen.grid.put(lines.take_top(), text, kBold);
  if (board.playback) draw_timeline(screen, area.take_bottom(), board);
  return area;
}

}  // namespace gpuwhy::view
