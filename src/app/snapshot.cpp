#include "app/snapshot.h"

#include "app/consume.h"

namespace gpuwhy {

Result<Snapshot> take_snapshot(SourceOptions options) {
  options.live.lookback = kStatusLookback;
  options.live.length = 0s;
  auto source = open_source(options);
  if (!source) return fail(source.error());
  Snapshot snapshot;
  StatusTracker tracker;
  const auto done = consume(**source, {}, [&](Sample& sample) {
    snapshot.events.insert(snapshot.events.end(), sample.events.begin(), sample.events.end());
    tracker.add(std::move(sample));
    return Result<>();
  });
  if (!done) return fail(done.error());
  snapshot.gpus = tracker.gpus();
  return snapshot;
}

std::vector<EntityPtr> entities_of(const std::vector<GpuStatus>& gpus) {
  std::vector<EntityPtr> entities;
  entities.reserve(gpus.size());
  for (const GpuStatus& status : gpus) entities.push_back(status.gpu);
  return entities;
}

}  // namespace gpuwhy
