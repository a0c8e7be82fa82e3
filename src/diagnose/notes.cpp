#include "diagnose/notes.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/detect/job/dumped_hang.h"
#include "diagnose/kernels/traced.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"
#include "model/finding.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

using Notes = std::vector<std::string>;

template <typename Test>
std::vector<EntityPtr> gpus_where(const Run& run, const Test& test) {
  std::vector<EntityPtr> gpus;
  for (const GpuRun& gpu : run.gpus) {
    if (test(gpu)) gpus.push_back(gpu.whole.gpu);
  }
  return gpus;
}

bool any_gpu_has(const Run& run, Metric metric) {
  return std::ranges::any_of(run.gpus, [&](const GpuRun& gpu) { return gpu.whole.metrics.has(metric); });
}

bool has_ends_left_out(const GpuRun& gpu) {
  return gpu.work && gpu.work->left_out_before + gpu.work->left_out_after >= 1;
}

void note_ends_left_out(const Run& run, Notes& notes) {
  const auto gpus = gpus_where(run, has_ends_left_out);
  if (gpus.empty() || run.diagnosed_by_job) return;
  if (run.gpus.size() > 1) {
    notes.push_back(
        sprint("On {}, the job's speed is judged without the time before the first work and after the last.",
               gpus_label(gpus)));
    return;
  }
  const WorkSpan& work = *run.gpus.front().work;
  std::vector<std::string> ends;
  if (work.left_out_before > 0) ends.push_back(human_duration(work.left_out_before) + " before");
  if (work.left_out_after > 0) ends.push_back(human_duration(work.left_out_after) + " after");
  // A job that is followed from its start opens the GPU only after its imports.
  const std::string on_gpu = human_duration(run.gpus.front().whole.seconds);
  const bool is_part = run.job.is_followed() && on_gpu != human_duration(run.seconds);
  notes.push_back(sprint("{} speed is judged on the {} from the GPU's first work to its last, without the {} that.",
                         is_part ? sprint("The job was on the GPU for {}. Its", on_gpu) : "The job's",
                         human_duration(work.seconds), listed(ends)));
}

// dcgm-exporter's default list of counters lacks them.
void note_counters_worth_enabling(const Run& run, Notes& notes) {
  std::vector<std::string> names;
  for (const auto& [metric, name] : {std::pair{Metric::SmActive, "DCGM_FI_PROF_SM_ACTIVE"},
                                     {Metric::SmOccupancy, "DCGM_FI_PROF_SM_OCCUPANCY"},
                                     {Metric::Fp32Active, "DCGM_FI_PROF_PIPE_FP32_ACTIVE"},
                                     {Metric::NvlinkTx, "DCGM_FI_PROF_NVLINK_TX_BYTES"},
                                     {Metric::PowerLimit, "DCGM_FI_DEV_ENFORCED_POWER_LIMIT"},
                                     {Metric::PowerDefaultLimit, "DCGM_FI_DEV_POWER_MGMT_LIMIT_DEF"},
                                     {Metric::ThrottleThermal, "DCGM_FI_DEV_CLOCKS_EVENT_REASONS"}}) {
    if (!any_gpu_has(run, metric)) names.emplace_back(name);
  }
  if (!names.empty())
    notes.push_back(
        sprint("For more reliable verdicts, add these to dcgm-exporter's counters: {}.", join(names, ", ")));
}

