#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/sample.h"

namespace gpuwhy::inline model {

// Their names, in fault.cpp, are stored in recordings.
enum class FaultKind : uint8_t {
  Xid,
  Sxid,    // an NVSwitch's
  OffBus,  // said in words, with or without Xid 79
  InitFailed,
  RingTimeout,
  EngineHang,
  PageFault,
  IllegalCommand,
  Uncorrectable,
  Reset,
  ResetFailed,
  ResetRequired,  // said in words, with or without Xid 154
  SchedulerHang,  // AMD's MES
  OutOfMemory,
  Iommu,       // its code is a FaultDevice
  FreshStart,  // no fault, but the end of those before it: a boot, a driver loaded or a GPU recovered
};

// Whose GPU is at an address. The numbers are stored in recordings.
enum class FaultDevice : uint8_t { Unknown = 0, Nvidia = 1, Amd = 2, Intel = 3, Other = 4 };

// One report of trouble, from the kernel log or from the driver.
struct Fault {
  FaultKind kind = FaultKind::Xid;
  int64_t code = 0;  // of an Xid or SXid
  Time time;
  std::string line;     // the kernel's words; empty if the driver gave only a number
  std::string address;  // on the PCI bus; empty if the line has none
  std::string host;     // if a saved log names it
  std::string written;  // when, as a saved log has it, if that is less than a full date
};

// Whose driver reported it: "nvidia", "amd" or "intel". Empty for an IOMMU's fault on a device that is not known.
std::string vendor_of(const Fault& fault);

// `gpu_id` is empty for a device that is not one of the source's GPUs.
Event event_of(const Fault& fault, std::string gpu_id);
std::optional<Fault> fault_in(const Event& event);

// Those that no fresh start has followed. They must be of one host, and in order.
std::vector<Fault> since_fresh_start(std::vector<Fault> faults);

// The first in the text, as sysfs spells it. NVIDIA's driver leaves out the function, which for a GPU is 0, and the
// IOMMU the domain.
std::string pci_address_within(std::string_view text);

struct NamedProcess {
  int pid = 0;       // in the host's namespace
  std::string name;  // may be empty

  bool operator==(const NamedProcess&) const = default;
};
std::optional<NamedProcess> process_named_in(std::string_view line);

}  // namespace gpuwhy::inline model
