#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "model/jobs/failure.h"
#include "model/jobs/signals.h"
#include "view/wording/ranks.h"

namespace gpuwhy::view {
namespace {

int as_int(double number) { return static_cast<int>(std::clamp(number, -1e9, 1e9)); }

// The facts of job-failed, as the sentences need them.
struct Told {
  FailureKind kind;
  std::optional<int> signal;
  std::optional<double> status;
  std::vector<int> suspects;
  std::vector<int> victims;
  bool is_every_rank = false;

  explicit Told(const Facts& facts)
      : kind(failure_kind_named(facts.text(Fact::FailureKind)).value_or(FailureKind::Ended)),
        status(facts.number(Fact::RankExitStatus)),
        suspects(ranks_in(facts, Fact::SuspectRanks)),
        victims(ranks_in(facts, Fact::VictimRanks)) {
    if (const auto number = facts.number(Fact::RankSignal)) signal = as_int(*number);
    is_every_rank = suspects.size() > 1 && facts.number(Fact::RankCount) == static_cast<double>(suspects.size());
  }

  std::string who() const { return suspects.empty() ? "it" : is_every_rank ? "every rank" : ranks_label(suspects); }
  const char* was() const { return suspects.size() > 1 && !is_every_rank ? "were" : "was"; }
  bool left_early() const {
    return kind == FailureKind::Ended && !signal && status.value_or(0) == 0 && !suspects.empty();
  }
};

std::string how_it_ended(const Told& told) {
  if (told.left_early())
    return sprint("{} ended while the other ranks still needed {}", told.who(),
                  told.suspects.size() > 1 ? "them" : "it");
  if (is_a_crash(told.signal)) return sprint("{} crashed with {}", told.who(), signal_name(*told.signal));
  if (told.signal) return sprint("{} {} killed by {}", told.who(), told.was(), signal_name(*told.signal));
  if (!told.status) return "";
  return sprint("{} exited with status {:.0f}", told.who(), *told.status);
}

// Empty if nothing is known but the job's own exit status.
std::string what_happened(const Told& told) {
  const std::string who = told.who();
  switch (told.kind) {
    case FailureKind::Ended:
      return how_it_ended(told);
    case FailureKind::Exception:
      return who + " raised an exception";
    case FailureKind::GpuError:
      return who + " hit an error on the GPU";
    case FailureKind::GpuOutOfMemory:
      return who + " ran out of GPU memory";
    case FailureKind::HostOutOfMemory:
      return who + " ran out of host memory";
    case FailureKind::SharedMemory:
      return who + " ran out of shared memory (/dev/shm)";
    case FailureKind::CollectiveTimeout:
      return told.suspects.empty() ? "a collective timed out" : "a collective timed out, probably waiting for " + who;
    case FailureKind::Absent:
      return sprint("a collective timed out, because {} never entered it", who);
    case FailureKind::PeerGone:
      return told.suspects.empty() ? "a rank disappeared, and the others lost their connection to it"
                                   : sprint("{} probably ended first, and the others lost their connection", who);
    case FailureKind::Network:
      return "the ranks could not reach each other over the network";
    case FailureKind::TimeLimit:
      return "it reached its time limit";
    case FailureKind::Preempted:
      return "the scheduler preempted it";
    case FailureKind::NodeFailure:
      return "one of its nodes went down";
    case FailureKind::KilledOnHang:
      return "it hung, and --kill-on-hang ended it";
    case FailureKind::Cancelled:
      return "it was cancelled";
  }
  return "";
}

void summarize_failure(Writer& out, const Told& told) {
  const std::string what = what_happened(told);
  const std::string status =
      out.facts.has(Fact::ExitStatus) ? sprint(" (exit status {:.0f})", out[Fact::ExitStatus]) : "";
  const std::string reason = what.empty() ? "" : ": " + what;
  if (out.facts.is(Fact::FollowsHang)) {
    // The suspects are the hang's, and need not be the ranks that ended first.
    const bool names_its_end = told.kind == FailureKind::CollectiveTimeout || told.kind == FailureKind::Absent ||
                               told.kind == FailureKind::TimeLimit;
    out.summary("The job ended during that hang{}{}.", status,
                told.kind == FailureKind::KilledOnHang ? ": --kill-on-hang stopped it"
                : names_its_end                        ? reason
                                                       : "");
  } else if (told.kind == FailureKind::Cancelled) {
    out.summary("The job was cancelled{}.", status);
  } else if (told.kind == FailureKind::Ended && asks_to_stop(told.signal)) {
    out.summary("The job was stopped by {}{}.", signal_name(*told.signal), status);
  } else if (out.facts.is(Fact::HasRecovered)) {
    out.summary("The job continued after one of its processes failed{}.", reason);
  } else {
    out.summary("The job failed{}{}.", status, reason);
  }
}

void add_failure_evidence(Writer& out, const Told& told) {
  const Facts& facts = out.facts;
  const bool is_a_victims = told.kind == FailureKind::CollectiveTimeout || told.kind == FailureKind::PeerGone;
  const bool has_later_ones = !told.victims.empty() || facts.has(Fact::VictimMessage);
  if (facts.has(Fact::FailureMessage) && !(facts.is(Fact::FollowsHang) && told.kind == FailureKind::KilledOnHang))
    out.evidence("{} \"{}\".",
                 is_a_victims     ? "A waiting rank reported"
                 : has_later_ones ? "The first sign was"
                                  : "The message was",
                 facts.text(Fact::FailureMessage));
  if (facts.is(Fact::FollowsHang)) {
    out.evidence("Any errors at the end came from ranks that were only waiting.");
    return;
  }
  if (is_a_victims && !told.suspects.empty()) out.evidence("No such error came from {}.", told.who());
  if (told.left_early() && told.status) out.evidence("Its exit status was 0.");
  if (facts.has(Fact::FailedHost) && (!is_a_victims || !told.suspects.empty()))
    out.evidence("{} on {}{}.",
                 told.suspects.size() == 1 ? sprint("Rank {} ran", told.suspects.front())
                 : has_later_ones          ? "The first failure was"
                                           : "The failure was",
                 facts.text(Fact::FailedHost), facts.has(Fact::Pid) ? sprint(", pid {:.0f}", out[Fact::Pid]) : "");
  if (facts.has(Fact::Timeout)) out.evidence("The timeout was {}.", human_duration(out[Fact::Timeout]));
  if (!told.victims.empty()) {
    out.evidence("The failure of {} was only a consequence{}.", ranks_label(told.victims),
                 facts.has(Fact::VictimMessage) ? sprint(": \"{}\"", facts.text(Fact::VictimMessage)) : "");
  } else if (facts.has(Fact::VictimMessage)) {
    out.evidence("This error was only a consequence: \"{}\".", facts.text(Fact::VictimMessage));
  }
  if (facts.number(Fact::HasTraceback) == 0.0) out.evidence("The line below is only where the process was last seen.");
  const HotSpots& where = out.finding.where;
  if (is_a_victims && !where.empty() && std::ranges::count(told.suspects, where.front().rank.value_or(-1)) == 0)
    out.evidence("The line below is where another rank was waiting, not where the failure began.");
  if (out.words.evidence.empty()) out.evidence("gpuwhy saw no error message from the job.");
}

const char* advice_for_an_end(const Told& told) {
  if (told.left_early())
    return "Give every rank the same number of batches (DistributedSampler, drop_last=True), or use "
           "DistributedDataParallel's join().";
  if (asks_to_stop(told.signal)) return nullptr;
  if (told.signal == kSigKill)
    return "SIGKILL usually comes from the Linux kernel, when host memory runs out. Look for 'Out of memory' in dmesg, "
           "or for OOMKilled or OUT_OF_MEMORY in the job's state.";
  if (told.signal == kSigBus)
    return "A bus error often means that /dev/shm is full: make it larger (docker --shm-size).";
  if (is_a_crash(told.signal)) return "Run it with PYTHONFAULTHANDLER=1 to see the line on which it crashes.";
  return "Look for its error in the job's stderr. If that is in a file: gpuwhy explain FILE";
}

const char* advice_for(const Told& told) {
  switch (told.kind) {
    case FailureKind::Ended:
      return advice_for_an_end(told);
    case FailureKind::Exception:
      return "Fix this error first. Any later errors probably follow from it.";
    case FailureKind::GpuError:
      return "CUDA reports errors late, so the line may not be the cause: run it with CUDA_LAUNCH_BLOCKING=1. To rule "
             "out the GPU, run on that machine: gpuwhy doctor";
    case FailureKind::GpuOutOfMemory:
      return "Use a smaller batch with gradient accumulation, activation checkpointing, bf16, or sharding (FSDP, "
             "ZeRO).";
    case FailureKind::HostOutOfMemory:
      return "Ask for more host memory (--mem in Slurm), or use fewer loader workers and a lower prefetch_factor.";
    case FailureKind::SharedMemory:
      return "Make /dev/shm larger (docker --shm-size, or a memory-backed emptyDir in Kubernetes), or use fewer loader "
             "workers.";
    case FailureKind::CollectiveTimeout:
    case FailureKind::Absent:
      return "Look for work or a branch that only some ranks have, such as saving or evaluating. A longer timeout "
             "helps "
             "only if that work ends. To see each rank's line next time: gpuwhy run -- COMMAND";
    case FailureKind::PeerGone:
      return "Read the output of the other ranks and nodes. A rank that printed no error was killed, or ran out of "
             "data.";
    case FailureKind::Network:
      return "Check that the peer was still running. Then check the links (ibstat), the firewall and "
             "NCCL_SOCKET_IFNAME, with NCCL_DEBUG=INFO.";
    case FailureKind::TimeLimit:
      return "Ask for more time, or save a checkpoint before the limit (sbatch --signal) and resume from it.";
    case FailureKind::Preempted:
      return "Resume from the last checkpoint; sbatch --requeue starts the job again by itself.";
    case FailureKind::NodeFailure:
      return "Resume from the last checkpoint on other nodes, and tell the cluster's administrator.";
    case FailureKind::KilledOnHang:
      return "Resume from the last checkpoint.";
    case FailureKind::Cancelled:
      return nullptr;
  }
  return nullptr;
}

}  // namespace

template <>
void word<FindingId::JobFailed>(Writer& out) {
  const Told told(out.facts);
  summarize_failure(out, told);
  add_failure_evidence(out, told);
  if (out.facts.is(Fact::EndedWhileTraced) && told.kind == FailureKind::Ended && is_a_crash(told.signal)) {
    out.evidence(
        "--trace probably caused this: PyTorch crashes if it exits while it is tracing. The job's own code has then "
        "already finished.");
    return out.advice("Run it again without --trace, or let it run for longer.");
  }
  if (const char* advice = advice_for(told); advice != nullptr && !out.facts.is(Fact::FollowsHang))
    out.advice("{}", advice);
}

}  // namespace gpuwhy::view