void note_missing_signals(const Run& run, Verdict verdict, Notes& notes) {
  if (is_read_by_dcgm_exporter(run.gpus.front().gpu())) return note_counters_worth_enabling(run, notes);
  if (run.diagnosed_by_job) return;
  // A log with processes and throttle reasons has about as much as the collector reads.
  if (const Coverage coverage = run.coverage();
      !coverage.is_gpu_only() || coverage.has(Evidence::Processes | Evidence::Throttling)) {
    const auto plain = gpus_where(run, [](const GpuRun& gpu) {
      return gpu.work && !has_activity_counters(gpu.whole) && gpu.whole.metrics.has(Metric::Power);
    });
    if (plain.empty()) return;
    notes.push_back(
        sprint("There are no activity counters (compute units, tensor cores, memory bandwidth) for {}, so gpuwhy "
               "estimates the load from the power draw and the power limit. It reads these counters live on NVIDIA's "
               "Hopper and newer GPUs.",
               gpus_label(plain)));
    return;
  }
  // Any other verdict says itself what would settle it.
  if (verdict != Verdict::Problem) return;
  std::vector<std::string> missing;
  for (const auto& [metric, words] : {std::pair{Metric::Utilization, "utilization"},
                                      {Metric::Power, "power"},
                                      {Metric::PowerLimit, "power limit"},
                                      {Metric::MemoryUsed, "memory use"},
                                      {Metric::ThrottleThermal, "throttle reasons"}}) {
    if (!any_gpu_has(run, metric)) missing.emplace_back(words);
  }
  if (missing.empty() || run.gpus.front().is_snapshot() || run.gpus.front().whole.health != Health::Ok) return;
  if (!is_nvidia(run.gpus.front().gpu()) || is_integrated(run.gpus.front().gpu())) {
    notes.push_back(
        sprint("The log lacks these readings: {}. For a more reliable verdict, use 'gpuwhy record'.", listed(missing)));
    return;
  }
  notes.push_back(
      sprint("The log lacks these readings: {}. For a more reliable verdict, use 'gpuwhy record', or log with: "
             "nvidia-smi -lms 200 --format=csv "
             "--query-gpu=timestamp,index,name,utilization.gpu,utilization.memory,memory.used,memory.total,power.draw,"
             "power.limit,power.default_limit,temperature.gpu,clocks.sm,clocks.max.sm,clocks_throttle_reasons.active",
             listed(missing)));
}

void note_gpus(const Run& run, Notes& notes) {
  for (const GpuRun& gpu : run.gpus) {
    const auto traffic = gpu.latest.host.mean(HostSignal::NetworkRate);
    if (gpu.latest.state() != State::Spinning || !at_least(traffic, threshold::kProgressNetworkRate)) continue;
    notes.push_back(
        sprint("{} looks busy but does no work. It is not reported as hung only because this machine's network carries "
               "{}. If that traffic is not from the job, the job may be hung.",
               gpu_label(gpu.gpu()), human_rate(*traffic)));
    break;
  }
  if (const double silence = run.job.silence(run.end); silence > 0) {
    notes.push_back(sprint("The job reported no progress in its last {}. Its throughput is for the time before that.",
                           human_duration(silence)));
  }
}

void note_cleanups(const Run& run, Notes& notes) {
  const auto& groups = run.events.faults().groups();
  if (groups.empty() || !std::ranges::all_of(groups, is_only_cleanup, &FaultGroup::first)) return;
  notes.emplace_back(
      "The driver reported Xid 45 and no other. Alone, that only means that a process was killed with work queued.");
}

void note_events(const Run& run, Notes& notes) {
  for (const EventGroup& group : run.events.groups()) {
    const Event& event = group.first;
    if (event.kind == EventKind::Note) notes.push_back(event.text);
    if (event.kind == EventKind::ClockAnchor) {
      notes.push_back(
          sprint("The system clock was changed by {:+.0f} s at {}. The times shown here ignore that change.",
                 static_cast<double>(event.code) / 1e6, run.when(event.time)));
    }
  }
}

}  // namespace

std::vector<std::string> notes_on(const Run& run, Verdict verdict) {
  Notes notes;
  note_events(run, notes);
  if (std::string note = verdict == Verdict::Problem ? "" : note_on_dumps(run); !note.empty())
    notes.push_back(std::move(note));
  note_gpus(run, notes);
  note_cleanups(run, notes);
  if (run.gpus.empty() || is_only_faults(run) || is_only_traces(run)) return notes;
  if (run.gpus.front().is_snapshot()) {
    notes.emplace_back("This is a snapshot. It shows one moment, and nothing about idle periods or trends.");
  } else if (run.seconds < threshold::kShortestRun) {
    notes.push_back(sprint("{} is too short to show a pattern.", human_duration(run.seconds)));
  }
  note_ends_left_out(run, notes);
  const auto hidden = gpus_where(
      run, [](const GpuRun& gpu) { return !gpu.whole.processes.empty() && !gpu.whole.processes.front().process; });
  if (!hidden.empty()) {
    notes.push_back(
        sprint("The processes on {} cannot be seen from here, so their CPU and I/O readings are missing. Run gpuwhy in "
               "the job's container, or on the host.",
               gpus_label(hidden)));
  }
  note_missing_signals(run, verdict, notes);
  return notes;
}

bool is_only_faults(const Run& run) {
  return run.seconds == 0 && !run.events.faults().groups().empty() &&
         std::ranges::all_of(run.gpus, [](const GpuRun& gpu) { return gpu.whole.metrics.empty() && !gpu.gpu().index; });
}

}  // namespace gpuwhy::diagnose
