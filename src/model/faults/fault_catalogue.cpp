#include "model/faults/fault_catalogue.h"

#include <algorithm>
#include <array>

#include "base/text.h"

// The remedies follow the immediate actions in NVIDIA's Xid catalogue and its Fabric Manager guide. The causes are
// our own.
namespace gpuwhy::inline model {
namespace {

using enum Cause;
using Remedy::Reboot, Remedy::Reset, Remedy::RestartJob, Remedy::Watch;

constexpr bool kFollows = true;
constexpr std::string_view kNewerDriver = "If it recurs, try a newer driver before suspecting the board.";
constexpr FaultMeaning kOffBus{BusFault, Reboot, "the GPU fell off the bus",
                               "If it recurs, have its power cables, riser, seating and cooling checked."};

constexpr FaultMeaning kFatalLink{LinkFault, Reset, "an NVLink had a fatal error"};
constexpr std::string_view kReadTheLine =
    "Only its number is known here. The kernel log says how bad it is: sudo dmesg | gpuwhy explain -";

struct Entry {
  std::string_view codes;  // space separated; "70-72" is a range
  FaultMeaning meaning;
};

constexpr auto kXids = std::to_array<Entry>({
    {"8", {Timeout, RestartJob, "work on the GPU stopped advancing"}},
    {"11 25 32", {ApplicationFault, RestartJob, "the GPU was sent a corrupt stream of commands"}},
    {"13", {ApplicationFault, RestartJob, "a kernel raised an exception, such as a bad address or instruction"}},
    {"31", {ApplicationFault, RestartJob, "the GPU tried to access memory that is not mapped"}},
    {"37 38", {FirmwareFault, Watch, "the driver's firmware had an error that is not fatal"}},
    {"39-41 70-72 75-77 85 126-135", {UnknownFault, RestartJob, "a copy engine raised an exception"}},
    {"43", {ApplicationFault, RestartJob, "the driver stopped a program's work after its error", "", kFollows}},
    {"44", {UnknownFault, Watch, "the graphics engine faulted while changing contexts"}},
    {"45", {ApplicationFault, Remedy::None, "queued work was discarded", "", kFollows}},
    {"46 158", {HardwareFault, Reset, "the GPU timed out and stopped working"}},
    {"48", {MemoryFault, Reset, "the GPU's memory had an error that ECC could not correct"}},
    {"54",
     {HardwareFault, Watch, "the board lacks auxiliary power", "Power the machine off, and reseat the GPU's cables."}},
    {"60 68 82-84 86 88 89 96-105 139 142",
     {ApplicationFault, RestartJob, "a video or image engine raised an exception",
      "Look for a damaged or unsupported input file."}},
    {"61", {FirmwareFault, Watch, "a microcontroller in the GPU stopped at a breakpoint", kNewerDriver}},
    {"62", {FirmwareFault, Reset, "a microcontroller in the GPU halted"}},
    {"63",
     {MemoryFault, Remedy::None, "a bad part of memory was marked, to be replaced at the next reset", "", kFollows}},
    {"64", {MemoryFault, Reset, "a bad part of memory could not be replaced", "Report it to the vendor."}},
    {"66 67", {FirmwareFault, Watch, "the driver made an access that the GPU refused", kNewerDriver}},
    {"69", {ApplicationFault, RestartJob, "the GPU was sent a command with illegal values"}},
    {"74", {LinkFault, Reset, "an NVLink failed"}},
    {"78", {FirmwareFault, Watch, "a virtual GPU could not start", "Match the guest's driver to the host's."}},
    {"79", kOffBus},
    {"80", {UnknownFault, RestartJob, "commands reached the GPU with a wrong checksum"}},
    {"92", {MemoryFault, Watch, "ECC is correcting memory errors at a high rate"}},
    {"93", {HardwareFault, Watch, "the board's InfoROM has been written more often than it is rated for"}},
    {"94", {MemoryFault, RestartJob, "an uncorrectable memory error was confined to one program"}},
    {"95", {MemoryFault, Reset, "an uncorrectable memory error reached every program on the GPU"}},
    {"106 107", {UnknownFault, Remedy::None, "the BMC sent a test message"}},
    {"109",
     {Timeout, RestartJob, "the GPU could not switch away from a program in time",
      "NVIDIA also advises a reset of the GPU. Do that if other programs fail on it too."}},
    {"110", {FirmwareFault, Reset, "the GPU's security check failed"}},
    {"119 175", {FirmwareFault, Reset, "the GPU's system processor (GSP) stopped answering", kNewerDriver}},
    {"120", {FirmwareFault, Reset, "the GPU's system processor (GSP) crashed", kNewerDriver}},
    {"121", {LinkFault, Watch, "the link between the GPU and its CPU corrected errors"}},
    {"136", {LinkFault, Reset, "an NVLink could not be brought up"}},
    {"137", {ApplicationFault, RestartJob, "a program made a forbidden access over NVLink"}},
    {"140", {MemoryFault, Reset, "the driver could not recover from a memory error"}},
    {"141", {UnknownFault, Watch, "CUDA's fast path for launches had an error"}},
    {"143", {HardwareFault, Reset, "the GPU failed to initialize"}},
    {"144-150", {LinkFault, Watch, "an NVLink reported an error"}},
    {"155", {LinkFault, Reset, "an NVLink was taken down"}},
    {"156", {HardwareFault, Reset, "a faulty part of the GPU was taken out of use"}},
    {"157",
     {HardwareFault, Reset, "a faulty part of the GPU could not be taken out of use", "Report it to the vendor."}},
    {"159",
     {LinkFault, RestartJob, "an access over the link between the GPU and its CPU failed",
      "If the job uses unified memory, reset the GPU as well."}},
    {"160", {MemoryFault, Remedy::None, "a bad memory channel was marked, to be taken out of use", "", kFollows}},
    {"161", {MemoryFault, Watch, "a bad memory channel could not be taken out of use", "Report it to the vendor."}},
    {"162 163", {HardwareFault, Remedy::None, "the GPU's power smoothing was switched on or off"}},
    {"164 165", {HardwareFault, Watch, "the GPU's power smoothing circuit is wearing out"}},
    {"166 170", {LinkFault, Watch, "an encrypted NVLink reported an error"}},
    {"167", {BusFault, Watch, "the GPU's PCIe interface timed out"}},
    {"168", {MemoryFault, Watch, "the GPU has less usable memory than it should"}},
    {"169", {FirmwareFault, Watch, "the GPU's security processor halted", kNewerDriver}},
    {"171", {MemoryFault, Reset, "the GPU's DRAM had an uncorrectable error", "", kFollows}},
    {"172", {MemoryFault, Reset, "the GPU's SRAM had an uncorrectable error", "", kFollows}},
});

// Whether one is fatal is in its line, and decides the remedy.
constexpr auto kSxids = std::to_array<Entry>({
    {"10004", {HardwareFault, Watch, "an NVSwitch is too hot", "Check the machine's fans and airflow."}},
    {"10005", {HardwareFault, Remedy::None, "an NVSwitch has cooled down again", "", kFollows}},
    {"11012 11021-11023 12021 12023 15008 15011 19049 19055 19057 19059 19062 19065 19068 19071 24001-24003",
     {LinkFault, Remedy::None, "an NVSwitch corrected an error in its own memory"}},
    {"11013 11018 11019 12022 12024 15009 15012 19047 19048 19054 19056 19058 19060 19061 19063 19064 19066 19067 "
     "19069 19070 24004-24006",
     {LinkFault, Remedy::None, "an NVSwitch had an uncorrectable error in its own memory"}},
    {"12028", {LinkFault, Remedy::None, "an NVSwitch port passed on an access that was refused"}},
    {"19084", {LinkFault, Remedy::None, "an NVSwitch link missed its heartbeat"}},
    {"20001", {LinkFault, Remedy::None, "an NVSwitch link had to send data again"}},
    {"20009", {LinkFault, Watch, "an NVSwitch link is receiving many errors"}},
    {"20012", {LinkFault, Watch, "an NVSwitch link has an unsteady connection"}},
    {"20034", {LinkFault, Remedy::None, "an NVSwitch link went down"}},
    {"22003", {LinkFault, Remedy::None, "an NVSwitch's link controller halted"}},
});

template <size_t N>
FaultMeaning look_up(const std::array<Entry, N>& table, int64_t code, FaultMeaning otherwise) {
  const auto covers = [&](std::string_view range) {
    const auto ends = split(range, '-');
    return parse_integer(ends.front()) <= code && code <= parse_integer(ends.back());
  };
  const auto found = std::ranges::find_if(
      table, [&](const Entry& entry) { return std::ranges::any_of(split_words(entry.codes), covers); });
  return found == table.end() ? otherwise : found->meaning;
}

// Xid 154. `asked` names the new action, and is empty if that is not known.
FaultMeaning meaning_of_recovery(std::string_view asked) {
  if (contains(asked, "Reboot")) return {NeedsReset, Reboot, "the driver asks for a reboot", "", kFollows};
  if (contains(asked, "Reset")) return {NeedsReset, Reset, "the driver asks for a reset of the GPU", "", kFollows};
  if (asked.empty()) return {NeedsReset, Reset, "the driver asks for a recovery of the GPU", kReadTheLine, kFollows};
  // The actions that are left end without a reset, and the GPU's own state says whether they have.
  return {UnknownFault, Watch, "the driver changed the recovery that it asks for",
          contains(asked, "None") ? "It now asks for no recovery. If this keeps happening, report it to the vendor."
                                  : "Start no new work on it until 'gpuwhy doctor --health' passes.",
          kFollows};
}

// Xid 144 to 150 with no line to say "Fatal" or "Nonfatal".
FaultMeaning meaning_of_bare_link_error(int64_t code, std::string_view recovery_action) {
  if (contains_any(recovery_action, {"Reset", "Reboot"}))
    return {kFatalLink.cause, contains(recovery_action, "Reboot") ? Reboot : Reset, kFatalLink.what};
  // Xid 149 is how a link that has gone down is reported, so it is taken as fatal unless the driver says otherwise.
  if (code == 149 && recovery_action.empty())
    return {LinkFault, Reset, "an NVLink had an error that may be fatal", kReadTheLine};
  return {LinkFault, Watch, "an NVLink reported an error",
          "The number does not say whether it was fatal. Before new work, check: sudo gpuwhy doctor --health"};
}

FaultMeaning meaning_of_xid(const Fault& fault, std::string_view recovery_action) {
  FaultMeaning meaning = look_up(kXids, fault.code,
                                 {UnknownFault, Watch, "the driver reported an error that gpuwhy does not know",
                                  "Look its number up at docs.nvidia.com/deploy/xid-errors"});
  // New drivers add numbers faster than the catalogue does, and keep these words.
  if (meaning.cause == UnknownFault && contains(fault.line, "RPC response from")) return look_up(kXids, 119, meaning);
  if (fault.code >= 144 && fault.code <= 150) {
    if (fault.line.empty()) return meaning_of_bare_link_error(fault.code, recovery_action);
    if (contains(fault.line, " Fatal ")) return kFatalLink;
  }
  if (fault.code != 154) return meaning;
  const size_t at = fault.line.find(") to ");
  return meaning_of_recovery(at == std::string::npos ? recovery_action : std::string_view(fault.line).substr(at));
}

FaultMeaning meaning_of_sxid(const Fault& fault) {
  FaultMeaning meaning = look_up(kSxids, fault.code, {LinkFault, Remedy::None, "an NVSwitch reported an error"});
  if (contains_any(fault.line, {", Fatal", "NVSwitch fatal", ", Severity 1 "})) meaning.remedy = Reset;
  return meaning;
}

constexpr std::array<std::string_view, 7> kRemedyNames{"none",  "watch",  "restart-job", "configure",
                                                       "reset", "reboot", "replace"};

}  // namespace

std::string_view name_of(Remedy remedy) { return kRemedyNames[static_cast<size_t>(remedy)]; }

std::optional<Remedy> remedy_named(std::string_view name) {
  const auto* found = std::ranges::find(kRemedyNames, name);
  return found == kRemedyNames.end() ? std::nullopt : std::optional(static_cast<Remedy>(found - kRemedyNames.begin()));
}

FaultMeaning meaning_of(const Fault& fault, std::string_view recovery_action) {
  switch (fault.kind) {
    case FaultKind::Xid:
      return meaning_of_xid(fault, recovery_action);
    case FaultKind::Sxid:
      return meaning_of_sxid(fault);
    case FaultKind::OffBus:
      return {kOffBus.cause, kOffBus.remedy, kOffBus.what, kOffBus.hint, kFollows};
    case FaultKind::InitFailed:
      return {HardwareFault, Reboot, "the driver could not start the GPU",
              "If the error remains, check that the driver supports this GPU, and then its power cables.", kFollows};
    case FaultKind::RingTimeout:
      return {Timeout, RestartJob, "work in one of the GPU's queues hung (a ring timeout)"};
    case FaultKind::EngineHang:
      return {Timeout, RestartJob, "work on one of the GPU's engines hung"};
    case FaultKind::PageFault:
      return {ApplicationFault, RestartJob, "the GPU tried to access memory that is not mapped (a page fault)"};
    case FaultKind::IllegalCommand:
      return {ApplicationFault, RestartJob, "the GPU was sent an illegal command"};
    case FaultKind::Uncorrectable:
      return {MemoryFault, Reset, "the GPU had an error that ECC could not correct"};
    case FaultKind::Reset:
      return {UnknownFault, RestartJob, "the driver reset the GPU, which ends all work on it", "", kFollows};
    case FaultKind::ResetFailed:
      return {HardwareFault, Reboot, "the driver tried to reset the GPU, and failed"};
    case FaultKind::ResetRequired:
      return {NeedsReset, Reset, "the driver refuses work until the GPU is reset", "", kFollows};
    case FaultKind::SchedulerHang:
      return {FirmwareFault, RestartJob, "the GPU's scheduler firmware (MES) stopped answering",
              "If the GPU stays stuck, reboot. If it recurs, try another version of the kernel and of linux-firmware.",
              kFollows};
    case FaultKind::OutOfMemory:
      return {ApplicationFault, Watch, "the driver ran out of memory",
              "If a job failed or the machine froze then, use a smaller batch or model, or less pinned memory. Where "
              "the GPU shares the host's memory, leave several GB of it free.",
              kFollows};
    case FaultKind::Iommu:
      // An AMD GPU that has hung makes stray accesses as well.
      return {Iommu, Remedy::Configure, "the IOMMU blocked the device's access to memory", "",
              vendor_of(fault) == "amd"};
    case FaultKind::FreshStart:
      break;
  }
  return {UnknownFault, Remedy::None, "the GPU was restarted"};
}

std::string number_of(const Fault& fault) {
  if (fault.kind != FaultKind::Xid && fault.kind != FaultKind::Sxid) return "";
  return sprint("{} {}", fault.kind == FaultKind::Xid ? "Xid" : "SXid", fault.code);
}

}  // namespace gpuwhy::inline model
