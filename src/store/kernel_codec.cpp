#include "store/kernel_codec.h"

#include <cmath>
#include <protozero/pbf_writer.hpp>

#include "base/safe_text.h"
#include "store/stack_codec.h"
#include "store/wire.h"

// Figures are stored as they are, so that a replay adds up to exactly what the trace did.
namespace gpuwhy::store {
namespace {

using protozero::pbf_writer;

constexpr double kLargestFigure = 1e18;

void add_figures(pbf_writer& message, uint32_t field, std::initializer_list<double> figures) {
  message.add_packed_double(field, figures.begin(), figures.end());
}

template <typename Struct, size_t kCount>
void add_figures(pbf_writer& message, uint32_t field, const Struct& from,
                 const std::array<double Struct::*, kCount>& members) {
  std::array<double, kCount> figures{};
  std::ranges::transform(members, figures.begin(), [&](auto member) { return from.*member; });
  message.add_packed_double(field, figures.begin(), figures.end());
}

// Those that are missing are 0, and those that a later release has added are passed over.
template <size_t kCount>
std::array<double, kCount> figures_in(const Fields& fields, uint32_t field) {
  const std::string_view packed = fields.text(field);
  std::array<double, kCount> figures{};
  for (size_t i = 0; i < std::min(kCount, packed.size() / sizeof(double)); ++i) {
    figures[i] = *protozero::const_fixed_iterator<double>(packed.data() + i * sizeof(double));
    require(figures[i] >= 0 && figures[i] <= kLargestFigure, "a trace's figure is out of range");
  }
  return figures;
}

template <typename Struct, size_t kCount>
Struct figures_in(const Fields& fields, uint32_t field, const std::array<double Struct::*, kCount>& members) {
  const auto figures = figures_in<kCount>(fields, field);
  Struct filled;
  for (size_t i = 0; i < kCount; ++i) filled.*members[i] = figures[i];
  return filled;
}

std::optional<int> count_in(const Fields& fields, uint32_t field) {
  return fields.has(field) ? std::optional(static_cast<int>(fields.number(field) & INT32_MAX)) : std::nullopt;
}

template <typename Decode>
auto decode_each(const Fields& fields, uint32_t field, size_t most, const Decode& decode) {
  require(fields.all(field).size() <= most, "a trace has too many parts");
  std::vector<decltype(decode(fields))> parts;
  for (const std::string_view bytes : fields.all(field)) parts.push_back(decode(Fields(bytes)));
  return parts;
}

KernelTime decode_kernel_time(const Fields& fields) {
  const auto figures = figures_in<5>(fields, wire::kKernelFigures);
  return {make_kernel(fields.text(wire::kKernelName)),
          fields.number(wire::kKernelCalls) & UINT32_MAX,
          figures[0],
          {std::min(figures[1], figures[2]), figures[2]},
          {std::min(figures[3], figures[4]), figures[4]}};
}

IdleTime decode_idle_time(const Fields& fields) {
  return {idle_cause_named(fields.text(wire::kIdleCause)), shortened(fields.text(wire::kIdleCall), kLongestKernelName),
          fields.all(wire::kIdleFrame).empty() ? nullptr : decode_frame(Fields(fields.text(wire::kIdleFrame))),
          figures_in<1>(fields, wire::kIdleSeconds)[0]};
}

TracedStep decode_step(const Fields& fields) {
  return {shortened(fields.text(wire::kStepName), kLongestKernelName),
          figures_in(fields, wire::kStepTime, kSplitTimes)};
}

CollectiveRun decode_collective(const Fields& fields) {
  return {Time{offset(fields.signed_number(wire::kCollectiveEnd))}, figures_in<1>(fields, wire::kCollectiveSeconds)[0],
          fields.number(wire::kCollectiveKind)};
}

}  // namespace

std::string encode_kernels(const KernelProfile& profile, int64_t position) {
  const KernelTotals& totals = profile.totals();
  std::string bytes;
  pbf_writer message(bytes);
  message.add_uint64(wire::kKernelsSample, position);
  add_figures(message, wire::kTimeSplit, totals.time, kSplitTimes);
  add_figures(message, wire::kCopies, totals.copies, kCopyFigures);
  add_figures(message, wire::kSyncSeconds, {totals.sync_seconds});
  for (const KernelTime& time : totals.kernels) {
    pbf_writer part(message, wire::kKernelTime);
    part.add_string(wire::kKernelName, time.kernel->full_name);
    part.add_uint64(wire::kKernelCalls, time.calls);
    add_figures(part, wire::kKernelFigures,
                {time.seconds, time.occupancy.weighted, time.occupancy.seconds, time.sm_coverage.weighted,
                 time.sm_coverage.seconds});
  }
  for (const IdleTime& time : totals.idle) {
    pbf_writer part(message, wire::kIdleTime);
    part.add_string(wire::kIdleCause, std::string(name_of(time.cause)));
    part.add_string(wire::kIdleCall, time.call);
    if (time.frame) part.add_message(wire::kIdleFrame, encode_frame(*time.frame));
    add_figures(part, wire::kIdleSeconds, {time.seconds});
  }
  for (const TracedStep& step : totals.steps) {
    pbf_writer part(message, wire::kTracedStep);
    part.add_string(wire::kStepName, step.name);
    add_figures(part, wire::kStepTime, step.time, kSplitTimes);
  }
  for (const CollectiveRun& run : totals.collectives) {
    pbf_writer part(message, wire::kCollectiveRun);
    part.add_sint64(wire::kCollectiveEnd, run.end.time_since_epoch().count());
    add_figures(part, wire::kCollectiveSeconds, {run.seconds});
    part.add_uint64(wire::kCollectiveKind, run.kind);
  }
  message.add_int32(wire::kSmCount, totals.sms.count);
  message.add_int32(wire::kCapability, totals.sms.capability);
  if (totals.rank) message.add_int32(wire::kTracedRank, *totals.rank);
  if (totals.world_size) message.add_int32(wire::kTracedWorldSize, *totals.world_size);
  return bytes;
}

size_t items_in(const KernelProfile& profile) {
  // A name is far larger than a reading.
  constexpr size_t kItemsForAName = 4;
  const KernelTotals& totals = profile.totals();
  return kItemsForAName * (1 + totals.kernels.size() + totals.idle.size()) + totals.steps.size() +
         totals.collectives.size();
}

KernelProfile decode_kernels(const Fields& fields) {
  return KernelProfile(
      {.time = figures_in(fields, wire::kTimeSplit, kSplitTimes),
       .copies = figures_in(fields, wire::kCopies, kCopyFigures),
       .sync_seconds = figures_in<1>(fields, wire::kSyncSeconds)[0],
       .kernels = decode_each(fields, wire::kKernelTime, KernelProfile::kMostKernels, decode_kernel_time),
       .idle = decode_each(fields, wire::kIdleTime, KernelProfile::kMostIdlePlaces, decode_idle_time),
       .steps = decode_each(fields, wire::kTracedStep, KernelProfile::kMostSteps, decode_step),
       .collectives = decode_each(fields, wire::kCollectiveRun, KernelProfile::kMostCollectives, decode_collective),
       .sms = {count_in(fields, wire::kSmCount).value_or(0), count_in(fields, wire::kCapability).value_or(0)},
       .rank = count_in(fields, wire::kTracedRank),
       .world_size = count_in(fields, wire::kTracedWorldSize)});
}

}  // namespace gpuwhy::store
