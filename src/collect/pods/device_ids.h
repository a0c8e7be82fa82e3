#pragma once

#include <string>
#include <vector>

#include "collect/pods/pod_resources.h"
#include "model/entity.h"

namespace gpuwhy::collect {

struct DeviceMatch {
  EntityPtr device;        // null if it is none of these
  std::string part;        // set if only a MIG instance of `device` is meant, and it cannot be told which
  bool ambiguous = false;  // it is one of these, and which cannot be told
};

// Which of the GPUs and MIG instances a device plugin or a DRA driver means. docs/operators/owners.md lists the forms.
DeviceMatch match_device(const PodDevice& wanted, const std::vector<EntityPtr>& devices, const std::string& sysroot);

}  // namespace gpuwhy::collect
