#include "ingest/nvidia_smi/smi_round.h"

#include <algorithm>
#include <set>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "ingest/round/logged_values.h"
#include "ingest/round/roll_call.h"

namespace gpuwhy::ingest {
namespace {

constexpr size_t kMostEntries = 16384;  // in one round

void observe(LogTick& tick, EntityPtr entity, Observation& values) {
  values.entity = std::move(entity);
  tick.observations.push_back(std::move(values));
}

}  // namespace

Result<bool> SmiRoundParser::take(const Line& line) {
  line_ = line.number;
  if (has_no_break_spaces(line.text)) return take_line({with_plain_spaces(line.text), line.number, line.terminated});
  if (!trim(line.text).starts_with("Unable to determine the device handle")) return take_line(line);
  complaint_ = shortened(trim(line.text), 200);
  return true;
}

Result<> SmiRoundParser::finish() {
  end_of_input();
  if (!emitted_ && !complaint_.empty()) return fail("it has no readings, only: {}", complaint_);
  if (!emitted_ && left_out_ > 0)
    return fail("nvidia-smi's output is cut short or broken, by line {}", first_left_out_);
  // Older drivers print nothing else once a GPU is gone.
  if (!complaint_.empty()) {
    gpus_.clear();
    time_.reset();
    emit().length = 0s;
  }
  return {};
}

std::vector<std::string> SmiRoundParser::notes() const {
  if (left_out_ == 0) return {};
  return {sprint("Left out {} of readings, cut short or broken. The first ends by line {}.",
                 counted(left_out_, "round"), first_left_out_)};
}

Result<> SmiRoundParser::count_entry() {
  if (++entries_ <= kMostEntries && gpus_.size() <= kMostGpus) return {};
  return fail("more than {} GPUs or {} processes are listed at once", kMostGpus, kMostEntries);
}

LogTick& SmiRoundParser::emit() {
  LogTick& tick = ticks.emplace_back();
  tick.time = std::exchange(time_, std::nullopt);
  std::set<std::string> ids;
  for (SmiGpu& gpu : gpus_) {
    Entity& entity = gpu.entity;
    // People blank out UUIDs and addresses before they share a log, which would make all its GPUs one.
    if (ids.contains(gpu_id(entity))) entity.uuid.clear();
    if (ids.contains(gpu_id(entity))) entity.pci_address.clear();
    if (entity.id.empty()) entity.id = gpu_id(entity);
    if (ids.insert(entity.id).second) add_gpu(gpu, tick);
  }
  // A process can be on several GPUs.
  for (const auto& [pid, program] : programs_) {
    const std::string id = sprint("pid:{}", pid);
    tick.observations.push_back({entities_.keep({.kind = EntityKind::Process,
                                                 .id = id,
                                                 .name = program.substr(program.find_last_of("/\\") + 1),
                                                 .pid = pid,
                                                 .command = program.substr(program.rfind('\\') + 1),
                                                 .owner = id,
                                                 .job = JobKey(JobKey::Process{id})})});
  }
  if (!complaint_.empty())
    tick.events.push_back({.kind = EventKind::GpuUnreachable, .text = std::exchange(complaint_, {})});
  previous_gpus_ = gpus_.size();
  emitted_ = true;
  programs_.clear();
  gpus_.clear();
  entries_ = 0;
  return tick;
}

void SmiRoundParser::leave_out() {
  if (left_out_++ == 0) first_left_out_ = line_;
  gpus_.clear();
  time_.reset();
  entries_ = 0;
}

void SmiRoundParser::add_gpu(SmiGpu& gpu, LogTick& tick) {
  const EntityPtr whole = entities_.keep(std::move(gpu.entity));
  if (gpu.lists_processes) gpu.values.add(Metric::ProcessCount, static_cast<double>(gpu.processes.size()), {});
  observe(tick, whole, gpu.values);

  std::set<int> numbers;
  std::erase_if(gpu.instances, [&](const SmiInstance& instance) { return !numbers.insert(instance.number).second; });
  std::vector<EntityPtr> parts;
  for (SmiInstance& instance : gpu.instances) {
    Entity entity{.kind = EntityKind::Instance,
                  .id = sprint("{}/mig{}", whole->id, instance.number),
                  .name = whole->name,
                  .index = whole->index,
                  .minor = whole->minor,
                  .pci_address = whole->pci_address,
                  .vendor = whole->vendor,
                  .driver_version = whole->driver_version,
                  .parent = whole->id,
                  .instance = instance.number};
    if (instance.part.gpu_instance) entity.details = {{"gpu_instance_id", std::to_string(*instance.part.gpu_instance)}};
    if (gpu.lists_processes) {
      const auto count = std::ranges::count(gpu.processes, instance.part, &SmiProcess::part);
      instance.values.add(Metric::ProcessCount, static_cast<double>(count), {});
    }
    parts.push_back(entities_.keep(std::move(entity)));
    observe(tick, parts.back(), instance.values);
  }
  add_clients(gpu, whole, parts, tick);
}

void SmiRoundParser::add_clients(SmiGpu& gpu, const EntityPtr& whole, const std::vector<EntityPtr>& parts,
                                 LogTick& tick) {
  std::set<std::string> ids;
  for (SmiProcess& process : gpu.processes) {
    const auto part = std::ranges::find(gpu.instances, process.part, &SmiInstance::part);
    const Entity& device = part == gpu.instances.end() ? *whole : *parts[part - gpu.instances.begin()];
    Entity client{.kind = EntityKind::Client,
                  .id = sprint("{}/{}", device.id, process.pid),
                  .gpu = device.id,
                  .process = sprint("pid:{}", process.pid),
                  .graphics_only = process.type == "G",
                  .pid = process.pid};
    if (!ids.insert(client.id).second) continue;
    if (!process.type.empty()) client.details = {{"type", process.type}};
    programs_.try_emplace(process.pid, process.program);
    observe(tick, entities_.keep(std::move(client)), process.values);
  }
}

}  // namespace gpuwhy::ingest
