#include "diagnose/resolve/overrule.h"

#include <map>

#include "diagnose/kernels/traced.h"
#include "diagnose/ranks/suspects.h"
#include "diagnose/resolve/hang_endings.h"
#include "diagnose/resolve/server_findings.h"
#include "diagnose/resolve/traced_findings.h"
#include "diagnose/resolve/waiting_ranks.h"
#include "diagnose/servers/server_finding.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

using enum FindingId;

// Where the overruled finding must be, from the GPU of the one that overrules it.
enum class Reach : uint8_t { Gpu, Job, Peers };

using Condition = bool (*)(const Finding& winner, const Finding& loser, const Run& run);

bool is_sure(const Finding& winner, const Finding& /*loser*/, const Run& /*run*/) { return !winner.suspected; }

bool is_only_information(const Finding& /*winner*/, const Finding& loser, const Run& /*run*/) {
  return loser.severity == Severity::Info;
}

bool has_most_of_its_loss(const Finding& winner, const Finding& loser, const Run& /*run*/) {
  constexpr double kMost = 0.8;
  return winner.end < loser.end && winner.seconds_lost >= kMost * loser.seconds_lost;
}

// Tiny kernels keep the launching thread busy, and that is one cause, not two. Stacks may show otherwise.
bool keeps_the_thread_busy(const Finding& winner, const Finding& loser, const Run& /*run*/) {
  return winner.severity > Severity::Info && loser.cause == Cause::SingleThread &&
         loser.facts.text(Fact::Activity) != name_of(Activity::OwnCode);
}

bool rests_on_power(const Finding& /*winner*/, const Finding& loser, const Run& run) {
  return !has_activity_counters(run.find(loser.gpus.front()->id)->whole);
}

// Scrapes cannot say why a GPU waits, so the cause was reported by a gpuwhy on the machine, and is about the same gaps.
bool was_reported(const Finding& winner, const Finding& /*loser*/, const Run& run) {
  return run.find(winner.gpus.front()->id)->whole.coverage().scraped;
}

bool has_most_of_the_idle_time(const Finding& winner, const Finding& loser, const Run& /*run*/) {
  return winner.severity >= loser.severity && winner.seconds_lost >= loser.seconds_lost / 2;
}

// The stacks have kept the time of evaluations apart from that of every other cause.
bool is_about_the_same_stops(const Finding& /*winner*/, const Finding& loser, const Run& /*run*/) {
  return loser.cause != Cause::Validation;
}

bool names_a_busy_loop(const Finding& winner, const Finding& loser, const Run& run) {
  return winner.cause != Cause::LoopBlocked && is_about_the_same_stops(winner, loser, run);
}

// Writes can show a checkpoint in code that the stacks take for any other of the user's.
bool has_its_line(const Finding& winner, const Finding& loser, const Run& /*run*/) {
  const FramePtr line = loser.where.empty() ? nullptr : loser.where.front().frame;
  return line && winner.seconds_lost >= loser.seconds_lost / 2 &&
         std::ranges::any_of(winner.where, [&](const HotSpot& spot) {
           return spot.frame && spot.frame->hash == line->hash && spot.activity == loser.where.front().activity;
         });
}

bool is_still_starting(const Finding& winner, const Finding& loser, const Run& /*run*/) {
  return loser.suspected && winner.facts.has(Fact::HasWorked);
}

bool says_more_than_blocked(const Finding& winner, const Finding& loser, const Run& run) {
  return loser.cause == Cause::LoopBlocked && winner.cause != Cause::Validation &&
         has_most_of_the_idle_time(winner, loser, run);
}

// A job that has often come back from such a stop is not hung in this one.
bool is_one_of_its_stops(const Finding& winner, const Finding& loser, const Run& /*run*/) {
  return loser.facts.number(Fact::LongestSeconds) <= 2 * winner.facts.number(Fact::LongestSeconds).value_or(0);
}

bool is_the_cause_of_the_low_clock(const Finding& winner, const Finding& loser, const Run& /*run*/) {
  return !loser.facts.is(Fact::IsFlagged) && (winner.severity > Severity::Info || !loser.facts.is(Fact::IsClockFixed));
}

bool is_from_stacks(const Finding& straggler) { return straggler.id == Straggler && !straggler.where.empty(); }

// The cause of a slow rank's gaps is more to the point, unless all that it says is that the rank is in its own code.
bool says_why_the_rank_is_slow(const Finding& winner, const Finding& loser, const Run& run) {
  if (!is_from_stacks(loser)) return true;
  const bool is_own_code = winner.cause == Cause::SingleThread || winner.cause == Cause::LoopBlocked;
  const bool is_the_same = winner.id == InputStarved ? loser.where.front().activity == Activity::Data
                                                     : !is_own_code && has_its_line(winner, loser, run);
  return is_the_same && winner.severity >= loser.severity && winner.gpus.front()->id == loser.gpus.front()->id;
}

