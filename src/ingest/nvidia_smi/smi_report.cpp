#include "ingest/nvidia_smi/smi_report.h"

#include "base/text.h"
#include "ingest/nvidia_smi/smi_report_fields.h"
#include "ingest/nvidia_smi/smi_values.h"
#include "ingest/round/logged_values.h"

namespace gpuwhy::ingest {
namespace {

constexpr size_t kLongestValue = 200;

// Drivers have renamed and regrouped sections.
std::string usual_path(std::string path) {
  for (const std::string_view part : {"gpu_ceiling_power_limit/", "mig_devices/", "process_info/", "shared_"})
    path = replaced(std::move(path), part, "");
  path = replaced(std::move(path), "gpu_power_readings/", "power_readings/");
  path = replaced(std::move(path), "clocks_throttle_reason", "clocks_event_reason");
  path = replaced(std::move(path), "/clocks_event_reasons_counters_", "/");
  return replaced(std::move(path), "/clocks_event_reason_", "/");
}

}  // namespace

std::vector<std::string> ReportParser::notes() const {
  std::vector<std::string> notes = SmiListingParser::notes();
  if (!partial_note_.empty()) notes.push_back(partial_note_);
  return notes;
}

bool ReportParser::take_heading(std::string_view name, std::string_view value) {
  if (name == "timestamp") {
    if (!time_ && !has_emitted()) drop_loose_gpus();
    end_report(true);
    time_ = timestamps_.parse(value);
  } else if (name == "driver_version" || name == "kmd_version") {
    driver_ = smi_text(value.substr(0, value.find(' ')));  // a notice of deprecation may follow
  } else if (name == "attached_gpus") {
    if (!gpus_.empty()) end_report(true);
    attached_ = parse_id(value);
  } else if (name == "cuda_version" || name == "cuda_umd_version") {
    cuda_ = smi_text(value.substr(0, value.find(' ')));
  } else {
    return false;
  }
  return true;
}

Result<> ReportParser::begin_gpu(std::string_view address) {
  if (!address.empty()) drop_loose_gpus();
  is_loose_ = address.empty();
  end_gpu();
  Entity& gpu = gpus_.emplace_back().entity;
  gpu.pci_address = normal_pci_address(smi_text(address));
  gpu.driver_version = driver_;
  if (!cuda_.empty()) gpu.details.emplace_back("cuda_version", cuda_);
  return count_entry();
}

Result<> ReportParser::take_field(std::string path, std::string_view value) {
  if (gpus_.empty()) return {};
  path = usual_path(std::move(path));
  const size_t slash = path.find('/');
  const std::string_view section = std::string_view(path).substr(0, slash);
  const std::string_view rest = slash == std::string::npos ? "" : std::string_view(path).substr(slash + 1);
  if (section == "processes" || section == "compute_processes") return take_process_field(rest, value);
  if (section == "mig_device") return take_instance_field(rest, value);
  if (is_report_field(path)) fields_.try_emplace(path, value.substr(0, kLongestValue));
  return {};
}

Result<bool> ReportParser::take_loose_field(std::string path, std::string_view value) {
  path = usual_path(std::move(path));
  if (!is_report_field(path)) return !gpus_.empty();
  if (gpus_.empty() || fields_.contains(path)) {
    if (auto begun = begin_gpu(""); !begun) return fail(begun.error());
  }
  return take_field(std::move(path), value).map([] { return true; });
}

// They were the end of a report whose top is cut off.
void ReportParser::drop_loose_gpus() {
  if (!std::exchange(is_loose_, false) || gpus_.empty()) return;
  fields_.clear();
  const auto time = time_;
  leave_out();
  time_ = time;
}

Result<> ReportParser::take_process_field(std::string_view name, std::string_view value) {
  SmiGpu& gpu = gpus_.back();
  if (name.empty() && (value.empty() || value == "None")) gpu.lists_processes = true;
  if (name == "gpu_instance_id") part_.gpu_instance = parse_id(value);
  if (name == "compute_instance_id") part_.compute_instance = parse_id(value);
  if (name == "pid" || name == "process_id") {
    gpu.processes.push_back({.pid = parse_id(value).value_or(-1), .part = std::exchange(part_, {})});
    gpu.lists_processes = true;
    return count_entry();
  }
  if (gpu.processes.empty()) return {};
  SmiProcess& process = gpu.processes.back();
  if (name == "type") process.type = smi_text(value);
  if (name == "name" || name == "process_name") process.program = smi_program(value);
  // Windows manages the memory itself: "Not available in WDDM driver model".
  if (name == "used_memory" || name == "used_gpu_memory")
    add_smi_value(process.values, Metric::ClientMemory, value.starts_with("Not available") ? "" : value);
  return {};
}

Result<> ReportParser::take_instance_field(std::string_view name, std::string_view value) {
  std::vector<SmiInstance>& instances = gpus_.back().instances;
  if (name == "index") {
    instances.push_back({parse_id(value).value_or(static_cast<int>(instances.size()))});
    return count_entry();
  }
  if (instances.empty()) return {};
  SmiInstance& instance = instances.back();
  if (name == "gpu_instance_id") instance.part.gpu_instance = parse_id(value);
  if (name == "compute_instance_id") instance.part.compute_instance = parse_id(value);
  if (name == "fb_memory_usage/used") add_smi_value(instance.values, Metric::MemoryUsed, value);
  if (name == "fb_memory_usage/total") add_smi_value(instance.values, Metric::MemoryTotal, value);
  if (name == "fb_memory_usage/free") add_smi_value(instance.values, Metric::MemoryFree, value);
  return {};
}

void ReportParser::end_gpu() {
  if (!gpus_.empty()) {
    read_report_fields(fields_, gpus_.back());
    std::erase_if(gpus_.back().processes, [](const SmiProcess& process) { return process.pid < 0; });
  }
  fields_.clear();
  part_ = {};
}

bool ReportParser::lists_all() const {
  if (!attached_) return true;
  const auto attached = static_cast<size_t>(*attached_);
  return attached == gpus_.size() || attached == gpus_.size() + lost_indexes().size();
}

void ReportParser::end_if_whole() {
  if (attached_ && has_named_gpu() && lists_all()) end_report(true);
}

// GPUs are listed in the order of their indices, which the report does not give. A lost one is left out.
void ReportParser::number_gpus() {
  const bool lacks_some = attached_ && static_cast<size_t>(*attached_) > gpus_.size();
  const std::set<int> lost = lacks_some ? lost_indexes() : std::set<int>();
  int index = 0;
  for (SmiGpu& gpu : gpus_) {
    while (lost.contains(index)) ++index;
    gpu.entity.index = index++;
  }
}

void ReportParser::end_report(bool may_be_cut) {
  const size_t fields = fields_.size();
  end_gpu();
  if (gpus_.empty()) return;
  const bool has_all = lists_all();  // with -i it lists only some
  if (may_be_cut && (fields == 0 || (!has_all && is_short()) || (!is_short() && fields < previous_fields_))) {
    previous_fields_ = fields;  // if the next is the same, the query has changed
    leave_out();
    return;
  }
  previous_fields_ = fields;
  if (has_all || is_loose_) number_gpus();
  if (is_loose_ && gpus_.size() > 1) {
    partial_note_ =
        sprint("No line names the GPUs, so the {} blocks were read as one GPU each, in order.", gpus_.size());
  } else if (!has_all) {
    partial_note_ =
        sprint("The report lists {} of {} attached GPUs, and does not give their indices.", gpus_.size(), *attached_);
  }
  emit();
}

}  // namespace gpuwhy::ingest
