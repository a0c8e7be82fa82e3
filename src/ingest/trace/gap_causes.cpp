#include "ingest/trace/gap_causes.h"

namespace gpuwhy::ingest::trace {
namespace {

using enum IdleCause;

constexpr Nanos kBetweenKernels = 30 * kMicrosecond;  // the GPU's own time from one kernel to the next is less
constexpr Nanos kLaunchGap = 300 * kMicrosecond;      // Python takes up to this to get to its next operator,
constexpr Nanos kGapAfterSync = 2 * kMillisecond;     // and this to get to its next step
constexpr Nanos kClockSkew = 50 * kMicrosecond;       // between the CPU's times and the GPU's

// In a short gap, these are only the way to the next launch.
bool is_ordinary(IdleCause cause) {
  return cause == Python || cause == CpuOperator || cause == Driver || cause == Sync || cause == Copy ||
         cause == Unknown;
}

}  // namespace

ThreadCursor& GapCauses::cursor_of(const HostThread& thread) {
  return cursors_.try_emplace(&thread, thread, host_).first->second;
}

Nanos GapCauses::take_wait(ThreadCursor& cursor, Nanos gap_start) {
  cursor.move_to(gap_start);
  const auto wait = cursor.take_wait();
  // One that ended earlier left work in the queue.
  if (!wait || wait->end < gap_start - kClockSkew) return 0;
  const Nanos waited = std::min(wait->end, gap_start) - wait->start;
  if (waited > lost_lead_) {
    lost_lead_ = waited;
    wait_ = {Sync, wait->place.call, wait->place.frame};
  }
  return waited;
}

void GapCauses::give(Nanos from, Nanos until, Place place, Nanos gap) {
  const bool may_be_hidden =
      gap < kLaunchGap ? is_ordinary(place.cause)
                       : gap < kGapAfterSync && (place.cause == Python || place.cause == Driver || place.cause == Sync);
  if (const Nanos hidden = may_be_hidden ? std::min(lost_lead_, until - from) : 0; hidden > 0) {
    from += hidden;
    lost_lead_ -= hidden;
    sink_(from, wait_);
  }
  if (from == until) return;
  if (gap < kLaunchGap && is_ordinary(place.cause)) place = {Launch, 0, std::move(place.frame)};
  // With this GPU idle, it waits for another one or for the driver.
  if (place.cause == Sync) place.cause = Driver;
  sink_(until, place);
}

Nanos GapCauses::explain(Nanos from, Nanos to, const DeviceEvent& next) {
  const Nanos gap = to - from;
  const HostTimeline::Launch* launch = next.start == to ? host_.launch_of(next) : nullptr;
  const HostThread* main_thread = host_.main_thread_of(next.process);
  const HostThread* thread = launch != nullptr ? launch->thread : main_thread;
  const bool was_launched =
      launch != nullptr && (gap < kBetweenKernels ? launch->call->start : launch->call->end) <= from;
  if (was_launched || thread == nullptr || (launch == nullptr && gap < kLaunchGap)) {
    // A trace with no CPU side does not show who is late in a short gap, but the cure is the same.
    sink_(to, {gap < kBetweenKernels ? BetweenKernels : was_launched ? Queued : gap < kLaunchGap ? Launch : Unknown});
    return 0;
  }
  ThreadCursor& own = cursor_of(*thread);
  ThreadCursor& main = cursor_of(main_thread != nullptr ? *main_thread : *thread);
  const Nanos waited = std::max(take_wait(own, from), take_wait(main, from));
  const Nanos launched = launch != nullptr && to - launch->call->end >= kLaunchGap ? launch->call->end : to;
  for (Nanos time = from; time < launched;) {
    own.move_to(time);
    main.move_to(time);
    // What the thread does after its launch is no cause, so the launch stands for the time that the GPU takes to start.
    const bool is_launching =
        launch != nullptr && time >= launch->call->start && host_.meaning(*launch->call).cause == Driver;
    const Nanos until = is_launching ? launched : std::min({own.next_change(), main.next_change(), launched});
    // Autograd's threads have no Python of their own, and are asleep outside the backward pass.
    Place place = own.is_in_a_span() ? own.place() : main.place();
    if (!place.frame && &own != &main) place.frame = main.place().frame;
    if (place.cause == Unknown && host_.has_operators()) place.cause = Python;
    give(std::exchange(time, until), until, std::move(place), gap);
  }
  if (launched < to) sink_(to, {Queued});
  return waited;
}

}  // namespace gpuwhy::ingest::trace
