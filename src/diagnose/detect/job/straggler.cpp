#include "diagnose/detect/detectors.h"
#include "diagnose/phrases.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/process_kinds.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;
using Peers = std::vector<const GpuWindow*>;

// Arithmetic done in a second, in no particular unit. SM activity will not do, since spinning counts as that. A slow
// GPU is active for longer than its peers, but at a lower clock, and comes out the same.
std::optional<double> work_rate(const GpuWindow& window) {
  if (!has_activity_counters(window)) return window.mean(Metric::Power);
  const auto pipes = larger(window.mean(Metric::TensorActive), window.mean(Metric::Fp32Active));
  return at_least(pipes, kSpinPipes) ? std::optional(*pipes * window.mean(Metric::SmClock).value_or(1)) : std::nullopt;
}

std::optional<double> clock_of(const GpuWindow& window) { return window.mean(Metric::SmClock); }

std::optional<double> against_peers(const GpuWindow& window, const Peers& peers,
                                    std::optional<double> (*figure)(const GpuWindow&)) {
  std::vector<double> values;
  for (const GpuWindow* peer : peers) {
    if (const auto value = figure(*peer)) values.push_back(*value);
  }
  return values.size() == peers.size() ? ratio(figure(window), median(values)) : std::nullopt;
}

// The other GPUs of its job, if all of them are busy. In a log, three or more of one model may be a job.
Peers busy_peers(const GpuWindow& window, const Window& all) {
  const bool in_a_log = window.coverage().is_gpu_only() && window.tenants.empty() && window.job().empty();
  Peers peers;
  for (const GpuWindow& other : all.gpus) {
    const bool same_job =
        in_a_log ? other.gpu->name == window.gpu->name && other.gpu->host == window.gpu->host
                 : !window.job().empty() && other.job() == window.job() && other.gpu->name == window.gpu->name;
    if (!same_job) continue;
    if (!at_least(other.mean(Metric::Utilization), kRankBusy) || other.state() == State::Spinning) return {};
    if (&other != &window) peers.push_back(&other);
  }
  return in_a_log && peers.size() < 2 ? Peers{} : peers;
}

// Of the peers, against the whole job's median clock.
double share_that_is_slow(const Peers& peers, const GpuWindow& window) {
  std::vector<double> clocks{clock_of(window).value_or(0)};
  for (const GpuWindow* peer : peers) clocks.push_back(clock_of(*peer).value_or(0));
  const double bound = kSlowClock * *median(clocks);
  const auto slow = std::count_if(clocks.begin() + 1, clocks.end(), [&](double clock) { return clock < bound; });
  return static_cast<double>(slow) / static_cast<double>(peers.size());
}

struct Lag {
  GpuWindow windows;
  double peers_wait = 0;  // seconds, each
  std::vector<EntityPtr> peers;

  void add(const GpuWindow& window, const Peers& others, double speed) {
    windows.merge(window);
    peers_wait += window.seconds * (1 - speed);
    peers.clear();
    for (const GpuWindow* peer : others) peers.push_back(peer->gpu);
    std::ranges::stable_sort(peers, {}, [](const EntityPtr& gpu) { return std::tie(gpu->host, gpu->index); });
  }
};

class StragglerDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& all) override {
    const bool clocks_differ =
        below(ratio(all.across_gpus.min(Metric::SmClock), all.across_gpus.max(Metric::SmClock)), kSlowClock);
    if (!clocks_differ && !is_surely_a_rank(window)) return;
    const Peers peers = all.gpus.size() > 1 ? busy_peers(window, all) : Peers{};
    if (peers.empty()) return;
    peers_slow_ += window.seconds * share_that_is_slow(peers, window);
    // Too much work first: it runs into the power limit, and so has the lower clock too.
    const auto work = against_peers(window, peers, work_rate);
    const auto clock = against_peers(window, peers, clock_of);
    if (at_least(work, kUnevenWork) && is_surely_a_rank(window)) {
      overloaded_.add(window, peers, 1 / *work);
    } else if (below(clock, kSlowClock) && !at_least(work, kUnevenWork)) {
      slow_.add(window, peers, *clock);
    }
  }

  void report(const GpuRun& gpu, const Run& /*run*/, Findings& findings) const override {
    const bool is_slow = slow_.windows.seconds >= overloaded_.windows.seconds;
    const Lag& lag = is_slow ? slow_ : overloaded_;
    const GpuWindow& windows = lag.windows;
    if (windows.seconds < kSuspicion - 0.5 ||
        windows.seconds < std::min(kDominantShare * gpu.active_seconds(), kLongLoss))
      return;
    // Clocks that wander put every GPU behind now and then.
    if (is_slow && windows.seconds < 2 * peers_slow_) return;
    // GPUs that a scheduler gave to one job, and that all do like work, are most likely its ranks.
    const bool by_allocation = is_slow && windows.tenants.empty() && !windows.job().empty();
    const bool known_job = is_surely_a_rank(windows) || by_allocation;
    const bool suspected = windows.seconds < kStraggler - 1;
    const bool firm = is_slow || has_activity_counters(windows);
    Finding finding = finding_about(windows, FindingId::Straggler, known_job ? Severity::Warning : Severity::Info,
                                    suspected || !known_job || !firm ? Confidence::Low
                                    : is_slow && !by_allocation      ? Confidence::High
                                                                     : Confidence::Medium);
    finding.suspected = suspected;
    finding.cause = is_slow ? Cause::SlowGpu : Cause::Imbalance;
    const double behind = lag.peers_wait / windows.seconds;
    if (known_job) {
      finding.waiting_gpus = lag.peers;
      finding.seconds_waited = lag.peers_wait;
      if (is_slow && gpu.active_seconds() > lag.peers_wait)
        finding.speedup = gpu.active_seconds() / (gpu.active_seconds() - lag.peers_wait);
    }
    if (is_slow) {
      finding.summary = sprint("{}: its clock is {} below that of {}.",
                               known_job ? "Holds its job back" : "Slower than its neighbours", percent(behind),
                               gpus_label(lag.peers));
      finding.evidence = {sprint("{} runs at {}. In one job all ranks keep its pace, and still read 100%.",
                                 gpu_and_process(windows), megahertz(clock_of(windows).value_or(0)))};
      finding.advice = {"Have its cooling and its power limit checked, or run the job without it."};
    } else {
      finding.summary = sprint("Holds its job back: it has {} times the work of {}.", human_number(1 / (1 - behind)),
                               gpus_label(lag.peers));
      finding.evidence = {sprint("{} {} the most, while the others read just as busy because they spin as they wait.",
                                 gpu_and_process(windows), firm ? "computes" : "draws")};
      if (!firm) finding.evidence.emplace_back(kCountersWouldSettle);
      finding.advice = {
          "Even out the pipeline stages or the sequence lengths across ranks, and look for work that only this rank "
          "does."};
    }
    if (suspected)
      finding.advice.insert(finding.advice.begin(), "Slow spells come and go. Watching with --for 2m would settle it.");
    findings.push_back(std::move(finding));
  }

 private:
  Lag slow_;
  Lag overloaded_;
  double peers_slow_ = 0;  // seconds, on average over them
};

}  // namespace

std::unique_ptr<Detector> make_straggler_detector() { return std::make_unique<StragglerDetector>(); }

}  // namespace gpuwhy::diagnose
