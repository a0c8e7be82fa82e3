#include <algorithm>
#include <array>
#include <functional>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "machine/doctor/checks.h"
#include "model/faults/complaint.h"
#include "model/faults/fault_text.h"
#include "model/hardware/instance.h"

namespace gpuwhy::machine {
namespace {

std::vector<EntityPtr> gpus_where(const Examination& examination,
                                  const std::function<bool(const diagnose::GpuStatus&)>& test) {
  std::vector<EntityPtr> gpus;
  for (const diagnose::GpuStatus& status : examination.gpus) {
    if (test(status)) gpus.push_back(status.gpu);
  }
  return gpus;
}

std::vector<EntityPtr> gpus_with(const Examination& examination, std::string_view detail, std::string_view value) {
  return gpus_where(examination,
                    [&](const diagnose::GpuStatus& status) { return status.gpu->detail(detail) == value; });
}

std::vector<EntityPtr> gpus_in(const Examination& examination, Health health) {
  return gpus_where(examination, [&](const diagnose::GpuStatus& status) { return status.health == health; });
}

// "2 x NVIDIA H100 80GB HBM3 and 1 x NVIDIA T4"
std::string models_phrase(const std::vector<EntityPtr>& gpus) {
  std::map<std::string, int> counts;
  for (const EntityPtr& gpu : gpus) ++counts[gpu->name.empty() ? "unnamed GPU" : gpu->name];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [name, count] : counts) parts.push_back(sprint("{} x {}", count, name));
  return listed(parts);
}

void report_failure(const Examination& examination, CheckResults& results) {
  if (worst_of(results) == Grade::Critical) return;  // a check before this one has the very cause
  const Installation& installation = examination.installation;
  if (installation.gpus.empty() && installation.nvidia.library_path.empty() &&
      contains(examination.driver_failure, "no GPU found")) {
    results.push_back(
        {Grade::Critical, "no-gpu", "No NVIDIA, AMD or Intel GPU shows on the PCI bus, and no driver is installed.",
         sprint("If this machine should have a GPU, check that the card is seated and powered, or is attached to this "
                "virtual machine. On a cluster, login nodes usually have none: run this on a GPU node.{}",
                installation.container == Container::None
                    ? ""
                    : " Some containers hide the bus: start this one with its GPUs (docker run --gpus all).")});
    return;
  }
  const std::string failure = replaced(examination.driver_failure, "\n", " ");
  const size_t end = std::min(failure.find(". "), failure.size());
  results.push_back({Grade::Critical, "unreadable", as_sentence("No GPU can be read: " + failure.substr(0, end)),
                     failure.substr(std::min(end + 2, failure.size()))});
}

void report_unresponsive(const Examination& examination, CheckResults& results) {
  const std::vector<EntityPtr> silent = gpus_in(examination, Health::Unresponsive);
  const auto fault = std::ranges::find_if(examination.events, [](const Event& event) {
    return event.kind == EventKind::DriverStalled || event.kind == EventKind::DriverCrashed;
  });
  if (silent.empty() && fault == examination.events.end()) return;
  results.push_back({Grade::Critical, "unresponsive",
                     sprint("The driver does not answer{}{}.", silent.empty() ? "" : " for " + gpus_phrase(silent),
                            fault == examination.events.end() ? "" : ": " + driver_fault_phrase(*fault)),
                     "Look for errors in 'sudo dmesg'. Stop the jobs and reset the GPU; if that hangs too, reboot. If "
                     "'gpuwhy serve' is running, it holds the driver open; see 'gpuwhy release --help'.",
                     silent});
}

struct Counter {
  Metric metric;
  const char* title;
};

constexpr auto kCounters = std::to_array<Counter>({
    {Metric::Utilization, "utilization"},
    {Metric::MemoryUsed, "memory"},
    {Metric::Power, "power"},
    {Metric::Energy, "energy"},
    {Metric::Temperature, "temperature"},
    {Metric::SmClock, "clocks"},
    {Metric::ThrottlePowerCap, "throttle reasons"},
    {Metric::ProcessCount, "processes"},
    {Metric::EccUncorrected, "ECC errors"},
    {Metric::SmActive, "SM activity"},
    {Metric::TensorActive, "tensor activity"},
    {Metric::DramActive, "DRAM activity"},
});

// The summary leaves out its subject, so that GPUs that are alike can share it.
CheckResult judge_counters(const diagnose::GpuStatus& gpu) {
  std::map<Absence, std::vector<std::string>> titles;
  for (const Counter& counter : kCounters) {
    const auto missing = gpu.missing.find(counter.metric);
    const Absence why = gpu.value(counter.metric)      ? Absence::None
                        : missing == gpu.missing.end() ? Absence::Unsupported
                                                       : missing->second;
    titles[why].emplace_back(counter.title);
  }
  constexpr std::array kHeadings{"", "Not offered: ", "Denied to this user: ", "Failed: ", "No fresh reading: "};
  std::vector<std::string> sentences;
  sentences.reserve(titles.size());
  for (const auto& [why, list] : titles)
    sentences.push_back(sprint("{}{}.", kHeadings[static_cast<size_t>(why)], listed(list)));
  const std::string summary = join(sentences, " ");
  if (titles.contains(Absence::Failed))
    return {Grade::Warning, "failed", summary, "Look for the driver's errors in 'sudo dmesg'."};
  if (titles.contains(Absence::Denied))
    return {Grade::Warning, "denied", summary,
            "Run gpuwhy as root, or in a container with more privileges, to read them."};
  if (gpu.value(Metric::SmActive)) return {Grade::Ok, "", summary};
  return {Grade::Info, "no-activity",
          summary + " Without activity counters, verdicts rely on utilization and power, and are less certain."};
}

}  // namespace

