#include <algorithm>
#include <map>

#include "diagnose/detect/detector.h"
#include "diagnose/detect/gaps/stops_in_stacks.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/peers.h"
#include "diagnose/window/process_kinds.h"
#include "diagnose/window/state.h"
#include "model/entity_lookup.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kStoppedUtilization = 0.15;  // copying a checkpoint out keeps a GPU a few percent busy
constexpr double kShortestStop = 5;           // seconds; a shorter one is a gap between steps
constexpr double kLongStop = 10;              // or else the work between stops must be
constexpr double kWorkOverShortStop = 3;      // this many times as long
constexpr double kBusyBetween = 0.70;         // utilization; with less, the stops are not the story
constexpr double kRegular = 0.35;             // deviation over mean, of the work between stops
constexpr double kWorthKnowing = 0.03;        // of the run
constexpr double kPeersWait = 0.5;            // of the stopped time

using GpuList = std::shared_ptr<const std::vector<EntityPtr>>;

bool is_stopped(const GpuWindow& gpu) {
  const bool has_left = gpu.state() == State::Idle && gpu.metrics.has(Metric::MemoryUsed);
  return below(gpu.mean(Metric::Utilization), kStoppedUtilization) && !has_left && gpu.state() != State::CodecBound;
}

// Light, since every GPU has several, and most never stop.
struct Span {
  Time start;
  double seconds = 0;
  double busy_seconds = 0;
  double waited_seconds = 0;  // in which its peers spun
  double alone_seconds = 0;   // those of them in which it worked

  void add(const Span& later) {
    if (seconds == 0) start = later.start;
    seconds += later.seconds;
    busy_seconds += later.busy_seconds;
    waited_seconds += later.waited_seconds;
    alone_seconds += later.alone_seconds;
  }
};

// One GPU's stops that had work on both sides. To work alone while all its peers spin stops the job too.
struct Stops {
  Span stop;  // the open one
  Span work;  // since the last stop that counted
  Span all;   // the stops that counted
  Stat lengths;
  Stat work_between;  // seconds
  double busy_between = 0;
  Time latest_start;
  Time latest_end;
  GpuList peers;  // the most that spun at once

  void observe(const GpuWindow& gpu, const GpuList& spinning) {
    const double busy = gpu.metrics.sum(Metric::Utilization).value_or(0);
    if (const bool stopped = is_stopped(gpu); stopped || spinning) {
      if (work.seconds > 0)
        stop.add({gpu.start, gpu.seconds, busy, spinning ? gpu.seconds : 0, stopped ? 0 : gpu.seconds});
      if (work.seconds > 0 && spinning && (!peers || spinning->size() >= peers->size())) peers = spinning;
      return;
    }
    // The job has ended, and a pause before the next is no stop.
    if (gpu.state() == State::Idle || gpu.state() == State::Unknown || gpu.state() == State::Spinning) {
      stop = work = {};
      return;
    }
    if (stop.seconds >= kShortestStop) {
      close(gpu.start);
    } else if (stop.seconds > 0) {
      work.add(stop);
    }
    stop = {};
    work.add({gpu.start, gpu.seconds, busy});
  }

  void close(Time end) {
    // The work before the first stop may have begun before the readings did.
    if (lengths.count > 0 && work.start == latest_end) {
      work_between.merge(Stat::of(work.seconds, 1));
      busy_between += work.busy_seconds;
    }
    all.add(stop);
    lengths.merge(Stat::of(stop.seconds, 1));
    latest_start = stop.start;
    latest_end = end;
    work = {};
  }

  bool have_peers_waiting() const { return peers && all.waited_seconds >= kPeersWait * all.seconds; }

  // With peers that wait for it, two stops of any kind will do: nothing else looks like that.
  bool are_a_pattern() const {
    if (have_peers_waiting()) return lengths.count >= 2;
    if (work_between.count < 2) return false;
    const double typical = work_between.mean();
    return work_between.deviation() <= kRegular * typical && busy_between >= kBusyBetween * work_between.sum &&
           (lengths.mean() >= kLongStop || typical >= kWorkOverShortStop * lengths.mean());
  }
};

