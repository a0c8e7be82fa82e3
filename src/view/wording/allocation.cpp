#include "base/text.h"
#include "base/units.h"
#include "view/wording/gap_phrases.h"
#include "view/wording/phrases.h"

namespace gpuwhy::view {
namespace {

void add_holder(Writer& out) {
  const Facts& facts = out.facts;
  const auto hidden = facts.number(Fact::HiddenMemory);
  if (!facts.has(Fact::Process)) {
    out.evidence("{}", hidden ? "The memory is held by processes that are not visible from here."
                              : "These readings do not show which process holds the memory.");
    if (facts.has(Fact::AllocatedTo)) out.evidence("The GPU is allocated to {}.", facts.text(Fact::AllocatedTo));
    return;
  }
  std::string who = facts.text(Fact::Process);
  if (facts.has(Fact::User)) who += " of user " + facts.text(Fact::User);
  if (facts.has(Fact::ProcessOwner)) who += " in " + facts.text(Fact::ProcessOwner);
  if (const auto age = facts.number(Fact::ProcessAge)) who += ", which has run for " + human_duration(*age);
  out.evidence("The memory is held by {}.", who);
  if (hidden) out.evidence("Another {} is held by processes that are not visible from here.", human_bytes(*hidden));
  if (facts.is(Fact::IsHolderBusy))
    out.evidence("That process is busy on the CPU ({}).", counted(out[Fact::ProcessCpu], "core"));
}

const char* advice_on_holder(const Facts& facts) {
  if (!facts.has(Fact::Process)) {
    return "Run 'gpuwhy status' on that machine, outside any container, to see which process holds the memory. It is "
           "often a notebook, a waiting server, or a job that did not exit.";
  }
  if (facts.is(Fact::IsHolderBusy))
    return "The process may be loading, compiling or preprocessing, or its model may have been left on the CPU.";
  return facts.is(Fact::IsModelServer)
             ? "This is a model server with no requests. If another job needs the GPU, this one has spare capacity."
             : "If its owner no longer needs the process, end it to free the GPU.";
}

void word_allocated(Writer& out) {
  out.summary("The GPU is allocated to {}, but nothing ran on it for {}.", out.facts.text(Fact::Allocation),
              human_duration(out[Fact::LongestSeconds]));
  out.evidence("{}", out.facts.text(Fact::Scheduler) == "kubelet"
                         ? "Kubernetes lists the GPU as allocated, but the driver lists no process of any pod on it."
                         : "The scheduler lists the GPU as allocated, but no memory is in use on it.");
  if (out[Fact::Episodes] > 1) {
    out.evidence("That idle period began at {}. It is the longest of {:.0f}, which total {}.",
                 out.when(out[Fact::Since]), out[Fact::Episodes], human_duration(out[Fact::Seconds]));
  }
  if (out.finding.suspected) {
    out.advise_longer_watch("The pod may only be starting. To confirm, watch for longer: gpuwhy explain --for 15m");
  } else if (out.facts.is(Fact::IsSlurm)) {
    out.advice(
        "If its owner has finished, scancel frees the GPU. If the job should be working, its output may show that it "
        "is waiting, or has fallen back to the CPU.");
  } else {
    out.advice(
        "If its owner has finished, deleting the pod frees the GPU. If the pod should be working, 'kubectl logs' may "
        "show that it is waiting, or has fallen back to the CPU.");
  }
}

}  // namespace

template <>
void word<FindingId::IdleHeld>(Writer& out) {
  if (out.finding.cause == Cause::Allocated) return word_allocated(out);
  const bool has_just_stopped = out.finding.suspected && out.facts.is(Fact::HasWorked);
  const std::string held = human_bytes(out[Fact::Held]);
  const std::string lasted = human_duration(out[Fact::Seconds]);
  const bool has_released = out.facts.number(Fact::IsOngoing) == 0;
  if (has_just_stopped && (has_released || out.facts.is(Fact::HasJobEnded))) {
    out.summary("After its last work, the job held {} of GPU memory for {}, {}.", held, lasted,
                has_released ? "and then released it" : "until it ended");
    return out.advice("The job may have been saving its results, or stuck until it was ended. Check its output.");
  }
  if (has_just_stopped) {
    out.summary("The job stopped working, and has held {} of GPU memory with no work for {}.", held, lasted);
  } else {
    out.summary("Idle: {}{} of GPU memory is held with no work for {}.", out[Fact::Episodes] > 1 ? "up to " : "", held,
                lasted);
  }
  if (out[Fact::Episodes] > 1) {
    out.evidence("That is the total of {:.0f} idle periods. The longest lasted {}, from {}.", out[Fact::Episodes],
                 human_duration(out[Fact::LongestSeconds]), out.when(out[Fact::Since]));
  }
  if (const auto interval = out.facts.number(Fact::ReadingInterval))
    out.evidence("On average a reading covers {}, so brief work between readings would not show.",
                 human_duration(*interval));
  add_holder(out);
  if (!out.finding.suspected) return out.advice("{}", advice_on_holder(out.facts));
  out.advise_longer_watch("The job may only be pausing. To confirm, watch for longer: gpuwhy explain --for 15m");
  if (!has_just_stopped) return;
  out.advice("If it should still be working, it may be deadlocked.");
  advise_how_to_get_stacks(out);
}

template <>
void word<FindingId::WorkStopped>(Writer& out) {
  out.summary("The job has not exited, but has done no work for {}.", human_duration(out[Fact::Seconds]));
  out.evidence("{} had worked for {}.", process_phrase(out.facts), human_duration(out[Fact::WorkedSeconds]));
  out.advice("The job may be saving, waiting for data, or deadlocked.");
  advise_how_to_get_stacks(out);
}

template <>
void word<FindingId::UnusedGpu>(Writer& out) {
  const Facts& facts = out.facts;
  const std::string tie = facts.text(Fact::Tie);
  out.summary("This GPU {} idle while {} is busy.", tie == "log" ? "is" : "belongs to the job, but is",
              facts.text(Fact::BusyGpu));
  if (tie == "log") {
    out.evidence("The log does not show whether the same job was given both GPUs.");
  } else if (facts.has(Fact::AllocatedTo)) {
    out.evidence("Both are allocated to {}{}.", facts.text(Fact::AllocatedTo),
                 tie == "pod" ? ", which has not opened this one" : "");
  } else if (tie == "memory") {
    out.evidence("The job of {} holds {} on this GPU and runs nothing on it.", facts.text(Fact::Process),
                 human_bytes(out[Fact::Held]));
  } else {
    out.evidence("{} gives this GPU to {}, which has not opened it.",
                 out.gpu().vendor == "amd" ? "HIP_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES",
                 facts.text(Fact::Process));
  }
  out.advice(
      "Start one process for each GPU (torchrun --nproc-per-node), each on its own device, or ask for fewer GPUs.");
}

template <>
void word<FindingId::Oversized>(Writer& out) {
  out.summary("The GPU is larger than the job needs: the job would fit a {} MIG slice.",
              out.facts.text(Fact::MigProfile));
  out.evidence(
      "The job uses up to {} of memory and about {} of the GPU's compute. MIG (Multi-Instance GPU) splits a GPU into "
      "parts, and that slice has {:.0f} of the {:.0f}.",
      human_bytes(out[Fact::MemoryUsed]), percent(out[Fact::ComputeNeed]), out[Fact::MigSlices], out[Fact::GpuSlices]);
  if (!out.facts.is(Fact::HasCounters)) add_lack_of_counters(out);
  out.advice("Ask for that slice or a smaller GPU, and check that steps do not get slower.");
  if (out.finding.suspected)
    out.advise_longer_watch(
        "Evaluation or a later phase may need more. To confirm, watch for longer: gpuwhy explain --for 10m");
}

}  // namespace gpuwhy::view
