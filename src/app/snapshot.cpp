#include "app/snapshot.h"

#include "app/consume.h"

namespace gpuwhy::app {

Result<Snapshot> take_snapshot(sources::SourceOptions options) {
  options.live.lookback = diagnose::kStatusLookback;
  options.live.length = 0s;
  auto source = sources::open_source(options);
  if (!source) return fail(source.error());
  Snapshot snapshot;
  diagnose::StatusTracker tracker;
  const auto done = consume(**source, {}, [&](Sample& sample) {
    snapshot.events.insert(snapshot.events.end(), sample.events.begin(), sample.events.end());
    tracker.add(std::move(sample));
    return Result<>();
  });
  if (!done) return fail(done.error());
  snapshot.gpus = tracker.gpus();
  return snapshot;
}

std::vector<EntityPtr> entities_of(const std::vector<diagnose::GpuStatus>& gpus) {
  std::vector<EntityPtr> entities;
  entities.reserve(gpus.size());
  for (const diagnose::GpuStatus& status : gpus) entities.push_back(status.gpu);
  return entities;
}

}  // namespace gpuwhy::app