void check_gpus(const Examination& examination, CheckResults& results) {
  if (examination.left_asleep) {
    results.push_back({Grade::Info, "asleep",
                       "A GPU is asleep, and asking its driver would wake it, so no GPU was read.",
                       "Pass --wake to check the rest."});
    return;
  }
  if (!examination.driver_failure.empty()) report_failure(examination, results);
  if (const auto well = gpus_in(examination, Health::Ok); !well.empty())
    results.push_back({Grade::Ok, "", sprint("The driver answers for {}.", models_phrase(well)), "", well});
  if (const auto asleep = gpus_in(examination, Health::Asleep); !asleep.empty())
    results.push_back({Grade::Info, "asleep", sprint("Left asleep: {}.", gpus_phrase(asleep)), "", asleep});
  for (const diagnose::GpuStatus& status : examination.gpus) {
    const auto complaint = complaint_of(*status.gpu);
    if (!complaint) continue;
    const FaultCase fault{.cause = complaint->cause, .remedy = complaint->remedy, .vendor = status.gpu->vendor};
    results.push_back({Grade::Critical,  // also if its jobs still run: it must take no new one
                       std::string(name_of(complaint->cause)),
                       sprint("{}: {}.", gpu_label(*status.gpu), complaint->what),
                       join(advice_for(fault, status.gpu.get()), " "),
                       {status.gpu}});
  }
  std::vector<EntityPtr> lost = gpus_in(examination, Health::Lost);
  std::erase_if(lost, [](const EntityPtr& gpu) { return gpu->detail(kErrorAnswer) == kRequiresReset; });
  if (!lost.empty()) {
    results.push_back({Grade::Critical, "lost", sprint("The driver has lost {}.", gpus_phrase(lost)),
                       "Look for Xid 79 in 'sudo dmesg', and power the machine off and on. If it recurs, check the "
                       "GPU's power cables, seating and cooling.",
                       lost});
  }
  report_unresponsive(examination, results);
}

void check_visible_devices(const Examination& examination, CheckResults& results) {
  const JobEnvironment& environment = examination.environment;
  const std::vector<diagnose::GpuStatus> gpus = of_main_vendor(examination.gpus);
  if (gpus.empty() || !environment.visible || environment.visible->starts_with("MIG-")) return;
  if (const auto allocated = allocated_gpus(gpus, environment)) {
    results.push_back({Grade::Ok, "",
                       sprint("{} lets jobs use {} of {}.", environment.variable, allocated->size(),
                              counted(static_cast<double>(gpus.size()), "GPU"))});
    return;
  }
  JobEnvironment in_bus_order = environment;
  in_bus_order.bus_order = true;
  const std::string setting = sprint("{} is '{}'", environment.variable, *environment.visible);
  if (allocated_gpus(gpus, in_bus_order)) {
    results.push_back({Grade::Warning, "order",
                       setting + ", but the models differ and CUDA numbers the GPUs from fastest to slowest, so these "
                                 "indexes may give a job different GPUs.",
                       "Run 'export CUDA_DEVICE_ORDER=PCI_BUS_ID', or list UUIDs."});
  } else {
    results.push_back(
        {Grade::Warning, "none-visible", setting + ", so jobs started from here see no GPU.",
         sprint("Run 'unset {}'. If a scheduler set it, ask the scheduler for a GPU.", environment.variable)});
  }
}

