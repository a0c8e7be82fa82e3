#include "ingest/trace/trace_source.h"

#include <set>

#include "base/text.h"
#include "base/units.h"

namespace gpuwhy::ingest::trace {
namespace {

struct Part {
  const TracedFile* file;
  TracedGpu* gpu;

  Time start() const { return gpu->ticks.front().start; }
  Time end() const { return gpu->ticks.back().end; }
};

using GpuKey = std::tuple<std::optional<int>, std::string, int, std::string>;  // rank, host, device and product
using Gpus = std::map<GpuKey, std::vector<Part>>;

// In time order, less those that overlap an earlier one: no second may count twice.
void keep_successive(std::vector<Part>& parts, std::set<std::string>& left_out) {
  std::ranges::stable_sort(parts, {}, &Part::start);
  std::vector<Part> kept;
  for (const Part& part : parts) {
    if (kept.empty() || (part.start() >= kept.back().end() && part.end() > kept.back().end())) {
      kept.push_back(part);
    } else {
      left_out.emplace(base_name(part.file->name));
    }
  }
  parts = std::move(kept);
}

// A trace seldom names its machine, and each rank may see only its own GPU, so their numbers can be the same.
std::vector<EntityPtr> entities_of(const Gpus& gpus, std::vector<std::string>& notes) {
  std::set<std::pair<std::string, int>> places;
  std::set<std::string> hosts;
  std::set<std::optional<int>> ranks;
  for (const auto& [key, parts] : gpus) {
    places.emplace(std::get<1>(key), std::get<2>(key));
    hosts.insert(std::get<1>(key));
    ranks.insert(std::get<0>(key));
  }
  const bool are_apart = places.size() == gpus.size();
  const bool by_rank = ranks.size() == gpus.size() && !ranks.contains(std::nullopt);
  if (!are_apart)
    notes.push_back(sprint("Several traces give their GPU the same number, so the GPUs are numbered {} here.",
                           by_rank ? "by rank" : "in order"));
  std::vector<EntityPtr> entities;
  for (const auto& [key, parts] : gpus) {
    const auto& [rank, host, device, product] = key;
    Entity gpu{.kind = EntityKind::Gpu,
               .host = host,
               .name = product,
               .index = are_apart ? device
                        : by_rank ? rank.value_or(0)
                                  : static_cast<int>(entities.size()),
               .vendor = parts.front().file->vendor};
    if (hosts.size() > 1 && !host.empty()) gpu.details.emplace_back("machine", host);
    gpu.id = gpu_id(gpu);
    entities.push_back(share(std::move(gpu)));
  }
  return entities;
}

// A tenth of a second, unless some trace has longer ticks.
Duration longest_tick_in(const Gpus& gpus) {
  constexpr Duration kShort = 100ms;
  for (const auto& [key, parts] : gpus) {
    for (const Part& part : parts) {
      if (std::ranges::any_of(part.gpu->ticks, [&](const TracedTick& tick) { return tick.end - tick.start > kShort; }))
        return 1s;
    }
  }
  return kShort;
}

// Ticks within the same `length` of the clock make one sample.
void add_ticks(TracedGpu& gpu, const EntityPtr& entity, Duration length, std::map<Time, Sample>& samples) {
  for (TracedTick& tick : gpu.ticks) {
    Sample& sample =
        samples
            .try_emplace(tick.start - tick.start.time_since_epoch() % length, Sample{tick.end, tick.end - tick.start})
            .first->second;
    const Time start = std::min(sample.time - sample.span, tick.start);
    sample.time = std::max(sample.time, tick.end);
    sample.span = sample.time - start;
    if (sample.observations.empty() || sample.observations.back().entity != entity) sample.observe(entity);
    std::ranges::move(tick.utilization, std::back_inserter(sample.observations.back().readings));
    sample.observations.back().kernels.merge(tick.kernels);
  }
  gpu.ticks = {};
}

class TraceSource final : public Source {
 public:
  TraceSource(SourceInfo info, std::map<Time, Sample> samples) : info_(std::move(info)), samples_(std::move(samples)) {}

  SourceInfo info() const override { return info_; }

  Result<std::optional<Sample>> next() override {
    if (samples_.empty()) return std::nullopt;
    return std::move(samples_.extract(samples_.begin()).mapped());
  }

 private:
  SourceInfo info_;
  std::map<Time, Sample> samples_;
};

}  // namespace

Result<std::unique_ptr<Source>> trace_source(std::string name, std::vector<TracedFile> files,
                                             std::vector<std::string> notes) {
  constexpr size_t kMostNamed = 3;
  constexpr size_t kMostNotes = 20;
  Gpus gpus;
  for (TracedFile& file : files) {
    for (TracedGpu& gpu : file.gpus) gpus[{file.rank, file.host, gpu.device, gpu.name}].push_back({&file, &gpu});
    for (std::string& note : file.notes) {
      if (notes.size() < kMostNotes && std::ranges::count(notes, note) == 0) notes.push_back(std::move(note));
    }
  }
  if (gpus.size() > kMostTracedGpus)
    return fail("{} has the traces of {} GPUs; pass those of at most {}", name, gpus.size(), kMostTracedGpus);
  std::set<std::string> left_out;
  size_t most_parts = 0;
  for (auto& [key, parts] : gpus) {
    keep_successive(parts, left_out);
    most_parts = std::max(most_parts, parts.size());
  }
  if (!left_out.empty())
    notes.push_back(sprint("Left out, because another trace covers the same GPU at the same time: {}.",
                           left_out.size() <= kMostNamed ? listed({left_out.begin(), left_out.end()})
                                                         : counted(static_cast<double>(left_out.size()), "file")));
  if (most_parts > 1)
    notes.push_back(
        sprint("{} traces of the same GPU are added together. If they are of different runs, use 'gpuwhy compare'.",
               most_parts));
  const auto [earliest, latest] =
      std::ranges::minmax_element(gpus, {}, [](const auto& entry) { return entry.second.front().start(); });
  if (latest->second.front().start() - earliest->second.back().end() > 1min)
    notes.emplace_back(
        "These GPUs were not traced at the same time. If they are of different runs, use 'gpuwhy compare'.");
  const std::vector<EntityPtr> entities = entities_of(gpus, notes);
  const Duration length = longest_tick_in(gpus);
  std::map<Time, Sample> samples;
  for (auto entity = entities.begin(); const auto& [key, parts] : gpus) {
    for (const Part& part : parts) add_ticks(*part.gpu, *entity, length, samples);
    ++entity;
  }
  // As events, so that a recording keeps them.
  for (std::string& note : notes) samples.begin()->second.note(std::move(note));
  const SourceInfo info{.name = std::move(name), .time_base = files.front().time_base, .format = files.front().format};
  return std::make_unique<TraceSource>(info, std::move(samples));
}

}  // namespace gpuwhy::ingest::trace
