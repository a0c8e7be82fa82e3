#include "base/text.h"
#include "base/units.h"
#include "view/wording/phrases.h"
#include "view/wording/writer.h"

namespace gpuwhy::view {
namespace {

void add_hang_evidence(Writer& out) {
  const Facts& facts = out.facts;
  const bool counters = facts.is(Fact::HasCounters);
  out.evidence("Since {}, utilization is {}{}{}", out.when(out[Fact::Since]),
               percent(facts.number(Fact::Utilization).value_or(1)),
               facts.has(Fact::Power) ? " at a flat " + power_phrase(facts) : "",
               counters                      ? sprint(" ({}).", activity_phrase(facts))
               : facts.has(Fact::MemoryBusy) ? ", with next to no memory traffic."
                                             : " in every reading.");
  if (facts.has(Fact::WorkingTemperature)) {
    out.evidence("Meanwhile it has cooled from {:.0f} to {:.0f} °C, as a GPU does when it only waits.",
                 out[Fact::WorkingTemperature], out[Fact::Temperature]);
  }
  if (facts.is(Fact::HasHostIo))
    out.evidence("The job moves next to nothing to or from storage, and the network is quiet.");
  if (!counters) add_lack_of_counters(out);
  if (facts.is(Fact::MayBePolling)) out.evidence("A kernel that polls for work, as some servers have, looks the same.");
  add_earlier_fault(out);
  if (facts.is(Fact::MayHaveDeadCounters))
    out.evidence("After such a fault, activity counters can read zero on a GPU that is working.");
  for (const std::string& rank : facts.texts(Fact::IdleRanks))
    out.evidence("{} differs: it is idle while the others spin, so they are probably waiting for it.", rank);
  if (facts.is(Fact::MayBeSaving))
    out.evidence(
        "Ranks also wait like this while one of them saves a checkpoint, which these readings would not show.");
  if (facts.is(Fact::IsSuspectBusy)) {
    out.evidence(
        "That rank is busy on the CPU, so it may only be preparing something while the others wait at a barrier.");
  }
}

}  // namespace

template <>
void word<FindingId::Hang>(Writer& out) {
  const std::string lasted = human_duration(out[Fact::LongestSeconds]);
  if (out.finding.suspected && !out.facts.is(Fact::IsOngoing)) {
    out.summary("Possibly hung: before the job ended, the GPU read busy but did no work for {}.", lasted);
  } else if (out.finding.suspected) {
    out.summary("Possibly hung: the GPU reads busy but has done no work for {}.", lasted);
    out.advise_longer_watch(out.facts.is(Fact::HasHostIo)
                                ? "To confirm, watch for longer: gpuwhy explain --for 2m"
                                : "To confirm, on that machine while the job runs: gpuwhy explain --for 2m");
  } else if (out.facts.is(Fact::HasRecovered)) {
    out.summary("Stalled {}for {}: the GPU read busy but did no work, and later went on.",
                out[Fact::Episodes] > 1 ? sprint("{:.0f} times, in all ", out[Fact::Episodes]) : "",
                human_duration(out[Fact::Seconds]));
  } else {
    out.summary("Hung: the GPU {} busy but did no work for {}.", out.facts.is(Fact::IsOngoing) ? "reads" : "read",
                lasted);
  }
  add_hang_evidence(out);
  if (const auto pid = out.facts.number(Fact::Pid)) {
    out.advice("See where {} stuck: py-spy dump --pid {:.0f}",
               !out.facts.has(Fact::IdleRanks) && out[Fact::JobGpus] > 1 ? "each rank is" : "it is", *pid);
  }
  out.advice(
      "In a job on several GPUs, look for a rank that crashed, ran out of data or skipped a collective. "
      "NCCL_DEBUG=INFO shows the last one.");
}

template <>
void word<FindingId::Straggler>(Writer& out) {
  const Facts& facts = out.facts;
  const std::string gpu = gpu_and_rank(out.gpu(), facts.number(Fact::Rank), facts.number(Fact::Pid));
  if (out.finding.suspected)
    out.advise_longer_watch("Slow spells come and go. Watching with --for 2m would settle it.");
  if (out.finding.cause == Cause::SlowGpu) {
    out.summary("{}: its clock is {} below that of {}.",
                facts.is(Fact::IsOneJob) ? "Holds its job back" : "Slower than its neighbours", percent(out[Fact::Lag]),
                facts.text(Fact::Peers));
    out.evidence("{} runs at {}. In one job all ranks keep its pace, and still read 100%.", gpu,
                 megahertz(out[Fact::Clock]));
    out.advice("Have its cooling and its power limit checked, or run the job without it.");
    return;
  }
  out.summary("Holds its job back: it has {} times the work of {}.",
              human_number(ratio(1.0, 1 - out[Fact::Lag]).value_or(0)), facts.text(Fact::Peers));
  out.evidence("{} {} the most, while the others read just as busy because they spin as they wait.", gpu,
               facts.is(Fact::HasCounters) ? "computes" : "draws");
  if (!facts.is(Fact::HasCounters)) add_lack_of_counters(out);
  out.advice(
      "Even out the pipeline stages or the sequence lengths across ranks, and look for work that only this rank does.");
}

}  // namespace gpuwhy::view
