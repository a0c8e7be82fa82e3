#include "ingest/dcgm/dcgm_labels.h"

#include <algorithm>

#include "base/text.h"
#include "ingest/round/logged_values.h"

namespace gpuwhy::ingest {
namespace {

// The value of the first of these lower-case names that has one.
std::string label(std::span<const PrometheusLabel> labels, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    for (const PrometheusLabel& any : labels) {
      if (any.name.size() == name.size() && !any.value.empty() && lowercase(any.name) == name)
        return kept_text(any.value);
    }
  }
  return "";
}

// Prometheus puts "exported_" before labels that clash with its own, which then name the exporter's pod.
std::optional<Owner> owner_in(std::span<const PrometheusLabel> labels) {
  Owner owner{.pod = label(labels, {"exported_pod", "pod_name", "pod"}), .slurm_job = label(labels, {"hpc_job"})};
  const bool is_the_exporters = label(labels, {"exported_pod"}).empty() && label(labels, {"container"}) == "exporter";
  if (is_the_exporters || contains(owner.pod, "dcgm-exporter")) owner.pod.clear();
  if (!owner.pod.empty()) {
    owner.pod_namespace = label(labels, {"exported_namespace", "pod_namespace", "namespace"});
    owner.pod_uid = label(labels, {"pod_uid"});
  }
  return owner == Owner{} ? std::nullopt : std::optional(std::move(owner));
}

// In Kubernetes, an exporter that is not told its node gives its pod's name. Prometheus's own labels may know better.
std::string host_in(std::span<const PrometheusLabel> labels) {
  std::string own = label(labels, {"hostname"});
  if (!own.empty() && !contains(own, "dcgm-exporter")) return own;
  std::string node = label(labels, {"kubernetes_node", "node", "nodename"});
  const std::string instance = label(labels, {"instance"});
  return !node.empty() ? node : !own.empty() ? own : instance.substr(0, instance.rfind(':'));
}

}  // namespace

std::optional<DcgmLabels> read_dcgm_labels(std::span<const PrometheusLabel> labels) {
  const std::string device = label(labels, {"device"});
  Entity gpu{.kind = EntityKind::Gpu,
             .host = host_in(labels),
             .name = label(labels, {"modelname"}),
             .index = parse_device_number(label(labels, {"gpu"})),
             .minor = device.starts_with("nvidia") ? parse_device_number(device.substr(6)) : std::nullopt,
             .uuid = label(labels, {"uuid"}),
             .pci_address = normal_pci_address(label(labels, {"pci_bus_id"})),
             .vendor = "nvidia",
             .driver_version = label(labels, {"dcgm_fi_driver_version", "dcgm_fi_system_driver_version"}),
             .details = {{"read_by", "dcgm-exporter"}}};
  if (is_blanked_uuid(gpu.uuid)) gpu.uuid.clear();
  if ((!gpu.index && gpu.uuid.empty()) || !label(labels, {"nvswitch", "nvlink"}).empty()) return std::nullopt;
  // Not by PCI address, which is the same on every node of a kind.
  gpu.id = gpu_id({.host = gpu.host, .index = gpu.index, .uuid = gpu.uuid});

  DcgmLabels read{.gpu = std::move(gpu), .owner = owner_in(labels)};
  if (const auto number = parse_device_number(label(labels, {"gpu_i_id"}))) {
    Entity instance = read.gpu;
    instance.kind = EntityKind::Instance;
    instance.id = sprint("{}/mig{}", read.gpu.id, *number);
    instance.name = trim(sprint("{} MIG {}", read.gpu.name, label(labels, {"gpu_i_profile"})));
    instance.uuid.clear();  // the label is its GPU's
    instance.parent = read.gpu.id;
    instance.instance = number;
    instance.details.emplace_back("gpu_instance_id", std::to_string(*number));
    read.instance = std::move(instance);
  }
  return read;
}

}  // namespace gpuwhy::ingest
