#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

// The kubelet's v1.PodResourcesLister/List.
namespace gpuwhy::collect {

struct PodDevice {
  std::string resource;  // "nvidia.com/gpu", or the DRA driver's name
  std::string id;
  std::string container;  // its name in the pod
};

// The kubelet gives neither its UID nor its containers' IDs.
struct Pod {
  std::string name;
  std::string space;               // its namespace
  std::vector<PodDevice> devices;  // of all its containers, and of any kind
};

Result<std::vector<Pod>> parse_pod_resources(std::string_view message);

}  // namespace gpuwhy::collect
