#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/faults/device_finder.h"
#include "model/faults/fault.h"

namespace gpuwhy::inline model {

// Finds the GPU faults among one host's kernel messages.
class FaultScanner {
 public:
  // `message` is without its time. Returns the fault that it begins, if any, for the caller to date; the pointer lasts
  // until the next call. Later messages may still add that fault's process or its address.
  Fault* scan(std::string_view message);

  // For a boot that shows in some other way than by a message.
  Fault* add_fresh_start();

  size_t size() const { return faults_.size(); }
  void drop_last() { faults_.pop_back(); }

  // Without the IOMMU's faults on devices that have turned out not to be GPUs.
  std::vector<Fault> take();

 private:
  Fault* scan_nvidia(std::string_view message);
  Fault* scan_switch(std::string_view message);
  Fault* scan_amd(std::string_view message);
  Fault* scan_intel(std::string_view message);
  Fault* scan_iommu(std::string_view message);
  Fault* add(FaultKind kind, std::string_view line, int64_t code = 0);
  void give_address_to_latest(const std::string& address);

  std::vector<Fault> faults_;
  size_t messages_since_fault_ = 0;
  std::string introduced_;  // the address in the first line of a message of several
  std::string unfit_;       // the address of the latest Xid that needs a reset
  DeviceFinder devices_;
  int64_t latest_sxid_ = 0;
};

// The address and the UUID in "NVRM: GPU at PCI:0000:91:00: GPU-b6c3...", which precedes a GPU's first Xid.
std::optional<std::pair<std::string, std::string>> gpu_introduced_in(std::string_view message);

// "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;MESSAGE", as /dev/kmsg gives it.
struct KmsgRecord {
  Duration since_boot;
  std::string_view message;
};
std::optional<KmsgRecord> parse_kmsg_record(std::string_view line);

}  // namespace gpuwhy::inline model
