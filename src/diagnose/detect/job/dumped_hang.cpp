#include "diagnose/detect/job/dumped_hang.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "diagnose/collectives/blockage.h"
#include "model/stats.h"

namespace gpuwhy::diagnose {
namespace {

// Seconds from the waiting ranks' last calls to their dumps. A running job always has calls under way.
constexpr double kStillRunning = 0.5;
constexpr double kSurelyStuck = 10;
constexpr double kNearTimeout = 0.9;

constexpr size_t kFewOutdated = 8;  // one dump in so many may be left from an earlier request
constexpr size_t kMostLabels = 8;
constexpr size_t kMostPlaces = 16;

struct DumpEvidence {
  const DumpedJob& job;
  Blockage blockage;
  std::optional<CallMismatch> mismatch;
  std::optional<double> quiet_seconds;
  double timeout_seconds = 0;
  bool has_failed_calls = false;

  explicit DumpEvidence(const DumpedJob& dumped)
      : job(dumped), blockage(find_blockage(job)), mismatch(find_mismatch(job)) {
    if (blockage.mismatch && !is_mismatched()) mismatch = blockage.mismatch;
    std::vector<double> quiet;
    for (const int rank : blockage.waiting) {
      const DumpedRank& own = job.ranks.at(rank);
      if (const auto seconds = own.quiet_seconds()) quiet.push_back(*seconds);
      timeout_seconds = std::max(timeout_seconds, own.dump.timeout_seconds);
      has_failed_calls = has_failed_calls || own.has_failed_call;
    }
    quiet_seconds = median(quiet);
  }

  bool is_mismatched() const { return mismatch && !mismatch->is_passed; }
  bool has_moved_on() const {
    return job.outdated.size() >= job.ranks.size() ||
           job.outdated.size() > std::max<size_t>(1, job.dumps_read() / kFewOutdated);
  }
  // gloo marks a call as finished a moment after it has returned, so a dump that follows at once may still list it.
  bool was_finished_by_a_peer(const BlockedCall& blocked) const {
    const JobGroup& group = job.groups[blocked.call->group];
    return group.hides_failures && blocked.wait.awaited.empty() && blocked.unseen.empty() &&
           below(quiet_seconds, kNearTimeout * timeout_seconds) &&
           std::ranges::any_of(group.progress,
                               [&](const auto& member) { return member.second.finished >= blocked.call->sequence; });
  }
  bool was_running() const {
    const auto has_finished = [this](const BlockedCall& blocked) { return was_finished_by_a_peer(blocked); };
    return !has_failed_calls &&
           (below(quiet_seconds, kStillRunning) || std::ranges::all_of(blockage.calls, has_finished));
  }
  bool shows_hang() const {
    return !has_moved_on() && (is_mismatched() || (!blockage.calls.empty() && !was_running()));
  }