bool is_the_slow_ranks_doing(const Finding& winner, const Finding& loser, const Run& run) {
  if (!is_from_stacks(winner)) return false;
  if (loser.id == IdleHeld) return true;
  if (winner.severity == Severity::Info) return false;
  if (loser.facts.is(Fact::IsWaitingForPeers) || loser.id == Underused) return true;
  if (loser.id == PeriodicStalls) return loser.cause == Cause::None && winner.seconds_waited >= loser.seconds_lost / 2;
  if (says_why_the_rank_is_slow(loser, winner, run)) return false;
  // Some of a peer's idle time goes to the lines on either side of its wait.
  const bool is_a_peer = winner.gpus.front()->id != loser.gpus.front()->id;
  return has_its_line(winner, loser, run) || (is_a_peer && loser.seconds_lost <= winner.seconds_waited);
}

bool is_not_named_by_stacks(const Finding& /*winner*/, const Finding& loser, const Run& /*run*/) {
  return !is_from_stacks(loser);
}

bool is_its_expected_wait(const Finding& winner, const Finding& loser, const Run& /*run*/) {
  return is_from_stacks(loser) && loser.facts.is(Fact::MayBeSaving) && winner.seconds_lost >= loser.seconds_lost / 2;
}

bool is_more_than_information(const Finding& winner, const Finding& /*loser*/, const Run& /*run*/) {
  return winner.severity > Severity::Info;
}

// It is only a guess that ranks which all rest, with none in a collective, have hung.
bool knows_more_than_idleness(const Finding& winner, const Finding& loser, const Run& /*run*/) {
  return !all_ranks_rest(winner) || loser.suspected || loser.severity == Severity::Info;
}

// With gloo, or before NCCL has started, the GPUs of a hung job are idle.
bool stands_still_for_most_of_it(const Finding& winner, const Finding& loser, const Run& /*run*/) {
  return winner.facts.is(Fact::HasStillStacks) && !all_ranks_rest(winner) && winner.severity > Severity::Info &&
         winner.seconds_lost >= loser.seconds_lost / 2;
}

// Both findings must overlap in time.
struct Rule {
  FindingId winner;
  Reach reach;
  std::vector<FindingId> losers;
  Condition only_if = nullptr;
};

// A starved GPU looks small, and the peers that wait for it look launch-bound or unevenly loaded.
const std::vector<Rule>& rules() {
  static const std::vector<Rule> table{
      {Hang, Reach::Job, {IdleHeld, UnusedGpu, Oversized}, knows_more_than_idleness},
      {Hang, Reach::Job, {Straggler}, is_more_than_information},
      {Hang, Reach::Job, {InputStarved, HostBound, Underused, SlowStart, LaunchBound}, stands_still_for_most_of_it},
      {Straggler, Reach::Job, {HostBound, Underused, IdleHeld, PeriodicStalls}, is_the_slow_ranks_doing},
      {InputStarved, Reach::Job, {LaunchBound, Oversized}},
      {InputStarved, Reach::Job, {Straggler}, says_why_the_rank_is_slow},
      {InputStarved, Reach::Gpu, {IdleHeld, UnusedGpu}},
      {InputStarved, Reach::Gpu, {Underused}, was_reported},
      {HostBound, Reach::Gpu, {Underused}, was_reported},
      {CheckpointStalls, Reach::Gpu, {Underused}, was_reported},
      {HostBound, Reach::Job, {Oversized}},
      {HostBound, Reach::Job, {Straggler}, says_why_the_rank_is_slow},
      {HostBound, Reach::Peers, {LaunchBound}},
      {Straggler, Reach::Peers, {LaunchBound, TransferBound}},
      {LaunchBound, Reach::Gpu, {HostBound}, keeps_the_thread_busy},
      {InputStarved, Reach::Job, {PeriodicStalls}, is_about_the_same_stops},
      {HostBound, Reach::Job, {PeriodicStalls}, names_a_busy_loop},
      {PeriodicStalls, Reach::Gpu, {HostBound}, says_more_than_blocked},
      {CheckpointStalls, Reach::Job, {PeriodicStalls}, is_about_the_same_stops},
      {CheckpointStalls, Reach::Gpu, {HostBound}, has_its_line},
      {CheckpointStalls, Reach::Gpu, {Underused}, has_most_of_the_idle_time},
      {PeriodicStalls, Reach::Job, {Underused}, has_most_of_the_idle_time},
      {PeriodicStalls, Reach::Job, {Hang}, is_one_of_its_stops},
      {PeriodicStalls, Reach::Peers, {LaunchBound}},
      {PeriodicStalls, Reach::Peers, {Straggler}, is_not_named_by_stacks},
      {PeriodicStalls, Reach::Job, {Straggler}, is_its_expected_wait},
      {CheckpointStalls, Reach::Job, {Straggler}, is_its_expected_wait},
      {SlowStart, Reach::Job, {Straggler}, is_its_expected_wait},
      {IdleHeld, Reach::Gpu, {SlowStart}, is_sure},
      {SlowStart, Reach::Gpu, {IdleHeld}, is_still_starting},
      {MemorySpill, Reach::Gpu, {Hang, LaunchBound, TransferBound, MemoryPressure, MemoryLeak}},
      {PowerCapped, Reach::Gpu, {ClocksLimited}, is_the_cause_of_the_low_clock},
      {UnusedGpu, Reach::Gpu, {IdleHeld, Oversized}},
      {IdleHeld, Reach::Gpu, {Underused}, has_most_of_its_loss},
      {ThermalThrottling, Reach::Gpu, {RunningHot, ClocksLimited}},
      {ThermalThrottling, Reach::Gpu, {PowerCapped}, is_only_information},
      {HardwareSlowdown, Reach::Gpu, {RunningHot, ClocksLimited}},
      {HardwareSlowdown, Reach::Gpu, {PowerCapped}, is_only_information},
      {CoolingDegraded, Reach::Gpu, {RunningHot}, is_sure},
      {MemoryLeak, Reach::Gpu, {Oversized}},
      {SensorStuck, Reach::Gpu, {PowerCapped}, is_only_information},
      {SensorStuck, Reach::Gpu, {Hang, LaunchBound, MemoryBound, MemorySpill}, rests_on_power},
  };
  return table;
}

