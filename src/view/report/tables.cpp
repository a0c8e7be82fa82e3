#include "view/report/tables.h"

#include "base/safe_text.h"
#include "base/units.h"
#include "diagnose/account/owners.h"
#include "view/report/history_json.h"
#include "view/text/time_text.h"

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

// It stands beside the times of the first and the last reading.
std::string seen_phrase(const ProcessRecord& record) {
  const double seconds = to_seconds(record.spells.back().to - record.first_seen);
  std::string length = seconds > 0 ? human_duration(seconds) : "one reading";
  if (!read_differently(seconds, record.seconds)) return length;
  return sprint("{} ({} {})", length, seconds > 0 ? "readings cover" : "it covers", human_duration(record.seconds));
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
           {run.seconds > 0 ? seen_phrase(*record) : ""},
           shown(record->client.metrics().max(Metric::ClientMemory), human_bytes),
           shown(record->client.metrics().mean(Metric::ClientUtilization), percent),
           shown(record->process.metrics().mean(Metric::ProcessCpu), cores),
           {loaders_phrase(record->loaders)},
           shown(record->process.metrics().max(Metric::ProcessResident), human_bytes)});
      timed.times.push_back({i, record->first_seen, record->spells});
      // A zoom that ends before its first reading does not list it.
      timed.times.back().spells.front().from = record->first_seen;
    }
    add_allocation_rows(table, gpu, run, records);
    timed.times.resize(table.rows.size(), {.gpu = i});
  }
  return timed;
}

TimedTable phase_table(const PhaseTable& phases) {
  if (phases.table.rows.empty()) return {};
  // The page has clock times in place of the first column.
  TimedTable timed{phases.table};
  timed.table.header.erase(timed.table.header.begin());
  for (std::vector<Cell>& row : timed.table.rows) row.erase(row.begin());
  timed.times.reserve(phases.times.size());
  for (const auto& [from, to] : phases.times) timed.times.push_back({phases.gpu, from, {{from, to}}});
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