  // With no time to go by, a hang is the likely reason for dumps in which all agree on who is awaited. A moment of any
  // running job may show all in one collective.
  bool is_sure() const {
    if (is_mismatched()) return job.outdated.empty();
    if (quiet_seconds)
      return *quiet_seconds >= kSurelyStuck ||
             (timeout_seconds > 0 && *quiet_seconds >= kNearTimeout * timeout_seconds);
    return !blockage.is_blurred && (!blockage.suspects.empty() || blockage.pattern == WaitPattern::Circle);
  }
};

template <typename Ranks>
FactValue::Numbers rank_numbers(const Ranks& ranks) {
  return {ranks.begin(), ranks.end()};
}

std::string place_label(const DumpedCall& call, const DumpedJob& job) {
  return sprint("{}{} of {}", call.operation, call.sequence > 0 ? sprint(" #{}", call.sequence) : "",
                job.groups[call.group].label());
}

FactValue::Texts wait_labels(const Blockage& blockage, const DumpedJob& job) {
  FactValue::Texts labels;
  for (const BlockedCall& blocked : std::span(blockage.calls).first(std::min(blockage.calls.size(), kMostLabels))) {
    const std::vector<int>& awaited = blocked.wait.awaited.empty() ? blocked.unseen : blocked.wait.awaited;
    labels.push_back(sprint("{} {}{} in {}", ranks_label(blocked.wait.waiting),
                            blocked.wait.waiting.size() == 1 ? "waits" : "wait",
                            awaited.empty() ? "" : " for " + ranks_label(awaited), place_label(*blocked.call, job)));
  }
  return labels;
}

FactValue::Texts mismatch_labels(const CallMismatch& mismatch) {
  if (mismatch.variants.size() == 1)
    return {ranks_label(mismatch.variants.front().ranks) +
            " called all_to_all with inputs and outputs that do not add up"};
  FactValue::Texts labels;
  for (const auto& variant : std::span(mismatch.variants).first(std::min(mismatch.variants.size(), kMostLabels)))
    labels.push_back(sprint("{} called {}", ranks_label(variant.ranks), call_label(*variant.call)));
  return labels;
}

// The call that differs, or else the one that it is in, or else its last. Null if its dump has none.
const DumpedCall* call_to_show(const DumpedRank& own, const DumpEvidence& evidence) {
  const std::vector<DumpedCall>& calls = own.dump.calls;
  if (evidence.is_mismatched()) {
    const DumpedCall& odd = *evidence.mismatch->variants.front().call;
    const auto same = std::ranges::find_if(calls, [&](const DumpedCall& call) {
      return call.sequence > 0 && call.group == odd.group && call.sequence == odd.sequence;
    });
    if (same != calls.end()) return &*same;
  }
  const DumpedCall* first = own.first_unfinished();
  return first != nullptr || calls.empty() ? first : &calls.back();
}

RankGroups rank_places(const DumpEvidence& evidence, const std::vector<int>& suspects) {
  RankGroups groups;
  const auto is_among = [](const std::vector<int>& ranks, int rank) { return std::ranges::binary_search(ranks, rank); };
  for (const auto& [rank, own] : evidence.job.ranks) {
    const DumpedCall* call = call_to_show(own, evidence);
    const bool waits = is_among(evidence.blockage.waiting, rank);
    groups.push_back({.ranks = {rank},
                      .stack = call != nullptr ? own.dump.stack_of(*call) : nullptr,
                      .state = waits ? RankState::Waiting : RankState::Elsewhere,
                      .is_suspect = is_among(suspects, rank)});
  }
  for (const int rank : suspects) {
    if (!evidence.job.ranks.contains(rank)) groups.push_back({.ranks = {rank}, .is_suspect = true});
  }
  return joined(std::move(groups));
}

// A line's share is that of the ranks that are at it.
HotSpots lines_of(const RankGroups& groups, size_t rank_count) {
  HotSpots where;
  for (const RankGroup& group : groups) {
    if (!group.stack) continue;
    const HotSpot spot{.frame = group.stack->own_frame(),
                       .activity = Activity::Collective,
                       .share = static_cast<double>(group.ranks.size()) / static_cast<double>(rank_count),
                       .rank = group.is_suspect ? std::optional(group.ranks.front()) : std::nullopt};
    const auto same = std::ranges::find_if(where, [&](const HotSpot& known) {
      return known.frame->hash == spot.frame->hash && known.rank.has_value() == group.is_suspect;
    });
    if (same != where.end()) {
      same->share += spot.share;
    } else if (where.size() < kMostPlaces) {
      where.push_back(spot);
    }
  }
  std::ranges::stable_sort(where, std::greater(),
                           [](const HotSpot& spot) { return std::pair(spot.rank.has_value(), spot.share); });
  return where;
}

Cause cause_of(const DumpEvidence& evidence) {
  const Blockage& blockage = evidence.blockage;
  if (evidence.is_mismatched() || blockage.pattern == WaitPattern::Circle) return Cause::CollectiveMismatch;
  if (blockage.suspects.size() > blockage.stalled.size()) return Cause::RankAbsent;
  return blockage.has_started && !blockage.is_blurred && evidence.is_sure() ? Cause::Network : Cause::None;
}

Confidence confidence_of(const DumpEvidence& evidence, const std::vector<int>& suspects) {
  if (!evidence.is_sure()) return Confidence::Low;
  if (evidence.is_mismatched()) return Confidence::High;
  const Blockage& blockage = evidence.blockage;
  const bool is_direct = !suspects.empty() && !blockage.is_inferred && !blockage.is_blurred && blockage.stalled.empty();
  return is_direct ? Confidence::High : Confidence::Medium;
}

// Every rank's first call is the one in question, or has yet to be made.
bool is_at_first_collective(const DumpEvidence& evidence) {
  return !evidence.is_mismatched() && std::ranges::all_of(evidence.job.ranks, [](const auto& rank) {
    const DumpedRank& own = rank.second;
    if (own.dump.calls.empty()) return own.dump.enqueued.empty();
    return own.first_unfinished() == &own.dump.calls.front() && own.dump.calls.front().record == 0;
  });
}

Facts facts_of(const DumpEvidence& evidence, const std::vector<int>& suspects) {
  const DumpedJob& job = evidence.job;
  const Blockage& blockage = evidence.blockage;
  const DumpedCall& call =
      *(evidence.is_mismatched() ? evidence.mismatch->variants.front().call : blockage.calls.front().call);
  std::set<int> unusable = job.damaged;
  unusable.insert(job.outdated.begin(), job.outdated.end());
  std::vector<int> waiting;
  std::ranges::set_difference(blockage.waiting, suspects, std::back_inserter(waiting));
  Facts facts{{Fact::SuspectRanks, rank_numbers(suspects)},
              {Fact::WaitingRanks, rank_numbers(waiting)},
              {Fact::RankCount, job.knows_size ? std::optional(job.size) : std::nullopt},
              {Fact::UnseenRanks, job.missing.size() + unusable.size()},
              {Fact::Dumps, job.dumps_read()},
              {Fact::MissingDumps, rank_numbers(job.missing)},
              {Fact::UnusableDumps, rank_numbers(unusable)},
              {Fact::Collective, call.operation},
              {Fact::CollectiveSequence, call.sequence > 0 ? std::optional(call.sequence) : std::nullopt},
              {Fact::ProcessGroup, job.groups[call.group].name},
              {Fact::QuietSeconds, evidence.quiet_seconds},
              {Fact::Timeout, evidence.timeout_seconds > 0 ? std::optional(evidence.timeout_seconds) : std::nullopt},
              {Fact::IsAtFirstCollective, is_at_first_collective(evidence)}};
  if (evidence.mismatch) facts.set(Fact::MismatchedCalls, mismatch_labels(*evidence.mismatch));
  if (evidence.is_mismatched()) {
    facts.set(Fact::Mismatch, evidence.mismatch->differs);
  } else {
    facts.set({{Fact::WaitPattern, name_of(blockage.pattern)},
               {Fact::StalledRanks, rank_numbers(blockage.stalled)},
               {Fact::WaitChain, wait_labels(blockage, job)}});
  }
  return facts;
}

}  // namespace

void report_dumped_hang(const Run& run, Findings& findings) {
  if (run.events.collective_dumps().empty()) return;
  const DumpedJob job = join_dumps(run.events.collective_dumps());
  const DumpEvidence evidence(job);
  if (!evidence.shows_hang()) return;
  const std::vector<int>& suspects =
      evidence.is_mismatched() ? evidence.mismatch->suspects : evidence.blockage.suspects;
  const Time start = run.events.collective_dumps().front()->time;
  Finding finding{.id = FindingId::Hang,
                  .cause = cause_of(evidence),
                  .severity = evidence.is_sure() ? Severity::Critical : Severity::Warning,
                  .confidence = confidence_of(evidence, suspects),
                  .start = start,
                  .end = start + from_seconds(evidence.quiet_seconds.value_or(0)),
                  .suspected = !evidence.is_sure(),
                  .facts = facts_of(evidence, suspects),
                  .ranks = rank_places(evidence, suspects)};
  finding.where = lines_of(finding.ranks, job.ranks.size());
  findings.push_back(std::move(finding));
}

std::string note_on_dumps(const Run& run) {
  if (run.events.collective_dumps().empty()) return "";
  const DumpedJob job = join_dumps(run.events.collective_dumps());
  const DumpEvidence evidence(job);
  if (evidence.shows_hang()) return "";
  if (evidence.has_moved_on())
    return "The job made progress between one dump and the next, or the dumps are from different runs of it.";
  if (std::ranges::all_of(job.ranks, [](const auto& own) { return own.second.dump.calls.empty(); }))
    return "The dumps have no calls in them. If the recorder was off, set TORCH_FR_BUFFER_SIZE=2000.";
  std::string note = evidence.blockage.calls.empty() || !below(evidence.quiet_seconds, kStillRunning)
                         ? "No rank in the dumps waits for another."
                         : "The dumps were written right after the ranks' last calls, which is typical of a job that "
                           "is still running.";
  if (!job.missing.empty())
    note += sprint(" There is no dump of {}.", ranks_label({job.missing.begin(), job.missing.end()}));
  if (evidence.mismatch) {
    note += sprint(" The job continued after {}, but its result may be wrong: {}.",
                   place_label(*evidence.mismatch->variants.front().call, job),
                   join(mismatch_labels(*evidence.mismatch), "; "));
  }
  return note;
}

}  // namespace gpuwhy::diagnose
