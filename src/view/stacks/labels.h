#pragma once

#include <string_view>

#include "model/profile/profile.h"
#include "view/wording/stacks.h"

// What the views of whole stacks call their parts.
namespace gpuwhy::view {

// For a stack with no frames. One that could not be read has no activity of its own.
inline std::string_view frameless_phrase(Activity activity, ThreadState state = ThreadState::Python) {
  const bool is_unread = activity == Activity::OwnCode && state <= ThreadState::Python;
  return is_unread ? "running Python" : activity_phrase(activity);
}

inline std::string_view thread_phrase(ThreadRole role) {
  if (role == ThreadRole::Main) return "main thread";
  return role == ThreadRole::Worker ? "loader workers" : "other threads";
}

// `nearest` is the highest origin around it. An installed package counts as the user's only where no other code is.
inline bool is_own_code(const Frame& frame, Origin nearest) {
  return frame.origin >= Origin::Package && frame.origin >= nearest;
}

}  // namespace gpuwhy::view
