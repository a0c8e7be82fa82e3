#include "view/wording/dumped_hang.h"

#include "base/text.h"
#include "base/units.h"
#include "model/jobs/collective_dump.h"
#include "view/wording/ranks.h"

namespace gpuwhy::view {
namespace {

constexpr size_t kWaitsShown = 3;

std::vector<int> dumped_ranks(const Writer& out, Fact fact) {
  std::vector<int> ranks;
  for (const double rank : out.facts.numbers(fact))
    ranks.push_back(static_cast<int>(std::clamp<double>(rank, 0, kMostRanks)));
  return ranks;
}

const char* hung(const Writer& out) { return out.finding.suspected ? "Possibly hung" : "Hung"; }

void word_mismatch(Writer& out) {
  const std::vector<int> suspects = dumped_ranks(out, Fact::SuspectRanks);
  const std::string differs = out.facts.text(Fact::Mismatch);
  const std::string call = out.facts.text(Fact::Collective);
  const std::string who = suspects.empty() ? "the ranks" : ranks_label(suspects);
  if (differs != "operation") {
    out.summary("{}: {} called {} with {} {}.", hung(out), who, call, suspects.empty() ? "mismatched" : "different",
                differs);
  } else if (suspects.empty()) {
    out.summary("{}: the ranks called different collectives.", hung(out));
  } else {
    out.summary("{}: {} called a different collective, where the rest called {}.", hung(out), who, call);
  }
  out.evidence("{} process group {}, {}.",
               out.facts.has(Fact::CollectiveSequence)
                   ? sprint("As collective #{:.0f} of", out[Fact::CollectiveSequence])
                   : "In",
               out.facts.text(Fact::ProcessGroup), join(out.facts.texts(Fact::MismatchedCalls), "; "));
  if (suspects.empty()) out.evidence("The dumps do not show which call is the right one.");
  out.advice(
      "Every rank must make the same calls in the same order, with the same sizes and types. Look for a branch, a "
      "batch or "
      "an unused parameter that differs by rank, at this call or shortly before it.");
  out.advice("TORCH_DISTRIBUTED_DEBUG=DETAIL raises an error at the first call that differs.");
}

void word_stalled(Writer& out, const std::vector<int>& stalled) {
  out.evidence("{} did not start or finish a collective that other ranks did, so {} stopped or failed.",
               capitalized(ranks_label(stalled)),
               stalled.size() == 1 ? "its GPU has probably" : "their GPUs have probably");
  out.advice("Look for a CUDA error in the output of {}, and for a GPU fault there: gpuwhy doctor",
             ranks_label(stalled));
}

void word_absent(Writer& out, const std::vector<int>& absent) {
  const bool has_frames = std::ranges::any_of(out.finding.ranks, [&](const RankGroup& group) {
    return group.stack && group.is_suspect && std::ranges::find_first_of(group.ranks, absent) != group.ranks.end();
  });
  if (has_frames)
    out.evidence(
        "The line shown for {} is only where the last collective was called. The problem is somewhere after that line.",
        ranks_label(absent));
  out.advice("Look in the output of {} for a crash, the end of the data, or a branch that skips the collective.",
             ranks_label(absent));
  out.advice("To see each rank's current line, run 'gpuwhy explain' on the job's machine while it hangs.");
}

std::string what_they_did(const Writer& out, const std::vector<int>& suspects, const std::vector<int>& stalled) {
  const std::string call = out.facts.text(Fact::Collective);
  if (std::ranges::includes(dumped_ranks(out, Fact::MissingDumps), suspects)) return "which left no dump";
  if (stalled == suspects) return suspects.size() == 1 ? "whose GPU stopped" : "whose GPUs stopped";
  // Each of several may be awaited in a call of its own.
  if (suspects.size() > 1) return "which never joined them";
  return is_one_of(call, {"send", "recv"}) ? "which never answered a " + call : "which never called " + call;
}

void word_suspects(Writer& out) {
  const std::vector<int> suspects = dumped_ranks(out, Fact::SuspectRanks);
  const std::vector<int> stalled = dumped_ranks(out, Fact::StalledRanks);
  const auto waiting = static_cast<double>(out.facts.numbers(Fact::WaitingRanks).size());
  out.summary("{}: {} {} for {}, {}.", hung(out), counted(waiting, "rank"), waiting == 1 ? "waits" : "wait",
              ranks_label(suspects), what_they_did(out, suspects, stalled));
  if (!stalled.empty()) word_stalled(out, stalled);
  std::vector<int> absent;
  std::ranges::set_difference(suspects, stalled, std::back_inserter(absent));
  if (!absent.empty()) word_absent(out, absent);
}

void word_unseen(Writer& out) {
  out.summary("{}: {} did not finish, and the dumps do not show which rank blocks it.", hung(out),
              out.facts.text(Fact::Collective));
  if (!out.facts.has(Fact::RankCount))
    out.evidence(
        "These dumps do not say how many ranks there are, so the job may be waiting for a rank that left no dump.");
  out.advice("Gather every rank's dump in one folder. A rank that left no dump may have died: look in its output.");
}

void word_all_entered(Writer& out) {
  out.summary("{}: all its ranks called {}, and it did not finish.", hung(out), out.facts.text(Fact::Collective));
  if (out.finding.cause == Cause::Network) {
    out.evidence(
        "Every GPU had started it, with the same sizes and types, so the remaining cause is the network between them.");
  } else {
    out.evidence(
        "The cause may be the network, a GPU that is stuck in an earlier kernel, or ranks that passed a different root "
        "rank or split sizes.");
    out.advice("With TORCH_NCCL_ENABLE_TIMING=1, dumps show which GPUs have started a collective.");
  }
  out.advice("Look for network errors in the output with NCCL_DEBUG=WARN, and check each machine: gpuwhy doctor");
}

void word_circle(Writer& out) {
  out.summary("{}: the ranks wait for each other in a cycle (a deadlock).", hung(out));
  out.advice("Have every rank use the process groups in the same order, and pair each send with a receive.");
}

void add_waits(Writer& out) {
  const FactValue::Texts waits = out.facts.texts(Fact::WaitChain);
  for (const std::string& wait : std::span(waits).first(std::min(waits.size(), kWaitsShown)))
    out.evidence("{}.", capitalized(wait));
  if (waits.size() > kWaitsShown) out.evidence("More calls are waiting too.");
}

void add_limits(Writer& out) {
  const std::vector<int> missing = dumped_ranks(out, Fact::MissingDumps);
  if (!missing.empty() && missing != dumped_ranks(out, Fact::SuspectRanks))
    out.evidence("There is no dump of {}.", ranks_label(missing));
  if (const auto unusable = dumped_ranks(out, Fact::UnusableDumps); !unusable.empty())
    out.evidence("What {} did is not known: the dump is damaged, or older than the others.", ranks_label(unusable));
  if (out.facts.has(Fact::Mismatch)) return;
  if (const auto calls = out.facts.texts(Fact::MismatchedCalls); !calls.empty())
    out.evidence("Earlier the job got past a collective in which {}.", join(calls, "; "));
  if (const auto quiet = out.facts.number(Fact::QuietSeconds)) {
    out.evidence("The files were written {} after the last calls.", human_duration(*quiet));
  } else if (out.finding.suspected) {
    out.evidence(
        "The files' timestamps do not show how long the ranks had waited. A dump of a healthy, running job can look "
        "the same.");
  }
  if (out.finding.suspected)
    out.advice("To confirm, have the job dump again 10 s later, and copy the files with their timestamps (cp -p).");
}

}  // namespace

void word_dumped_hang(Writer& out) {
  const std::string pattern = out.facts.text(Fact::WaitPattern);
  add_waits(out);
  if (out.facts.has(Fact::Mismatch)) {
    word_mismatch(out);
  } else if (out.facts.has(Fact::SuspectRanks)) {
    word_suspects(out);
  } else if (pattern == "circle") {
    word_circle(out);
  } else if (pattern == "all-entered") {
    word_all_entered(out);
  } else {
    word_unseen(out);
  }
  if (out.facts.is(Fact::IsAtFirstCollective) && !out.facts.has(Fact::Mismatch) && !out.facts.has(Fact::SuspectRanks))
    add_first_collective_advice(out);
  add_limits(out);
}

}  // namespace gpuwhy::view
