#include <algorithm>
#include <set>

#include "diagnose/detect/detector.h"
#include "diagnose/failures/job_endings.h"

namespace gpuwhy::diagnose {
namespace {

Cause cause_of(const Failure& first) {
  switch (first.kind) {
    case FailureKind::GpuOutOfMemory:
    case FailureKind::HostOutOfMemory:
    case FailureKind::SharedMemory:
      return Cause::OutOfMemory;
    case FailureKind::Exception:
    case FailureKind::GpuError:
      return Cause::Exception;
    case FailureKind::CollectiveTimeout:
    case FailureKind::Absent:
      return Cause::CollectiveTimeout;
    case FailureKind::PeerGone:
    case FailureKind::Network:
      return Cause::None;
    case FailureKind::Ended:
      return first.signal ? Cause::Killed : Cause::None;
    default:
      return Cause::Killed;
  }
}

FactValue::Numbers ranks_among(const Failures& failures) {
  std::set<int> ranks;
  for (const Failure& failure : failures) {
    if (failure.rank) ranks.insert(*failure.rank);
  }
  return {ranks.begin(), ranks.end()};
}

// Those of the suspects; or with none, that of the first victim, which shows what was waited for.
HotSpots lines_of(const Blame& blame) {
  constexpr size_t kMostLines = 8;
  HotSpots lines;
  const auto add = [&](const Failure& failure) {
    const FramePtr frame = failure.stack ? failure.stack->own_frame() : nullptr;
    const auto is_the_same = [&](const HotSpot& line) { return line.frame->hash == frame->hash; };
    if (frame && lines.size() < kMostLines && std::ranges::none_of(lines, is_the_same))
      lines.push_back({frame, failure.stack->activity, ThreadRole::Main, 1, failure.rank});
  };
  std::ranges::for_each(blame.suspects, add);
  if (lines.empty() && !blame.is_a_stop()) add(blame.first);
  return lines;
}

RankGroups groups_of(const Blame& blame) {
  RankGroups groups;
  for (const Failures* list : {&blame.suspects, &blame.victims, &blame.others}) {
    for (const Failure& failure : *list) {
      if (!failure.rank) continue;
      RankGroup& group = groups.emplace_back(RankGroup{.ranks = {*failure.rank},
                                                       .stack = failure.stack,
                                                       .state = RankState::Ended,
                                                       .is_suspect = list == &blame.suspects});
      if (failure.pid) group.pids = {*failure.pid};
    }
  }
  return joined(std::move(groups));
}

// The process that the facts are about: a suspect, which need not be the one that reported the failure.
const Failure& subject_of(const Blame& blame) {
  const auto ranked = std::ranges::find_if(blame.suspects, [](const Failure& one) { return one.rank.has_value(); });
  return ranked == blame.suspects.end() ? blame.first : *ranked;
}

Facts facts_of(const JobEnding& ending, const HotSpots& where) {
  const Blame& blame = ending.blame;
  const Failure& subject = subject_of(blame);
  Facts facts{{Fact::FailureKind, name_of(blame.first.kind)},
              {Fact::SuspectRanks, ranks_among(blame.suspects)},
              {Fact::VictimRanks, ranks_among(blame.victims)},
              {Fact::RankCount, ending.world_size},
              {Fact::FailureMessage, blame.first.message},
              {Fact::FailedHost, subject.host},
              {Fact::Pid, subject.pid},
              {Fact::RankExitStatus, subject.exit_status},
              {Fact::RankSignal, subject.signal},
              {Fact::Timeout, timeout_in(blame.first.message)}};
  const auto speaks =
      std::ranges::find_if(blame.victims, [](const Failure& one) { return one.kind != FailureKind::Ended; });
  if (speaks != blame.victims.end() && speaks->message != blame.first.message) {
    facts.set(Fact::VictimMessage, speaks->message);
    if (!facts.has(Fact::Timeout)) facts.set(Fact::Timeout, timeout_in(speaks->message));
  }
  if (!where.empty()) {
    const Failure& shown = subject.stack ? subject : blame.first;
    facts.set(Fact::HasTraceback, shown.kind != FailureKind::Ended);
  }
  return facts;
}

Severity severity_of(const Blame& blame, bool went_on) {
  if (blame.is_a_stop()) return Severity::Info;
  if (!went_on) return Severity::Critical;
  // A job that succeeds may have killed a worker of its own.
  return blame.first.kind == FailureKind::Ended ? Severity::Info : Severity::Warning;
}

void report_failures(const Run& run, Findings& findings) {
  for (const JobEnding& ending : job_endings(run)) {
    const bool went_on = ending.was_restarted || run.job.exit_status() == 0.0;
    Finding finding{.id = FindingId::JobFailed,
                    .cause = cause_of(ending.blame.first),
                    .severity = severity_of(ending.blame, went_on),
                    .confidence = ending.blame.confidence,
                    .gpus = ending.gpus,
                    .job = ending.job,
                    .start = std::min(ending.blame.first.time, ending.end),
                    .end = ending.end,
                    .where = lines_of(ending.blame),
                    .ranks = groups_of(ending.blame)};
    finding.facts = facts_of(ending, finding.where);
    finding.facts.set(Fact::ExitStatus, run.job.exit_status());
    if (std::ranges::any_of(run.events.groups(), is_end_while_traced, &EventGroup::first))
      finding.facts.set(Fact::EndedWhileTraced, true);
    if (went_on) finding.facts.set(Fact::HasRecovered, true);
    findings.push_back(std::move(finding));
  }
}

}  // namespace

template <>
Detectors detectors_of<FindingId::JobFailed>() {
  return {.of_the_run = {report_failures}};
}

}  // namespace gpuwhy::diagnose
