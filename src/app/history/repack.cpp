#include "app/history/repack.h"

#include "diagnose/history/downsampler.h"
#include "os/signals.h"
#include "store/history/packed_file.h"
#include "store/history/segments.h"
#include "store/recording_source.h"
#include "view/wording/wording.h"

namespace gpuwhy::app {
namespace {

Result<> repack(const store::HistoryFolder& folder, const store::Segment& segment, const std::atomic<bool>& stopping) {
  auto input = os::Input::open(folder.path_of(segment.name(store::SegmentForm::Open)));
  if (!input) return fail(input.error());
  const auto source = store::open_segment_file(std::move(*input), {});
  auto sample = source->next();
  const SourceInfo info = source->info();
  store::PackedFile packed(folder, info);
  diagnose::Downsampler downsampler(info.time_base);
  std::optional<Time> end;
  for (; sample && *sample && !stopping; sample = source->next()) {
    if (auto added = packed.add(**sample); !added) return added;
    downsampler.add(**sample);
    end = (*sample)->time;
  }
  if (!sample) return fail(sample.error());
  // After a request to stop, a file seems to end early.
  if (stopping || os::stop_requested()) return {};
  if (end) {
    if (auto done =
            packed.publish(store::segment_name(store::SegmentForm::Packed, segment.number, segment.start, *end));
        !done)
      return done;
    store::PackedFile summaries(folder, info);
    for (Sample& summary : downsampler.finish()) {
      view::add_wording(summary, info.time_base);
      if (auto added = summaries.add(summary); !added) return added;
    }
    if (auto done =
            summaries.publish(store::segment_name(store::SegmentForm::Summary, segment.number, segment.start, *end));
        !done)
      return done;
  }
  // Last of all: while it is there, the next writer does this again.
  folder.remove(segment.name(store::SegmentForm::Open));
  return {};
}

}  // namespace

Result<> repack_closed_segments(const store::HistoryFolder& folder, uint64_t open_number,
                                const std::atomic<bool>& stopping) {
  std::vector<store::Segment> segments = store::list_segments(folder.path());
  std::erase_if(segments, [&](const store::Segment& segment) {
    return segment.number >= open_number || !segment.has(store::SegmentForm::Open);
  });
  segments.shrink_to_fit();
  Result<> all;
  for (const store::Segment& segment : segments) {
    if (stopping) break;
    if (auto done = repack(folder, segment, stopping); !done) all = done;
  }
  return all;
}

}  // namespace gpuwhy::app
