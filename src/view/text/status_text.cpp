#include "view/text/status_text.h"

#include <algorithm>
#include <span>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "model/finding.h"
#include "model/hardware/instance.h"
#include "view/text/table.h"

namespace gpuwhy::view {
namespace {

struct Column {
  const char* title;
  Metric metric;
  std::optional<Metric> out_of;
  std::string (*show)(double value, std::optional<double> out_of);
};

std::string show_share(double value, std::optional<double> /*out_of*/) { return percent(value); }

constexpr auto kColumns = std::to_array<Column>({
    {"UTIL", Metric::Utilization, {}, show_share},
    {"SM", Metric::SmActive, {}, show_share},
    {"TENSOR", Metric::TensorActive, {}, show_share},
    {"MEMORY", Metric::MemoryUsed, Metric::MemoryTotal,
     [](double used, std::optional<double> total) {
       return total ? sprint("{:.1f}/{:.1f} GiB", used / kGiB, *total / kGiB) : human_bytes(used);
     }},
    {"POWER", Metric::Power, Metric::PowerLimit,
     [](double watts, std::optional<double> limit) {
       return limit ? sprint("{:.0f}/{:.0f} W", watts, *limit) : sprint("{:.0f} W", watts);
     }},
    {"TEMP",
     Metric::Temperature,
     {},
     [](double celsius, std::optional<double> /*out_of*/) { return sprint("{:.0f} °C", celsius); }},
});

Cell cell_for(const diagnose::GpuStatus& gpu, const Column& column) {
  if (const auto value = gpu.value(column.metric))
    return {column.show(*value, column.out_of ? gpu.value(*column.out_of) : std::nullopt)};
  if (gpu.health == Health::Asleep) return {"n/a", Tone::Faint};
  const auto why = gpu.missing.find(column.metric);
  return {why == gpu.missing.end() || why->second == Absence::Unsupported ? "n/a" : std::string(name_of(why->second)),
          Tone::Faint};
}

Cell state_cell(const diagnose::GpuStatus& gpu) {
  if (gpu.health != Health::Ok)
    return {std::string(name_of(gpu.health)), gpu.health == Health::Asleep ? Tone::Plain : Tone::Critical};
  if (is_split(*gpu.gpu)) return {"split by MIG"};
  const State state = gpu.state;
  const bool wasteful =
      state == State::Held || state == State::Waiting || state == State::Spinning || state == State::LaunchBound;
  return {std::string(name_of(state)), state == State::Idle || state == State::Unknown ? Tone::Plain
                                       : wasteful                                      ? Tone::Warning
                                                                                       : Tone::Good};
}

// "alice [slurm 4711.0]: ", or as much of it as is known.
std::string whose(const Entity& process) {
  const std::string label = shortened(process.belongs_to.label(), 80);
  const std::string text = label.empty() ? process.user : sprint("{} [{}]", process.user, label);
  return text.empty() ? "" : sprint("{}: ", trim(text));
}

// What else is known of who has the GPU.
std::vector<std::string> remarks_on(const diagnose::GpuStatus& gpu) {
  std::vector<std::string> parts;
  const diagnose::Occupancy occupancy = diagnose::occupancy_of(gpu);
  const auto why_unlisted = gpu.missing.find(Metric::ProcessCount);
  const bool is_denied = why_unlisted != gpu.missing.end() && why_unlisted->second == Absence::Denied;
  if (is_denied) parts.emplace_back("processes cannot be listed (denied)");
  if (const auto bytes = is_denied && gpu.processes.empty() ? occupancy.excess_bytes() : occupancy.unlisted_bytes())
    parts.push_back(sprint("{} held by processes not visible here", human_bytes(*bytes)));
  const auto idle = occupancy.idle_allocations();
  for (const EntityPtr& allocation : gpu.allocations) {
    const bool shown = std::ranges::any_of(gpu.processes, [&](const GpuProcess& gpu_process) {
      return diagnose::is_same_pod(gpu_process.described().belongs_to, allocation->belongs_to);
    });
    if (shown) continue;
    parts.push_back(sprint("allocated to {}{}", shortened(diagnose::owners_label({allocation}), 80),
                           std::ranges::find(idle, allocation) != idle.end() ? " (runs nothing)" : ""));
  }
  return parts;
}

std::string processes_of(const diagnose::GpuStatus& gpu) {
  std::vector<std::string> parts;
  for (const GpuProcess& gpu_process : gpu.processes) {
    const std::string part = gpu_process.process ? whose(*gpu_process.process) + process_label(*gpu_process.process)
                                                 : process_label(*gpu_process.client) + " (not visible here)";
    parts.push_back(gpu_process.memory_bytes ? sprint("{} {}", part, human_bytes(*gpu_process.memory_bytes)) : part);
  }
  std::ranges::move(remarks_on(gpu), std::back_inserter(parts));
  return join(parts, ", ");
}

using Gpus = std::span<const diagnose::GpuStatus>;

std::string name_of_model(const Entity& gpu) {
  if (gpu.instance) return shortened(instance_profile(gpu), 30);
  return shortened(gpu.name.substr(gpu.name.starts_with("NVIDIA ") ? 7 : 0), 32);
}

// "3", or "node1:3"
std::string number_of(const Entity& gpu) { return replaced(gpu_label(gpu), "GPU ", ""); }

std::string number_in_its_machine(const Entity& gpu) {
  const std::string number = number_of(gpu);
  return gpu.index && !gpu.detail("machine").empty() ? number.substr(number.rfind(':') + 1) : number;
}

void add_column(Table& table, Gpus gpus, const char* title, const auto& cell_of) {
  table.header.emplace_back(title);
  table.rows.resize(gpus.size());
  for (size_t i = 0; i < gpus.size(); ++i) table.rows[i].push_back(cell_of(gpus[i]));
}

void add_readings(Table& table, Gpus gpus) {
  add_column(table, gpus, "STATE", state_cell);
  for (const Column& column : kColumns) {
    const auto cell_of = [&](const diagnose::GpuStatus& gpu) { return cell_for(gpu, column); };
    const auto has_it = [&](const diagnose::GpuStatus& gpu) { return cell_of(gpu).text != "n/a"; };
    // A column that no GPU can have would only say n/a.
    if (column.metric == Metric::Utilization || std::ranges::any_of(gpus, has_it))
      add_column(table, gpus, column.title, cell_of);
  }
}

// All of a GPU on one line.
Table wide_table(Gpus gpus) {
  Table table;
  add_column(table, gpus, "GPU", [](const diagnose::GpuStatus& gpu) { return Cell{number_of(*gpu.gpu)}; });
  if (std::ranges::any_of(gpus, [](const diagnose::GpuStatus& gpu) { return !gpu.gpu->name.empty(); })) {
    add_column(table, gpus, "NAME", [](const diagnose::GpuStatus& gpu) {
      return Cell{(gpu.gpu->instance ? "  " : "") + name_of_model(*gpu.gpu)};
    });
  }
  add_readings(table, gpus);
  if (std::ranges::any_of(gpus, [](const diagnose::GpuStatus& gpu) { return !processes_of(gpu).empty(); }))
    add_column(table, gpus, "PROCESSES", [](const diagnose::GpuStatus& gpu) { return Cell{processes_of(gpu)}; });
  return table;
}

// "GPUs node1:0-6: H200; GPU node1:7: L40S"
std::string models_line(Gpus gpus) {
  std::vector<std::pair<std::string, std::vector<EntityPtr>>> by_model;
  for (const diagnose::GpuStatus& gpu : gpus) {
    const std::string model = name_of_model(*gpu.gpu);
    const auto same = std::ranges::find_if(by_model, [&](const auto& entry) { return entry.first == model; });
    (same == by_model.end() ? by_model.emplace_back(model, std::vector<EntityPtr>()) : *same).second.push_back(gpu.gpu);
  }
  std::vector<std::string> parts;
  parts.reserve(by_model.size());
  for (const auto& [model, own] : by_model)
    parts.push_back(model.empty() ? gpus_label(own) : sprint("{}: {}", gpus_label(own), model));
  return join(parts, "; ");
}

std::string command_of(const GpuProcess& gpu_process) {
  constexpr size_t kWiderThanATerminal = 240;
  if (!gpu_process.process) return "(not visible here)";
  return process_label({.name = gpu_process.process->name, .command = gpu_process.process->command},
                       kWiderThanATerminal);
}

Table process_table(Gpus gpus) {
  Table table{.header = {"GPU", "PID", "USER", "JOB", "MEMORY", "COMMAND"}};
  for (const diagnose::GpuStatus& gpu : gpus) {
    for (const GpuProcess& gpu_process : gpu.processes) {
      const Entity& process = gpu_process.described();
      table.rows.push_back({{number_in_its_machine(*gpu.gpu)},
                            {process.pid ? std::to_string(*process.pid) : ""},
                            {process.user},
                            {shortened(process.belongs_to.label(), 80)},
                            {gpu_process.memory_bytes ? human_bytes(*gpu_process.memory_bytes) : ""},
                            {command_of(gpu_process)}});
    }
  }
  return without_empty_columns(table);
}

// One machine's GPUs where a line each is too long: their names, their readings, and then their processes.
void add_stacked(Page& page, Gpus gpus) {
  page.paragraph({}, {models_line(gpus), Tone::Strong});
  Table readings;
  add_column(readings, gpus, "GPU",
             [](const diagnose::GpuStatus& gpu) { return Cell{number_in_its_machine(*gpu.gpu)}; });
  add_readings(readings, gpus);
  page.table(with_header(readings), 0, {.may_drop = {"TENSOR", "SM", "TEMP", "POWER"}});
  if (const Table processes = process_table(gpus); !processes.rows.empty()) {
    page.blank_line();
    page.table(with_header(processes), 0, {.cuts_last = true});
  }
  for (const diagnose::GpuStatus& gpu : gpus) {
    if (const auto remarks = remarks_on(gpu); !remarks.empty())
      page.paragraph({}, {sprint("{}: {}", gpu_label(*gpu.gpu), join(remarks, ", "))});
  }
}

}  // namespace

std::string status_text(const std::vector<diagnose::GpuStatus>& whole_gpus, const SourceInfo& source,
                        const os::Display& display) {
  const std::vector<diagnose::GpuStatus> gpus = diagnose::with_instances(whole_gpus);
  Page page(display);
  if (source.simulated) page.paragraph({}, {"SIMULATED", Tone::Strong});
  const Table wide = wide_table(gpus);
  if (const Rows rows = with_header(wide); page.fits(rows)) {
    page.table(rows);
  } else {
    for (auto first = gpus.begin(), end = first; first != gpus.end(); first = end) {
      end = std::find_if(first, gpus.end(), [&](const auto& gpu) { return gpu.gpu->host != first->gpu->host; });
      if (first != gpus.begin()) page.blank_line();
      add_stacked(page, {first, end});
    }
  }
  if (page.is_a_terminal() && std::ranges::count(wide.header, "SM") > 0)
    page.paragraph({}, {"SM = streaming multiprocessors active, TENSOR = tensor cores active", Tone::Faint});
  if (std::ranges::any_of(gpus, [](const diagnose::GpuStatus& gpu) {
        return gpu.state == State::Waiting && below(gpu.activity_seconds, 1);
      })) {
    page.paragraph(
        {}, {"This job has idle periods. SM and TENSOR show one moment of it, while UTIL is a mean over 3 s. For "
             "longer means, run 'gpuwhy explain'.",
             Tone::Faint});
  }
  return page.text();
}

}  // namespace gpuwhy::view
