#include "view/report/history_json.h"

#include "base/safe_text.h"
#include "base/text.h"
#include "view/report/charts.h"
#include "view/text/fleet_text.h"

namespace gpuwhy::view {
namespace {

struct ChartLine {
  std::string label;
  std::optional<double> gpu;
  const Series* series;
  Stat whole;  // over all the source
};

// The engine's figures where it has them, so that a chart says what `explain` does.
Stat whole_of(const ChartInfo& chart, const Series& series, const diagnose::GpuRun* gpu,
              const diagnose::ServerLoad* load) {
  const auto* metric = std::get_if<Metric>(&chart.quantity);
  if (gpu != nullptr && metric != nullptr && info(*metric).kind != MetricKind::Counter) {
    if (const Stat* stat = gpu->whole.metrics.find(*metric)) return *stat;
  }
  Stat whole = series.whole;
  if (const LoadFigure figure = load_figure_of(chart); load != nullptr && figure != nullptr) {
    const double mean = (load->*figure).value_or(whole.mean());
    whole.sum = mean * whole.seconds;
    whole.min = std::min(whole.min, mean);
    whole.max = std::max(whole.max, mean);
  }
  return whole;
}

template <typename Value>
Json cells_json(const Series& series, double step, Value value) {
  return Json::array(series.cells, [&](const Stat& cell) {
    return cell.count == 0 ? Json(nullptr) : Json(std::round(value(cell) / step));
  });
}

Json line_json(const ChartLine& line, double step) {
  Json mean = cells_json(*line.series, step, [](const Stat& cell) { return cell.mean(); });
  const auto unless_the_mean = [&](Json cells) { return cells == mean ? Json::omitted() : std::move(cells); };
  Json min = unless_the_mean(cells_json(*line.series, step, [](const Stat& cell) { return cell.min; }));
  Json max = unless_the_mean(cells_json(*line.series, step, [](const Stat& cell) { return cell.max; }));
  return Json::object(
      {{"label", line.label},
       {"gpu", report_number(line.gpu)},
       {"mean", std::move(mean)},
       {"min", std::move(min)},
       {"max", std::move(max)},
       {"whole", Json::object({{"mean", line.whole.mean()}, {"min", line.whole.min}, {"max", line.whole.max}})}});
}

std::vector<ChartLine> lines_of(size_t chart, const History& history, const diagnose::Run& run,
                                const Servers& servers) {
  std::vector<ChartLine> lines;
  const auto add = [&](const History::Subject& subject, const std::string& label, std::optional<double> gpu,
                       const diagnose::ServerLoad* load = nullptr) {
    const auto line = subject.lines.find(chart);
    if (line == subject.lines.end() || line->second.series == nullptr) return;
    const Series& series = *line->second.series;
    lines.push_back({label, gpu, &series, whole_of(all_charts()[chart], series, run.find(subject.entity->id), load)});
  };
  for (size_t i = 0; i < run.gpus.size(); ++i) {
    const Entity& gpu = run.gpus[i].gpu();
    add(history.subjects().at(gpu.id), report_gpu_label(gpu, run), static_cast<double>(i));
  }
  for (const diagnose::ServerFigures& figures : servers) {
    if (const auto subject = history.subjects().find(figures.server->id); subject != history.subjects().end())
      add(subject->second, server_name(*figures.server, servers), std::nullopt, &figures.load);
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

// Four digits of the highest line, and up to two more, so that a line far below it keeps three of its own.
double step_for(const std::vector<ChartLine>& lines, double peak) {
  if (peak <= 0) return 1;
  double scale = peak;
  for (const ChartLine& line : lines) {
    if (line.series->whole.max > 0) scale = std::min(scale, 10 * line.series->whole.max);
  }
  return std::pow(10.0, std::floor(std::log10(std::max(scale, peak / 100))) - 3);
}

Json charts_json(const History& history, const diagnose::Run& run, const Servers& servers) {
  Json charts = Json::array();
  for (size_t i = 0; i < all_charts().size(); ++i) {
    const ChartInfo& chart = all_charts()[i];
    const std::vector<ChartLine> lines = lines_of(i, history, run, servers);
    double peak = 0;
    for (const ChartLine& line : lines) peak = std::max(peak, line.series->whole.max);
    if (lines.empty() || (peak == 0 && !chart.shown_when_zero)) continue;
    const double step = chart.unit.step > 0 ? chart.unit.step : step_for(lines, peak);
    const auto* metric = std::get_if<Metric>(&chart.quantity);
    charts.push(
        Json::object({{"title", chart.title},
                      {"meaning", chart.meaning.empty() && metric != nullptr ? info(*metric).meaning : chart.meaning},
                      {"figure", figure_name(chart)},
                      {"unit", chart.unit.name},
                      {"apart", load_figure_of(chart) != nullptr && lines.size() > 1 ? Json(true) : Json::omitted()},
                      {"step", report_number(step)},
                      {"limit", report_number(common_limit(chart.limit, run))},
                      {"lines", Json::array(lines, [&](const ChartLine& line) { return line_json(line, step); })}}));
  }
  return charts;
}

// How much of each cell a series covers. At least 1, so that a short spell in a long cell is not rounded away.
Json percents_json(const Series& series, const History& history) {
  const double width = to_seconds(history.grid().cell_width());
  return cells_json(series, 1, [&](const Stat& cell) { return std::max(1.0, cell.seconds / width * 100); });
}

Json lane_json(const diagnose::GpuRun& gpu, const History& history, const diagnose::Run& run) {
  Json states = Json::array();
  for (const auto& [state, series] : history.subjects().at(gpu.gpu().id).states) {
    states.push(Json::object({{"state", name_of(state)}, {"percent", percents_json(*series, history)}}));
  }
  return Json::object(
      {{"label", report_gpu_label(gpu.gpu(), run)}, {"worked", gpu.work.has_value()}, {"states", std::move(states)}});
}

Json stop_json(const CursorStop& stop) {
  const std::array numbers{static_cast<double>(stop.first_cell), static_cast<double>(stop.end_cell), stop.first,
                           stop.last};
  return Json::array(numbers, [](double number) { return Json::rounded(number, 3); });
}

Json processes_json(const History& history, const diagnose::Run& run) {
  Json processes = Json::array();
  for (const ProcessRecord* record : history.processes().longest()) {
    const diagnose::GpuRun* gpu = run.find(record->client.entity()->gpu);
    if (gpu == nullptr) continue;
    const Entity& process = record->described();
    const std::string user = process.user.empty() ? "" : ", user " + shortened(process.user, 32);
    processes.push(Json::object({{"gpu", gpu - &run.gpus.front()},
                                 {"label", process_label(process) + user},
                                 {"spells", spells_json(record->spells, history)}}));
  }
  return processes;
}

}  // namespace

Json report_number(std::optional<double> value) {
  const auto rounded = value ? parse_number(sprint("{:.15g}", *value)) : std::nullopt;
  return rounded ? Json(*rounded) : Json::omitted();
}

Json report_time(Time time, const History& history) {
  return Json::rounded(to_seconds(time - history.grid().start()), 3);
}

Json spells_json(const std::vector<Spell>& spells, const History& history) {
  return Json::array(spells, [&](const Spell& spell) {
    return Json::object({{"from", report_time(spell.from, history)}, {"to", report_time(spell.to, history)}});
  });
}

std::string report_gpu_label(const Entity& gpu, const diagnose::Run& run) {
  const bool one_host = run.gpus.empty() || run.gpus.front().gpu().host == run.gpus.back().gpu().host;
  return one_host || !gpu.detail("machine").empty() ? gpu_label(gpu) : sprint("{} {}", gpu.host, gpu_label(gpu));
}

Json history_json(const History& history, const diagnose::Run& run, const Servers& servers) {
  constexpr std::array kClocks{"utc", "local", "elapsed"};
  const auto lane = [&](const diagnose::GpuRun& gpu) { return lane_json(gpu, history, run); };
  return Json::object({{"clock", kClocks[static_cast<size_t>(run.time_base)]},
                       {"start", report_number(to_seconds(history.grid().start()))},
                       {"seconds", report_number(to_seconds(history.grid().length()))},
                       {"cell_seconds", report_number(to_seconds(history.grid().cell_width()))},
                       {"covered", percents_json(history.reading_times().coverage(), history)},
                       {"stops", Json::array(history.reading_times().stops(), stop_json)},
                       {"processes", processes_json(history, run)},
                       {"has_all_processes", history.processes().is_complete()},
                       {"lanes", Json::array(run.gpus, lane)},
                       {"charts", charts_json(history, run, servers)}});
}

}  // namespace gpuwhy::view
