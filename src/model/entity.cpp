#include "model/entity.h"

#include <algorithm>

#include "base/safe_text.h"
#include "base/text.h"

namespace gpuwhy::inline model {

JobKey Owner::key() const {
  if (!slurm_job.empty()) return JobKey(JobKey::SlurmJob{slurm_job, slurm_step});
  if (!pod.empty()) return JobKey(JobKey::Pod{pod_namespace, pod});
  if (!pod_uid.empty()) return JobKey(JobKey::Pod{"", pod_uid.substr(0, 8)});
  if (container.empty()) return {};
  return JobKey(JobKey::Container{runtime.empty() ? "container" : runtime, container.substr(0, 12)});
}

std::string_view Entity::detail(std::string_view key) const {
  const auto found = std::ranges::find_if(details, [&](const auto& entry) { return entry.first == key; });
  return found == details.end() ? std::string_view() : found->second;
}

bool is_called(const Entity& gpu, std::string_view name) {
  const auto index = parse_integer(trim(name));
  return index ? gpu.index == *index : name.size() > 4 && gpu.uuid.starts_with(trim(name));
}

bool was_given_both(const Entity& process, const Entity& used, const Entity& other) {
  const auto is_listed = [&](const Entity& gpu) {
    return std::ranges::any_of(split(process.visible_gpus, ','),
                               [&](std::string_view name) { return is_called(gpu, name); });
  };
  return is_listed(used) && is_listed(other);
}

std::string gpu_id(const Entity& gpu) {
  if (!gpu.uuid.empty()) return gpu.uuid;
  if (!gpu.pci_address.empty()) return gpu.pci_address;
  return sprint("{}{}gpu{}", gpu.host, gpu.host.empty() ? "" : "/", gpu.index.value_or(0));
}

std::string short_gpu_id(const Entity& gpu) {
  return printable(gpu.id.starts_with("GPU-") ? gpu.id.substr(4, 8) : gpu.id);
}

std::string gpu_label(const Entity& gpu) {
  if (!gpu.index) return "GPU " + short_gpu_id(gpu);
  const std::string_view machine = gpu.detail("machine");
  return sprint("GPU {}{}{}{}", printable(machine), machine.empty() ? "" : ":", *gpu.index,
                gpu.instance ? sprint("/{}", *gpu.instance) : "");
}

std::string process_label(const Entity& process, size_t width) {
  // The folders of the interpreter and the script would take all the room.
  std::string command;
  size_t position = 0;
  for (const std::string_view word : split_words(process.command.empty() ? process.name : process.command)) {
    if (position > 0) command += ' ';
    command += position++ < 2 && !word.starts_with('-') ? base_name(word) : word;
  }
  if (!process.pid) return command.empty() ? "a process" : shortened(command, width);
  const int pid = *process.pid;
  return command.empty() ? sprint("pid {}", pid) : sprint("{} (pid {})", shortened(command, width), pid);
}

std::string normal_pci_address(std::string_view address) {
  if (address.find(':') == 8 && address.starts_with("0000")) address.remove_prefix(4);
  const bool lacks_domain = address.size() == 7 && address[2] == ':' && address[5] == '.';  // as lspci prints it
  return (lacks_domain ? "0000:" : "") + lowercase(address);
}

}  // namespace gpuwhy::inline model
