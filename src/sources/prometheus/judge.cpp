#include "sources/prometheus/judge.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/account/causes.h"
#include "diagnose/engine.h"
#include "sources/prometheus/suspects.h"

namespace gpuwhy::sources {
namespace {

// With nothing from the host, ranks that wait for a checkpoint look hung. PyTorch ends a real hang after ten minutes.
constexpr Duration kShortestHang = 8min;
// A mean does not show that the idle time came first, while the job loaded its model.
constexpr double kLongestStartUp = 600;

int step_ending(const Steps& steps, Time time) {
  return std::clamp(static_cast<int>((time - steps.start - 1ms) / steps.length), 0, steps.count - 1);
}

bool explains_gaps(FindingId id) { return info(id).family == FindingFamily::Gaps && id != FindingId::Underused; }

class JobJudge {
 public:
  JobJudge(Fleet& fleet, const FleetJob& job) : fleet_(fleet), job_(job) {
    for (const FleetJob::Member& member : job.members) members_[member.device->entity->id].push_back(&member);
  }

  // Jobs have tiles of their own, but share their devices, which `devices_mutex` guards.
  Result<> run(PrometheusClient& client, std::mutex& devices_mutex) {
    diagnose::Engine engine(TimeBase::Utc);
    engine.watch([this](const Window& window) { keep_states(window); });
    if (auto done = replay_job(client, fleet_, job_, [&](const Sample& sample) { engine.add(sample); }); !done)
      return done;
    diagnose::Diagnosis diagnosis = engine.finish();
    drop_what_cannot_be_told(diagnosis);
    for (const diagnose::GpuRun& gpu : diagnosis.run.gpus) add_reported(gpu, diagnosis);
    const std::scoped_lock lock(devices_mutex);
    for (Finding& finding : diagnosis.ungrouped) keep_finding(finding, diagnosis.run);
    for (const diagnose::GpuRun& gpu : diagnosis.run.gpus) keep_usage(gpu, diagnosis.losses);
    return {};
  }

  // At the very end, for too short a time to tell from a checkpoint.
  bool spins_now() const { return spins_now_; }

 private:
  JobKey name() const {
    const EntityPtr& allocation = job_.members.front().tenure->allocation;
    return allocation ? allocation->job : JobKey();
  }

  void keep_states(const Window& window) {
    for (const GpuWindow& gpu : window.gpus) {
      for (const FleetJob::Member* member : members_.at(gpu.gpu->id)) {
        const auto tile = member->tenure->tiles.find(step_ending(fleet_.steps, gpu.end));
        if (tile == member->tenure->tiles.end()) continue;
        tile->second.states[static_cast<size_t>(gpu.state())] += gpu.seconds;
        tile->second.rhythm.merge(gpu.rhythm);
      }
    }
  }

  void drop_what_cannot_be_told(diagnose::Diagnosis& diagnosis) {
    std::erase_if(diagnosis.ungrouped, [&](const Finding& finding) {
      const bool is_short_hang = finding.id == FindingId::Hang && finding.end - finding.start < kShortestHang;
      spins_now_ = spins_now_ || (is_short_hang && finding.end >= fleet_.steps.end_of(fleet_.steps.count - 1) - 1min);
      if (finding.id == FindingId::Underused && finding.seconds_lost < kLongestStartUp) return true;
      // Any mean is flat. Faults are the GPU's and not the job's, so they are judged later.
      return is_short_hang || finding.suspected || finding.gpus.empty() || finding.id == FindingId::GpuFault ||
             (finding.id == FindingId::PowerCapped && finding.severity == Severity::Info);
    });
    std::erase_if(diagnosis.losses, [&](const Loss& loss) {
      return std::ranges::none_of(diagnosis.ungrouped,
                                  [&](const Finding& kept) { return kept.id == loss.id && concerns(kept, loss.gpu); });
    });
  }

  // A gpuwhy on the machine has seen what no scrape can: the job's steps, its loaders, and the driver's events.
  void add_reported(const diagnose::GpuRun& gpu, diagnose::Diagnosis& diagnosis) const {
    const std::string& id = gpu.gpu().id;
    for (const auto& [kind, counts] : members_.at(id).front()->device->reported) {
      auto finding = reported_finding(gpu, kind, counts);
      if (!finding || std::ranges::any_of(diagnosis.ungrouped, [&](const Finding& own) {
            return own.id == finding->id && own.cause == finding->cause && concerns(own, id);
          }))
        continue;
      if (explains_gaps(finding->id)) {
        std::erase_if(diagnosis.ungrouped,
                      [&](const Finding& own) { return own.id == FindingId::Underused && concerns(own, id); });
        std::erase_if(diagnosis.losses,
                      [&](const Loss& loss) { return loss.id == FindingId::Underused && loss.gpu == id; });
      }
      double unclaimed = gpu.whole.seconds;
      for (const Loss& loss : diagnosis.losses) unclaimed -= loss.gpu == id ? loss.seconds : 0;
      finding->seconds_lost = std::clamp(unclaimed, 0.0, finding->seconds_lost);
      diagnosis.losses.push_back({id, finding->id, finding->cause, finding->seconds_lost});
      diagnosis.ungrouped.push_back(std::move(*finding));
    }
  }

