#include "app/run/job_tracer.h"

#include "app/run/kineto_daemon.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::app {
namespace {

constexpr Duration kSteadyAfter = 4s;  // of work, with no compiling or importing in between

// A GPU process of the job.
struct TracedProcess {
  EntityPtr process;
  std::vector<EntityPtr> gpus;
};

bool shows_work(const Observation& gpu) {
  return std::ranges::any_of(gpu.readings, [](const Reading& reading) {
    return reading.metric == Metric::Utilization && reading.present() &&
           reading.value >= diagnose::threshold::kActivity;
  });
}

bool is_starting(const Observation& process) {
  if (!process.stacks) return false;
  const auto& samples = process.stacks->samples;
  const auto starting = std::ranges::count_if(samples, [](const StackSample& one) {
    return one.stack->activity == Activity::Compile || one.stack->activity == Activity::Import;
  });
  return 2 * static_cast<size_t>(starting) > samples.size();
}

std::map<int, TracedProcess> gpu_processes_in(const Sample& sample) {
  std::map<int, TracedProcess> processes;
  for (const Observation& client : sample.observations) {
    if (client.entity->kind != EntityKind::Client) continue;
    const Observation* process = sample.find(client.entity->process);
    const Observation* gpu = sample.find(client.entity->gpu);
    if (process == nullptr || gpu == nullptr || !process->entity->pid) continue;
    processes.try_emplace(process->entity->pid.value_or(0), TracedProcess{process->entity})
        .first->second.gpus.push_back(gpu->entity);
  }
  return processes;
}

// A trace numbers the GPUs as its process does. Null if that is none of those that the process has open.
EntityPtr gpu_of(const TracedProcess& traced, int device) {
  if (traced.gpus.size() == 1) return traced.gpus.front();
  const std::vector<std::string_view> visible = split(traced.process->visible_gpus, ',');
  const bool is_listed = !traced.process->visible_gpus.empty() && static_cast<size_t>(device) < visible.size();
  const std::string name = is_listed ? std::string(visible[device]) : std::to_string(device);
  const auto found = std::ranges::find_if(traced.gpus, [&](const EntityPtr& gpu) { return is_called(*gpu, name); });
  return found == traced.gpus.end() ? nullptr : *found;
}

class JobTracer final : public WrappedSource {
 public:
  JobTracer(std::unique_ptr<Source> job, Result<std::unique_ptr<KinetoDaemon>> daemon, Duration length)
      : WrappedSource(std::move(job)), daemon_(std::move(daemon)), length_(length) {}

  Result<std::optional<Sample>> next() override {
    if (has_ended_) return std::nullopt;
    auto sample = WrappedSource::next();
    if (!sample || (!*sample && !last_)) return sample;
    has_ended_ = !*sample;
    if (has_ended_) *sample = Sample{*last_};
    last_ = (*sample)->time;
    if (daemon_) follow(**daemon_, **sample);
    if (has_ended_ && was_being_traced((*sample)->time)) {
      (*sample)->events.push_back(
          end_while_traced("The job ended while PyTorch was tracing it, so there is no trace.", (*sample)->time));
    } else if (std::string why = has_ended_ ? why_no_trace() : ""; !why.empty())
      (*sample)->note(std::move(why));
    return sample;
  }

 private:
  void follow(KinetoDaemon& daemon, Sample& sample) {
    if (has_ended_) daemon.finish();
    if (asked_.empty()) ask_when_steady(daemon, sample);
    for (const auto& [pid, trace] : daemon.take_traces()) {
      ++answers_;
      if (trace) {
        add(*trace, asked_.at(pid), sample);
      } else {
        sample.note(
            sprint("The trace of pid {} {}", pid, as_sentence(std::string(without_path(trace.error().message)))));
      }
    }
  }

  // The file is gone by now.
  static std::string_view without_path(std::string_view error) {
    const size_t end = error.find(".json ");
    return end == std::string_view::npos ? error : error.substr(end + 6);
  }

  void ask_when_steady(KinetoDaemon& daemon, const Sample& sample) {
    const bool works = std::ranges::any_of(sample.observations, shows_work);
    if (works) worked_ += sample.span;
    if (std::ranges::any_of(sample.observations, is_starting)) worked_ = {};
    if (!works || worked_ < kSteadyAfter) return;
    const std::set<int> clients = daemon.clients();
    asked_ = gpu_processes_in(sample);
    std::erase_if(asked_, [&](const auto& entry) { return !clients.contains(entry.first); });
    std::set<int> pids;
    for (const auto& [pid, process] : asked_) pids.insert(pid);
    if (pids.empty()) return;
    daemon.ask(pids, length_);
    trace_start_ = sample.time + kLeadTime;
  }

  // Of the processes that share a GPU, each trace would show the others' time as idle, and only the first is kept.
  void add(const ingest::trace::TracedFile& trace, const TracedProcess& traced, Sample& sample) {
    for (const ingest::trace::TracedGpu& device : trace.gpus) {
      const EntityPtr gpu = gpu_of(traced, device.device);
      if (!gpu || !traced_gpus_.insert(gpu->id).second) continue;
      const auto listed =
          std::ranges::find(sample.observations, gpu->id, [](const Observation& one) { return one.entity->id; });
      Observation& observation = listed != sample.observations.end() ? *listed : sample.observe(gpu);
      for (const ingest::trace::TracedTick& tick : device.ticks) observation.kernels.merge(tick.kernels);
    }
  }

  bool was_being_traced(Time end) const {
    constexpr Duration kOneTick = 1500ms;  // by which the last sample may come before the job's end
    constexpr Duration kWriting = 15s;
    return answers_ < asked_.size() && end > trace_start_ - kOneTick && end < trace_start_ + length_ + kWriting;
  }

  std::string why_no_trace() const {
    if (!daemon_)
      return sprint("No trace was taken, because gpuwhy could not make its socket: {}",
                    as_sentence(daemon_.error().message));
    if (!asked_.empty() && answers_ == asked_.size()) return "";
    if (!asked_.empty())
      return sprint(
          "No trace came from {} of the job's GPU processes. The job ended first, or runs a profiler of its own. "
          "--trace needs about {} of steady work.",
          asked_.size() - answers_, human_duration(to_seconds(length_) + 20));
    if (worked_ < kSteadyAfter) return "No trace was taken, because the job ended before its GPU work was steady.";
    return "No trace was taken, because no GPU process of the job answered. --trace needs PyTorch 2.7 or later, "
           "outside any container that the job starts.";
  }

  Result<std::unique_ptr<KinetoDaemon>> daemon_;
  Duration length_;
  Duration worked_{};
  Time trace_start_;
  std::map<int, TracedProcess> asked_;  // by PID
  std::set<std::string> traced_gpus_;
  size_t answers_ = 0;
  std::optional<Time> last_;
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<Source> with_one_trace(std::unique_ptr<Source> job, const std::string& folder, Duration length) {
  return std::make_unique<JobTracer>(
      std::move(job), folder.empty() ? fail("/tmp cannot be written") : KinetoDaemon::start(folder), length);
}

}  // namespace gpuwhy::app
