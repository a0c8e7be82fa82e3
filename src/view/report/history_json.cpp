#include "view/report/history_json.h"

#include "view/json/json.h"
#include "view/report/charts.h"
#include "view/report/json_text.h"
#include "view/text/fleet_text.h"

namespace gpuwhy::view {
namespace {

using json_text::array;
using json_text::number;
using json_text::object;

struct ChartLine {
  std::string label;
  std::optional<double> gpu;
  const Series* series;
};

template <typename Value>
std::string cells_json(const Series& series, double step, Value value) {
  std::vector<std::string> numbers;
  numbers.reserve(series.cells.size());
  for (const Stat& cell : series.cells) {
    const double steps = cell.count == 0 ? NAN : std::round(value(cell) / step);
    numbers.push_back(std::isfinite(steps) ? sprint("{}", steps) : "null");
  }
  return array(numbers);
}

std::string line_json(const ChartLine& line, double step) {
  const std::string mean = cells_json(*line.series, step, [](const Stat& cell) { return cell.mean(); });
  const auto unless_the_mean = [&](const std::string& cells) { return cells == mean ? "" : cells; };
  return object({{"label", json_string(line.label)},
                 {"gpu", number(line.gpu)},
                 {"mean", mean},
                 {"min", unless_the_mean(cells_json(*line.series, step, [](const Stat& cell) { return cell.min; }))},
                 {"max", unless_the_mean(cells_json(*line.series, step, [](const Stat& cell) { return cell.max; }))}});
}

std::vector<ChartLine> lines_of(size_t chart, const History& history, const diagnose::Run& run) {
  std::vector<ChartLine> lines;
  const auto add = [&](const History::Subject& subject, const std::string& label, std::optional<double> gpu) {
    const auto line = subject.lines.find(chart);
    if (line != subject.lines.end() && line->second.series != nullptr)
      lines.push_back({label, gpu, line->second.series});
  };
  for (size_t i = 0; i < run.gpus.size(); ++i) {
    const Entity& gpu = run.gpus[i].gpu();
    add(history.subjects().at(gpu.id), report_gpu_label(gpu, run), static_cast<double>(i));
  }
  for (const auto& [id, subject] : history.subjects()) {
    const Entity& entity = *subject.entity;
    const auto is_there = [&](const diagnose::GpuRun& gpu) { return gpu.gpu().host == entity.host; };
    if (entity.kind == EntityKind::Host && (machine_count(run) < 2 || std::ranges::any_of(run.gpus, is_there)))
      add(subject, entity.host.empty() ? "Host" : entity.host, std::nullopt);
    if (entity.kind == EntityKind::Job) add(subject, "Job", std::nullopt);
  }
  return lines;
}

// Only one that held for every GPU throughout, since one dashed line stands for all.
std::optional<double> common_limit(std::optional<Metric> limit, const diagnose::Run& run) {
  if (!limit || run.gpus.empty()) return std::nullopt;
  const auto value = run.gpus.front().whole.metrics.max(*limit);
  const bool common = std::ranges::all_of(run.gpus, [&](const diagnose::GpuRun& gpu) {
    return gpu.whole.metrics.min(*limit) == value && gpu.whole.metrics.max(*limit) == value;
  });
  return common ? value : std::nullopt;
}

std::string charts_json(const History& history, const diagnose::Run& run) {
  std::vector<std::string> charts;
  for (size_t i = 0; i < all_charts().size(); ++i) {
    const ChartInfo& chart = all_charts()[i];
    const std::vector<ChartLine> lines = lines_of(i, history, run);
    double peak = 0;
    for (const ChartLine& line : lines) peak = std::max(peak, line.series->whole.max);
    if (lines.empty() || (peak == 0 && !chart.shown_when_zero)) continue;
    const double four_digits = peak > 0 ? std::pow(10.0, std::floor(std::log10(peak)) - 3) : 1;
    const double step = chart.unit.step > 0 ? chart.unit.step : four_digits;
    std::vector<std::string> written;
    written.reserve(lines.size());
    for (const ChartLine& line : lines) written.push_back(line_json(line, step));
    const auto* metric = std::get_if<Metric>(&chart.quantity);
    charts.push_back(object(
        {{"title", json_string(chart.title)},
         {"meaning", json_string(chart.meaning.empty() && metric != nullptr ? info(*metric).meaning : chart.meaning)},
         {"unit", json_string(chart.unit.name)},
         {"step", number(step)},
         {"limit", number(common_limit(chart.limit, run))},
         {"lines", array(written)}}));
  }
  return array(charts);
}

std::string lane_json(const diagnose::GpuRun& gpu, const History& history, const diagnose::Run& run) {
  const double width = to_seconds(history.grid().cell_width());
  std::vector<std::string> states;
  for (const auto& [state, series] : history.subjects().at(gpu.gpu().id).states) {
    // At least 1, so that a short spell in a long cell is not rounded away.
    const auto hundredths = [&](const Stat& cell) { return std::max(1.0, cell.seconds / width * 100); };
    states.push_back(object({{"state", json_string(name_of(state))}, {"percent", cells_json(*series, 1, hundredths)}}));
  }
  return object({{"label", json_string(report_gpu_label(gpu.gpu(), run))}, {"states", array(states)}});
}

}  // namespace

std::string report_gpu_label(const Entity& gpu, const diagnose::Run& run) {
  const bool one_host = run.gpus.empty() || run.gpus.front().gpu().host == run.gpus.back().gpu().host;
  return one_host || !gpu.detail("machine").empty() ? gpu_label(gpu) : sprint("{} {}", gpu.host, gpu_label(gpu));
}

std::string history_json(const History& history, const diagnose::Run& run) {
  constexpr std::array kClocks{"utc", "local", "elapsed"};
  std::vector<std::string> lanes;
  lanes.reserve(run.gpus.size());
  for (const diagnose::GpuRun& gpu : run.gpus) lanes.push_back(lane_json(gpu, history, run));
  return object({{"clock", json_string(kClocks[static_cast<size_t>(run.time_base)])},
                 {"start", number(to_seconds(history.grid().start()))},
                 {"seconds", number(to_seconds(history.grid().length()))},
                 {"cell_seconds", number(to_seconds(history.grid().cell_width()))},
                 {"lanes", array(lanes)},
                 {"charts", charts_json(history, run)}});
}

}  // namespace gpuwhy::view
