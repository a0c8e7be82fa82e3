#include "view/report/process_log.h"

#include <set>

namespace gpuwhy::view {
namespace {

void add_spell(std::vector<Spell>& spells, Spell spell) {
  if (!spells.empty() && spell.from <= spells.back().to + 1ms) {
    spells.back().to = spell.to;
    return;
  }
  spells.push_back(spell);
  if (spells.size() <= ProcessLog::kMostSpells) return;
  const auto absence_before = [](auto later) { return later->from - std::prev(later)->to; };
  auto closest = std::next(spells.begin());
  for (auto later = closest; later != spells.end(); ++later) {
    if (absence_before(later) < absence_before(closest)) closest = later;
  }
  std::prev(closest)->to = closest->to;
  spells.erase(closest);
}

}  // namespace

void ProcessLog::add(const Sample& sample) {
  size_t present = 0;
  for (const Observation& client : sample.observations) {
    if (client.entity->kind != EntityKind::Client) continue;
    ++present;
    ProcessRecord& record = records_[client.entity->id];
    if (!record.client.seen()) record.first_seen = sample.time;
    add_spell(record.spells, {sample.time - sample.span, sample.time});
    record.seconds += to_seconds(sample.span);
    record.client.add(client, sample);
    if (client.entity->process.empty()) continue;
    if (const Observation* process = sample.find(client.entity->process)) record.process.add(*process, sample);
  }
  if (records_.size() > present + 4 * kMostShown) evict_shortest_lived(sample.time);
}

void ProcessLog::add_loaders(const GpuWindow& window) {
  if (window.processes.empty()) return;
  const auto record = records_.find(window.processes.front().client->id);
  if (record == records_.end()) return;
  for (const HostSignal signal : {HostSignal::Workers, HostSignal::WorkerCpu}) {
    if (const auto value = window.host.mean(signal)) record->second.loaders.add(signal, *value, window.seconds);
  }
}

std::vector<const ProcessRecord*> ProcessLog::longest() const {
  std::vector<const ProcessRecord*> records;
  records.reserve(records_.size());
  for (const auto& [id, record] : records_) records.push_back(&record);
  std::ranges::stable_sort(records, std::greater{}, &ProcessRecord::seconds);
  records.resize(std::min(records.size(), kMostShown));
  return records;
}

// One that is still running may yet become the longest, and stays.
void ProcessLog::evict_shortest_lived(Time now) {
  const auto shown = longest();
  const std::set<const ProcessRecord*> kept(shown.begin(), shown.end());
  std::erase_if(records_,
                [&](const auto& entry) { return !kept.contains(&entry.second) && entry.second.client.end() < now; });
  forgot_ = true;
}

}  // namespace gpuwhy::view
