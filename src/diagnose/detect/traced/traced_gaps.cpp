#include <map>

#include "diagnose/detect/traced/traced_rules.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kShortKernel = 200e-6;  // seconds, on average; with longer ones, the CPU has time to launch the next
constexpr double kLeadingCause = 0.35;   // of the idle time
constexpr double kLeastPlace = 0.05;     // of a cause's time
constexpr double kHardlyUsed = 0.90;     // of the time
constexpr size_t kMostPlaces = 8;
constexpr double kMostAdvisedWorkers = 16;

using Kind = std::pair<FindingId, Cause>;

constexpr Kind kLaunches{FindingId::LaunchBound, Cause::None};
constexpr Kind kUnexplained{FindingId::Underused, Cause::None};

Kind kind_of(Cause cause) { return {finding_of(cause), cause}; }

// Nothing for those that other rules count: staging a copy is part of the copy, and a wait for a peer is communication.
std::optional<Kind> kind_of(IdleCause cause, bool has_short_kernels) {
  switch (cause) {
    case IdleCause::InlineData:
      return kind_of(Cause::NoWorkers);
    case IdleCause::Data:
      return Kind{FindingId::InputStarved, Cause::None};
    case IdleCause::Sync:
      return kind_of(Cause::Sync);
    case IdleCause::Launch:
    case IdleCause::BetweenKernels:
      return has_short_kernels ? kLaunches : kind_of(Cause::SingleThread);
    case IdleCause::Python:
      return kind_of(Cause::SingleThread);
    case IdleCause::CpuOperator:
      return kind_of(Cause::CpuOffload);
    case IdleCause::Blocked:
      return kind_of(Cause::LoopBlocked);
    case IdleCause::Allocator:
      return kind_of(Cause::Allocator);
    case IdleCause::Compile:
      return kind_of(Cause::Recompiles);
    case IdleCause::Gc:
      return kind_of(Cause::Gc);
    case IdleCause::Logging:
      return kind_of(Cause::Logging);
    case IdleCause::Checkpoint:
      return Kind{FindingId::CheckpointStalls, Cause::None};
    case IdleCause::Copy:
    case IdleCause::Collective:
      return std::nullopt;
    default:
      return kUnexplained;
  }
}

Activity activity_of(IdleCause cause) {
  constexpr auto kActivities =
      std::to_array<std::pair<IdleCause, Activity>>({{IdleCause::InlineData, Activity::Data},
                                                     {IdleCause::Data, Activity::Data},
                                                     {IdleCause::Sync, Activity::GpuWait},
                                                     {IdleCause::Launch, Activity::ForwardBackward},
                                                     {IdleCause::Compile, Activity::Compile},
                                                     {IdleCause::Gc, Activity::Gc},
                                                     {IdleCause::Logging, Activity::Logging},
                                                     {IdleCause::Checkpoint, Activity::Checkpoint}});
  const auto* found = std::ranges::find(kActivities, cause, &std::pair<IdleCause, Activity>::first);
  return found == kActivities.end() ? Activity::OwnCode : found->second;
}

struct Part {
  double seconds = 0;
  std::vector<const IdleTime*> places;  // the longest first
};

HotSpots where_in(const Part& part, const KernelTotals& trace) {
  std::map<uint64_t, HotSpot> lines;
  for (const IdleTime* place : part.places) {
    if (!place->frame) continue;
    const HotSpot none_yet{place->frame, activity_of(place->cause), ThreadRole::Main, 0, trace.rank};
    lines.try_emplace(place->frame->hash, none_yet).first->second.share += place->seconds / trace.time.seconds();
  }
  HotSpots spots;
  for (const auto& [hash, spot] : lines) {
    if (spot.share * trace.time.seconds() >= kLeastPlace * part.seconds) spots.push_back(spot);
  }
  std::ranges::stable_sort(spots, std::greater{}, &HotSpot::share);
  spots.resize(std::min(spots.size(), kMostPlaces));
  return spots;
}

// The one with over half of the part's time.
template <typename Key>
std::optional<Key> most_of(const Part& part, Key IdleTime::* key) {
  std::map<Key, double> seconds;
  for (const IdleTime* place : part.places) {
    seconds[place->*key] += place->seconds;
    if (seconds[place->*key] > part.seconds / 2) return place->*key;
  }
  return std::nullopt;
}

