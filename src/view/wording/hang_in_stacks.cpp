#include "view/wording/hang_in_stacks.h"

#include "base/units.h"
#include "diagnose/ranks/suspects.h"
#include "view/wording/nccl.h"
#include "view/wording/phrases.h"
#include "view/wording/ranks.h"

namespace gpuwhy::view {
namespace {

bool is_the_suspect(RankState state, const RankGroups& groups) {
  return !groups.empty() && groups.front().is_suspect && groups.front().state == state;
}

// "the others wait for rank 3", or what else the stacks show.
std::string culprit_phrase(const Writer& out) {
  const RankGroups& groups = out.finding.ranks;
  const bool is_known = !groups.empty() && groups.front().is_suspect;
  const bool is_alone = is_known && (groups.size() == 1 || !groups[1].is_suspect);
  const std::string who = is_alone ? name_of_group(groups.front()) : ranks_phrase(out.facts, Fact::SuspectRanks);
  if (who.empty()) return diagnose::all_ranks_rest(out.finding) ? "no rank makes progress" : "all ranks wait";
  if (out.finding.cause == Cause::CollectiveMismatch)
    return sprint("{} called a different collective from the rest", who);
  if (is_alone && is_the_suspect(RankState::Ended, groups)) return sprint("the others wait for {}, which ended", who);
  if (is_alone && is_the_suspect(RankState::Stopped, groups))
    return sprint("the others wait for {}, which is stopped", who);
  const std::string place = is_alone ? place_phrase(groups.front().stack) : "";
  return sprint("the others wait for {}{}", who, place.empty() ? "" : ", " + place);
}

void word_standstill(Writer& out) {
  const Facts& facts = out.facts;
  const std::string lasted = human_duration(out[Fact::LongestSeconds]);
  if (facts.is(Fact::HasRecovered)) {
    out.summary("Stalled {}for {}, and later continued: {}.",
                out[Fact::Episodes] > 1 ? sprint("{:.0f} times, in total ", out[Fact::Episodes]) : "",
                human_duration(out[Fact::Seconds]), culprit_phrase(out));
  } else {
    out.summary("{} for {}{}: {}.", out.finding.suspected ? "Possibly hung" : "Hung", lasted,
                facts.is(Fact::HasJobEnded) ? ", until the job ended" : "", culprit_phrase(out));
  }
  if (!out.finding.ranks.empty()) out.evidence("{}", groups_sentence(out.finding.ranks));
  out.evidence("From {} on, no rank's Python stack changed, and {}.", out.when(out[Fact::Since]),
               facts.is(Fact::IsGpuSpinning) ? "the GPUs that looked busy did no work" : "the GPUs were idle");
  add_earlier_fault(out);
  if (out.finding.cause == Cause::CollectiveMismatch && out.finding.ranks.size() == 2 &&
      out.finding.ranks[0].pids.size() == out.finding.ranks[1].pids.size())
    out.evidence(
        "The two groups have the same number of ranks. gpuwhy names the group that is further along in the code.");
  if (facts.has(Fact::UnseenRanks)) {
    out.evidence(
        "Of the job's {:.0f} ranks, {:.0f} could not be seen. They may be on another machine, have ended, or not be "
        "using a GPU yet.",
        out[Fact::RankCount], out[Fact::UnseenRanks]);
  }
  if (facts.is(Fact::MayBeSaving)) {
    out.evidence("A rank seems to be saving, evaluating or compiling, but it uses no CPU and no storage.");
  } else if (facts.is(Fact::IsSuspectBusy)) {
    out.evidence("A rank is busy on the CPU or may be using the network, so it may only be in one long call.");
  }
}

void add_standstill_advice(Writer& out) {
  const Facts& facts = out.facts;
  const RankGroups& groups = out.finding.ranks;
  const bool has_suspects = facts.has(Fact::SuspectRanks) || (!groups.empty() && groups.front().is_suspect);
  if (out.finding.cause == Cause::CollectiveMismatch) {
    out.advice(
        "Every rank must call the same collectives in the same order. Look for one that is skipped under an if, and "
        "for a rank that has fewer batches (use DistributedSampler, or DistributedDataParallel's Join).");
  } else if (is_the_suspect(RankState::Stopped, groups)) {
    out.advice("A signal or a debugger has stopped that process. Detach the debugger, or send it SIGCONT.");
  } else if (is_the_suspect(RankState::Ended, groups)) {
    out.advice(
        "See that rank's output for why it ended. If it ran out of data, give every rank the same number of batches.");
  } else if (has_suspects) {
    out.advice("Find out what that rank waits for, and give the call a timeout.");
  } else if (diagnose::all_ranks_rest(out.finding)) {
    out.advice("No rank is in a collective. Find out what they wait for on that line, and give the call a timeout.");
    return;
  } else if (facts.has(Fact::UnseenRanks)) {
    out.advice(
        "Watch all of the job's machines together: gpuwhy explain slurm://JOB, or gpuwhy explain ssh://A ssh://B");
  } else {
    out.advice(
        "No rank is missing, so the calls' arguments may differ, or the network may have failed. PyTorch's flight "
        "recorder can show which: give its dumps to gpuwhy explain.");
  }
  if (!has_suspects && facts.number(Fact::IsAtFirstCollective).value_or(out[Fact::IsGpuSpinning]) > 0)
    add_first_collective_advice(out);
  if (out.finding.suspected && facts.is(Fact::IsOngoing))
    out.advise_longer_watch("To confirm, watch for longer: gpuwhy explain --for 10m");
}

}  // namespace

void word_hang_in_stacks(Writer& out) {
  word_standstill(out);
  add_nccl_wording(out);
  add_standstill_advice(out);
}

}  // namespace gpuwhy::view
