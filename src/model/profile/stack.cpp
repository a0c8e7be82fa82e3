#include "model/profile/stack.h"

#include <algorithm>
#include <array>

#include "base/digest.h"

namespace gpuwhy::inline model {
namespace {

constexpr auto kAccessNames =
    std::to_array<std::string_view>({"", "read", "not-python", "yama", "other-user", "denied", "unknown-version"});

// A logger, a collective and a module may each wait on a queue of their own.
bool is_a_wait_within(const FrameRule& rule, const Stack& stack) {
  return rule.activity == Activity::OwnCode && rule.step != Step::None && stack.activity != Activity::OwnCode &&
         stack.activity != Activity::Data;
}

void classify(Stack& stack) {
  RuleScope scope = RuleScope::UntilRule;
  for (const FramePtr& frame : stack.frames) {
    const FrameRule* rule = frame->rule;
    if (rule != nullptr && rule->activity == Activity::Validation) {
      stack.validates = stack.validates || scope != RuleScope::All;
      rule = nullptr;
    }
    if (scope == RuleScope::All) {
      // What the data set reads while it is fetched is part of the fetch.
      if (rule != nullptr && rule->activity == stack.activity && stack.step == Step::None) stack.step = rule->step;
    } else if (rule != nullptr && !is_a_wait_within(*rule, stack)) {
      std::tie(stack.activity, stack.step, scope) = std::tie(rule->activity, rule->step, rule->scope);
    } else if (scope == RuleScope::UntilOwnCode && frame->origin == Origin::Own) {
      std::tie(stack.activity, stack.step, scope) = std::tuple(Activity::OwnCode, Step::None, RuleScope::UntilRule);
    }
  }
  if (scope != RuleScope::All && !stack.frames.empty()) stack.native_call = rule_for_line(stack.frames.back()->source);
}

// Where the user's code is installed as a package, or there is none, the nearest thing to it.
size_t find_site(const std::vector<FramePtr>& frames) {
  // Generated code has that name too, but it is not what a program begins with.
  const auto origin_at = [&](size_t i) {
    return frames[i]->file == "<string>" && frames[0]->file == "<string>" ? Origin::Package : frames[i]->origin;
  };
  size_t site = 0;
  for (size_t i = 0; i < frames.size(); ++i) {
    // Whatever a compiler runs is its own affair.
    if (frames[i]->rule != nullptr && frames[i]->rule->activity == Activity::Compile &&
        origin_at(site) >= Origin::Package)
      break;
    if (origin_at(i) >= origin_at(site)) site = i;
  }
  return site;
}

StackPtr with_hash(Stack stack) {
  const uint64_t native = stack.native_call == nullptr ? 0 : 1 + static_cast<uint64_t>(stack.native_call->step);
  stack.hash = static_cast<uint64_t>(stack.activity) << 24 | static_cast<uint64_t>(stack.step) << 16 | native << 8 |
               (stack.validates ? 1 : 0);
  stack.hash = combined_hash(stack.hash, 0);
  for (const FramePtr& frame : stack.frames) stack.hash = combined_hash(stack.hash, frame->hash);
  return std::make_shared<const Stack>(std::move(stack));
}

const FrameRule* native_call_of(const Stack& stack, ThreadState state) {
  return state == ThreadState::Python ? nullptr : stack.native_call;
}

}  // namespace

FramePtr make_frame(std::string function, std::string file, int line, std::string source) {
  Frame frame{std::move(function), std::move(file), line, std::move(source)};
  frame.origin = origin_of(frame.file);
  frame.rule = rule_for(frame.file, frame.function, frame.origin);
  frame.hash = static_cast<uint64_t>(line);
  for (const std::string* text : {&frame.function, &frame.file, &frame.source})
    frame.hash = combined_hash(frame.hash, stable_hash(*text));
  return std::make_shared<const Frame>(std::move(frame));
}

StackPtr make_stack(std::vector<FramePtr> frames) {
  Stack stack{std::move(frames)};
  classify(stack);
  stack.site = find_site(stack.frames);
  return with_hash(std::move(stack));
}

StackPtr as_validation(const Stack& stack) {
  Stack marked = stack;
  marked.validates = true;
  return with_hash(std::move(marked));
}

StackPtr coarser(const Stack& stack) {
  Stack less = stack;
  if (stack.site + 1 >= stack.frames.size()) less.site = 0;
  less.frames.resize(stack.site + 1 < stack.frames.size() ? stack.site + 1 : 0);
  return with_hash(std::move(less));
}

Activity activity_of(const Stack& stack, ThreadState state) {
  // Compiling and importing make much garbage, and the cure is theirs.
  const bool makes_garbage = stack.activity == Activity::Compile || stack.activity == Activity::Import;
  if (state == ThreadState::Collecting && !makes_garbage) return Activity::Gc;
  if (native_call_of(stack, state) != nullptr) return Activity::GpuWait;
  // A thread lets go of the GIL to wait, so this is the Python around the wait.
  return stack.activity == Activity::GpuWait && state == ThreadState::Python ? Activity::ForwardBackward
                                                                             : stack.activity;
}

Step step_of(const Stack& stack, ThreadState state) {
  const FrameRule* call = native_call_of(stack, state);
  return call != nullptr ? call->step : stack.step;
}

std::string_view name_of(StackAccess access) { return kAccessNames[static_cast<size_t>(access)]; }

StackAccess stack_access_named(std::string_view name) {
  const auto* found = std::ranges::find(kAccessNames, name);
  return found == kAccessNames.end() ? StackAccess::NotTried : static_cast<StackAccess>(found - kAccessNames.begin());
}

}  // namespace gpuwhy::inline model
