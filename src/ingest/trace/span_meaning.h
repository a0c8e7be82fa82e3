#pragma once

#include <optional>

#include "ingest/trace/trace.h"
#include "model/kernels/kernel_profile.h"

// What the names of the CPU's spans mean.
namespace gpuwhy::ingest::trace {

struct SpanMeaning {
  std::optional<IdleCause> cause;
  bool covers_inner_spans = false;  // a data set's operators are data loading too
  bool is_a_step = false;
  FramePtr frame;  // of a Python function; its line is where the function begins or resumes
};

SpanMeaning meaning_of(SpanKind kind, std::string_view name);

// "a.py(3): inner;b.py(10): outer", as PyTorch gave an operator's stack until 1.10. The outermost comes first here.
std::vector<FramePtr> frames_in_call_stack(std::string_view call_stack);

// What a Python stack shows by itself.
std::optional<IdleCause> cause_in(const Stack& stack);

}  // namespace gpuwhy::ingest::trace
