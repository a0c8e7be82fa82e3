#include <set>

#include "diagnose/detect/detectors.h"
#include "diagnose/detect/episodes.h"
#include "diagnose/detect/gaps/gap_cause.h"
#include "diagnose/phrases.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

bool shows_progress(const GpuWindow& window) {
  const bool loading =
      window.state() == State::Held && JobLoad(window).workers_named && JobLoad(window).worker_demand >= kWorkerBusy;
  return loading || at_least(window.host.mean(HostSignal::WriteRate), kProgressWriteRate) ||
         at_least(window.host.mean(HostSignal::ReadRate), kProgressWriteRate) ||
         (window.rhythm.worked && window.state() != State::Spinning && window.state() != State::Unknown);
}

// Ranks spin at a barrier while another of them saves a checkpoint or catches up, and that is no hang.
bool job_shows_progress(const GpuWindow& window, const Window& all) {
  return all.job_reported_progress || at_least(window.host.mean(HostSignal::NetworkRate), kProgressNetworkRate) ||
         shows_progress(window) || std::ranges::any_of(all.gpus, [&](const GpuWindow& peer) {
           return !window.job().empty() && peer.job() == window.job() && shows_progress(peer);
         });
}

bool has_flat_power(const GpuWindow& episode) {
  const Stat* power = episode.metrics.find(Metric::Power);
  return power == nullptr || power->deviation() <= kHangPowerSpread * power->mean();
}

bool is_hang(const GpuWindow& episode) {
  // A second's grace, so that watching for exactly this long is enough.
  return episode.seconds >= kHang - 1 && episode.ticks >= kFewestReadings && has_flat_power(episode);
}

class HangDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& all) override {
    if (window.state() == State::Unknown && window.health == Health::Ok) return;
    const bool matches = window.state() == State::Spinning && !job_shows_progress(window, all);
    if (matches) follow_peers(window, all);
    worked_ = worked_ || (window.rhythm.worked && window.state() != State::Spinning);
    spells_.observe(window, matches);
  }

  void report(const GpuRun& gpu, const Run& run, Findings& findings) const override {
    const EpisodeSum hangs = spells_.sum();
    const GpuWindow& open = spells_.open();
    if (hangs.count > 0) {
      const bool ongoing = !open.empty() && is_hang(open);
      // A hang that ended with its job, as at a collective's timeout, was a hang all the same.
      const bool resumed = !ongoing && gpu.active.end - hangs.total.end > from_seconds(kPauseWithinWork);
      const GpuWindow& episode = ongoing ? open : hangs.longest;
      Finding finding = describe(episode, run);
      if (resumed) finding.severity = Severity::Warning;
      finding.seconds_lost = hangs.total.seconds;
      finding.summary = resumed ? sprint("Stalled for {}: the GPU read busy but did no work, and later went on.",
                                         human_duration(hangs.total.seconds))
                                : sprint("Hung: the GPU {} busy but did no work for {}.", ongoing ? "reads" : "read",
                                         human_duration(episode.seconds));
      findings.push_back(std::move(finding));
    } else if (open.seconds >= kSuspicion - 0.5 && open.ticks >= 3 && has_flat_power(open)) {
      Finding finding = describe(open, run);
      finding.severity = Severity::Warning;
      finding.confidence = Confidence::Low;
      finding.suspected = true;
      finding.seconds_lost = open.seconds;
      finding.summary =
          sprint("Possibly hung: the GPU reads busy but has done no work for {}.", human_duration(open.seconds));
      finding.advice.emplace(finding.advice.begin(), "A minute of this would settle it: watch with --for 2m.");
      findings.push_back(std::move(finding));
    }
  }

 private:
  // The ranks that spin are waiting in a collective, and one that stays idle all along never entered it. In a log, a
  // rank is a GPU that holds memory and stopped working when this one began to spin.
  void follow_peers(const GpuWindow& window, const Window& all) {
    const bool begins = spells_.open().empty();
    if (begins) worked_before_ = worked_;
    std::set<std::string> idle;
    for (const GpuWindow& peer : all.gpus) {
      const bool just_worked = peer.last_work >= window.start - from_seconds(kPauseWithinWork);
      const bool is_rank = window.job().empty() ? peer.tenants.empty() && just_worked : peer.job() == window.job();
      if ((begins ? is_rank : idle_peers_.contains(peer.gpu->id)) && (peer.state() == State::Held || begins))
        idle.insert(peer.gpu->id);
    }
    idle_peers_ = std::move(idle);
    if (is_hang(spells_.open())) odd_ones_ = idle_peers_;
  }

  Finding describe(const GpuWindow& episode, const Run& run) const {
    const bool counters = has_activity_counters(episode);
    const auto peers = run.gpus_of(episode.job());
    Finding finding =
        finding_about(episode, FindingId::Hang, Severity::Critical, counters ? Confidence::High : Confidence::Medium);
    std::string why = sprint("Since {}, utilization is {}", run.when(episode.start),
                             percent(episode.mean(Metric::Utilization).value_or(1)));
    if (episode.metrics.has(Metric::Power)) why += sprint(" at a flat {}", power_phrase(episode));
    finding.evidence.push_back(
        why + (counters ? sprint(" ({}).", activity_phrase(episode)) : ", with next to no memory traffic."));
    if (episode.host.has(HostSignal::WriteRate))
      finding.evidence.emplace_back("The job moves next to nothing to or from storage, and the network is quiet.");
    if (!counters) finding.evidence.emplace_back(kCountersWouldSettle);
    if (!episode.host.has(HostSignal::MainCpu) || (!worked_before_ && peers.size() < 2)) {
      finding.confidence = lowered(finding.confidence);
      finding.evidence.emplace_back("A kernel that polls for work, as some servers have, looks the same.");
    }

    if (const FaultGroup* fault = fault_behind(run, episode.gpu->id, episode.start)) {
      finding.evidence.push_back(fault_behind_phrase(*fault));
      if (counters && !stands(fault->meaning.remedy)) {
        finding.confidence = Confidence::Low;
        finding.evidence.emplace_back("After such a fault, activity counters can read zero on a GPU that is working.");
      }
    }

    finding.seconds_waited = episode.seconds;
    std::vector<const GpuRun*> odd;
    for (const std::string& id : &episode == &spells_.open() ? idle_peers_ : odd_ones_) {
      odd.push_back(run.find(id));
      finding.odd_gpus.push_back(odd.back()->whole.gpu);
    }
    const GpuWindow& suspect = odd.empty() ? episode : odd.front()->active;
    for (const GpuRun* peer : odd) {
      finding.evidence.push_back(
          sprint("{} differs: it is idle while the others spin, so they are probably waiting for it.",
                 gpu_and_process(peer->active)));
    }
    if (!odd.empty() && at_least(odd.front()->latest.host.mean(HostSignal::MainCpu), kThreadBusy)) {
      finding.severity = Severity::Warning;
      finding.confidence = lowered(finding.confidence);
      finding.evidence.emplace_back(
          "That rank is busy on the CPU, so it may only be preparing something while the others wait at a barrier.");
    }
    if (!suspect.tenants.empty() && suspect.tenants.front().process) {
      finding.advice.push_back(sprint("See where {} stuck: py-spy dump --pid {}",
                                      odd.empty() && peers.size() > 1 ? "each rank is" : "it is",
                                      suspect.tenants.front().process->pid.value_or(0)));
    }
    finding.advice.emplace_back(
        "In a job on several GPUs, look for a rank that crashed, ran out of data or skipped a collective. "
        "NCCL_DEBUG=INFO shows the last one.");
    return finding;
  }

  Episodes spells_{is_hang};
  std::set<std::string> idle_peers_;  // throughout the open spell
  std::set<std::string> odd_ones_;    // throughout the last spell that was a hang
  bool worked_ = false;
  bool worked_before_ = false;  // the latest spell
};

}  // namespace

std::unique_ptr<Detector> make_hang_detector() { return std::make_unique<HangDetector>(); }

}  // namespace gpuwhy::diagnose
