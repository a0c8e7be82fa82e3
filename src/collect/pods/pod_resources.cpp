#include "collect/pods/pod_resources.h"

#include <protozero/pbf_reader.hpp>

#include "base/safe_text.h"

namespace gpuwhy::collect {
namespace {

constexpr size_t kLongestName = 253;  // in Kubernetes

// All that is wanted is text or a message. Anything else, and any field of a later version, is passed over.
std::vector<std::string_view> fields(std::string_view message, uint32_t number) {
  std::vector<std::string_view> found;
  protozero::pbf_reader reader(message.data(), message.size());
  while (reader.next(number, protozero::pbf_wire_type::length_delimited)) {
    const auto view = reader.get_view();
    found.emplace_back(view.data(), view.size());
  }
  return found;
}

std::string text(std::string_view message, uint32_t number) {
  const auto all = fields(message, number);
  return all.empty() ? "" : shortened(all.back(), kLongestName);
}

// The numbers are those of api.proto in k8s.io/kubelet.
constexpr uint32_t kPods = 1;
constexpr uint32_t kName = 1;  // of a pod, a container, a resource and a CDI device
constexpr uint32_t kNamespace = 2;
constexpr uint32_t kContainers = 3;
constexpr uint32_t kDevices = 2;
constexpr uint32_t kDeviceIds = 2;
constexpr uint32_t kDynamicResources = 5;
constexpr uint32_t kClaimResources = 4;
constexpr uint32_t kCdiDevices = 1;
constexpr uint32_t kDriverName = 2;
constexpr uint32_t kDeviceName = 4;

void add_claimed(std::string_view resource, std::vector<PodDevice>& devices) {
  const std::string driver = text(resource, kDriverName);
  if (std::string name = text(resource, kDeviceName); !name.empty()) devices.push_back({driver, std::move(name)});
  for (const std::string_view device : fields(resource, kCdiDevices)) {
    const std::string name = text(device, kName);  // "vendor/class=device"
    const size_t equals = name.find('=');
    if (equals != std::string::npos) devices.push_back({name.substr(0, equals), name.substr(equals + 1)});
  }
}

void add_devices(std::string_view container, std::vector<PodDevice>& devices) {
  const size_t first = devices.size();
  for (const std::string_view group : fields(container, kDevices)) {
    const std::string resource = text(group, kName);
    for (const std::string_view id : fields(group, kDeviceIds))
      devices.push_back({resource, shortened(id, kLongestName)});
  }
  for (const std::string_view claim : fields(container, kDynamicResources)) {
    for (const std::string_view resource : fields(claim, kClaimResources)) add_claimed(resource, devices);
  }
  for (size_t i = first; i < devices.size(); ++i) devices[i].container = text(container, kName);
}

}  // namespace

Result<std::vector<Pod>> parse_pod_resources(std::string_view message) {
  std::vector<Pod> pods;
  try {
    for (const std::string_view entry : fields(message, kPods)) {
      Pod pod{text(entry, kName), text(entry, kNamespace)};
      for (const std::string_view container : fields(entry, kContainers)) add_devices(container, pod.devices);
      if (!pod.name.empty()) pods.push_back(std::move(pod));
    }
  } catch (const protozero::exception&) {
    return fail("the answer is not a list of pods");
  }
  return pods;
}

}  // namespace gpuwhy::collect
