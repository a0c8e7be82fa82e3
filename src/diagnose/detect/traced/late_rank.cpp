#include <map>

#include "diagnose/detect/traced/traced_rules.h"
#include "diagnose/thresholds.h"

// A collective ends on all its ranks at once, so the rank whose kernel is the shortest arrived last. That needs no
// common clock.
namespace gpuwhy::diagnose {
namespace {

constexpr Duration kSameEnd = 2ms;  // machines' clocks agree to about this
constexpr Duration kSameRun = 30s;
constexpr double kMostOfTheWaits = 0.75;  // of two ranks, each is last half of the time by chance
constexpr double kRealWait = 100e-6;      // seconds
constexpr int kFewestLateArrivals = 2;

struct Arrival {
  size_t gpu;  // its position in `ranks`
  const CollectiveRun* run;
};

using Meeting = std::vector<Arrival>;  // one collective, on each of the ranks
using ByGpu = std::map<size_t, std::vector<const CollectiveRun*>>;

bool have_the_same_steps(const std::vector<const GpuRun*>& ranks) {
  const auto& first = trace_of(*ranks.front()).steps;
  return !first.empty() && std::ranges::all_of(ranks, [&](const GpuRun* rank) {
    // Another run has the same steps too.
    return std::chrono::abs(rank->whole.start - ranks.front()->whole.start) < kSameRun &&
           std::ranges::equal(trace_of(*rank).steps, first, {}, &TracedStep::name, &TracedStep::name);
  });
}

void match_by_order(const ByGpu& runs, std::vector<Meeting>& meetings) {
  for (size_t i = 0; i < runs.begin()->second.size(); ++i) {
    Meeting& meeting = meetings.emplace_back();
    for (const auto& [gpu, own] : runs) meeting.push_back({gpu, own[i]});
  }
}

// For traces that begin at different points of a step.
void match_by_time(const ByGpu& runs, std::vector<Meeting>& meetings) {
  std::vector<Arrival> all;
  for (const auto& [gpu, own] : runs) {
    for (const CollectiveRun* run : own) all.push_back({gpu, run});
  }
  std::ranges::stable_sort(all, {}, [](const Arrival& arrival) { return arrival.run->end; });
  Meeting meeting;
  for (const Arrival& arrival : all) {
    if (!meeting.empty() && (arrival.run->end - meeting.front().run->end > kSameEnd ||
                             std::ranges::count(meeting, arrival.gpu, &Arrival::gpu) > 0))
      meetings.push_back(std::exchange(meeting, {}));
    meeting.push_back(arrival);
  }
  meetings.push_back(std::move(meeting));
}

std::vector<Meeting> meetings_of(const std::vector<const GpuRun*>& ranks) {
  std::map<uint64_t, ByGpu> by_kind;
  for (size_t gpu = 0; gpu < ranks.size(); ++gpu) {
    for (const CollectiveRun& run : trace_of(*ranks[gpu]).collectives) by_kind[run.kind][gpu].push_back(&run);
  }
  const bool begin_together = have_the_same_steps(ranks);
  std::vector<Meeting> meetings;
  for (const auto& [kind, runs] : by_kind) {
    const size_t count = runs.begin()->second.size();
    const bool are_as_many = std::ranges::all_of(runs, [&](const auto& own) { return own.second.size() == count; });
    (begin_together && are_as_many ? match_by_order : match_by_time)(runs, meetings);
  }
  std::erase_if(meetings, [](const Meeting& meeting) { return meeting.size() < 2; });
  return meetings;
}

// What one rank has cost the others.
struct Lateness {
  double seconds = 0;  // over all of them
  int arrivals = 0;
  std::map<size_t, double> waits;  // by GPU
};

std::vector<Lateness> lateness_of(const std::vector<Meeting>& meetings, size_t ranks) {
  std::vector<Lateness> all(ranks);
  for (const Meeting& meeting : meetings) {
    const Arrival& last =
        *std::ranges::min_element(meeting, {}, [](const Arrival& arrival) { return arrival.run->seconds; });
    Lateness& late = all[last.gpu];
    double longest = 0;
    for (const Arrival& other : meeting) {
      const double wait = other.run->seconds - last.run->seconds;
      if (other.gpu != last.gpu) late.waits[other.gpu] += wait;
      late.seconds += wait;
      longest = std::max(longest, wait);
    }
    late.arrivals += longest >= kRealWait ? 1 : 0;
  }
  return all;
}

}  // namespace

std::optional<Finding> find_late_rank(const Run& run) {
  std::vector<const GpuRun*> ranks;
  for (const GpuRun& gpu : run.gpus) {
    if (!trace_of(gpu).collectives.empty() && is_enough_to_judge(trace_of(gpu))) ranks.push_back(&gpu);
  }
  if (ranks.size() < 2) return std::nullopt;
  const std::vector<Meeting> meetings = meetings_of(ranks);
  const std::vector<Lateness> all = lateness_of(meetings, ranks.size());
  const auto worst = std::ranges::max_element(all, {}, &Lateness::seconds);
  double total = 0;
  for (const Lateness& late : all) total += late.seconds;
  if (worst->seconds < kMostOfTheWaits * total || worst->arrivals < kFewestLateArrivals) return std::nullopt;
  // A wait costs nothing while the GPU has other kernels to run.
  Stat lost;
  Stat compute;
  Stat idle;
  std::vector<EntityPtr> waiting;
  for (const auto& [gpu, wait] : worst->waits) {
    const TimeSplit& time = trace_of(*ranks[gpu]).time;
    lost.merge(Stat::of(std::min(wait, time.communication) / time.seconds(), 1));
    compute.merge(Stat::of(time.compute / time.seconds(), 1));
    idle.merge(Stat::of(time.idle / time.seconds(), 1));
    waiting.push_back(ranks[gpu]->whole.gpu);
  }
  if (lost.mean() < threshold::kLossWorthTelling) return std::nullopt;
  const GpuRun& late = *ranks[worst - all.begin()];
  const KernelTotals& trace = trace_of(late);
  const double more_compute = trace.time.compute / trace.time.seconds() - compute.mean();
  const double more_idle = trace.time.idle / trace.time.seconds() - idle.mean();
  Finding finding = traced_finding(late, FindingId::Straggler,
                                   more_compute >= lost.mean() / 2 ? Cause::Imbalance : Cause::None, lost.mean());
  finding.severity = Severity::Warning;
  // A rank that was not traced may be later still.
  if (trace.world_size > static_cast<int>(ranks.size())) finding.confidence = lowered(finding.confidence);
  finding.waiting_gpus = std::move(waiting);
  finding.seconds_waited = std::exchange(finding.seconds_lost, 0);
  finding.facts.set({{Fact::Collectives, meetings.size()},
                     {Fact::LateArrivals, worst->arrivals},
                     {Fact::ExtraCompute, more_compute},
                     {Fact::ExtraIdle, more_idle}});
  if (trace.rank) finding.facts.set(Fact::SuspectRanks, FactValue::Numbers{static_cast<double>(*trace.rank)});
  return finding;
}

}  // namespace gpuwhy::diagnose
