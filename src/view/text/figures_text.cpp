#include "view/text/figures_text.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/kernels/traced.h"
#include "diagnose/notes.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"
#include "view/text/busy_text.h"
#include "view/text/efficiency_text.h"
#include "view/text/fleet_text.h"
#include "view/text/owners_text.h"
#include "view/text/where_text.h"
#include "view/wording/phrases.h"

namespace gpuwhy::view {
namespace {

std::string sparkline(const diagnose::Trace& trace, size_t width, bool unicode) {
  constexpr std::array kBlocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr std::array kAscii{"_", ".", "-", "-", "=", "=", "#", "#"};
  std::string line;
  for (const auto& mean : trace.cells(width)) {
    line +=
        mean ? (unicode ? kBlocks : kAscii)[static_cast<size_t>(std::lround(std::clamp(*mean, 0.0, 1.0) * 7))] : " ";
  }
  return line;
}

std::string peak_memory_phrase(const GpuWindow& whole) {
  const auto peak = whole.metrics.max(Metric::MemoryUsed);
  const auto total = whole.metrics.max(Metric::MemoryTotal);
  return !peak ? "" : total ? human_bytes_of(*peak, *total) : human_bytes(*peak);
}

// At that peak.
std::string free_memory_phrase(const GpuWindow& whole) {
  const bool is_known = whole.metrics.has(Metric::MemoryUsed) && whole.metrics.has(Metric::MemoryTotal);
  return is_known ? human_bytes(*diagnose::free_memory(whole)) : "";
}

std::string memory_phrase(const GpuWindow& whole) {
  const std::string peak = peak_memory_phrase(whole);
  const std::string free = free_memory_phrase(whole);
  return peak.empty() ? "" : free.empty() ? "peak " + peak : sprint("peak {}, {} free", peak, free);
}

Rows one_gpus_figures(const diagnose::GpuRun& gpu, const Sparklines& sparklines) {
  Rows rows;
  const auto add = [&](const char* name, const std::string& text) {
    if (!text.empty()) rows.push_back({{name, Tone::Faint}, {text}});
  };
  const std::string shape = gpu.is_snapshot() ? "" : sparkline(gpu.utilization, sparklines.alone, sparklines.unicode);
  add("Utilization", (shape.empty() ? "" : shape + "  ") + utilization_phrase(gpu));
  if (!has_misleading_states(gpu)) add("States", states_phrase(gpu.whole));
  add("Memory", memory_phrase(gpu.whole));
  const std::string power = power_phrase(gpu.whole);
  add("Power", power.empty() || gpu.is_snapshot() ? power : "mean " + power);
  if (const auto peak = gpu.whole.metrics.max(Metric::Temperature)) add("Temperature", sprint("peak {:.0f} °C", *peak));
  return rows;
}

Table many_gpus_figures(const diagnose::Run& run, const Findings& findings, const Sparklines& sparklines) {
  // The other columns cover all of the time.
  const bool is_of_the_work = std::ranges::any_of(run.gpus, [&](const diagnose::GpuRun& gpu) {
    const State shown = diagnose::state_to_show(gpu, findings);
    return shown == gpu.active.state() && shown != gpu.whole.state();
  });
  Table table{.header = {"GPU", "Over time", "Utilization", is_of_the_work ? "State while in use" : "State",
                         "Mean power", "Peak memory", "Free"}};
  for (const diagnose::GpuRun& gpu : run.gpus) {
    table.rows.push_back(
        {{gpu_label(gpu.gpu()), Tone::Faint},
         {gpu.is_snapshot() ? "" : sparkline(gpu.utilization, sparklines.in_table, sparklines.unicode)},
         {overall_utilization(gpu)},
         {std::string(name_of(diagnose::state_to_show(gpu, findings)))},
         {power_phrase(gpu.whole)},
         {peak_memory_phrase(gpu.whole)},
         {free_memory_phrase(gpu.whole)}});
  }
  return table;
}

}  // namespace

bool has_misleading_states(const diagnose::GpuRun& gpu) {
  constexpr double kTwoWindows = 2 * (diagnose::threshold::kWindowSeconds + 1);  // each may run over by a tick
  constexpr double kMuch = 0.10;
  const double waiting = gpu.whole.share(State::Waiting);
  return gpu.work && gpu.work->utilization >= diagnose::threshold::kFullyBusy &&
         gpu.work->left_out_before + gpu.work->left_out_after > 0 && waiting >= kMuch &&
         waiting * gpu.whole.seconds <= kTwoWindows;
}

std::string states_phrase(const GpuWindow& whole) {
  std::vector<std::pair<double, State>> shares;
  for (size_t i = 0; i < whole.states.size(); ++i) {
    if (const double share = whole.share(static_cast<State>(i)); share >= 0.005)
      shares.emplace_back(share, static_cast<State>(i));
  }
  std::ranges::sort(shares, std::greater{});
  std::vector<std::string> parts;
  parts.reserve(shares.size());
  for (const auto& [share, state] : shares) parts.push_back(sprint("{} {}", name_of(state), percent(share)));
  return parts.size() > 1 ? join(parts, ", ") : "";
}

Figures figures_of(const diagnose::Diagnosis& diagnosis, const Sparklines& sparklines, size_t most_traced_rows) {
  const diagnose::Run& run = diagnosis.run;
  Figures figures{.traced = trace_tables(run, most_traced_rows)};
  if (diagnose::is_only_traces(run)) {
    figures.totals = efficiency_rows(diagnosis);
    return figures;
  }
  if (run.gpus.empty() && !run.servers.empty()) figures.totals = efficiency_rows(diagnosis);
  if (run.gpus.empty() || diagnose::is_only_faults(run)) return figures;
  if (is_fleet(run)) {
    figures.totals = fleet_totals(diagnosis);
    std::ranges::move(efficiency_rows(diagnosis), std::back_inserter(figures.totals));
    return figures;
  }
  figures.phases = phase_table_of(diagnosis);
  if (run.gpus.size() > 1) figures.gpus = many_gpus_figures(run, diagnosis.findings, sparklines);
  if (run.gpus.size() == 1) {
    figures.totals = one_gpus_figures(run.gpus.front(), sparklines);
  } else if (const std::string at_work = utilization_at_work_sentence(run); !at_work.empty()) {
    figures.totals = {{{"Utilization", Tone::Faint}, {at_work}}};
  }
  std::ranges::move(python_time_rows(run), std::back_inserter(figures.totals));
  std::ranges::move(efficiency_rows(diagnosis), std::back_inserter(figures.totals));
  std::ranges::move(owner_rows(diagnosis), std::back_inserter(figures.totals));
  return figures;
}

}  // namespace gpuwhy::view
