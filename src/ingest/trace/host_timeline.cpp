#include "ingest/trace/host_timeline.h"

#include <algorithm>

namespace gpuwhy::ingest::trace {
namespace {

constexpr size_t kSpanKinds = 4;
constexpr size_t kMostSites = 200'000;

uint64_t launch_key(uint32_t process, uint32_t correlation) { return uint64_t{process} << 32 | correlation; }

bool comes_before(const HostSpan& one, const HostSpan& other) {
  if (one.start != other.start) return one.start < other.start;
  return one.end != other.end ? one.end > other.end : one.kind != SpanKind::Runtime && other.kind == SpanKind::Runtime;
}

}  // namespace

HostTimeline::HostTimeline(Trace& trace) : trace_(trace), meanings_(kSpanKinds * trace.names.size()) {
  launches_.reserve(trace.device_events);
  for (HostThread& thread : trace.threads) {
    std::ranges::sort(thread.spans, comes_before);
    index(thread);
  }
  std::ranges::sort(launches_, {}, [](const Launch& launch) { return std::pair(launch.key, launch.call->start); });
}

void HostTimeline::index(const HostThread& thread) {
  Process& own = processes_[thread.process];
  std::vector<const HostSpan*> steps;
  for (const HostSpan& span : thread.spans) {
    const SpanMeaning& meant = meaning(span);
    has_operators_ = has_operators_ || span.kind == SpanKind::Operator || span.kind == SpanKind::Python;
    if (span.kind == SpanKind::Runtime && span.link != 0 && meant.cause != IdleCause::Sync)
      launches_.push_back({launch_key(thread.process, span.link), &span, &thread});
    if (meant.is_a_step && (steps.empty() || span.end > steps.back()->end)) steps.push_back(&span);
    if (meant.is_a_step || meant.cause == IdleCause::Data || meant.cause == IdleCause::InlineData)
      own.loop_start = std::min(own.loop_start.value_or(span.start), span.start);
  }
  if (steps.size() > own.steps.size() || (thread.is_main && own.steps.empty())) {
    own.main_thread = &thread;
    own.steps = std::move(steps);
  }
}

const HostTimeline::Launch* HostTimeline::launch_of(const DeviceEvent& event) const {
  const uint64_t key = launch_key(event.process, event.correlation);
  const auto found = std::ranges::lower_bound(launches_, key, {}, &Launch::key);
  return found != launches_.end() && found->key == key ? &*found : nullptr;
}

const HostTimeline::Process& HostTimeline::process(uint32_t id) const {
  static const Process none;
  const auto found = processes_.find(id);
  return found == processes_.end() ? none : found->second;
}

const HostThread* HostTimeline::main_thread_of(uint32_t id) const { return process(id).main_thread; }

const std::vector<const HostSpan*>& HostTimeline::steps_of(uint32_t id) const { return process(id).steps; }

std::optional<Nanos> HostTimeline::loop_start_of(uint32_t id) const { return process(id).loop_start; }

const SpanMeaning& HostTimeline::meaning(const HostSpan& span) {
  auto& known = meanings_[kSpanKinds * span.name + static_cast<size_t>(span.kind)];
  if (!known) known = std::make_unique<SpanMeaning>(meaning_of(span.kind, trace_.names[span.name]));
  return *known;
}

const HostTimeline::Site& HostTimeline::site(uint64_t key, const std::function<std::vector<FramePtr>()>& frames) {
  static const Site none;
  if (const auto known = sites_.find(key); known != sites_.end()) return known->second;
  if (sites_.size() == kMostSites) return none;
  const StackPtr stack = make_stack(frames());
  return sites_[key] = {stack->own_frame(), cause_in(*stack)};
}

}  // namespace gpuwhy::ingest::trace