bool applies(const Rule& rule, const Finding& winner, const Finding& loser, const Run& run) {
  if (winner.start > loser.end || loser.start > winner.end) return false;
  // A GPU changes hands at one moment, in which the last job's finding ends and the next job's begins.
  const bool only_touch = winner.end == loser.start || loser.end == winner.start;
  if (only_touch && !winner.job.empty() && !loser.job.empty() && winner.job != loser.job) return false;
  const bool same_gpu = winner.gpus.front()->id == loser.gpus.front()->id;
  const bool within_reach = rule.reach == Reach::Job || same_gpu == (rule.reach == Reach::Gpu);
  return within_reach && (rule.only_if == nullptr || rule.only_if(winner, loser, run));
}

// The findings under each GPU that they name and under their job, so that none is held against all the others.
class Winners {
 public:
  explicit Winners(const Findings& findings) {
    for (const Finding& finding : findings) {
      if (finding.gpus.empty() || std::ranges::count(rules(), finding.id, &Rule::winner) == 0) continue;
      if (!finding.job.empty()) by_job_.emplace(Key(finding.id, finding.job.text()), &finding);
      for (const auto* gpus : {&finding.gpus, &finding.waiting_gpus, &finding.odd_gpus}) {
        for (const EntityPtr& gpu : *gpus) by_gpu_.emplace(Key(finding.id, gpu->id), &finding);
      }
    }
  }

  bool overrule(const Finding& loser, const Run& run) const {
    // A trace measures each cause's time apart, so one does not hide another.
    return !loser.gpus.empty() && !is_about_a_server(loser) && !is_from_a_trace(loser) &&
           std::ranges::any_of(rules(), [&](const Rule& rule) {
             const auto any_wins = [&](const Index& index, std::string_view name) {
               const auto [first, last] = index.equal_range({rule.winner, name});
               return std::any_of(first, last,
                                  [&](const auto& entry) { return applies(rule, *entry.second, loser, run); });
             };
             return std::ranges::count(rule.losers, loser.id) > 0 &&
                    (any_wins(by_gpu_, loser.gpus.front()->id) ||
                     (rule.reach != Reach::Gpu && any_wins(by_job_, loser.job.text())));
           });
  }

 private:
  using Key = std::pair<FindingId, std::string_view>;
  using Index = std::multimap<Key, const Finding*>;

  Index by_gpu_;
  Index by_job_;
};

// Loading and compiling leave gaps, and say nothing about the hours of work that follow.
bool is_only_the_start_up(const Finding& finding, const Run& run) {
  if (!is_in(FindingFamily::Gaps, finding) || finding.id == SlowStart || is_about_a_server(finding) ||
      is_from_a_trace(finding))
    return false;
  const GpuRun& gpu = *run.find(finding.gpus.front()->id);
  // In a short job, that little after the start-up may be all of its work.
  const double after = std::min(threshold::kShortestPhase, gpu.active_seconds() / 2);
  return !gpu.start_up.empty() && finding.end <= gpu.start_up.end + from_seconds(after) &&
         finding.start < gpu.start_up.end;
}

}  // namespace

void drop_overruled(Findings& findings, const Run& run) {
  drop_what_servers_explain(findings, run);
  choose_between_traces_and_readings(findings, run);
  join_hangs_and_failures(findings);
  std::erase_if(findings, [&](const Finding& finding) { return is_only_the_start_up(finding, run); });
  // One that is overruled still overrules others, so all are judged before any is dropped.
  const Winners winners(findings);
  std::vector<bool> overruled;
  overruled.reserve(findings.size());
  for (const Finding& finding : findings) overruled.push_back(winners.overrule(finding, run));
  Findings kept;
  Findings slow_ranks;
  for (size_t i = 0; i < findings.size(); ++i) {
    if (!overruled[i]) {
      kept.push_back(std::move(findings[i]));
    } else if (is_from_stacks(findings[i])) {
      slow_ranks.push_back(std::move(findings[i]));
    }
  }
  for (const Finding& slow_rank : slow_ranks) hand_over_waiting_ranks(slow_rank, kept);
  findings = std::move(kept);
}

}  // namespace gpuwhy::diagnose
