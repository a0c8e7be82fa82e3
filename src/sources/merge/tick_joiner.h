#pragma once

#include <algorithm>
#include <bitset>
#include <map>
#include <set>
#include <vector>

#include "model/summary.h"

namespace gpuwhy::sources {

// What may stand for a part in a tick that has no sample of its own. Events, means over a span, stacks, kernels,
// findings and usage would count twice.
inline Sample stand_in_from(const Sample& sample, Time tick) {
  Sample stand_in{tick, sample.span, sample.observations};
  for (Observation& observation : stand_in.observations) {
    std::erase_if(observation.readings, [](const Reading& reading) { return reading.span > 0s; });
    observation.kernels = {};
    if (observation.stacks)
      observation.stacks =
          std::make_shared<const Stacks>(Stacks{observation.stacks->access, observation.stacks->python_version});
    if (!observation.summary) continue;
    Summary states = *observation.summary;
    states.findings.clear();
    states.usage.clear();
    observation.summary = std::make_shared<const Summary>(std::move(states));
  }
  return stand_in;
}

// Two recordings of one process may cover the same time, which counts once.
inline std::shared_ptr<const Stacks> joined_stacks(const std::shared_ptr<const Stacks>& earlier,
                                                   const std::shared_ptr<const Stacks>& later) {
  if (!earlier || earlier->samples.empty()) return later;
  Stacks both = *earlier;
  const Time until = both.samples.back().time;
  std::ranges::copy_if(later->samples, std::back_inserter(both.samples),
                       [&](const StackSample& one) { return one.time > until; });
  return std::make_shared<const Stacks>(std::move(both));
}

// One tick, into which the parts are put in turn. Of two that give a GPU's metric, its processes or its summary, the
// first counts.
class TickJoiner {
 public:
  explicit TickJoiner(Sample& tick) : tick_(tick) {}

  void add(std::vector<Sample> samples) {
    // What the earlier parts gave, of the entities that this one has too.
    std::map<std::string, Metrics> had_metrics;
    std::set<std::string> had_clients;
    for (const Sample& sample : samples) {
      for (const Observation& observation : sample.observations) {
        if (const auto given = metrics_.find(observation.entity->id); given != metrics_.end())
          had_metrics.insert(*given);
        if (with_clients_.contains(observation.entity->gpu)) had_clients.insert(observation.entity->gpu);
      }
    }
    for (Sample& sample : samples) {
      std::ranges::move(sample.events, std::back_inserter(tick_.events));
      for (Observation& observation : sample.observations) {
        const Entity& entity = *observation.entity;
        if (entity.kind == EntityKind::Client && had_clients.contains(entity.gpu)) continue;
        if (entity.kind == EntityKind::Client) with_clients_.insert(entity.gpu);
        const auto earlier = had_metrics.find(entity.id);
        if (earlier != had_metrics.end() && earlier->second.any()) observation.summary.reset();
        add(observation, samples.size() > 1 ? sample.span : 0s,
            earlier == had_metrics.end() ? Metrics{} : earlier->second);
      }
    }
  }

 private:
  using Metrics = std::bitset<static_cast<size_t>(Metric::Count)>;

  void add(const Observation& observation, Duration span, const Metrics& given_already) {
    const std::string& id = observation.entity->id;
    const auto [position, is_new] = positions_.try_emplace(id, tick_.observations.size());
    Observation& joined =
        is_new ? tick_.observe(observation.entity, observation.health) : tick_.observations[position->second];
    joined.entity = observation.entity;
    joined.health = std::min(joined.health, observation.health);
    if (observation.summary) {
      Summary both = joined.summary ? *joined.summary : Summary{};
      both.merge(*observation.summary);
      joined.summary = std::make_shared<const Summary>(std::move(both));
    }
    if (observation.stacks) joined.stacks = joined_stacks(joined.stacks, observation.stacks);
    joined.kernels.merge(observation.kernels);
    Metrics& given = metrics_[id];
    for (Reading reading : observation.readings) {
      const auto metric = static_cast<size_t>(reading.metric);
      if (given_already[metric]) continue;
      if (reading.span == 0s && kind_of(reading.metric) == MetricKind::Gauge) reading.span = span;
      given[metric] = given[metric] || reading.present();
      joined.readings.push_back(reading);
    }
  }

  Sample& tick_;
  std::map<std::string, size_t> positions_;
  std::map<std::string, Metrics> metrics_;
  std::set<std::string> with_clients_;
};

}  // namespace gpuwhy::sources