void check_compute_mode(const Examination& examination, CheckResults& results) {
  if (const auto gpus = gpus_with(examination, "compute_mode", "Prohibited"); !gpus.empty()) {
    results.push_back({gpus.size() == examination.gpus.size() ? Grade::Critical : Grade::Warning, "prohibited",
                       sprint("The compute mode is Prohibited on {}, so no job can start there.", gpus_phrase(gpus)),
                       sprint("Run 'sudo nvidia-smi -i {} -c DEFAULT'.", gpus.front()->index.value_or(0)), gpus});
  }
  if (const auto gpus = gpus_with(examination, "compute_mode", "Exclusive_Process"); !gpus.empty()) {
    results.push_back({Grade::Info, "exclusive",
                       sprint("Only one process at a time may compute on {}.", gpus_phrase(gpus)), "", gpus});
  }
}

void check_persistence(const Examination& examination, CheckResults& results) {
  const std::vector<EntityPtr> off = gpus_with(examination, "persistence_mode", "Disabled");
  // A display server keeps the driver attached just as well.
  const std::vector<EntityPtr> unheld = gpus_where(examination, [](const diagnose::GpuStatus& status) {
    return status.gpu->detail("persistence_mode") == "Disabled" &&
           std::ranges::none_of(status.processes,
                                [](const GpuProcess& gpu_process) { return gpu_process.client->graphics_only; });
  });
  if (!unheld.empty()) {
    results.push_back(
        {Grade::Warning, "off",
         sprint(
             "Persistence mode is off on {}, so a job or a query can wait several seconds for an unused GPU to start.",
             gpus_phrase(unheld)),
         sprint("Run 'sudo nvidia-smi -pm 1'{}. To keep it after a reboot, run nvidia-persistenced without "
                "--no-persistence-mode. On a laptop leave it off, so that the GPU can sleep.",
                examination.installation.container == Container::None ? "" : " on the host"),
         unheld});
  } else if (!off.empty()) {
    results.push_back({Grade::Ok, "", "Persistence mode is off, but a display keeps the driver attached.", "", off});
  } else if (const auto on = gpus_with(examination, "persistence_mode", "Enabled"); !on.empty()) {
    results.push_back({Grade::Ok, "", "Persistence mode is on.", "", on});
  }
}

void check_processes(const Examination& examination, CheckResults& results) {
  std::vector<EntityPtr> gpus;
  std::vector<std::string> amounts;
  bool all_judged = !examination.gpus.empty();
  for (const diagnose::GpuStatus& status : examination.gpus) {
    const bool measurable =
        status.value(Metric::MemoryUsed) && !is_split(*status.gpu) &&
        std::ranges::all_of(status.processes, [](const GpuProcess& one) { return one.memory_bytes.has_value(); });
    all_judged = all_judged && measurable;
    double hidden = measurable ? diagnose::unlisted_memory(status).value_or(0) : 0;
    for (const GpuProcess& gpu_process : status.processes)
      hidden += gpu_process.process ? 0 : gpu_process.memory_bytes.value_or(0);
    if (hidden == 0) continue;
    gpus.push_back(status.gpu);
    amounts.push_back(sprint("{} on {}", human_bytes(hidden), gpu_label(*status.gpu)));
  }
  if (!gpus.empty()) {
    results.push_back(
        {Grade::Warning, "not-visible", sprint("Processes that are not visible from here hold {}.", listed(amounts)),
         examination.installation.container == Container::None
             ? "Run 'sudo gpuwhy status' or 'sudo fuser -v /dev/nvidia* /dev/kfd /dev/dri/*'. If nobody has the GPU "
               "open, a reset frees the memory."
             : "Run gpuwhy on the host, or in a container that shares its PIDs (--pid=host, or hostPID: true).",
         gpus});
  } else if (all_judged) {
    results.push_back({Grade::Ok, "", "No GPU memory is held by processes that are not visible from here."});
  }
}

void check_counters(const Examination& examination, CheckResults& results) {
  CheckResults kinds;
  for (const diagnose::GpuStatus& status : examination.gpus) {
    if (status.health != Health::Ok) continue;
    CheckResult result = judge_counters(status);
    auto alike = std::ranges::find(kinds, result.summary, &CheckResult::summary);
    if (alike == kinds.end()) alike = kinds.insert(alike, std::move(result));
    alike->gpus.push_back(status.gpu);
  }
  for (CheckResult& kind : kinds) {
    kind.summary = sprint("{}: {}", gpus_phrase(kind.gpus), kind.summary);
    results.push_back(std::move(kind));
  }
}

}  // namespace gpuwhy::machine
