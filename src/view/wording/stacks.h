#pragma once

#include <string>
#include <string_view>

#include "model/profile/profile.h"

// Frames and activities in words, for every view.
namespace gpuwhy::view {

// "train.py:24", or "torch/serialization.py:628" for a library's.
std::string place_of(const Frame& frame);

// "waiting for the GPU"
std::string_view activity_phrase(Activity activity);

// The one line that says how to get a process's stacks. Empty if they were read, or it is not Python.
std::string way_to_get_stacks(StackAccess access, std::string_view python_version, int pid);

}  // namespace gpuwhy::view
