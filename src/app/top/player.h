#pragma once

#include "app/top/replay_buffer.h"
#include "view/top/controls.h"

namespace gpuwhy::app {

// Moves through a replay buffer, which may still be growing, and keeps a board at that place. It reads no clock.
class Player {
 public:
  // One that `follows` keeps to the newest tick until the user goes elsewhere.
  Player(ReplayBuffer& buffer, bool follows) : buffer_(buffer), following_(follows) {}

  // Plays for `elapsed` of real time.
  void advance(Duration elapsed, view::Board& board, bool loading);

  // Returns what to tell the user, if anything.
  std::string handle(const view::Request& request, view::Board& board);

  // Until advance() has more to show.
  Duration until_next_frame(const view::Board& board) const;

 private:
  void show(size_t tick, view::Board& board);
  void seek(size_t tick, view::Board& board);
  std::string go_to_finding(bool next, view::Board& board);

  ReplayBuffer& buffer_;
  bool following_;
  std::optional<size_t> tick_;
  Time clock_;
  std::optional<double> speed_;
};

}  // namespace gpuwhy::app