  std::optional<Finding> reported_finding(const diagnose::GpuRun& gpu, const ReportedKind& kind,
                                          const std::map<int, double>& counts) const {
    const auto& [id, cause, severity] = kind;
    Finding finding{.id = id,
                    .cause = cause,
                    .severity = severity,
                    .confidence = Confidence::Medium,
                    .gpus = {gpu.whole.gpu},
                    .start = Time::max()};
    double seconds = 0;
    for (const FleetJob::Member* member : members_.at(gpu.gpu().id)) {
      const FleetDevice& device = *member->device;
      for (const auto& [step, tile] : member->tenure->tiles) {
        const auto count = counts.find(step);
        // What is left of a step after its owner has no readings, and the finding is the owner's.
        if (count == counts.end() || (tile.values.empty() && tile.seconds < tile.covered)) continue;
        const double held = tile.seconds * std::min(1.0, count->second / device.scrapes_in_a_step);
        const double busy = device.dialect->value(tile.values, Signal::Role::Rate, Metric::Utilization).value_or(1);
        seconds += held;
        finding.seconds_lost += id == FindingId::Hang ? held : explains_gaps(id) ? held * std::max(0.0, 1 - busy) : 0;
        finding.start = std::min(finding.start, fleet_.steps.start_of(step));
        finding.end = std::max(finding.end, fleet_.steps.end_of(step));
      }
    }
    // Scrapes show these as well as the machine does, and over the whole time.
    if (seconds == 0 || finding.severity == Severity::Info || id == FindingId::Underused || id == FindingId::IdleHeld ||
        id == FindingId::WorkStopped)
      return std::nullopt;
    finding.summary = sprint("gpuwhy on the machine found {}{} for {}.", name_of(id),
                             cause == Cause::None ? "" : sprint(" ({})", name_of(cause)), human_duration(seconds));
    finding.evidence = {
        "It reads the GPU and the job every second. Its metrics name the finding, but not the evidence."};
    finding.advice = {sprint("For the evidence and the cure: gpuwhy explain ssh://{} --since '{}' --until '{}'",
                             gpu.gpu().host, format_date_time(finding.start), format_date_time(finding.end))};
    return finding;
  }

  void keep_finding(Finding& finding, const diagnose::Run& run) const {
    const std::string& id = finding.gpus.front()->id;
    double own = 0;
    for (const FleetJob::Member* member : members_.at(id)) {
      for (const auto& [step, tile] : member->tenure->tiles) own += tile.seconds;
    }
    finding.job = name();
    finding.confidence = std::min(finding.confidence, Confidence::Medium);
    const double share = std::min(1.0, ratio(own, run.find(id)->whole.seconds).value_or(1));
    FleetDevice& device = *members_.at(id).front()->device;
    // Into a step in which the GPU has readings.
    const auto& tiles = members_.at(id).front()->tenure->tiles;
    const auto at = tiles.lower_bound(step_ending(fleet_.steps, finding.start + 1s));
    device.findings[at == tiles.end() ? tiles.rbegin()->first : at->first].push_back(
        diagnose::keep(finding, finding.start, finding.end, share));
  }

  void keep_usage(const diagnose::GpuRun& gpu, const std::vector<Loss>& losses) const {
    const std::vector<diagnose::CauseShare> causes = diagnose::split_by_cause(gpu, losses, false);
    for (const auto* member : members_.at(gpu.gpu().id)) {
      const auto& [device, tenure] = *member;
      double seconds = 0;
      std::optional<double> joules;
      for (const auto& [step, tile] : tenure->tiles) {
        seconds += tile.seconds;
        Observation board{device->board ? device->board : device->entity};
        device->dialect->add_readings(board, tile.values, {}, from_seconds(tile.covered), device->board != nullptr);
        if (const auto watts = board.value(Metric::Power)) joules = joules.value_or(0) + *watts * tile.seconds;
      }
      for (const diagnose::CauseShare& part : causes) {
        const bool is_free = !tenure->allocation && part.cause == name_of(State::Idle);
        device->usage[tenure->tiles.rbegin()->first].push_back(
            {std::string(name_of(tenure->allocation ? diagnose::PartKind::Owner
                                 : is_free          ? diagnose::PartKind::Nobody
                                                    : diagnose::PartKind::Unknown)),
             tenure->allocation, is_free ? std::string(diagnose::kFree) : part.cause, seconds * part.of_time,
             joules ? std::optional(*joules * part.of_energy) : std::nullopt});
      }
    }
  }

  Fleet& fleet_;
  const FleetJob& job_;
  std::map<std::string, std::vector<const FleetJob::Member*>> members_;  // by device id
  bool spins_now_ = false;
};

}  // namespace

Result<> judge_jobs(PrometheusClient& client, const Reporter& report, Fleet& fleet) {
  const std::vector<FleetJob> jobs = jobs_of(fleet);
  std::set<std::string> spinning;
  std::mutex mutex;
  auto judged = client.in_pairs(jobs.size(), [&](PrometheusClient& own, size_t turn) {
    if (&own == &client) report("suspects", static_cast<double>(turn) / static_cast<double>(jobs.size()));
    JobJudge judge(fleet, jobs[turn]);
    auto done = judge.run(own, mutex);
    const auto& [device, tenure] = jobs[turn].members.front();
    const std::scoped_lock lock(mutex);
    if (judge.spins_now()) spinning.insert(tenure->allocation ? tenure->allocation->job.text() : device->entity->host);
    return done;
  });
  if (!judged) return judged;
  // The same on every run, whichever job was judged first.
  for (auto& [id, device] : fleet.devices) {
    for (auto& [step, findings] : device.findings) std::ranges::stable_sort(findings, {}, &KeptFinding::job);
  }
  if (!spinning.empty()) {
    fleet.notes.push_back(
        sprint("In the last few minutes {} read busy and did no work. That may be a checkpoint, or the "
               "start of a hang: ask again in ten minutes.",
               shortened(listed({spinning.begin(), spinning.end()}), 300)));
  }
  return {};
}

}  // namespace gpuwhy::sources