Finding describe(Kind kind, const Part& part, const GpuRun& gpu) {
  const KernelTotals& trace = trace_of(gpu);
  const double seconds = trace.time.seconds();
  const double idle = trace.time.idle / seconds;
  Finding finding = traced_finding(gpu, kind.first, kind.second, part.seconds / seconds);
  // As for readings, it is a warning if the GPU has gaps at all.
  if (1 - idle < threshold::kFullyBusy) finding.severity = Severity::Warning;
  finding.where = where_in(part, trace);
  finding.facts.set({{Fact::IdleShare, part.seconds / seconds},
                     {Fact::TotalIdleShare, idle},
                     {Fact::Seconds, seconds},
                     {Fact::ActiveSeconds, seconds},
                     {Fact::Call, most_of(part, &IdleTime::call)}});
  if (const auto cause = most_of(part, &IdleTime::cause)) finding.facts.set(Fact::IdleCause, name_of(*cause));
  if (kind.second == Cause::Sync) finding.facts.set(Fact::SyncShare, std::min(1.0, trace.sync_seconds / seconds));
  if (kind.second == Cause::NoWorkers) {
    // Enough of them to keep up with the rest of the step, and one to spare.
    const double needed = std::ceil(ratio(part.seconds, seconds - part.seconds).value_or(kMostAdvisedWorkers)) + 1;
    finding.facts.set({{Fact::HasDataLoader, true}, {Fact::AdvisedWorkers, std::min(needed, kMostAdvisedWorkers)}});
  }
  if (kind == kLaunches) {
    const KernelTime all = computing_kernels(trace);
    finding.facts.set(
        {{Fact::Pattern, "short-kernels"},
         {Fact::IsCompiled,
          std::ranges::any_of(
              trace.kernels, [](const KernelTime& time) { return time.kernel->name.starts_with("triton_poi_fused"); })},
         {Fact::KernelSeconds, ratio(all.seconds, static_cast<double>(all.calls))},
         {Fact::KernelRate, static_cast<double>(all.calls) / seconds}});
  }
  // Tracing makes each operator slower, and so widens just these gaps.
  if (kind == kLaunches || kind.second == Cause::Sync) finding.confidence = Confidence::Medium;
  // So it is in a trace of a whole script, which mostly starts up.
  if (idle >= kHardlyUsed && trace.steps.size() < 2 && kind != kLaunches && is_only_traced(gpu)) {
    finding.confidence = Confidence::Low;
    finding.speedup.reset();
    finding.facts.set(Fact::Pattern, "bursts");
  }
  if (kind == kUnexplained) {
    finding.confidence = Confidence::Low;
    finding.speedup.reset();  // there may be no more work to do
    finding.facts.set(Fact::Pattern, "gaps");
    finding.severity = part.seconds > seconds / 2 ? Severity::Warning : Severity::Info;
  }
  return finding;
}

void report_gaps_of(const GpuRun& gpu, Findings& findings) {
  const KernelTotals& trace = trace_of(gpu);
  const KernelTime all = computing_kernels(trace);
  const bool has_short_kernels = below(ratio(all.seconds, static_cast<double>(all.calls)), kShortKernel);
  std::map<Kind, Part> parts;
  double idle = 0;
  for (const IdleTime& place : trace.idle) {
    const auto kind = kind_of(place.cause, has_short_kernels);
    if (!kind) continue;
    idle += place.seconds;
    parts[*kind].seconds += place.seconds;
    parts[*kind].places.push_back(&place);
  }
  const bool has_gaps = idle > (1 - threshold::kFullyBusy) * trace.time.seconds();
  const size_t before = findings.size();
  for (const auto& [kind, part] : parts) {
    const bool is_large = part.seconds >= threshold::kLossWorthTelling * trace.time.seconds();
    const bool leads = has_gaps && part.seconds >= kLeadingCause * idle;
    // Every job has some time between its kernels, and tracing adds to it.
    const bool is_much = part.seconds > (1 - threshold::kFullyBusy) * trace.time.seconds();
    if (leads || (kind == kUnexplained || kind == kLaunches ? is_much : is_large))
      findings.push_back(describe(kind, part, gpu));
  }
  if (has_gaps && findings.size() == before) findings.push_back(describe(kUnexplained, {idle}, gpu));
}

}  // namespace

void report_traced_gaps(const Run& run, Findings& findings) {
  for (const GpuRun& gpu : run.gpus) {
    if (is_enough_to_judge(trace_of(gpu))) report_gaps_of(gpu, findings);
  }
}

}  // namespace gpuwhy::diagnose
