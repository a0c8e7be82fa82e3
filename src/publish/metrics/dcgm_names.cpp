#include "publish/metrics/dcgm_names.h"

#include "base/text.h"
#include "model/fields/dcgm_fields.h"
#include "model/hardware/instance.h"
#include "model/hardware/throttle.h"
#include "publish/metrics/family_set.h"

namespace gpuwhy::publish {
namespace {

// "00000000:31:00.0"
std::string bus_id(const std::string& address) {
  std::string id = address.find(':') == 4 ? "0000" + address : address;
  for (char& c : id) c = c >= 'a' && c <= 'f' ? static_cast<char>(c - 'a' + 'A') : c;
  return id;
}

// A GPU has one series, so that sums over GPUs stay true. Where it is shared, that is its main user's.
Labels dcgm_labels(const Entity& board, const diagnose::GpuStatus& device, std::string_view host_label) {
  const Entity& entity = *device.gpu;
  const Owner job = device.processes.empty() ? Owner{} : device.processes.front().described().belongs_to;
  const auto allocation = std::ranges::find_if(device.allocations, [&](const EntityPtr& given) {
    return job.pod.empty() || diagnose::is_same_pod(given->belongs_to, job);
  });
  const bool allocated = allocation != device.allocations.end();
  const Owner& pod = allocated ? (*allocation)->belongs_to : job;
  const int index = board.index.value_or(0);
  return with({},
              {{"gpu", std::to_string(index)},
               {"UUID", board.id},
               {"pci_bus_id", bus_id(board.pci_address)},
               {"device", sprint("{}{}", board.vendor.empty() ? "nvidia" : board.vendor, board.minor.value_or(index))},
               {"modelName", board.name},
               {"GPU_I_PROFILE", entity.instance ? replaced(instance_profile(entity), "MIG ", "") : ""},
               {"GPU_I_ID", entity.detail("gpu_instance_id")},
               {host_label, board.host},
               {"DCGM_FI_DRIVER_VERSION", board.driver_version},
               {"container", allocated ? (*allocation)->detail("container") : ""},
               {"namespace", pod.pod_namespace},
               {"pod", pod.pod},
               {"hpc_job", job.slurm_job}});
}

std::optional<double> throttle_mask(const diagnose::GpuStatus& gpu) {
  std::optional<uint64_t> mask;
  for (const auto& [metric, value] : gpu.metrics) {
    if (is_throttle_reason(metric)) mask = mask.value_or(0) | (value > 0 ? throttle_bit(metric) : 0);
  }
  return mask ? std::optional(static_cast<double>(*mask)) : std::nullopt;
}

std::optional<double> value_of(const DcgmField& field, const diagnose::GpuStatus& gpu, const GpuTotals& totals) {
  if (field.id == kDcgmThrottleReasons) return throttle_mask(gpu);
  // As in DCGM, 0 says that there has been none.
  if (field.id == kDcgmLastXid)
    return gpu.gpu->vendor == "nvidia" ? std::optional(static_cast<double>(totals.last_xid.value_or(0))) : std::nullopt;
  const auto value = gpu.value(*field.metric);
  if (!value) return value;
  return field.scale == 1 ? rounded(*field.metric, *value) : std::round(*value / field.scale);
}

void add_device(FamilySet& families, const diagnose::GpuStatus& board, const diagnose::GpuStatus& device,
                const GpuTotals& totals, std::string_view host_label) {
  const LabelSet labels = dcgm_labels(*board.gpu, device, host_label);
  const auto fields = dcgm_fields();
  for (auto field = fields.begin(); field != fields.end(); ++field) {
    // A field that is listed twice only stands in for the earlier metric.
    if (std::ranges::count(field + 1, fields.end(), field->id, &DcgmField::id) > 0) continue;
    const auto value = value_of(*field, is_per_instance(*field) ? device : board, totals);
    if (!value) continue;
    const bool counts = (field->metric && kind_of(*field->metric) == MetricKind::Counter) ||
                        contains_any(field->name, {"_ROWS", "_ECC_"});
    families.add(field->name, counts ? Family::Type::Counter : Family::Type::Gauge,
                 "From gpuwhy, in dcgm-exporter's unit.", {labels, *value});
  }
}

}  // namespace

Families dcgm_families(const Publication& publication, std::string_view host_label) {
  FamilySet families;
  for (const diagnose::GpuStatus& gpu : publication.gpus) {
    const auto totals = publication.totals.find(gpu.gpu->id);
    if (gpu.gpu->kind != EntityKind::Gpu || totals == publication.totals.end()) continue;
    if (gpu.instances.empty()) add_device(families, gpu, gpu, totals->second, host_label);
    for (const diagnose::GpuStatus& instance : gpu.instances)
      add_device(families, gpu, instance, totals->second, host_label);
  }
  return families.take();
}

}  // namespace gpuwhy::publish
