#include "view/report/tables.h"

#include "base/safe_text.h"
#include "base/units.h"
#include "diagnose/account/owners.h"
#include "view/report/history_json.h"

namespace gpuwhy::view {
namespace {

constexpr size_t kLongestCommand = 400;

template <typename Show>
Cell shown(std::optional<double> value, Show show) {
  return {value ? show(*value) : ""};
}

std::string cores(double count) { return count > 0 && count < 0.05 ? "<0.1 cores" : counted(count, "core"); }

std::string loaders_phrase(const StatSet<HostSignal>& loaders) {
  const auto count = loaders.max(HostSignal::Workers);
  if (!at_least(count, 1)) return "";
  const auto cpu = loaders.mean(HostSignal::WorkerCpu);
  return cpu ? sprint("{}, using {}", human_number(*count), cores(*cpu)) : human_number(*count);
}

std::string job_phrase(const Entity& process) {
  const std::string label = shortened(process.belongs_to.label(), 128);
  return process.rank ? sprint("{}{}rank {}", label, label.empty() ? "" : ", ", *process.rank) : label;
}

// The pods that were given a GPU and have no row of their own.
void add_allocation_rows(Table& table, const diagnose::GpuRun& gpu, const diagnose::Run& run,
                         const std::vector<const ProcessRecord*>& records) {
  for (const EntityPtr& allocation : gpu.whole.allocations) {
    const bool has_a_row = std::ranges::any_of(records, [&](const ProcessRecord* record) {
      return record->client.entity()->gpu == allocation->gpu &&
             diagnose::is_same_pod(record->described().belongs_to, allocation->belongs_to);
    });
    if (has_a_row) continue;
    table.rows.push_back({{report_gpu_label(gpu.gpu(), run), Tone::Faint},
                          {},
                          {},
                          {job_phrase(*allocation)},
                          {"the pod has this GPU, but none of its processes was seen", Tone::Faint}});
    table.rows.back().resize(table.header.size());
  }
}

}  // namespace

TimedTable process_table(const History& history, const diagnose::Run& run) {
  TimedTable timed{{.header = {"GPU", "PID", "User", "Job", "Command", "Seen for", "Peak GPU memory", "GPU utilization",
                               "CPU", "Loader workers", "Peak host memory"}}};
  Table& table = timed.table;
  auto records = history.processes().longest();
  std::ranges::stable_sort(records, {}, &ProcessRecord::first_seen);
  for (size_t i = 0; i < run.gpus.size(); ++i) {
    const diagnose::GpuRun& gpu = run.gpus[i];
    for (const ProcessRecord* record : records) {
      if (record->client.entity()->gpu != gpu.gpu().id) continue;
      const Entity& process = record->described();
      const std::string& command = process.command.empty() ? process.name : process.command;
      table.rows.push_back(
          {{report_gpu_label(gpu.gpu(), run), Tone::Faint},
           {process.pid ? std::to_string(*process.pid) : ""},
           {shortened(process.user, 64)},
           {job_phrase(process)},
           command.empty() ? Cell{"not available", Tone::Faint} : Cell{shortened(command, kLongestCommand)},
           {run.seconds > 0 ? human_duration(record->seconds) : ""},
           shown(record->client.metrics().max(Metric::ClientMemory), human_bytes),
           shown(record->client.metrics().mean(Metric::ClientUtilization), percent),
           shown(record->process.metrics().mean(Metric::ProcessCpu), cores),
           {loaders_phrase(record->loaders)},
           shown(record->process.metrics().max(Metric::ProcessResident), human_bytes)});
      timed.times.push_back({i, record->first_seen, record->spells});
    }
    add_allocation_rows(table, gpu, run, records);
    timed.times.resize(table.rows.size(), {.gpu = i});
  }
  return timed;
}

TimedTable phase_table(const Figures& figures, const diagnose::Run& run) {
  TimedTable timed{figures.phases};
  Rows& rows = timed.table.rows;
  const auto has_the_offset = [&](const diagnose::Phase& phase, const std::vector<Cell>& row) {
    return row.front().text == offset_phrase(phase.window.start - run.start);
  };
  for (size_t i = 0; i < run.gpus.size() && !rows.empty(); ++i) {
    const diagnose::GpuRun& gpu = run.gpus[i];
    const bool is_named = figures.phases_of.empty() || figures.phases_of == gpu_label(gpu.gpu());
    if (!is_named || !std::ranges::equal(gpu.phases, rows, has_the_offset)) continue;
    timed.times.reserve(rows.size());
    for (const diagnose::Phase& phase : gpu.phases)
      timed.times.push_back({i, phase.window.start, {{phase.window.start, phase.window.end}}});
    timed.table.header.erase(timed.table.header.begin());
    for (std::vector<Cell>& row : rows) row.erase(row.begin());
    break;
  }
  return timed;
}

Table hardware_table(const diagnose::Run& run) {
  Table table{.header = {"GPU", "Name", "Host", "Driver", "PCI address", "UUID"}};
  for (const diagnose::GpuRun& each : run.gpus) {
    const Entity& gpu = each.gpu();
    if (gpu.name.empty() && gpu.driver_version.empty() && gpu.pci_address.empty() && gpu.uuid.empty()) continue;
    table.rows.push_back(
        {{gpu_label(gpu), Tone::Faint}, {gpu.name}, {gpu.host}, {gpu.driver_version}, {gpu.pci_address}, {gpu.uuid}});
  }
  return table;
}

}  // namespace gpuwhy::view