void report_stops(const Stops& stops, const GpuRun& gpu, Findings& findings) {
  if (!stops.are_a_pattern() || !gpu.work || runs_a_model_server(gpu.active) || gpu.active.averaged ||
      resolution(gpu.active) > stops.lengths.mean() / 2)
    return;
  const double lost = std::min(stops.all.seconds - stops.all.busy_seconds, gpu.work->idle_seconds());
  const bool works_alone = stops.all.alone_seconds > stops.all.seconds / 2;
  const double delay = works_alone ? stops.all.seconds : lost;
  const double share = delay / gpu.active_seconds();
  if (share < kWorthKnowing) return;
  const bool waited_for = stops.have_peers_waiting();
  // With no memory reading, these may as well be separate runs.
  const bool serious =
      share >= threshold::kLossWorthTelling && (waited_for || gpu.active.metrics.has(Metric::MemoryUsed));
  Finding finding = finding_about(gpu.active, FindingId::PeriodicStalls, serious ? Severity::Warning : Severity::Info,
                                  waited_for && stops.lengths.count > 2 ? Confidence::High : Confidence::Medium);
  finding.job = known_job(gpu.active);
  finding.start = stops.all.start;
  // The time up to the next stop is part of the pattern.
  const double interval =
      to_seconds(stops.latest_start - stops.all.start) / static_cast<double>(stops.lengths.count - 1);
  finding.end = std::min(gpu.whole.end, stops.latest_end + from_seconds(2 * interval));
  finding.seconds_lost = lost;
  finding.speedup = ratio(gpu.active_seconds(), gpu.active_seconds() - delay);
  if (waited_for) {
    finding.waiting_gpus = *stops.peers;
    finding.seconds_waited = stops.all.waited_seconds;
  }
  finding.facts = {{Fact::Episodes, stops.lengths.count},
                   {Fact::Seconds, stops.all.seconds},
                   {Fact::LongestSeconds, stops.lengths.max},
                   {Fact::TimeShare, share},
                   {Fact::Interval, interval},
                   {Fact::HasHostIo, gpu.active.host.has(HostSignal::WriteRate)}};
  if (works_alone) finding.facts.set(Fact::WorksAlone, true);
  if (!works_alone) add_where(finding, time_in_pauses(gpu.active.profile.during_work()), share, gpu.active);
  if (finding.facts.text(Fact::Activity) == name_of(Activity::Validation)) finding.cause = Cause::Validation;
  findings.push_back(std::move(finding));
}

// Evaluations that are too short or too irregular for a pattern, or that keep the GPU partly busy.
void report_evaluations(const GpuRun& gpu, Findings& findings) {
  auto finding = StopsInStacks(gpu, Activity::Validation)
                     .finding(FindingId::PeriodicStalls, kWorthKnowing, threshold::kLossWorthTelling);
  if (!finding) return;
  finding->cause = Cause::Validation;
  findings.push_back(std::move(*finding));
}

class PeriodicStallsDetector final : public JobDetector {
 public:
  void observe(const JobWindow& job, const Window& all) override {
    const auto spins = [](const GpuWindow* gpu) { return gpu->state() == State::Spinning; };
    const auto spinner = std::ranges::find_if(job.gpus, spins);
    GpuList spinning;
    const GpuWindow* alone = spinner != job.gpus.end() ? lone_worker(job, **spinner) : nullptr;
    for (const GpuWindow* gpu : job.gpus) {
      const bool is_waited_for =
          gpu == alone || (spinner != job.gpus.end() && is_stopped(*gpu) && is_a_peer(job, **spinner, *gpu));
      if (is_waited_for && !spinning) spinning = spinning_gpus(job, **spinner);
      lookup_.find(gpus_, gpu - all.gpus.data(), gpu->gpu).observe(*gpu, is_waited_for ? spinning : nullptr);
    }
  }

  void report(const Run& run, Findings& findings) const override {
    for (const auto& [id, stops] : gpus_) {
      const GpuRun* gpu = run.find(id);
      if (gpu == nullptr) continue;
      const size_t before = findings.size();
      report_stops(stops, *gpu, findings);
      if (findings.size() == before || findings.back().cause != Cause::Validation) report_evaluations(*gpu, findings);
    }
  }

  void forget(const std::string& gpu_id) override { gpus_[gpu_id] = {}; }

 private:
  static bool is_a_peer(const JobWindow& job, const GpuWindow& spinner, const GpuWindow& gpu) {
    return !job.key.empty() || hold_alike(spinner, gpu);
  }

  static bool spins_like(const GpuWindow& spinner, const GpuWindow& gpu) {
    // Their power falls a moment apart.
    const bool draws_as_little = !at_least(ratio(gpu.mean(Metric::Power), spinner.mean(Metric::Power)), 1.5);
    return at_least(gpu.mean(Metric::Utilization), threshold::kWaitingPeer) && draws_as_little;
  }

  // Null unless exactly one of the job's GPUs does not spin.
  static const GpuWindow* lone_worker(const JobWindow& job, const GpuWindow& spinner) {
    const GpuWindow* alone = nullptr;
    for (const GpuWindow* gpu : job.gpus) {
      if (spins_like(spinner, *gpu) || !is_a_peer(job, spinner, *gpu)) continue;
      if (std::exchange(alone, gpu) != nullptr) return nullptr;
    }
    return alone != nullptr && alone->work_pattern.worked && alone->state() != State::Spinning ? alone : nullptr;
  }

  static GpuList spinning_gpus(const JobWindow& job, const GpuWindow& spinner) {
    std::vector<EntityPtr> gpus;
    for (const GpuWindow* gpu : job.gpus) {
      if (spins_like(spinner, *gpu) && is_a_peer(job, spinner, *gpu)) gpus.push_back(gpu->gpu);
    }
    std::ranges::stable_sort(gpus, {}, [](const EntityPtr& gpu) { return std::tie(gpu->host, gpu->index); });
    return std::make_shared<const std::vector<EntityPtr>>(std::move(gpus));
  }

  std::map<std::string, Stops> gpus_;
  EntityLookup<Stops> lookup_;
};

}  // namespace

template <>
Detectors detectors_of<FindingId::PeriodicStalls>() {
  return {.of_jobs = {make<PeriodicStallsDetector, JobDetector>}};
}

}  // namespace gpuwhy::diagnose
