#pragma once

#include <map>
#include <string>
#include <string_view>

#include "model/faults/fault.h"

namespace gpuwhy::inline model {

// Learns from one host's kernel messages what is at each PCI address, since the IOMMU often gives only that.
class DeviceFinder {
 public:
  void learn_from(std::string_view message);

  FaultDevice at(const std::string& address) const;

 private:
  std::map<std::string, FaultDevice> known_;
};

}  // namespace gpuwhy::inline model
