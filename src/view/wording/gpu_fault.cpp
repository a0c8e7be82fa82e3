#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "model/faults/fault_text.h"
#include "view/wording/phrases.h"
#include "view/wording/setup_problem.h"
#include "view/wording/writer.h"

namespace gpuwhy::view {
namespace {

std::string_view title_of(const Writer& out) {
  switch (out.finding.cause) {
    case Cause::ApplicationFault:
      return "Application fault";
    case Cause::Timeout:
      return "Timeout";
    case Cause::MemoryFault:
      return "Memory fault";
    case Cause::BusFault:
    case Cause::HardwareFault:
      return "Hardware fault";
    case Cause::LinkFault:
      return "Link fault";
    case Cause::FirmwareFault:
      return "Firmware fault";
    case Cause::NeedsReset:
      return out.facts.is(Fact::HasRecovered) ? "Temporary fault" : "Reset needed";
    case Cause::Fabric:
      return "Fabric fault";
    case Cause::Licence:
      return "Unlicensed";
    case Cause::Iommu:
      return "IOMMU fault";
    default:
      return "GPU error";
  }
}

std::string fault_summary(const Writer& out, bool is_harmless) {
  std::string title(is_harmless ? "Harmless for now" : title_of(out));
  if (out.facts.is(Fact::IsBeforeStart)) {
    title = "Earlier " + lowercase(title);
  } else if (out.facts.is(Fact::IsAnothers) && !is_harmless) {
    title = "Another program's fault";
  }
  return sprint("{}: {}.", title, out.facts.text(Fact::FaultName));
}

void add_what_it_says(Writer& out) {
  out.evidence("The driver reports {}", as_sentence(printable(out.facts.text(Fact::DriverSays))));
  if (out.facts.is(Fact::HasRecovered))
    out.evidence("That lasted {}, and the GPU has responded again since.", human_duration(out[Fact::Seconds]));
  if (out.finding.cause == Cause::Fabric)
    out.evidence("CUDA programs then fail with error 802, \"system not yet initialized\", or cannot use NVLink.");
  if (out.finding.cause == Cause::NeedsReset)
    out.advice("The kernel log may have the cause: sudo dmesg | gpuwhy explain -");
}

void add_what_happened(Writer& out) {
  const Facts& facts = out.facts;
  if (facts.has(Fact::LogLine)) {
    out.evidence("At {} the log says: \"{}\"", facts.text(Fact::FirstAt), facts.text(Fact::LogLine));
  } else {
    out.evidence("The driver reported it at {}. 'sudo dmesg' has the details.", facts.text(Fact::FirstAt));
  }
  if (out[Fact::Episodes] > 1)
    out.evidence("It happened {:.0f} times, most recently at {}.", out[Fact::Episodes], facts.text(Fact::LastAt));
  if (facts.has(Fact::OtherFaults))
    out.evidence("Other errors reported with it: {}.", join(facts.texts(Fact::OtherFaults), "; "));
  if (facts.has(Fact::NamedProcesses)) {
    out.evidence("The message names {}{}.", listed(facts.texts(Fact::NamedProcesses)),
                 is_a_programs_fault(out.finding.cause) ? "" : ", but that does not mean that the program is at fault");
  }
  if (out[Fact::Relapses] > 0) out.evidence("It came back after {}.", counted(out[Fact::Relapses], "restart"));
  if (facts.has(Fact::RestartAt))
    out.evidence("After the restart at {}, it does not appear in the log again.", facts.text(Fact::RestartAt));
}

void add_whose_it_is(Writer& out) {
  const Facts& facts = out.facts;
  if (facts.has(Fact::Uuid)) out.evidence("The GPU's UUID is {}.", printable(facts.text(Fact::Uuid)));
  if (facts.has(Fact::Machine)) out.evidence("The machine is {}.", printable(facts.text(Fact::Machine)));
  if (facts.is(Fact::IsUnlisted))
    out.evidence("The GPU at {} is not one that the driver lists here.", facts.text(Fact::PciAddress));
  if (facts.is(Fact::IsBeforeStart)) {
    out.evidence(
        "That was before these readings began, so this job did not cause it. The log cannot show whether there has "
        "been a reset since.");
  }
  if (facts.has(Fact::EarlierFault))
    out.evidence("The program may not be to blame: before this, {}.", facts.text(Fact::EarlierFault));
  if (facts.has(Fact::OtherProcesses))
    out.evidence("The message does not name a process, and the GPU also ran {}.", facts.text(Fact::OtherProcesses));
  if (facts.is(Fact::IsAnothers)) out.evidence("That process is not part of the job that gpuwhy was watching.");
}

const char* memory_error_summary(std::string_view sign) {
  if (sign == "remap-failed") return "Memory fault: a bad memory row could not be replaced.";
  if (sign == "uncorrected") return "Memory fault: ECC could not correct an error.";
  if (sign == "earlier-uncorrected") return "Earlier memory fault: ECC could not correct an error.";
  if (sign == "corrected") return "Failing memory: ECC is correcting errors at a high rate.";
  return "A bad memory row will be replaced at the next reset.";
}

void add_memory_counters(Writer& out) {
  const Facts& facts = out.facts;
  if (facts.is(Fact::HasFailedRemap)) out.evidence("The driver reports a failed row remap, which is permanent.");
  if (const auto fresh = facts.number(Fact::Uncorrected))
    out.evidence("The count of uncorrectable errors rose by {:.0f}.", *fresh);
  if (const auto old = facts.number(Fact::EarlierUncorrected)) {
    out.evidence("The driver has counted {} since it was loaded, and none during these readings.",
                 counted(*old, "uncorrectable error"));
  }
  if (const auto corrected = facts.number(Fact::Corrected)) {
    out.evidence(
        "ECC (memory error correction) corrected {:.0f} errors in {}, at up to {} a second. Corrected errors do not "
        "change results.",
        *corrected, human_duration(out[Fact::CorrectedSeconds]), human_number(out[Fact::CorrectedRate]));
  }
  if (facts.is(Fact::HasPendingRemap))
    out.evidence("The driver reports a pending row remap, and does not let jobs use that memory until then.");
}

}  // namespace

// It comes from a reported fault, from the memory's error counters, or from both.
template <>
void word<FindingId::GpuFault>(Writer& out) {
  if (word_setup_problem(out)) return;
  const Facts& facts = out.facts;
  const Remedy remedy = remedy_named(facts.text(Fact::RemedyNeeded)).value_or(Remedy::Watch);
  const bool is_reported = facts.has(Fact::FaultName);
  if (facts.has(Fact::MemoryErrorSign)) {
    out.summary("{}", memory_error_summary(facts.text(Fact::MemoryErrorSign)));
    out.advice("{}", remedy == Remedy::None ? "Reset the GPU when it is next free: " + command_to_reset(out.gpu())
                                            : advice_for(remedy, out.gpu()));
    if (is_reported) out.evidence("{}", fault_summary(out, facts.is(Fact::IsHarmless)));
  } else {
    out.summary("{}", fault_summary(out, facts.is(Fact::IsHarmless)));
    out.words.advice = advice_for({.cause = out.finding.cause,
                                   .remedy = remedy,
                                   .vendor = facts.text(Fact::Vendor),
                                   .address = facts.text(Fact::PciAddress),
                                   .hint = facts.text(Fact::FaultHint),
                                   .is_a_switchs = facts.has(Fact::Sxid),
                                   .has_relapsed = out[Fact::Relapses] > 0},
                                  out.finding.gpus.empty() ? nullptr : &out.gpu());
  }
  if (facts.has(Fact::DriverSays)) {
    add_what_it_says(out);
  } else if (is_reported) {
    add_what_happened(out);
    add_whose_it_is(out);
  }
  add_memory_counters(out);
}

}  // namespace gpuwhy::view
