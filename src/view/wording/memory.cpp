#include "base/text.h"
#include "base/units.h"
#include "model/gpu_models.h"
#include "view/wording/phrases.h"
#include "view/wording/writer.h"

namespace gpuwhy::view {
namespace {

constexpr const char* kUsualCures =
    "Use a smaller batch with gradient accumulation, activation checkpointing, bf16, or a sharded optimizer (PyTorch's "
    "FSDP). To reduce fragmentation, set: PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True";

void add_why_frameworks_differ(Writer& out) {
  out.evidence(
      "The framework's own figure is lower: the driver also counts the framework's cache of freed blocks, the CUDA "
      "context and NCCL's buffers.");
}

void add_hidden_memory(Writer& out) {
  if (const auto bytes = out.facts.number(Fact::HiddenMemory))
    out.evidence("Processes that are not visible from here hold {}.", human_bytes(*bytes));
}

std::string fullness(const Writer& out) {
  return sprint("{} in use and {} free", human_bytes_of(out[Fact::MemoryUsed], out[Fact::MemoryTotal]),
                human_bytes(out[Fact::MemoryFree]));
}

void word_failed_when_full(Writer& out) {
  out.evidence("The last readings show {}.", fullness(out));
  if (const auto own = out.facts.number(Fact::ProcessMemory))
    out.evidence("{} held {}.", out.facts.text(Fact::Process), human_bytes(*own));
  if (out.facts.has(Fact::OtherProcesses)) {
    out.evidence("Other processes held memory too: {}.", out.facts.text(Fact::OtherProcesses));
    out.advice("Run the job on a GPU of its own.");
  }
  add_hidden_memory(out);
  add_why_frameworks_differ(out);
  if (out.facts.is(Fact::WasAlwaysAsFull)) {
    out.summary(
        "The job failed (exit status {:.0f}) with little GPU memory free, but it had used that much the whole time.",
        out[Fact::ExitStatus]);
    out.advice("Read the job's own error first. The next advice applies only if it is an out-of-memory error.");
  } else {
    out.summary(
        "The job failed (exit status {:.0f}) with the GPU's memory nearly full, so it probably ran out of memory.",
        out[Fact::ExitStatus]);
  }
  out.advice("{}", kUsualCures);
}

void word_shared_memory(Writer& out) {
  out.summary("The job's /dev/shm is {} full.", percent(out[Fact::SharedMemoryUsed]));
  out.evidence(
      "Its size is {}. Data-loader workers and NCCL pass data through this shared memory, and crash with a bus error "
      "when it is full.",
      human_bytes(out[Fact::SharedMemorySize]));
  out.advice(
      "Make it larger (docker --shm-size, or a memory-backed emptyDir in Kubernetes), delete what dead jobs left "
      "there, or lower prefetch_factor.");
}

}  // namespace

template <>
void word<FindingId::MemoryLeak>(Writer& out) {
  const auto until_full = out.facts.number(Fact::UntilFull);
  const bool by_process = out.facts.has(Fact::Process);
  out.summary("Memory use {} growing by {} a minute{}.", out.finding.suspected ? "is" : "keeps",
              human_bytes(out[Fact::GrowthRate] * 60),
              until_full ? ", and the GPU would be full in " + human_duration(*until_full) : "");
  out.evidence("The minimum memory use of {} rose by {} in {}, with no sign of levelling off.",
               by_process ? process_phrase(out.facts) : "the GPU", human_bytes(out[Fact::Growth]),
               human_duration(out[Fact::Seconds]));
  if (!by_process && out.facts.is(Fact::HasProcessList))
    out.evidence("gpuwhy cannot tell which process owns that memory. It may be one that is not visible from here.");
  if (by_process && !out.facts.is(Fact::IsProcessVisible)) out.evidence("That process is not visible from here.");
  add_why_frameworks_differ(out);
  if (out.finding.suspected)
    return out.advise_longer_watch(
        "The job may still be warming up. To confirm, watch for longer: gpuwhy explain --for 10m");
  out.advice(
      "If torch.cuda.memory_allocated() grows too, tensors are being kept: look for a loss or outputs stored without "
      ".item() or .detach().");
  out.advice("If it does not grow, the cause is fragmentation. Set: PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True");
}

template <>
void word<FindingId::MemoryPressure>(Writer& out) {
  if (out.finding.cause == Cause::FailedWhenFull) return word_failed_when_full(out);
  if (out.finding.cause == Cause::SharedMemory) return word_shared_memory(out);
  if (out.finding.cause == Cause::AllocatorRetries) {
    out.summary("Close to out of memory: the allocator keeps running out and emptying its cache.");
    out.evidence("Memory use dropped {:.0f} times after reaching {}.", out[Fact::Episodes], fullness(out));
    out.advice("{}", kUsualCures);
  } else {
    out.summary("GPU memory is nearly full: {}.", fullness(out));
    out.advice(
        "That is harmless if the memory is a cache, or was reserved at the start. A larger batch, or a second process, "
        "would fail.");
  }
  add_hidden_memory(out);
  add_why_frameworks_differ(out);
}

template <>
void word<FindingId::MemorySpill>(Writer& out) {
  const bool saw_the_fall = out.facts.has(Fact::WorkingPower);
  out.summary("The GPU's memory is full, and the job {} runs slowly from system memory.",
              saw_the_fall ? "now" : "probably");
  out.evidence("Since {}, {} is in use, and the GPU is {} busy at only {}.", out.when(out[Fact::Since]),
               human_bytes_of(out[Fact::MemoryUsed], out[Fact::MemoryTotal]), percent(out[Fact::Utilization]),
               power_phrase(out.facts));
  if (saw_the_fall) out.evidence("Before the memory filled, it drew up to {:.0f} W.", out[Fact::WorkingPower]);
  if (const auto rate = out.facts.number(Fact::Traffic)) {
    out.evidence("PCIe carries {}.", human_rate(*rate));
  } else {
    out.evidence(
        "On Windows and WSL, a job that does not fit uses system memory instead of failing. On Linux, or if the job "
        "makes no progress at all, these readings mean a hang.");
  }
  out.advice(
      "Make the job fit: use a smaller batch, resolution or context, or a quantized model. Close other programs that "
      "hold GPU memory.");
  if (is_nvidia(out.gpu()) && !out.facts.has(Fact::Traffic))
    out.advice(
        "To get an error instead, set 'CUDA - Sysmem Fallback Policy' to 'Prefer No Sysmem Fallback' in NVIDIA's "
        "Control Panel.");
}

template <>
void word<FindingId::StrayContext>(Writer& out) {
  std::vector<std::string> pids;
  for (const double pid : out.facts.numbers(Fact::StrayPids)) pids.push_back(sprint("{:.0f}", pid));
  out.summary("{} also {} {} on this GPU.", pids.size() == 1 ? "Another rank" : sprint("{} other ranks", pids.size()),
              pids.size() == 1 ? "holds" : "hold", human_bytes(out[Fact::Held]));
  out.evidence("{} {} on other GPUs, and opened this one too.", pids.size() == 1 ? "Process" : "Processes",
               listed(pids) + (pids.size() == 1 ? " works" : " work"));
  if (const auto free = out.facts.number(Fact::MemoryFree))
    out.evidence("This GPU has {} free, and will run out before the others.", human_bytes(*free));
  out.advice(
      "Call torch.cuda.set_device(local_rank) before anything else uses CUDA, and load checkpoints with "
      "map_location='cpu'.");
}

}  // namespace gpuwhy::view
