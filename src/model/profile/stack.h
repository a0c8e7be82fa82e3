#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/profile/frame_rules.h"

// Python stacks, as they are sampled and recorded. The numbers of the enumerations are stored in recordings.
namespace gpuwhy::inline model {

// One line of one function. Its texts are printable and masked.
struct Frame {
  std::string function;
  std::string file;
  int line = 0;        // 0 if it is not known
  std::string source;  // the line's text, for the user's own code where it could be read

  // make_frame() works these out.
  Origin origin{};
  const FrameRule* rule = nullptr;
  uint64_t hash = 0;
};

using FramePtr = std::shared_ptr<const Frame>;

FramePtr make_frame(std::string function, std::string file, int line, std::string source = {});

inline constexpr size_t kDeepestStack = 1024;  // frames; Python's own limit is 1000 unless it is raised

struct Stack {
  std::vector<FramePtr> frames;  // the outermost first; none if they could not be read

  // make_stack() works these out.
  Activity activity = Activity::OwnCode;  // never Validation, which has other activities within it
  Step step = Step::None;
  bool validates = false;
  const FrameRule* native_call = nullptr;  // what the innermost line means while the thread runs no Python
  size_t site = 0;                         // the position of the innermost frame in the user's own code
  uint64_t hash = 0;

  // Null with no frames.
  FramePtr own_frame() const { return frames.empty() ? nullptr : frames[site]; }
};

using StackPtr = std::shared_ptr<const Stack>;

StackPtr make_stack(std::vector<FramePtr> frames);

// The same stack, as part of a validation that its frames do not show.
StackPtr as_validation(const Stack& stack);

// The same activity with less detail: first without the frames that the user's code calls, and then without any.
StackPtr coarser(const Stack& stack);

enum class ThreadRole : uint8_t {
  Main = 0,       // it drives the GPU; this is nearly always the process's first thread
  GilHolder = 1,  // another thread, which runs Python while that one waits on a lock
  Worker = 2,     // a loader's process, while that one waits for a batch
  Pinner = 3,     // the loader's thread that pins memory; it has no frames
};

enum class ThreadState : uint8_t {
  Unknown = 0,
  Python = 1,  // it holds the GIL, or its stack changed too fast to be read
  Native = 2,  // it runs without the GIL
  Asleep = 3,
  Collecting = 4,  // the garbage collector runs
};

struct StackSample {
  Time time;
  Duration span{};  // the time that it stands for
  ThreadRole role = ThreadRole::Main;
  ThreadState state = ThreadState::Unknown;
  StackPtr stack;  // never null
};

// Of a stack and a state together. It is never Validation.
Activity activity_of(const Stack& stack, ThreadState state);
Step step_of(const Stack& stack, ThreadState state);

enum class StackAccess : uint8_t {
  NotTried = 0,
  Read = 1,
  NotPython = 2,
  Yama = 3,       // only an ancestor may read it
  OtherUser = 4,  // the process is another user's
  Denied = 5,     // for any other reason, such as a security module
  UnknownVersion = 6,
};

// "yama"; empty for NotTried.
std::string_view name_of(StackAccess access);
StackAccess stack_access_named(std::string_view name);

// It is Python, or may be, and its stacks could not be had.
inline bool is_refused(StackAccess access) { return access >= StackAccess::Yama; }

// One GPU process's part of a tick.
struct Stacks {
  StackAccess access = StackAccess::NotTried;
  std::string python_version;        // "3.12", if it is known
  std::vector<StackSample> samples;  // in time order; the others of one moment follow that of the main thread
};

}  // namespace gpuwhy::inline model
