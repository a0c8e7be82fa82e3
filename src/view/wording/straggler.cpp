#include "base/text.h"
#include "base/units.h"
#include "view/wording/phrases.h"
#include "view/wording/ranks.h"
#include "view/wording/stacks.h"

namespace gpuwhy::view {
namespace {

void word_slow_rank(Writer& out) {
  const Facts& facts = out.facts;
  const HotSpot& most = out.finding.where.front();
  const std::string who =
      facts.has(Fact::Rank) ? sprint("rank {:.0f}", out[Fact::Rank]) : sprint("pid {:.0f}", out[Fact::Pid]);
  const std::string place =
      most.frame ? sprint("in {} ({})", most.frame->function, place_of(*most.frame)) : "in Python";
  const bool is_once = out.finding.severity == Severity::Info;
  out.summary("{}: {} is {} while the others wait for it.",
              is_once ? "The job waits for one rank" : "One rank slows the whole job", who, place);
  out.evidence("Compared with this rank, the others spend an extra {} of the time waiting.", percent(out[Fact::Lag]));
  if (!out.finding.ranks.empty()) out.evidence("{}", groups_sentence(out.finding.ranks));
  out.evidence("The lines shown are where it spends more time than the other ranks.");
  if (facts.is(Fact::MayBeSaving)) {
    out.advice(
        "Ranks are expected to wait while one saves, evaluates or compiles. If it takes too long, share that work "
        "among them.");
  } else if (is_once) {
    out.advise_longer_watch("To see whether that recurs, watch for longer: gpuwhy explain --for 2m");
  } else if (most.activity == Activity::GpuWait || most.activity == Activity::ForwardBackward) {
    out.advice("This rank has more to compute. Balance the pipeline stages or the sequence lengths across ranks.");
  } else {
    out.advice(
        "Take that work out of the step: do it less often, in a background process, or share it among the ranks.");
  }
}

}  // namespace

template <>
void word<FindingId::Straggler>(Writer& out) {
  const Facts& facts = out.facts;
  if (!out.finding.where.empty()) {
    word_slow_rank(out);
    return;
  }
  const std::string gpu = gpu_and_rank(out.gpu(), facts.number(Fact::Rank), facts.number(Fact::Pid));
  if (out.finding.suspected)
    out.advise_longer_watch("The slowdown may be temporary. To confirm, watch for longer: gpuwhy explain --for 2m");
  if (out.finding.cause == Cause::SlowGpu) {
    out.summary("{}: its clock is {} below that of {}.",
                facts.is(Fact::IsOneJob) ? "This GPU slows the whole job" : "This GPU is slower than the others",
                percent(out[Fact::Lag]), facts.text(Fact::Peers));
    out.evidence("{} runs at {}. All ranks of a job run at the pace of the slowest, and still show 100% utilization.",
                 gpu, megahertz(out[Fact::Clock]));
    out.advice("Have its cooling and its power limit checked, or run the job without it.");
    return;
  }
  out.summary("This GPU slows the whole job: it has {} times the work of {}.",
              human_number(ratio(1.0, 1 - out[Fact::Lag]).value_or(0)), facts.text(Fact::Peers));
  out.evidence("{} {}. The others look just as busy, because they busy-wait for it.", gpu,
               facts.is(Fact::HasCounters) ? "computes the most" : "draws the most power");
  if (!facts.is(Fact::HasCounters)) add_lack_of_counters(out);
  out.advice(
      "Balance the pipeline stages or the sequence lengths across ranks, and look for work that only this rank does.");
}

}  // namespace gpuwhy::view
