#include "view/wording/nccl.h"

#include <algorithm>

#include "base/units.h"

namespace gpuwhy::view {
namespace {

void add_lag(Writer& out, const std::string& who) {
  const FactValue::Numbers counts = out.facts.numbers(Fact::Launches);
  if (counts.size() != 2) return;
  const std::string operation = out.facts.text(Fact::Collective);
  out.evidence("NCCL counts {:.0f} {} launches on {}, and {:.0f} on other ranks. The counts are not changing.",
               counts[0], operation.empty() ? "collective" : operation, who.empty() ? "some ranks" : who, counts[1]);
  if (out.finding.cause == Cause::CollectiveMismatch) {
    out.evidence("The other ranks are behind in a different collective, so each side waits for the other.");
  } else if (out.facts.is(Fact::UnseenRanks) && std::ranges::none_of(out.finding.ranks, &RankGroup::is_suspect) &&
             !out.facts.has(Fact::IdleRanks)) {
    out.evidence("A rank that is behind on another machine may only be saving or evaluating.");
    out.advice("To see where the late rank is, run 'gpuwhy explain' on its machine.");
  }
}

}  // namespace

void add_nccl_wording(Writer& out) {
  const std::string state = out.facts.text(Fact::NcclState);
  const std::string who = listed(out.facts.texts(Fact::NcclPlaces));
  const std::string where = who.empty() ? "" : " on " + who;
  if (state == "dead") {
    out.evidence("NCCL has declared {} dead, after a minute with no answer.", who);
    out.advice(
        "See that rank's output and its machine's kernel log for why it ended, and check that machine's network.");
  } else if (state == "unresponsive") {
    out.evidence("NCCL gets no answer from {}. The process may be stopped, may have just ended, or may be unreachable.",
                 who);
    out.advice("Check that the process and its machine are alive and can be reached.");
  } else if (state == "lagging") {
    add_lag(out, who);
  } else if (state == "error") {
    out.evidence("NCCL reports {}{}.", out.finding.cause == Cause::Network ? "a network error" : "an error", where);
    out.advice("Run with NCCL_DEBUG=WARN, and look for the first NCCL WARN line of any rank.");
  } else if (state == "starting") {
    out.evidence("NCCL is still setting up a communicator{}.", where);
  } else if (state == "equal") {
    out.evidence(
        "NCCL shows that every rank has launched as many collectives as its peers. That does not show which rank is at "
        "fault: NCCL counts only launches, and not sends, receives or CUDA graphs.");
  }
}

}  // namespace gpuwhy::view
