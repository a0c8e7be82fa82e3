#pragma once

#include "view/top/state.h"

namespace gpuwhy::view {

// What a key asks for beyond a change of the view.
struct Request {
  enum class Kind : uint8_t {
    None,
    Quit,
    Pause,
    Step,    // `amount` readings
    Skip,    // `amount` of the whole length
    SeekTo,  // `amount` of the way in
    Speed,   // times `amount`
    Jump,    // to the next finding if `amount` is positive, else the previous
    Signal,
  };

  Kind kind = Kind::None;
  double amount = 0;
  SignalPrompt signal;
};

// `screen` is what the user was looking at.
Request press(const Key& key, TopState& state, const Board& board, const Screen& screen);

}  // namespace gpuwhy::view
