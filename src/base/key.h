#pragma once

#include <cstdint>

namespace gpuwhy::inline base {

// A key, a mouse button or a change of the terminal's size.
struct Key {
  enum class Kind : uint8_t {
    Character,
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    Home,
    End,
    Enter,
    Escape,
    Tab,
    BackTab,
    Backspace,
    Click,
    Resize,
  };

  Kind kind = Kind::Character;
  char32_t character = 0;
  int x = 0;  // of a click
  int y = 0;
};

}  // namespace gpuwhy::inline base
