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
                          {"allocated; no process of it was seen", Tone::Faint}});
    table.rows.back().resize(table.header.size());
  }
}

std::string seen_phrase(const ProcessRecord& record, const diagnose::Run& run) {
  if (run.seconds <= 0) return "";
  const double late = to_seconds(record.first_seen - run.start);
  return human_duration(record.seconds) + (late >= 1 ? sprint(", from {} in", human_duration(late)) : "");
}

}  // namespace

Table process_table(const History& history, const diagnose::Run& run) {
  Table table{.header = {"GPU", "PID", "User", "Job", "Command", "Seen for", "Peak GPU memory", "GPU load", "CPU",
                         "Loaders", "Peak host memory"}};
  const auto records = history.processes().longest();
  for (const diagnose::GpuRun& gpu : run.gpus) {
    for (const ProcessRecord* record : records) {
      if (record->client.entity()->gpu != gpu.gpu().id) continue;
      const Entity& process = record->described();
      const std::string& command = process.command.empty() ? process.name : process.command;
      table.rows.push_back(
          {{report_gpu_label(gpu.gpu(), run), Tone::Faint},
           {process.pid ? std::to_string(*process.pid) : ""},
           {shortened(process.user, 64)},
           {job_phrase(process)},
           command.empty() ? Cell{"not visible from here", Tone::Faint} : Cell{shortened(command, kLongestCommand)},
           {seen_phrase(*record, run)},
           shown(record->client.metrics().max(Metric::ClientMemory), human_bytes),
           shown(record->client.metrics().mean(Metric::ClientUtilization), percent),
           shown(record->process.metrics().mean(Metric::ProcessCpu), cores),
           {loaders_phrase(record->loaders)},
           shown(record->process.metrics().max(Metric::ProcessResident), human_bytes)});
    }
    add_allocation_rows(table, gpu, run, records);
  }
  return table;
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
