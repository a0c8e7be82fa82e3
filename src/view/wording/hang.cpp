#include "base/text.h"
#include "base/units.h"
#include "view/wording/dumped_hang.h"
#include "view/wording/hang_in_stacks.h"
#include "view/wording/nccl.h"
#include "view/wording/phrases.h"
#include "view/wording/ranks.h"
#include "view/wording/servers.h"
#include "view/wording/stacks.h"

namespace gpuwhy::view {
namespace {

void add_hang_evidence(Writer& out) {
  const Facts& facts = out.facts;
  const bool counters = facts.is(Fact::HasCounters);
  out.evidence("Since {}, utilization is {}{}{}", out.when(out[Fact::Since]),
               percent(facts.number(Fact::Utilization).value_or(1)),
               facts.has(Fact::Power) ? " at a steady " + power_phrase(facts) : "",
               counters                      ? sprint(". Activity: {}.", activity_phrase(facts))
               : facts.has(Fact::MemoryBusy) ? ", with almost no memory traffic."
                                             : " in every reading.");
  if (facts.has(Fact::WorkingTemperature)) {
    out.evidence("Meanwhile the GPU has cooled from {:.0f} to {:.0f} °C, which is typical when it only waits.",
                 out[Fact::WorkingTemperature], out[Fact::Temperature]);
  }
  if (facts.is(Fact::HasHostIo)) out.evidence("The job reads and writes almost nothing, and the network is quiet.");
  if (!counters) add_lack_of_counters(out);
  if (facts.is(Fact::MayBePolling))
    out.evidence("Some servers run a kernel that polls for work, which looks the same.");
  add_earlier_fault(out);
  if (facts.is(Fact::MayHaveDeadCounters))
    out.evidence("After such a fault, activity counters can read zero on a GPU that is working.");
  for (const std::string& rank : facts.texts(Fact::IdleRanks))
    out.evidence("{} differs: it is idle while the others busy-wait, so they are probably waiting for it.", rank);
  if (facts.is(Fact::MayBeSaving))
    out.evidence(
        "Ranks also wait like this while one of them saves a checkpoint, which these readings would not show.");
  if (facts.is(Fact::IsSuspectBusy)) {
    out.evidence(
        "That rank is busy on the CPU, so it may only be preparing something while the others wait at a barrier.");
  }
}

// A process that has ended cannot be asked where it is.
void advise_on_stacks(Writer& out) {
  const auto pid = out.facts.number(Fact::Pid);
  const StackAccess access = stack_access_named(out.facts.text(Fact::StackAccess));
  if (!pid || !out.facts.is(Fact::IsOngoing)) return;
  const std::string way = access == StackAccess::NotPython
                              ? sprint("See where it is stuck: gdb -p {:.0f} -batch -ex 'thread apply all bt'", *pid)
                              : way_to_get_stacks(access, out.facts.text(Fact::PythonVersion), static_cast<int>(*pid));
  if (!way.empty()) out.advice("{}", way);
}

}  // namespace

template <>
void word<FindingId::Hang>(Writer& out) {
  if (out.facts.has(Fact::Server)) return word_server_stall(out);
  if (out.facts.is(Fact::HasStillStacks)) return word_hang_in_stacks(out);
  if (out.facts.has(Fact::Dumps)) return word_dumped_hang(out);
  const std::string lasted = human_duration(out[Fact::LongestSeconds]);
  if (out.finding.suspected && !out.facts.is(Fact::IsOngoing)) {
    out.summary("Possibly hung: before the job ended, the GPU looked busy but did no work for {}.", lasted);
  } else if (out.finding.suspected) {
    out.summary("Possibly hung: the GPU looks busy but has done no work for {}.", lasted);
    out.advise_longer_watch(out.facts.is(Fact::HasHostIo)
                                ? "To confirm, watch for longer: gpuwhy explain --for 2m"
                                : "To confirm, run this on that machine while the job runs: gpuwhy explain --for 2m");
  } else if (out.facts.is(Fact::HasRecovered)) {
    out.summary("Stalled {}for {}: the GPU looked busy but did no work. The job later continued.",
                out[Fact::Episodes] > 1 ? sprint("{:.0f} times, in total ", out[Fact::Episodes]) : "",
                human_duration(out[Fact::Seconds]));
  } else {
    out.summary("Hung: the GPU {} busy but did no work for {}.", out.facts.is(Fact::IsOngoing) ? "looks" : "looked",
                lasted);
  }
  add_hang_evidence(out);
  add_nccl_wording(out);
  advise_on_stacks(out);
  if (out.facts.is(Fact::IsAtFirstCollective) && !out.facts.has(Fact::IdleRanks)) add_first_collective_advice(out);
  out.advice(
      "In a job on several GPUs, look for a rank that crashed, ran out of data or skipped a collective. "
      "NCCL_DEBUG=INFO shows the last collective.");
}

}  // namespace gpuwhy::view
