#include "ingest/trace/thread_cursor.h"

#include "base/digest.h"

namespace gpuwhy::ingest::trace {
namespace {

constexpr Nanos kShortestWait = 20 * kMicrosecond;  // such a call takes up to this with nothing to wait for
constexpr Nanos kLongOperator = kMillisecond;       // one that only launches a kernel is far shorter
constexpr Nanos kLibraryStart =
    250 * kMillisecond;  // cuBLAS and cuDNN start inside a cudaFree(), which is then this long

}  // namespace

void ThreadCursor::enter(const HostSpan& span) {
  // The runtime's clock is not the operators', so neighbours can overlap a little.
  while (!open_.empty() && open_.back().span->end - span.start <= span.end - open_.back().span->end) open_.pop_back();
  if (open_.size() == kDeepestStack) return;
  const SpanMeaning& meaning = host_.meaning(span);
  Open open = open_.empty() ? Open{} : open_.back();
  open.span = &span;
  if (meaning.covers_inner_spans && (!open.region || meaning.cause == IdleCause::InlineData))
    open.region = meaning.cause;
  if (meaning.frame) open.python_frames = combined_hash(open.python_frames + 1, span.name);
  if (span.kind == SpanKind::Operator || span.kind == SpanKind::Range) {
    const bool is_aten = host_.names()[span.name].starts_with("aten::");
    if (is_aten && open.outermost_aten == 0) open.outermost_aten = span.name;
    if (!is_aten && !meaning.is_a_step) open.range = span.name;
    if (span.link != 0) open.call_stack = span.link;
  }
  open_.push_back(open);
  if ((meaning.cause == IdleCause::Sync || meaning.cause == IdleCause::Copy) && span.end - span.start >= kShortestWait)
    wait_ = Wait{span.start, span.end, place()};
}

void ThreadCursor::move_to(Nanos time) {
  for (; next_ != end_ && next_->start <= time; ++next_) enter(*next_);
  while (!open_.empty() && open_.back().span->end <= time) open_.pop_back();
}

Nanos ThreadCursor::next_change() const {
  return std::min(next_ != end_ ? next_->start : kLatestTime, open_.empty() ? kLatestTime : open_.back().span->end);
}

const HostTimeline::Site* ThreadCursor::site() {
  const Open& innermost = open_.back();
  if (innermost.python_frames == 0) {
    if (innermost.call_stack == 0) return nullptr;
    return &host_.site(innermost.call_stack, [&] { return frames_in_call_stack(host_.names()[innermost.call_stack]); });
  }
  return &host_.site(innermost.python_frames, [&] {
    std::vector<FramePtr> frames;
    for (const Open& open : open_) {
      if (const FramePtr& frame = host_.meaning(*open.span).frame) frames.push_back(frame);
    }
    return frames;
  });
}

Place ThreadCursor::place() {
  if (open_.empty()) return {};
  const Open& innermost = open_.back();
  const HostSpan& span = *innermost.span;
  const HostTimeline::Site* python = site();
  const FramePtr frame = python != nullptr ? python->frame : nullptr;
  if (innermost.region) return {*innermost.region, 0, frame};
  auto own = host_.meaning(span).cause;
  if (own == IdleCause::Allocator && span.end - span.start >= kLibraryStart) own = IdleCause::Driver;
  // A logger that reads a tensor waits for the GPU, and the cure is that of any other wait.
  if (python != nullptr && python->cause && span.kind != SpanKind::Runtime) return {*python->cause, 0, frame};
  const bool is_an_operators_wait = (own == IdleCause::Sync || own == IdleCause::Copy) && innermost.outermost_aten != 0;
  if (own)
    return {*own,
            is_an_operators_wait             ? innermost.outermost_aten
            : span.kind == SpanKind::Runtime ? span.name
                                             : 0,
            frame};
  if (span.kind != SpanKind::Python && span.end - span.start >= kLongOperator &&
      host_.names()[span.name].starts_with("aten::"))
    return {IdleCause::CpuOperator, innermost.outermost_aten, frame};
  return {IdleCause::Python, innermost.range, frame};
}

}  // namespace gpuwhy::ingest::trace
