#include "store/recorder.h"

#include "model/others_commands.h"
#include "os/user.h"
#include "store/frame.h"

namespace gpuwhy::store {
namespace {

constexpr Duration kFrameLength = 4500ms;  // five ticks of a second, whatever their jitter
constexpr size_t kMostFrameSamples = 4096;
constexpr size_t kMostFrameReadings = 500'000;
constexpr size_t kEventBytesPerReading = 16;  // a large job's dumps come at one moment, and would overfill a frame

}  // namespace

Result<Recorder> Recorder::create(const std::string& path, bool replace, const SourceInfo& source) {
  auto file = os::create_guarded_output(path, replace, source.kind != SourceKind::Demo);
  if (!file) return fail(file.error());
  Recorder recorder;
  recorder.path_ = path;
  recorder.streams_ = path == "-" && source.kind != SourceKind::History;
  recorder.file_ = std::move(*file);
  recorder.is_settled_ = source.kind == SourceKind::Demo;
  recorder.user_ = os::own_user_name();
  recorder.pending_.simulated = source.simulated;
  recorder.pending_.time_base = source.time_base;
  return recorder;
}

Result<> Recorder::add(const Sample& sample) {
  if (!is_settled_ && holds_others_commands(sample, user_)) {
    if (const auto kept = file_->keep_private(); !kept) return fail("cannot write {}: {}", path_, kept.error().message);
    is_settled_ = true;
  }
  pending_.samples.push_back(sample);
  for (const Observation& observation : sample.observations) pending_readings_ += observation.readings.size();
  for (const Event& event : sample.events) pending_readings_ += 1 + event.text.size() / kEventBytesPerReading;
  // The first sample goes out at once, so that the file is a recording from its first moment.
  const bool due = !flushed_until_ || streams_ || sample.time - *flushed_until_ >= kFrameLength;
  const bool full = pending_.samples.size() >= kMostFrameSamples || pending_readings_ >= kMostFrameReadings;
  return due || full ? flush() : Result<>();
}

Result<> Recorder::flush() {
  if (pending_.samples.empty()) return {};
  flushed_until_ = pending_.samples.back().time;
  auto done = encode_frame(pending_).and_then([&](const std::string& frame) { return file_->write(frame); });
  pending_.samples.clear();
  pending_readings_ = 0;
  if (!done) return fail("cannot write {}: {}. What was recorded before this is intact.", path_, done.error().message);
  return {};
}

Result<> Recorder::finish() {
  if (auto done = flush(); !done) return done;
  if (auto synced = file_->sync(); !synced) return fail("cannot write {}: {}", path_, synced.error().message);
  return {};
}

}  // namespace gpuwhy::store
